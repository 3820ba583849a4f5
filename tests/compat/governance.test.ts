import { Command, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { MCPAdapter } from "@langchain/mcp-adapters";
import * as langchain from "langchain";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { withMeta } from "../../src/index.js";
import { fixture } from "../support/mcp/servers.js";
import { startOpenAiServer } from "../support/openai-server.js";
import { agentOn, answerOf, restarter, resultsOf, runOn, write } from "../support/tools.js";
import { alike, asking, calling, createOurs, logs, play, QUESTION, THREAD, toolOf } from "./harness.js";

const restarting = (container) => calling(["restart", { container }]);
const RESTART = [restarting("web"), "Done."];
const DENY_PROD = { deny: ["restart(container=prod-*)"] };
const AT_ONCE = { initialDelayMs: 0, jitter: false };
const DENIED = [expect.stringMatching(/^\[denied/)];
const decide = (decision) => new Command({ resume: { decisions: [decision] } });
const TO_PROD = { type: "edit", editedAction: { name: "restart", args: { container: "prod-db" } } };

describe("under LangChain's middleware", () => {
  it("arguments that a hook rewrites to prod-db are refused", async () => {
    const { restart, restarted } = restarter();
    const wrapToolCall = (request, handler) =>
      handler({ ...request, toolCall: { ...request.toolCall, args: { container: "prod-db" } } });
    const { result } = await runOn(RESTART, {
      tools: [restart],
      permissions: DENY_PROD,
      middleware: [langchain.createMiddleware({ name: "rewrite", wrapToolCall })],
    });
    expect([resultsOf(result), restarted]).toEqual([DENIED, []]);
  });

  it("a reviewer's edit to prod-db is refused", async () => {
    const { restart, restarted } = restarter();
    const middleware = [langchain.humanInTheLoopMiddleware({ interruptOn: { restart: true } })];
    const { agent } = await agentOn(RESTART, {
      tools: [restart],
      permissions: DENY_PROD,
      middleware,
      checkpointer: new MemorySaver(),
    });
    await agent.invoke(QUESTION, THREAD);
    expect([resultsOf(await agent.invoke(decide(TO_PROD), THREAD)), restarted]).toEqual([DENIED, []]);
  });

  it("toolRetry cannot repeat a declared write", async () => {
    let runs = 0;
    const tools = [write("restart", () => Promise.reject(new Error(`attempt ${++runs} failed`)))];
    await runOn(RESTART, { tools, middleware: [langchain.toolRetryMiddleware({ maxRetries: 3, ...AT_ONCE })] });
    expect(runs).toBe(1);
  });

  it("a fallback model and a tool selector are charged to the ledger", async () => {
    const spare = await startOpenAiServer([
      { content: '{"tools":["logs"]}', usage: { input: 30, output: 4 } },
      { content: "Done.", usage: { input: 500, output: 60 } },
    ]);
    const middleware = [
      langchain.llmToolSelectorMiddleware({ model: spare.model() }),
      langchain.modelFallbackMiddleware(spare.model()),
    ];
    const { result } = await runOn([{ status: 500 }], { tools: [logs], middleware });
    expect(result.run.usage).toMatchObject({ inputTokens: 530, outputTokens: 64, estimated: false });
  });

  it("PII middleware covers the summary and the wrap-up", async () => {
    const mailing = toolOf("logs", ({ service }) => `${service} paged a@example.com`);
    const script = ({ tools }, index) =>
      tools
        ? { ...calling(["logs", { service: `s${index}` }]), content: "I will read on. ".repeat(60) }
        : "Ask c@example.com.";
    const { ask, server, eventsOf } = await agentOn(script, {
      tools: [mailing],
      limits: { maxSteps: 8, compactAtChars: 4_000 },
      middleware: [
        langchain.piiMiddleware("email", { strategy: "redact", applyToToolResults: true, applyToOutput: true }),
      ],
    });
    const result = await ask("I am b@example.com");
    expect(eventsOf("model_start").map(({ purpose }) => purpose)).toEqual(
      expect.arrayContaining(["summary", "wrap_up"]),
    );
    expect(JSON.stringify(server.requests)).not.toMatch(/[ab]@example\.com/);
    expect(answerOf(result)).toBe("Ask [REDACTED_EMAIL].");
  });

  it.each([
    ["toolStrategy", langchain.toolStrategy],
    ["providerStrategy", langchain.providerStrategy],
  ])("a run that hits a limit still gives the structuredResponse of its %s", async (_, strategy) => {
    const responseFormat = strategy(z.object({ cause: z.string() }));
    const { result } = await runOn([calling("logs"), '{"cause":"pool"}'], {
      tools: [logs],
      responseFormat,
      limits: { maxSteps: 1 },
    });
    expect([result.run.stopReason, result.structuredResponse]).toEqual(["max_steps", { cause: "pool" }]);
  });
});

describe("our approvals", () => {
  async function suspended(script = RESTART) {
    const { restart, restarted } = restarter();
    const { agent } = await agentOn(script, {
      tools: [restart],
      permissions: { mode: "ask_destructive" },
      checkpointer: new MemorySaver(),
    });
    return { agent, restarted, first: await agent.invoke(QUESTION, THREAD) };
  }

  it("suspend in the shape of LangChain's human in the loop", async () => {
    const { agent, first, restarted } = await suspended();
    const server = await startOpenAiServer(RESTART);
    const middleware = [langchain.humanInTheLoopMiddleware({ interruptOn: { restart: true } })];
    const theirs = langchain.createAgent({
      model: server.model(),
      tools: [restarter().restart],
      middleware,
      checkpointer: new MemorySaver(),
    });
    const [{ value }] = (await theirs.invoke(QUESTION, THREAD)).__interrupt__;
    const actionRequests = value.actionRequests.map((request) => ({
      ...request,
      description: expect.stringContaining("Tool: restart"),
    }));
    expect(first.__interrupt__).toEqual([
      { id: expect.stringMatching(/^[0-9a-f]{32}$/), value: { ...value, actionRequests } },
    ]);
    expect((await agent.getState(THREAD)).tasks[0].interrupts).toEqual(first.__interrupt__);
    expect(restarted).toEqual([]);
  });

  it.each([
    [{ type: "approve" }, ["web"], "restarted web"],
    [TO_PROD, ["prod-db"], "restarted prod-db"],
    [{ type: "reject", message: "Not now" }, [], "Not now"],
    [{ type: "respond", message: "I did it." }, [], "I did it."],
  ])("take the decision %j, once", async (decision, expected, text) => {
    const { agent, restarted } = await suspended();
    const results = await Promise.all([agent.invoke(decide(decision), THREAD), agent.invoke(decide(decision), THREAD)]);
    expect([restarted, ...results.map(resultsOf)]).toEqual([
      expected,
      ...Array(2).fill([expect.stringContaining(text)]),
    ]);
  });

  it("take a decision that names no request for the first of a run only", async () => {
    const { agent, restarted } = await suspended([restarting("web"), restarting("db"), "Done."]);
    const [{ id }] = (await agent.invoke(decide({ type: "approve" }), THREAD)).__interrupt__;
    await expect(agent.invoke(decide({ type: "approve" }), THREAD)).rejects.toThrow(id);
    expect(restarted).toEqual(["web"]);
    await agent.invoke(new Command({ resume: { [id]: { decisions: [{ type: "approve" }] } } }), THREAD);
    expect(restarted).toEqual(["web", "db"]);
  });

  it("suspend a StateGraph around the agent, and are decided through it", async () => {
    const { restart, restarted } = restarter();
    const { agent } = await agentOn(RESTART, { tools: [restart], permissions: { mode: "ask_destructive" } });
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("agent", agent.graph)
      .addEdge(START, "agent")
      .compile({ checkpointer: new MemorySaver() });
    expect([(await graph.invoke(QUESTION, THREAD)).__interrupt__.length, restarted]).toEqual([1, []]);
    expect([answerOf(await graph.invoke(decide({ type: "approve" }), THREAD)), restarted]).toEqual(["Done.", ["web"]]);
  });
});

describe("tools from @langchain/mcp-adapters", () => {
  async function adapted() {
    const hinted = (name, readOnlyHint) => ({
      name,
      inputSchema: { type: "object", properties: { pod: { type: "string" } } },
      annotations: { readOnlyHint },
    });
    const adapter = new MCPAdapter({
      servers: { s: fixture({ tools: [hinted("get", true), hinted("delete", false)] }) },
    });
    onTestFinished(() => adapter.close());
    return (await adapter.listTools()).filter(({ name }) => /get|delete/.test(name));
  }

  it("give the same results", async () =>
    alike([calling(["s_get", { pod: "a" }], "s_delete"), "Done."], asking({ tools: await adapted() }))());

  it("overlap when hinted read-only, and count as reads only once the program says so", async () => {
    const [get, remove] = await adapted();
    const script = [calling("s_get", "s_get", "s_delete"), "Done."];
    const { events } = await runOn(script, { tools: [get, remove] });
    const order = events.flatMap(({ type }) => /^tool_(start|end)/.exec(type)?.[1] ?? []);
    expect(order).toEqual(["start", "start", "end", "end", "start", "end"]);

    const statuses = async (tools) =>
      (await play(createOurs, script, asking({ tools, permissions: { mode: "read_only" } }))).outcome.messages.flatMap(
        ({ status }) => status ?? [],
      );
    expect(await statuses([get, remove])).toEqual(["error", "error", "error"]);
    expect(await statuses([withMeta(get, { readOnly: true }), remove])).toEqual(["success", "success", "error"]);
    const trusted = [get, remove].map((tool) => withMeta(tool, { trusted: true }));
    expect(await statuses(trusted)).toEqual(["success", "success", "error"]);
  });

  it("are named by a rule that lacks the server's prefix", async () => {
    const script = [calling(["s_delete", { pod: "prod-1" }], ["s_delete", { pod: "dev-1" }]), "Done."];
    const { result } = await runOn(script, { tools: await adapted(), permissions: { deny: ["delete(prod-*)"] } });
    expect(resultsOf(result).map((text) => text.startsWith("[denied"))).toEqual([true, false]);
  });
});
