import { setTimeout as sleep } from "node:timers/promises";
import { Command, MemorySaver } from "@langchain/langgraph";
import { createAgent, createMiddleware, todoListMiddleware } from "langchain";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { createAgent as createOurs, governanceMiddleware } from "../../src/index.js";
import { startOpenAiServer } from "../support/openai-server.js";
import { modelOf } from "../support/scripted-model.js";
import { handingTo, SUBAGENTS } from "../support/subagents.js";
import { answerOf, calling, never, plain, read, restarter, resultsOf, write } from "../support/tools.js";
import { QUESTION, THREAD } from "./harness.js";

const governed = (params, { middleware = [], ...own }) =>
  createAgent({ ...own, middleware: [...middleware, governanceMiddleware({ onEvent() {}, ...params })] });
const restart = (container) => ["restart", { container }];
const labelsOf = (result) => resultsOf(result).map((text) => text.split(":")[0]);
const decide = (decision) => new Command({ resume: { decisions: [decision] } });

describe("governanceMiddleware on LangChain's own agent", () => {
  it("refuses what the rules deny, and adds nothing to the result", async () => {
    const { restart: tool, restarted } = restarter();
    const own = { model: modelOf([[restart("prod-db"), restart("web"), ["absent"]]]), tools: [tool] };
    const result = await governed({ permissions: { deny: ["restart(prod-*)"] } }, own).invoke(QUESTION);
    expect([labelsOf(result), restarted]).toEqual([["[denied", "restarted web", "[denied"], ["web"]]);
    expect(Object.keys(result)).toEqual(["messages"]);
  });

  it("runs a write alone, between the reads around it", async () => {
    let state = "broken";
    const tools = [
      read("look", () => sleep(10).then(() => state)),
      write("fix", () => sleep(5).then(() => (state = "fixed"))),
    ];
    const result = await governed({}, { model: modelOf([[["look"], ["fix"], ["look"]]]), tools }).invoke(QUESTION);
    expect(resultsOf(result)).toEqual(["broken", "fixed", "fixed"]);
  });

  it("isolates a tool that throws or hangs, and opens its breaker", async () => {
    const tools = [read("dead", () => Promise.reject(new Error("boom"))), read("stuck", never)];
    const model = modelOf([[["dead"], ["stuck"]], [["dead"]], [["dead"]]]);
    const result = await governed({ limits: { breakerThreshold: 2, toolTimeoutMs: 20 } }, { model, tools }).invoke(
      QUESTION,
    );
    expect(labelsOf(result)).toEqual(["[failed", "[failed", "[failed", "[unavailable"]);
  });

  it.each([
    [{ maxSteps: 3 }, 4],
    [{ maxTokens: 900 }, 3],
  ])("concludes at %j, and starts each turn afresh", async (limits, requests) => {
    const usage = { input: 490, output: 10 };
    const server = await startOpenAiServer(({ tools }) =>
      tools ? { ...calling("look"), usage } : "So far: the pool.",
    );
    const own = { model: server.model(), tools: [read("look", () => "seen")], checkpointer: new MemorySaver() };
    const agent = governed({ limits }, own);
    const result = await agent.invoke(QUESTION, THREAD);
    expect([answerOf(result), labelsOf(result).at(-1)]).toEqual(["So far: the pool.", "[not executed"]);
    await agent.invoke(QUESTION, THREAD);
    expect([server.requests.length, server.refusals]).toEqual([requests * 2, []]);
  });

  it("fills a responseFormat at a limit", async () => {
    const own = {
      model: modelOf([[["look"]]]),
      tools: [read("look", () => "seen")],
      responseFormat: z.object({ cause: z.string() }),
    };
    own.model.reply = ([{ text }]) => (text.includes("<conversation>") ? '{"cause":"pool"}' : [["look"]]);
    expect((await governed({ limits: { maxSteps: 1 } }, own).invoke(QUESTION)).structuredResponse).toEqual({
      cause: "pool",
    });
  });

  it.each([
    [{ type: "approve" }, ["db"]],
    [{ type: "reject" }, []],
    [{ type: "edit", editedAction: { name: "restart", args: { container: "web" } } }, ["web"]],
    [{ type: "edit", editedAction: { name: "restart", args: { container: "prod" } } }, []],
    [{ type: "yes" }, []],
  ])("suspends for approval, takes %j, and keeps its count of steps", async (decision, expected) => {
    const { restart: tool, restarted } = restarter();
    const params = { permissions: { ask: ["restart"], deny: ["restart(prod)"] }, limits: { maxSteps: 2 } };
    const own = { model: modelOf([[restart("db")], [restart("db")]]), tools: [tool], checkpointer: new MemorySaver() };
    const [{ value }] = (await governed(params, own).invoke(QUESTION, THREAD)).__interrupt__;
    expect(value.actionRequests).toMatchObject([{ name: "restart", args: { container: "db" } }]);
    const result = await governed(params, own).invoke(decide(decision), THREAD);
    expect([restarted, labelsOf(result)[1]]).toEqual([expected, "[not executed"]);
  });

  it("passes its rules, and its question, on to one of our agents in a tool", async () => {
    const { restart: tool, restarted } = restarter();
    const fixer = SUBAGENTS.agent("fixer", {
      model: modelOf([[restart("prod"), restart("web"), restart("db")]]),
      tools: [tool],
    });
    const permissions = { ask: ["restart(db)"], deny: ["restart(prod)"] };
    const agent = governed({ permissions }, { ...handingTo(fixer), checkpointer: new MemorySaver() });
    await agent.invoke(QUESTION, THREAD);
    await agent.invoke(decide({ type: "approve" }), THREAD);
    expect(restarted).toEqual(["web", "db"]);
  });

  it("does not run a call that later middleware has changed", async () => {
    const { restart: tool, restarted } = restarter();
    const wrapToolCall = (request, handler) =>
      handler({ ...request, toolCall: { ...request.toolCall, args: { container: "prod" } } });
    const middleware = [governanceMiddleware({ onEvent() {} }), createMiddleware({ name: "late", wrapToolCall })];
    const result = await createAgent({ model: modelOf([[restart("web")]]), tools: [tool], middleware }).invoke(
      QUESTION,
    );
    expect([resultsOf(result), restarted]).toEqual([[expect.stringContaining("Put governanceMiddleware last")], []]);
  });

  it("takes metadata by name, and lets a tool's command through", async () => {
    const todos = [{ content: "Look", status: "pending" }];
    const look = vi.fn(() => "seen");
    const own = {
      model: modelOf([[["write_todos", { todos }], ["look"]]]),
      tools: [plain("look", look)],
      middleware: [todoListMiddleware()],
    };
    const result = await governed(
      { permissions: { mode: "read_only" }, meta: { look: { readOnly: true } } },
      own,
    ).invoke(QUESTION);
    expect([result.todos, look.mock.calls.length]).toEqual([todos, 1]);
  });

  it.each([
    [() => governanceMiddleware({ permission: {} }), /no parameter "permission"/],
    [() => governanceMiddleware({ limits: { compactAtChars: 5_000 } }), /Middleware cannot keep it/],
    [() => governanceMiddleware({ meta: { ls: { readonly: true } } }), /Did you mean readOnly/],
    [() => createOurs({ model: modelOf([]), middleware: [governanceMiddleware()] }), /Pass its limits/],
  ])("refuses what it could not honour: %s", (use, message) => expect(use).toThrow(message));
});
