import { expect, it, onTestFinished, vi } from "vitest";
import { delivery, pacedModel, serve, serveRestart, until } from "../support.js";

const ofType = (entries, wanted) => entries.filter(({ type }) => type === wanted);

it("makes one thread and one model call of a group, however many copies come to however many processes", async () => {
  const paced = pacedModel();
  const first = await serve({ model: paced.model });
  const second = await serve({ model: paced.model, folder: first.folder });
  const replies = await Promise.all([first, second, first, second, first].map(({ alert }) => alert()));
  expect(replies.map(({ body }) => body.outcome).sort()).toEqual([...Array(4).fill("repeated"), "started"]);
  const { thread } = await first.ended(replies[0].body.threadId);
  expect(thread).toMatchObject({ title: "OrdersDown", source: "alert", alert: "firing", suspect: "orders" });
  expect((await second.alert()).body).toEqual({ outcome: "repeated", threadId: thread.id });
  expect((await first.get("/api/threads")).threads).toHaveLength(1);
  expect(paced.calls).toHaveLength(1);
});

it("steers the running diagnosis with a new alert, and diagnoses anew when it has ended", async () => {
  const paced = pacedModel([[["list_files"]]]);
  paced.hold();
  const { alert, ended, entries } = await serve({ model: paced.model });
  const { threadId } = (await alert("Down", { a: "firing" })).body;
  await paced.called(1);
  expect((await alert("Down", { a: "firing", "second-host": "firing" })).body).toEqual({ outcome: "joined", threadId });
  paced.release();
  await ended(threadId);
  expect(paced.calls.map((text) => text.includes("second-host"))).toEqual([false, true]);

  await alert("Down", { a: "firing", "second-host": "firing", "third-host": "firing" });
  await ended(threadId);
  expect(paced.calls[2]).toContain("third-host");
  expect(ofType(await entries(threadId), "run_started")).toHaveLength(2);
});

it("notes each resolution once, and takes a late copy of the firing for a repeat", async () => {
  const paced = pacedModel();
  const { alert, ended, entries } = await serve({ model: paced.model });
  expect((await alert("Down", { a: "resolved" })).body).toEqual({ outcome: "ignored" });
  const { threadId } = (await alert("Down", { a: "firing", b: "firing" })).body;
  const outcomes = [];
  for (const alerts of [
    { a: "resolved", b: "firing" },
    { b: "resolved" },
    { b: "resolved" },
    { a: "firing", b: "firing" },
  ]) {
    outcomes.push((await alert("Down", alerts)).body.outcome);
  }
  expect(outcomes).toEqual(["resolved", "resolved", "repeated", "repeated"]);
  expect((await ended(threadId)).thread.alert).toBe("resolved");
  await until(async () =>
    expect(ofType(await entries(threadId), "note").map(({ text }) => text.split("\n")[0])).toEqual([
      "1 alert resolved, and others still fire:",
      "Resolved: Down",
    ]),
  );
  expect(paced.calls).toHaveLength(1);
});

it("keeps a flapping group on its thread, and starts another after an hour's quiet", async () => {
  const { alert, ended, db } = await serve();
  const episode = async (minute) => {
    const startsAt = `2026-03-20T09:0${minute}:00Z`;
    const { threadId } = (await alert("Down", { a: "firing" }, startsAt)).body;
    expect((await ended(threadId)).thread.alert).toBe("firing");
    await alert("Down", { a: "resolved" }, startsAt);
    return threadId;
  };
  const first = await episode(1);
  expect(await episode(2)).toBe(first);
  await db
    .updateTable("oncall_alert_groups")
    .set({ changed_at: Date.now() - 3_600_001 })
    .execute();
  expect(await episode(3)).not.toBe(first);
});

it.each(["before", "after"])("ends a request for approval that is made %s the alert resolves", async (when) => {
  const { alert, waiting, ended, paced, restarted } = await serveRestart();
  if (when === "after") paced.hold();
  const { threadId } = (await alert()).body;
  await (when === "before" ? waiting(threadId) : paced.called(1));
  await alert("OrdersDown", { "orders-1": "resolved" });
  paced.release();
  expect((await ended(threadId)).approvals).toEqual([]);
  expect(paced.calls.at(-1)).toContain("the alert has resolved");
  expect(restarted).toEqual([]);
});

