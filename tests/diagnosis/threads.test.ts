import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { reportOf } from "../../src/diagnosis/report/build.js";
import { createAgent } from "../../src/index.js";
import { Thread } from "../../src/journal/thread.js";
import { openJournal } from "../../src/journal.js";
import { START } from "../analysis/shop.js";
import { scratchFolder } from "../support/cli.js";
import { modelOf } from "../support/scripted-model.js";
import { calling, restarter } from "../support/tools.js";
import { blaming, diagnoserOn, FAILURE, INCIDENT, spotsOf, withModel } from "./support.js";

const ANSWER = blaming("orders", FAILURE);
const RESTART = calling(["restart", { container: "orders" }]);
const threadId = "incident";
const alerts = [
  { name: "Down", status: "firing", labels: {}, annotations: {}, startsAt: new Date(START + 150_000).toISOString() },
];

async function newJournal() {
  const journal = await openJournal(join(scratchFolder(), "oncall.db"));
  onTestFinished(() => journal.close());
  return journal;
}

const rebuilt = async (journal, leafId?) => reportOf(new Thread(await journal.peek(threadId), leafId));

describe("a stored thread", () => {
  it("gives the same report again at each run's end, and holds no password", async () => {
    const journal = await newJournal();
    const { diagnose } = await withModel([calling("list_files"), ANSWER, blaming("web", "orders returned 500")], {
      journal,
    });
    const first = await diagnose({ threadId, question: "Why does postgres://app:hunter2secret@ledger fail?" });
    const firstEnd = (await journal.read(threadId)).at(-1).id;
    const second = await diagnose({ threadId, question: "And web?" });

    expect([await rebuilt(journal, firstEnd), await rebuilt(journal)]).toEqual([first, second]);
    expect(JSON.stringify(await journal.export(threadId))).not.toContain("hunter2");
  });

  it("has a report also when another agent wrote it", async () => {
    const journal = await newJournal();
    await createAgent({ model: modelOf(["Hello."]), journal }).invoke(
      { messages: "Hi" },
      { configurable: { thread_id: threadId } },
    );
    expect(await rebuilt(journal)).toMatchObject({
      status: "inconclusive",
      summary: expect.stringContaining("Hello."),
    });
  });

  it("still gives a report when the store fails half way", async () => {
    const real = await newJournal();
    const hold = async (id) => {
      const log = await real.hold(id);
      const write = (batch) =>
        batch.entries.some(({ type }) => type === "reply")
          ? Promise.reject(new Error("The disk is full."))
          : log.write(batch);
      return Object.assign(Object.create(log), {
        write,
        readEvidence: (id) => log.readEvidence(id),
        release: () => log.release(),
      });
    };
    const { diagnose } = await withModel([ANSWER], { journal: { hold, writesStopped: async () => undefined } });
    const report = await diagnose();
    expect(report.suspects[0].evidence[0].verified).toBe(true);
    expect(spotsOf(report)).toContain("The disk is full");
  });
});

describe("a follow-up", () => {
  it("keeps the window, may quote the first look, and does not take it again", async () => {
    const { diagnose, sent } = await withModel([ANSWER, ANSWER], { journal: await newJournal() });
    const first = await diagnose({ threadId, alerts });
    const second = await diagnose({ threadId, question: "Are you sure?" });
    expect(second).toMatchObject({ status: "findings", window: first.window, suspects: first.suspects });
    expect(sent(1).filter((text) => text.includes("<first_look>"))).toHaveLength(1);
    expect(sent(1).at(-1)).toBe("Are you sure?");
  });

  it("looks afresh when there is no model", async () => {
    const folder = scratchFolder({ "web.log": "INFO all is well\n" });
    const journal = await newJournal();
    const before = await (await diagnoserOn({}, { journal, sources: [folder] })).diagnose({ threadId });
    const after = await (await diagnoserOn(INCIDENT, { journal })).diagnose({ threadId, question: "And now?" });
    expect([before.status, after.status]).toEqual(["clear", "findings"]);
  });

  it("that arrives during a run gets a report of its own", async () => {
    const journal = await newJournal();
    const script = async (_, index) =>
      index === 0
        ? (await journal.followUp(threadId, "And web?")) && ANSWER
        : blaming("web", "ERROR orders returned 500");
    const { diagnose } = await withModel(script, { journal });
    const reports = [];
    const last = await diagnose({ threadId, onReport: (report) => reports.push(report) });
    expect(reports.map(({ stopReason, summary }) => [stopReason, summary.split(" ")[0]])).toEqual([
      ["running", "orders"],
      ["answered", "orders"],
      ["answered", "web"],
    ]);
    expect(last).toEqual(reports.at(-1));
  });
});

