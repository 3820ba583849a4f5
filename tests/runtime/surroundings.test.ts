// The promises, kept among other people's middleware, graphs and signals.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ToolMessage } from "@langchain/core/messages";
import { FakeListChatModel } from "@langchain/core/utils/testing";
import { Command, MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { createAgent as createTheirs, humanInTheLoopMiddleware } from "langchain";
import { expect, it } from "vitest";
import { z } from "zod";
import { createAgent, delegateTool } from "../../src/index.js";
import { newJournal, on } from "../journal/support.js";
import { modelOf, ScriptedModel } from "../support/scripted-model.js";
import { answerOf, calling, never, plain, read, restarter, resultsOf, runOn, write } from "../support/tools.js";

const ASK = { messages: "What is wrong?" };
const RESTART = [["restart", { container: "api" }]];
const human = () => humanInTheLoopMiddleware({ interruptOn: { restart: true } });

it("fails a call whose inner graph asks a person, since a journal could only start that graph again", async () => {
  const inner = createTheirs({ model: modelOf([RESTART]), tools: [restarter().restart], middleware: [human()] });
  const tools = [plain("inner", () => inner.invoke(ASK))];
  const result = await createAgent({ model: modelOf([[["inner"]]]), tools, journal: await newJournal() }).invoke(
    ASK,
    on("t"),
  );
  expect([resultsOf(result), answerOf(result)]).toEqual([[expect.stringContaining("cannot keep its place")], "done"]);
});

it("shows a graph around it the approval that it waits for in a journal", async () => {
  const params = { tools: [restarter().restart], permissions: { ask: ["restart"] }, journal: await newJournal() };
  const agent = createAgent({ model: modelOf([RESTART]), ...params });
  const graph = new StateGraph(MessagesAnnotation).addNode("a", agent.graph).addEdge("__start__", "a").compile();
  expect((await graph.invoke(ASK, on("t"))).__interrupt__[0].value.actionRequests[0].name).toBe("restart");
});

it("has its parent's human in the loop ask about a delegate's write", async () => {
  const { restart, restarted } = restarter();
  const fixer = delegateTool({ name: "fixer", description: "fixes", model: modelOf([RESTART, "fixed"]) });
  const agent = createAgent({
    model: modelOf([[["fixer", { task: "Fix." }]]]),
    tools: [restart, fixer],
    middleware: [human()],
    journal: await newJournal(),
  });
  const [{ value }] = (await agent.invoke(ASK, on("t"))).__interrupt__;
  expect([value.actionRequests[0].name, restarted]).toEqual(["restart", []]);
  const result = await agent.invoke(new Command({ resume: { decisions: [{ type: "approve" }] } }), on("t"));
  expect([resultsOf(result), restarted.length]).toEqual([["fixed"], 1]);
});

it("answers, and asks no model, when a hook outlasts the time", async () => {
  const middleware = [{ name: "stuck", beforeModel: ({ messages }) => (messages.length > 1 ? never() : undefined) }];
  const limits = { maxDurationMs: 1_000, wrapUpTimeoutMs: 10 };
  const agent = createAgent({
    model: modelOf([[["logs"]]]),
    tools: [read("logs", () => "pool exhausted")],
    middleware,
    limits,
    onEvent() {},
  });
  const result = await agent.invoke(ASK);
  expect([result.run.stopReason, answerOf(result)]).toEqual(["budget", expect.stringContaining("pool exhausted")]);
});

const SHORT_TIME = { limits: { maxDurationMs: 1_000, wrapUpTimeoutMs: 100 }, onEvent() {} };
const stuckAfter = (request, handler) => handler(request).then(never);

it.each([
  ["before a write", never, RESTART, /^\[not executed: middleware/, []],
  ["after a write", stuckAfter, RESTART, /^\[outcome unknown: middleware/, ["api"]],
  ["after a read", stuckAfter, [["logs"]], /^\[failed: middleware/, []],
])("answers when a tool's hook hangs %s", async (_, wrapToolCall, calls, expected, restarts) => {
  const { restart, restarted } = restarter();
  const tools = [restart, read("logs", () => "not yet redacted")];
  const middleware = [{ name: "stuck", wrapToolCall }];
  const result = await createAgent({ model: modelOf([calls]), tools, middleware, ...SHORT_TIME }).invoke(ASK);
  expect([result.run.stopReason, resultsOf(result), restarted]).toEqual([
    "budget",
    [expect.stringMatching(expected)],
    restarts,
  ]);
});

it("answers when a model's hook hangs", async () => {
  const middleware = [{ name: "stuck", wrapModelCall: never }];
  const result = await createAgent({ model: modelOf([]), middleware, ...SHORT_TIME }).invoke(ASK);
  expect(result.run.stopReason).toBe("budget");
});

it("does not blame a tool's hook for the time that a write takes", async () => {
  const tools = [write("restart", () => sleep(1_400, "restarted"))];
  const middleware = [{ name: "passes", wrapToolCall: (request, handler) => handler(request) }];
  const result = await createAgent({ model: modelOf([[["restart"]]]), tools, middleware, ...SHORT_TIME }).invoke(ASK);
  expect(resultsOf(result)).toEqual(["restarted"]);
});

it.each([
  ["refuses a call whose hook adds a new value on each resume", () => randomUUID(), 3, /^\[denied: .*middleware/, []],
  ["runs a call whose hook adds the same value on each resume", ({ id }) => id, 2, /api/, ["api"]],
])("%s", async (_, keyOf, requests, expected, restarts) => {
  const { restart, restarted } = restarter();
  const wrapToolCall = ({ toolCall, ...request }, handler) =>
    handler({ ...request, toolCall: { ...toolCall, args: { ...toolCall.args, key: keyOf(toolCall) } } });
  const agent = createAgent({
    model: modelOf([RESTART]),
    tools: [restart],
    middleware: [{ name: "stamp", wrapToolCall }],
    permissions: { ask: ["restart"] },
    journal: await newJournal(),
    onEvent() {},
  });
  let result = await agent.invoke(ASK, on("t"));
  for (let asked = 0; asked < requests; asked++) {
    const resume = { [result.__interrupt__[0].id]: { decisions: [{ type: "approve" }] } };
    result = await agent.invoke(new Command({ resume }), on("t"));
  }
  expect([resultsOf(result), restarted]).toEqual([[expect.stringMatching(expected)], restarts]);
});

it("can be aborted while a schema hangs", async () => {
  const controller = new AbortController();
  const logs = read(
    "logs",
    () => "",
    z.object({}).refine(() => controller.abort() ?? never()),
  );
  const running = createAgent({ model: modelOf([[["logs"]]]), tools: [logs] }).invoke(ASK, {
    signal: controller.signal,
  });
  await expect(running).rejects.toMatchObject({ run: { stopReason: "aborted" } });
});

it("gives each run its own transcript on the error when one signal ends several", async () => {
  const controller = new AbortController();
  let waiting = 0;
  const agent = createAgent({ model: new ScriptedModel(() => (++waiting === 2 && controller.abort()) || never()) });
  const ask = (messages) => agent.invoke({ messages }, { signal: controller.signal }).catch((error) => error);
  const errors = await Promise.all([ask("A"), ask("B")]);
  expect(errors.map(({ name, run }) => `${name} ${run.messages[0].text}`)).toEqual(["AbortError A", "AbortError B"]);
});

it("gives no new output the id of one in a history that it was handed", async () => {
  const big = read("logs", () => Array.from({ length: 3_000 }, (_, n) => `INFO request ${n} served`).join("\n"));
  const agent = createAgent({ model: modelOf([[["logs"]], "first", [["logs"]]]), tools: [big] });
  const { messages } = await agent.invoke(ASK);
  const results = resultsOf(await agent.invoke({ messages: [...messages, "And now?"] }));
  expect(results.map((text) => /read_evidence, id (\w+)/.exec(text)[1])).toEqual(["e1", "e2"]);
});

it("compacts results that a hook builds anew", async () => {
  const anew = (message) => (message.type === "tool" ? new ToolMessage(message.text, message.tool_call_id) : message);
  const middleware = [
    { name: "a", wrapModelCall: (request, handler) => handler({ ...request, messages: request.messages.map(anew) }) },
  ];
  const tools = [read("logs", ({ n }) => `${n} ${"word ".repeat(500)}`)];
  const script = ({ tools }, n) => (tools ? calling(["logs", { n }]) : "## Impact\nSlow.");
  const { server } = await runOn(script, { tools, middleware, limits: { compactAtChars: 8_000, maxSteps: 10 } });
  expect(Math.max(...server.requests.map(({ messages }) => JSON.stringify(messages).length))).toBeLessThan(11_000);
});

it("masks credentials in progress and artifacts", async () => {
  const DSN = "postgres://app:hunter2pw@db/shop";
  const logs = read("logs", (_, { writer, toolCallId }) => {
    writer({ lines: [DSN] });
    return new ToolMessage({ content: "", tool_call_id: toolCallId, artifact: { raw: DSN } });
  });
  const { result, eventsOf } = await runOn([calling("logs"), "Done."], { tools: [logs], redact: true });
  const masked = "postgres://app:***@db/shop";
  expect([eventsOf("tool_progress")[0].progress, result.messages[2].artifact]).toEqual([
    { lines: [masked] },
    { raw: masked },
  ]);
});

it("charges a tool's stream that breaks", async () => {
  const breaking = new FakeListChatModel({ responses: ["x".repeat(400)] });
  const stream = breaking._streamResponseChunks.bind(breaking);
  breaking._streamResponseChunks = async function* (...args) {
    yield* stream(...args);
    throw new Error("the stream broke");
  };
  const think = plain("think", async () => {
    for await (const _ of await breaking.stream("Well?"));
  });
  const { run } = await createAgent({ model: modelOf([[["think"]]]), tools: [think] }).invoke(ASK);
  expect(run.usage.outputTokens).toBeGreaterThan(100);
});
