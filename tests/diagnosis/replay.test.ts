import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { replay } from "../../src/diagnosis/replay/replay.js";
import { reportOf } from "../../src/diagnosis/report/build.js";
import { createAgent, delegateTool, withMeta } from "../../src/index.js";
import { openJournal } from "../../src/journal.js";
import { runCli, scratchFolder } from "../support/cli.js";
import { startOpenAiServer } from "../support/openai-server.js";
import { calling, never, read, restarter, write } from "../support/tools.js";
import { startHost } from "./background/support.js";
import { ALL_CLEAR, blaming, diagnoserOn, FAILURE, INCIDENT, withModel } from "./support.js";

const STATUS = "orders is down with 0 of 3 replicas ready";
const ANSWER = blaming("orders", FAILURE, STATUS);
const RESTART = ["restart", { container: "orders" }];
const status = read("status", ({ of }) => (of === "orders" ? STATUS : "up"), z.object({ of: z.string() }));

async function newJournal() {
  const journal = await openJournal(join(scratchFolder(), "oncall.db"));
  onTestFinished(() => journal.close());
  return journal;
}

const exported = async (journal) => JSON.parse(JSON.stringify(await journal.export("t")));

/** Diagnoses the incident for real, and returns the export. */
async function record(script, { request, ...options } = {}) {
  const journal = options.journal ?? (await newJournal());
  const { diagnose } = await withModel(script, { tools: [status, restarter().restart], ...options, journal });
  await diagnose({ threadId: "t", ...request });
  return exported(journal);
}

async function runsOf(document, options?) {
  const runs = [];
  for await (const run of replay(document, options)) runs.push(run);
  return runs;
}

const divergencesOf = async (document, options?) => (await runsOf(document, options)).flatMap((run) => run.divergences);
const outcomesOf = ({ entries }) =>
  entries.flatMap((entry) => (entry.type === "tool_result" && !entry.by ? entry.outcome : []));
const restarting = () =>
  record([calling(["status", { of: "orders" }], RESTART), ANSWER], { permissions: { approve: () => true } });

it("gets the same calls, decisions and report from the recorded turns, and runs no tool", async () => {
  const { restart, restarted } = restarter();
  const lenient = withMeta(
    read("lenient", () => "ok", z.object({ text: z.string(), lines: z.number().default(5) })),
    {
      prepareArguments: ({ words }) => ({ text: words.join(" ") }),
    },
  );
  const dead = read("dead", () => Promise.reject(new Error("connection refused")));
  const hung = write("hung", never);
  const decisions = [
    true,
    false,
    { type: "edit", editedAction: { name: "restart", args: { container: "web" } } },
    true,
  ];
  const script = [
    calling(["status", { of: "orders" }], ["status", {}], "dead", "invented", [
      "read_evidence",
      { id: "e1", from: 151, to: 152 },
    ]),
    { calls: [{ name: "restart", args: '{"container": "ord' }] },
    calling(RESTART, RESTART, RESTART, "hung", ["lenient", { words: ["a", "b"] }]),
    "Not in the form.",
    ANSWER,
  ];
  const options = { tools: [status, restart, dead, hung, lenient], limits: { toolTimeoutMs: 1_000 } };
  const document = await record(script, { ...options, permissions: { approve: () => decisions.shift() } });

  const [run] = await runsOf(document);
  expect(run.divergences).toEqual([]);
  expect(outcomesOf(run.replayed).slice(5)).toEqual(["failed", "done", "denied", "done", "unknown", "done"]);
  expect((await reportOf(run.replayed)).suspects[0].evidence.map(({ verified }) => verified)).toEqual([true, true]);
  expect(restarted).toEqual(["orders", "web"]);
});

it("reports what a changed rule would have decided, and what the report loses by it", async () => {
  const document = await restarting();
  expect(await divergencesOf(document, { permissions: { preapproved: ["restart"] } })).toMatchObject([
    {
      kind: "decision",
      subject: 'step 1, restart {"container":"orders"}',
      recorded: "asked a person, then done",
      replayed: "done",
    },
  ]);
  expect(await divergencesOf(document, { permissions: { deny: ["status(of=orders)"] } })).toMatchObject([
    { kind: "decision", recorded: "done", replayed: expect.stringContaining("denied (The deny rule") },
    { kind: "report", subject: expect.stringContaining("suspects[0].evidence[1]") },
    { kind: "report", subject: expect.stringContaining("blindSpots") },
  ]);
});

it("asks about the writes that were asked about, by their recorded metadata", async () => {
  const mild = withMeta(
    write("mild", () => "ok"),
    { destructive: false },
  );
  const grave = withMeta(
    write("grave", () => "ok"),
    { destructive: false, needsApproval: true },
  );
  const options = { tools: [mild, grave], permissions: { approve: () => true } };
  const [run] = await runsOf(await record([calling("mild", "grave"), ANSWER], options));
  expect(run.divergences).toEqual([]);
  expect(run.replayed.entries.flatMap(({ approval }) => approval?.call.name ?? [])).toEqual(["grave"]);
});

it("notices when the first look no longer finds what it found", async () => {
  const journal = await newJournal();
  await (await diagnoserOn(INCIDENT, { journal })).diagnose({ threadId: "t" });
  const document = await exported(journal);
  expect(await divergencesOf(document)).toEqual([]);

  const edited = JSON.parse(
    JSON.stringify(document).replace('"suspects":[{"name":"orders"', '"suspects":[{"name":"ledger"'),
  );
  const subject = "first look's suspects[0]";
  expect(await divergencesOf(edited)).toContainEqual({
    kind: "report",
    subject,
    recorded: "ledger",
    replayed: "orders",
  });
});