describe("resume", () => {
  it("acts once on an approval, in another diagnoser", async () => {
    const { restart, restarted } = restarter();
    const options = { journal: await newJournal(), tools: [restart] };
    const events = [];
    const waiting = await (await withModel([RESTART], options)).diagnose({
      threadId,
      onEvent: (event) => events.push(event),
    });
    expect(waiting).toMatchObject({ stopReason: "awaiting_approval", actions: [{ status: "proposed" }] });

    const { approvalId } = events.find(({ type }) => type === "approval_requested");
    const request = { threadId, decisions: { [approvalId]: { type: "approve", by: "on-call" } } };
    const { resume } = await withModel([ANSWER], options);
    const report = await resume(request);
    expect(report).toMatchObject({ basis: "model", stopReason: "answered", actions: [{ status: "done" }] });
    expect(await resume(request)).toEqual(report);
    expect(restarted).toEqual(["orders"]);
  });

  it("masks a credential in the message of a rejection", async () => {
    const journal = await newJournal();
    const { diagnose, resume, sent } = await withModel([RESTART, ANSWER], { journal, tools: [restarter().restart] });
    const events = [];
    await diagnose({ threadId, onEvent: (event) => events.push(event) });
    const { approvalId } = events.find(({ type }) => type === "approval_requested");
    const message = "Use postgres://app:hunter2secret@replica";
    await resume({ threadId, decisions: { [approvalId]: { type: "reject", message } } });
    expect(sent(-1).at(-1)).toContain("Use postgres://app:***@replica");
  });

  it("holds a cut-off run to the mode and the limits that it began with", async () => {
    const { restart, restarted } = restarter();
    const options = { journal: await newJournal(), tools: [restart], permissions: { mode: "normal" } };
    const overrides = { permissions: { mode: "read_only" }, limits: { maxSteps: 2, maxTokens: Infinity } };
    const down = await withModel(() => ({ status: 400, body: "Away." }), options);
    expect(await down.diagnose({ threadId, ...overrides })).toMatchObject({ stopReason: "model_error" });

    const report = await (await withModel([RESTART, calling("list_files"), ANSWER], options)).resume({ threadId });
    expect(report).toMatchObject({ basis: "model", stopReason: "max_steps", actions: [{ status: "denied" }] });
    expect(spotsOf(report)).not.toContain("Away");
    expect(restarted).toEqual([]);
  });

  it("refuses a thread that is not there", async () => {
    const { resume } = await diagnoserOn(INCIDENT, { journal: await newJournal() });
    await expect(resume({ threadId })).rejects.toThrow(/no diagnosis with the id "incident"/);
  });
});

describe("a caller", () => {
  it("sets the mode of one run and not of the next", async () => {
    const { restart } = restarter();
    const { diagnose } = await withModel([RESTART, ANSWER, RESTART, ANSWER], {
      tools: [restart],
      permissions: { mode: "normal" },
    });
    const reports = [await diagnose({ permissions: { mode: "read_only" } }), await diagnose()];
    expect(reports.map(({ actions }) => actions[0].status)).toEqual(["denied", "done"]);
  });

  it("has the first look's report before the model is called, and cannot stop the run by throwing", async () => {
    const reports = [];
    const { diagnose } = await withModel(() => (reports.length === 1 ? ANSWER : "Too early."));
    const report = await diagnose({
      onReport: (report) => reports.push(report) && Promise.reject(new Error("Chat is down.")),
    });
    expect(reports[0]).toMatchObject({ status: "findings", basis: "checks", stopReason: "running" });
    expect(report.summary).toBe("orders is at fault.");
  });

  it.each([
    [({ suspects }) => `only ${suspects[0].name} again`, "model: It was not called: only orders again."],
    [
      () => Promise.reject(new Error("No ledger.")),
      "model: It was not called: the check whether to call it failed: No ledger.",
    ],
  ])("can keep the model out after the first look, and the report says why", async (skipModel, spot) => {
    const { diagnose, server } = await withModel([]);
    const report = await diagnose({ skipModel });
    expect(report).toMatchObject({ status: "findings", basis: "checks" });
    expect([spotsOf(report), server.requests]).toEqual([spot, []]);
  });

  it("can add middleware, which sees the finished prompt", async () => {
    const wrapModelCall = (request, handler) =>
      handler({ ...request, systemPrompt: `${request.systemPrompt}\nBe brief.` });
    const { diagnose, sent } = await withModel([ANSWER], { middleware: [{ name: "brief", wrapModelCall }] });
    await diagnose();
    expect(sent(0)[0]).toMatch(/^You are an on-call engineer.*Be brief\.$/s);
  });
});