it("ends the requests for approval of an alert that resolved before its run began", async () => {
  const { alert, ask, close, paced, parts, folder, restarted } = await serveRestart({
    config: { service: { drainMs: 30_000 } },
  });
  paced.hold();
  await ask();
  await paced.called(1);
  const closing = close();
  const { threadId } = (await alert()).body;
  await alert("OrdersDown", { "orders-1": "resolved" });
  paced.release();
  await closing;
  const { approvals, report } = await (await serve({ ...parts, folder })).ended(threadId);
  expect([approvals, report.actions.map(({ status }) => status), restarted]).toEqual([[], ["denied"], []]);
});

it("diagnoses an alert that comes back with its old start, as after Prometheus was cut off", async () => {
  const { alert, ended } = await serve();
  const { threadId } = (await alert("Down", { a: "firing" })).body;
  await alert("Down", { a: "resolved" });
  await ended(threadId);
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 300_000 });
  onTestFinished(() => void vi.useRealTimers());
  const outcomes = [];
  for (const status of ["resolved", "firing", "firing", "resolved"]) {
    outcomes.push((await alert("Down", { a: status })).body.outcome);
  }
  expect(outcomes).toEqual(["repeated", "joined", "repeated", "resolved"]);
});

it("follows a PagerDuty incident that is reopened, whatever is delivered again", async () => {
  const { post } = await serve();
  const types = ["triggered", "resolved", "reopened", "resolved"];
  const outcomes = [];
  for (const index of [0, 1, 0, 2, 1, 3, 3]) {
    const data = { id: "P1", title: "Down", created_at: "2026-03-20T09:00:00Z" };
    const occurred_at = `2026-03-20T09:0${index}:00Z`;
    const event = { id: `event-${index}`, event_type: `incident.${types[index]}`, occurred_at, data };
    outcomes.push((await post("/webhooks/pagerduty", { event })).body.outcome);
  }
  expect(outcomes).toEqual(["started", "resolved", "repeated", "joined", "repeated", "resolved", "repeated"]);
});

it("gives alerts that a run ended without reading a run of their own", async () => {
  let joined;
  async function afterAgent() {
    joined ??= await alert("Down", { a: "firing", b: "firing" });
  }
  const { alert, ended, entries } = await serve({ middleware: [{ name: "late", afterAgent }] });
  const { threadId } = (await alert("Down", { a: "firing" })).body;
  await until(() => expect(joined?.body.outcome).toBe("joined"));
  await ended(threadId);
  const incidents = ofType(await entries(threadId), "run_started").map(({ values }) => values.incident);
  expect(incidents.map(({ question, alerts }) => [question, alerts.length])).toEqual([
    ["What causes this alert?", 1],
    ["What causes this alert?", 2],
  ]);
});

it("takes the first look at a new alert while a question on its thread waits for the model", async () => {
  const paced = pacedModel();
  const { alert, ask, ended, post, entries } = await serve({ model: paced.model, config: { service: { maxRuns: 1 } } });
  const { threadId } = (await alert("Down", { a: "firing" })).body;
  await ended(threadId);
  paced.hold();
  await ask();
  await paced.called(2);
  await post(`/api/threads/${threadId}/follow-up`, { text: "since when?" });
  await alert("Down", { a: "firing", b: "firing" });
  await until(async () => expect(ofType(await entries(threadId), "run_ended")).toHaveLength(2));
  paced.release();
  await ended(threadId);
  expect(paced.calls.at(-1)).toContain("since when?");
});

it("takes a large group, and stores no credential of it", async () => {
  const { post, ended, entries } = await serve();
  const body = delivery("Down", Object.fromEntries(Array.from({ length: 3_000 }, (_, n) => [`host-${n}`, "firing"])));
  body.alerts[0].annotations = { summary: "cannot reach postgres://app:in-the-alert@db/x \u0000" };
  const { threadId } = (await post("/webhooks/alertmanager", body)).body;
  await ended(threadId);
  const stored = await entries(threadId);
  expect(stored[0].messages[0].text).toContain("2800 more");
  expect(JSON.stringify(stored)).not.toContain("in-the-alert");
  expect((await post("/webhooks/alertmanager", body)).body.outcome).toBe("repeated");
});
