import { appendFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { newCauseOf } from "../../src/diagnosis/causes.js";
import { startFeishu } from "../support/feishu.js";
import { startSlack } from "../support/slack.js";
import { shortenWait } from "../support/timers.js";
import { newFolder, RESTART, serve, serveRestart, until } from "./support.js";

const POOL = "ERROR cannot open the ledger: too many connections";
const CALLS_ORDERS = "ERROR orders returned 500";
const THROWS = "ERROR cannot price the cart: TypeError: rate is undefined";

/** Logs with a line a second, from five minutes ago to a little past now. `say` gets a line's age in seconds. */
function logsIn(folder, now = Date.now()) {
  mkdirSync(join(folder, "logs"));
  return (name, say = (_age) => undefined, lastAge = -30) => {
    const ages = Array.from({ length: 300 - lastAge }, (_, at) => 300 - at);
    const lines = ages.map(
      (age) => `${new Date(now - age * 1000).toISOString()} ${say(age) || "INFO served a request"}`,
    );
    writeFileSync(join(folder, "logs", `${name}.log`), lines.join("\n"));
  };
}

/** orders has failed for two minutes, and web with it. */
async function shop({ chat = "slack", waits = [20, 20], start = serve, ...options } = {}) {
  const platform = await { slack: startSlack, feishu: startFeishu }[chat]({ ackMs: 30_000, unlimited: true });
  onTestFinished(() => platform.close());
  // The service asks this often whether a look is due.
  shortenWait(500);
  const folder = newFolder();
  const write = logsIn(folder);
  const failing = (isOn) => {
    write("orders", (age) => isOn(age) && POOL);
    write("web", (age) => isOn(age) && CALLS_ORDERS);
  };
  failing((age) => age <= 120);
  const configWith = (recoveryWaitsMs) => ({
    ...{ sources: ["logs"], chat: { [chat]: platform.settings("http") } },
    service: { recoveryWaitsMs },
  });
  const open = async (waits, begin = serve) => {
    const service = await begin({ folder, env: platform.env, config: configWith(waits), ...options });
    platform.deliverTo(`${service.url}/chat/${chat}`);
    return service;
  };
  const service = await open(waits, start);
  const startsAt = new Date(Date.now() - 60_000).toISOString();
  async function alert(alertname, subject, status = "firing", more = {}, to = service) {
    const alerts = [{ status, labels: { alertname, service: subject }, startsAt, ...more }];
    const body = { version: "4", groupKey: alertname, groupLabels: { alertname }, alerts };
    return (await to.post("/webhooks/alertmanager", body)).body.threadId;
  }
  const matching = (words) => platform.messages.filter(({ text }) => words.test(text));
  const shown = (words) =>
    until(() => {
      expect(matching(words), platform.messages.map(({ text }) => text).join("\n\n")).not.toEqual([]);
      return matching(words)[0];
    });
  const mend = () => failing((age) => age <= 120 && age > 40);
  return { ...service, platform, write, mend, alert, matching, shown, open };
}

describe("whether it was fixed", () => {
  it("is not the model's to say, and is told after an approved write, with evidence that is stored", async () => {
    const claim = JSON.stringify({ summary: "The incident is fixed.", suspects: [] });
    const service = await shop({ start: serveRestart, replies: [RESTART, claim] });
    const threadId = await service.alert("OrdersFail", "orders");
    const request = await service.shown(/^Approval needed/);
    service.mend();
    await service.platform.click(request, "Approve");

    const report = await service.shown(/has not checked whether it helped.*The incident is fixed/s);
    const told = await service.shown(
      /^Recovered: OrdersFail\nRecovered at \d\d:\d\d UTC.*✓ orders.log.*after a write/s,
    );
    expect(told.thread).toBe(report.id);
    await service.shown(/^Findings: OrdersFail\nRecovered at/);
    const { recovery } = await service.journal.thread(threadId);
    const [{ evidenceId, text }] = recovery.evidence;
    expect(await service.get(`/api/threads/${threadId}/evidence/${evidenceId}`)).toContain(text);

    await service.alert("OrdersFail", "orders", "resolved");
    expect(await service.db.selectFrom("oncall_recoveries").select("due_at").execute()).toEqual([{ due_at: null }]);
    expect(service.paced.calls).toHaveLength(2);
  });

  it.each([
    [/^Still failing: OrdersFail.*too many connections/s, () => {}],
    [
      /^Cannot tell: OrdersFail.*orders.log could not be read/s,
      (folder) => rmSync(join(folder, "logs"), { recursive: true }),
    ],
  ])("is told only after the last look as %s, though the alert has resolved", async (words, change) => {
    const { alert, ended, shown, folder, db } = await shop();
    await ended(await alert("OrdersFail", "orders"));
    change(folder);
    await alert("OrdersFail", "orders", "resolved");
    await shown(words);
    expect(await db.selectFrom("oncall_recoveries").select("looks").execute()).toEqual([{ looks: 2 }]);
  });

  it("follows the cause of the thread's own alert, and not a louder fault beside it", async () => {
    const { alert, ended, shown, write, mend } = await shop();
    write("search", (age) => age <= 110 && THROWS);
    await ended(await alert("SearchFails", "search"));
    mend();
    await alert("SearchFails", "search", "resolved");
    await shown(/^Still failing: SearchFails.*rate is undefined/s);
  });

  it("follows the true suspect of a verdict, and forgets a check when the alert is back", async () => {
    const { alert, ended, shown, write, mend, post, journal } = await shop();
    write("search", (age) => age <= 110 && THROWS);
    const threadId = await alert("ShopSlow", "shop");
    await ended(threadId);
    await post(`/api/threads/${threadId}/verdict`, { verdict: "wrong", suspect: "search" });
    mend();
    await alert("ShopSlow", "shop", "resolved");
    await shown(/^Still failing: ShopSlow.*rate is undefined/s);

    const other = await alert("OrdersFail", "orders");
    await ended(other);
    await alert("OrdersFail", "orders", "resolved");
    await until(async () => expect((await journal.thread(other)).recovery).toBeDefined());
    await alert("OrdersFail", "orders", "firing", { startsAt: new Date().toISOString() });
    expect((await journal.thread(other)).recovery).toBeUndefined();
  });

  it("is told once, by one of the two processes that start after the first has stopped", async () => {
    const first = await shop({ waits: [3_600_000] });
    const threadId = await first.alert("OrdersFail", "orders");
    await first.ended(threadId);
    await first.alert("OrdersFail", "orders", "resolved");
    await first.close();
    first.mend();
    const [one, other] = await Promise.all([first.open([1, 1, 1]), first.open([1, 1, 1])]);
    await first.shown(/^Recovered: /);
    const checks = async () => (await one.entries(threadId)).filter(({ type }) => type === "recovery_checked");
    await until(async () => expect(await checks()).toHaveLength(1));
    await other.close();
    expect([await checks(), first.matching(/^Recovered: /)]).toMatchObject([
      [{ check: { trigger: "resolved" } }],
      [{}],
    ]);
  });
});

it("keeps a thread's suspect through a plain question", async () => {
  const plain = JSON.stringify({ answer: { text: "Since two minutes.", evidence: [POOL] } });
  const blame = JSON.stringify({ summary: "It is orders.", suspects: [{ name: "orders", evidence: [POOL] }] });
  const { alert, ended, shown, post, journal } = await shop({ start: serveRestart, replies: [blame, plain] });
  const threadId = await alert("OrdersFail", "orders");
  await ended(threadId);
  await post(`/api/threads/${threadId}/follow-up`, { text: "Since when?" });
  await shown(/Since two minutes/);
  expect((await journal.thread(threadId)).labels.suspect).toBe("orders");
});

describe("one incident, one thread", () => {
  it("links the alerts of one cause with no model too", async () => {
    const { alert, ended } = await shop();
    const lead = await alert("OrdersFail", "orders");
    await ended(lead);
    const linked = await alert("WebFails", "web");
    await until(async () => expect((await ended(linked)).linked).toMatchObject([{ id: lead, isLead: true }]), 10_000);
  });

  it("tells of a cause once, names each alert, and keeps another fault of the same minute apart", async () => {
    const service = await shop({ start: serveRestart, replies: [] });
    const { alert, ended, shown, platform } = service;
    service.write("search", (age) => age <= 110 && THROWS);
    const lead = await alert("OrdersFail", "orders");
    await ended(lead);
    const [linked, apart] = await Promise.all([alert("WebFails", "web"), alert("SearchFails", "search")]);
    await Promise.all([ended(linked), ended(apart)]);

    const report = await shown(/^Findings: OrdersFail.*Same cause, 1 more alert group: WebFails/s);
    expect(await shown(/^Also firing, from the same cause \(orders\): WebFails/)).toMatchObject({ thread: report.id });
    await shown(/^Findings: SearchFails/);
    expect(platform.messages.filter(({ thread }) => !thread)).toHaveLength(2);
    expect(service.paced.calls).toHaveLength(2);

    const linksOf = async (id) => (await service.get(`/api/threads/${id}`)).linked;
    expect(await Promise.all([lead, linked, apart].map(linksOf))).toEqual([
      [{ id: linked, title: "WebFails", isFiring: true, isLead: false }],
      [{ id: lead, title: "OrdersFail", isFiring: true, isLead: true }],
      [],
    ]);

    await alert("OrdersFail", "orders", "resolved");
    await shown(/^Resolved: OrdersFail\nStill firing, from the same cause: WebFails/);
    await alert("WebFails", "web", "resolved");
    expect(await shown(/^Resolved: WebFails/)).toMatchObject({ thread: report.id });
  });

  it("links nothing to an incident that has resolved, nor an alert about something that the cause does not reach", async () => {
    const { alert, ended, shown } = await shop({ waits: [] });
    await ended(await alert("OrdersFail", "orders"));
    await alert("BackupLate", "backup");
    expect((await shown(/^Findings: BackupLate/)).thread).toBeUndefined();
    await alert("OrdersFail", "orders", "resolved");
    await alert("WebFails", "web");
    expect((await shown(/^Findings: WebFails/)).thread).toBeUndefined();
  });

  it("links nothing to a diagnosis that a person has refuted", async () => {
    const { alert, ended, shown, post } = await shop({ waits: [] });
    const lead = await alert("OrdersFail", "orders");
    await ended(lead);
    await post(`/api/threads/${lead}/verdict`, { verdict: "wrong" });
    await alert("WebFails", "web");
    expect((await shown(/^Findings: WebFails/)).thread).toBeUndefined();
  });

  it("looks again when the last linked alert resolves after its lead", async () => {
    const { alert, ended, shown, mend } = await shop();
    await ended(await alert("OrdersFail", "orders"));
    await ended(await alert("WebFails", "web"));
    await alert("OrdersFail", "orders", "resolved");
    await shown(/^Still failing: OrdersFail/);
    mend();
    await alert("WebFails", "web", "resolved");
    await shown(/^Recovered: OrdersFail/);
  });

  it("gives a new cause in an old group a thread of its own, where the group then resolves", async () => {
    const { alert, ended, shown, write, get, matching, folder } = await shop({ waits: [] });
    const old = await alert("WebFails", "web");
    await ended(old);
    await alert("WebFails", "web", "resolved");

    write("orders", (age) => age <= 120 && age > 60 && POOL, 0);
    write("web", (age) => age <= 120 && age > 60 && CALLS_ORDERS, 0);
    for (let count = 0; count < 10; count++) {
      await sleep(2);
      appendFileSync(join(folder, "logs", "web.log"), `\n${new Date().toISOString()} ${THROWS}`);
    }
    const later = { startsAt: new Date().toISOString() };
    expect(await alert("WebFails", "web", "firing", later)).toBe(old);
    await shown(/another cause \(web\)/);
    await until(() =>
      expect(matching(/^Findings: WebFails/).map(({ thread }) => thread)).toEqual([undefined, undefined]),
    );

    const own = await alert("WebFails", "web", "resolved", later);
    expect((await get("/api/threads")).threads).toMatchObject([
      { id: own, suspect: "web", alert: "resolved" },
      { id: old, suspect: "orders", alert: "resolved" },
    ]);
  });
});

it.each([
  [{ cause: { kind: "crash" }, kinds: ["crashing"] }, false],
  [{ cause: { kind: "disk" }, kinds: ["disk full"], onset: 5 }, false],
  [{ cause: { kind: "disk" }, kinds: ["disk full"], onset: 20 }, true],
])("takes %j after a lack of memory in the same service for a new cause: %s", (now, isNew) => {
  const findingsOf = (suspect) => ({
    suspects: [{ name: "orders", chain: ["orders"], confidence: "high", ...suspect }],
  });
  const earlier = findingsOf({ cause: { kind: "memory" }, kinds: ["crashing", "out of memory"] });
  const alerts = [{ name: "OrdersDown", labels: { service: "orders" } }];
  expect(newCauseOf(findingsOf(now), alerts, earlier, 10) !== undefined).toBe(isNew);
});

it.each(["slack", "feishu"])("takes a verdict and its revisions from an approver in %s, each once", async (chat) => {
  const { alert, shown, platform, journal, entries } = await shop({ chat });
  const threadId = await alert("OrdersFail", "orders");
  const report = await shown(/Is the first suspect right/);
  const asked = structuredClone(report);
  await platform.click(asked, "Right", platform.users.bystander);
  await until(() => expect(platform.whispers.at(-1)?.text).toContain("approvers"));
  await Promise.all([platform.click(asked, "Right"), platform.click(asked, "Right")]);
  await shown(/first suspect is right/);

  await platform.click(report, "Wrong");
  await shown(/first suspect is wrong/);
  const truth = { suspect: "ledger", cause: "<!channel> max_connections was 10", fix: "Raised it." };
  await platform.click(report, "Save", undefined, truth);
  await platform.click(asked, "Wrong");
  await until(() => expect(report.fields).toEqual(truth));
  expect(report.mentions).toEqual([platform.users.approver]);
  expect((await journal.thread(threadId)).verdict).toMatchObject({ ...truth, by: platform.users.approver });
  const verdicts = async () => (await entries(threadId)).flatMap(({ verdict }) => verdict?.verdict ?? []);
  await until(async () => expect(await verdicts()).toEqual(["right", "wrong", "wrong"]));
});