it.each([
  ["max_steps", [calling(["status", { of: "orders" }]), ANSWER], { limits: { maxSteps: 1 } }],
  ["budget", [{ ...calling(RESTART), usage: { input: 90_000, output: 1 } }, ANSWER], { limits: { maxTokens: 50_000 } }],
  ["model_error", [calling(["status", { of: "orders" }]), { status: 401 }], {}],
  [
    "answered",
    [calling(RESTART), ANSWER],
    { request: { permissions: { mode: "read_only" }, since: "2000-01-01T00:00Z" } },
  ],
  ["answered", [], { request: { skipModel: () => "the day's budget is spent" } }],
])("ends with %s where the recording did (%#)", async (stopReason, script, options) => {
  const [run] = await runsOf(await record(script, options));
  expect([run.divergences, run.isPartial, run.replayed.progress.run.stopReason]).toEqual([[], false, stopReason]);
});

it("puts back steering, a stop of all writes, a follow-up and what a sub-agent read", async () => {
  const journal = await newJournal();
  const child = await startOpenAiServer([calling(["status", { of: "orders" }]), "It is down."]);
  const helper = delegateTool({ name: "helper", description: "Helps", model: child.model(), tools: [status] });
  const script = [
    async () => (await journal.steer("t", "Do not restart it.")) && calling(RESTART),
    () => journal.stopWrites().then(() => calling(RESTART, ["helper", { task: "Look." }])),
    async () => (await journal.followUp("t", "Sure?")) && ANSWER,
    () => ANSWER,
  ];
  const permissions = { mode: "normal" };
  const tools = [status, restarter().restart, helper];
  const runs = await runsOf(await record((_, index) => script[index](), { journal, tools, permissions }), {
    permissions,
  });

  expect(runs.map(({ divergences }) => divergences)).toEqual([[], []]);
  expect(outcomesOf(runs[1].replayed)).toEqual(["not_executed", "denied", "done"]);
  expect(runs[1].replayed.messages.map(({ text }) => text)).toContain("Do not restart it.");
});

it("puts back a job's notice and its evidence", async () => {
  const host = await startHost([status]);
  await host.turn([["start_job", { tool: "status", args: { of: "orders" } }]], () =>
    vi.waitUntil(() => host.endings[0]).then(() => ALL_CLEAR),
  );
  await host.turn(blaming("orders", STATUS));
  const runs = await runsOf(await exported(host.journal));
  expect(runs.map(({ divergences }) => divergences)).toEqual([[], []]);
  expect((await reportOf(runs[1].replayed)).suspects[0].evidence[0].verified).toBe(true);
});

it("compares only the finished calls of a run that waits for approval", async () => {
  const document = await record([calling(["status", { of: "orders" }], RESTART)]);
  expect(await runsOf(document)).toMatchObject([{ isPartial: true, divergences: [] }]);
  expect(await divergencesOf(document, { permissions: { deny: ["status"] } })).toHaveLength(1);
});

it("replays a thread of createAgent, whose rules name a server's tool without its prefix", async () => {
  const journal = await newJournal();
  const server = await startOpenAiServer([calling("k8s__pods"), "Fine."]);
  const agent = createAgent({ model: server.model(), tools: [read("k8s__pods", () => "none")], journal });
  await agent.invoke({ messages: "Pods?" }, { configurable: { thread_id: "t" } });
  const document = await exported(journal);
  expect(await divergencesOf(document)).toEqual([]);
  expect(await divergencesOf(document, { permissions: { deny: ["pods"] } })).toMatchObject([{ kind: "decision" }]);
});

it("gives another model the recorded tools and results, and says which calls have none", async () => {
  const guesses = ["a", "b", "c"].map((of) => ["status", { of }]);
  const server = await startOpenAiServer([calling(...guesses), calling(["status", { of: "orders" }]), ANSWER]);
  const [run] = await runsOf(await restarting(), { model: server.model() });

  const { tools, messages } = server.requests.at(-1);
  expect(tools.find((tool) => tool.function.name === "status").function.parameters.required).toEqual(["of"]);
  expect(JSON.stringify(messages[2])).toContain("too many connections");
  expect(messages.filter(({ role }) => role === "tool").map(({ content }) => content)).toEqual([
    ...guesses.map(() => expect.stringMatching(/^\[unavailable: this is a replay.*\{"of":"orders"\}/)),
    STATUS,
  ]);
  expect((await reportOf(run.replayed)).suspects[0].evidence.map(({ verified }) => verified)).toEqual([true, true]);
});

it("exits with 0 when nothing differs, with 1 when something does, and with 2 for another file", async () => {
  const document = JSON.stringify(await restarting(), null, 2);
  const cwd = scratchFolder({
    "case.json": `\uFEFF${document.replaceAll("\n", "\r\n")}`,
    "cut.json": document.slice(0, 500),
    "strict.yaml": "permissions: { deny: [restart] }",
  });
  const run = (...args) => runCli(["threads", "replay", ...args], { cwd, env: { ONCALL_MODEL: "unknown:model" } });
  const [same, strict, cut] = await Promise.all([
    run("case.json"),
    run("case.json", "--config", "strict.yaml"),
    run("cut.json"),
  ]);
  expect(same).toMatchObject({ code: 0, stderr: "", stdout: expect.stringContaining("No divergence in 1 run.") });
  expect(strict).toMatchObject({ code: 1, stdout: expect.stringContaining("decision: step 1, restart") });
  expect(cut).toMatchObject({ code: 2, stderr: expect.stringContaining("is not whole JSON") });
});
