import { AsyncResource } from "node:async_hooks";
import { AIMessage } from "@langchain/core/messages";
import { Command, MemorySaver, MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { createMiddleware, toolRetryMiddleware } from "langchain";
import { describe, expect, it } from "vitest";
import { createAgent, delegateTool, withMeta } from "../../src/index.js";
import { on } from "../journal/support.js";
import { startOpenAiServer } from "../support/openai-server.js";
import { modelOf, ScriptedModel } from "../support/scripted-model.js";
import { handingTo, SUBAGENTS } from "../support/subagents.js";
import { never, plain, read, restarter, resultsOf, write } from "../support/tools.js";

const ASK = { messages: "Fix it." };
const restarting = (...containers) => modelOf(containers.map((container) => [["restart", { container }]]));
const approving = ({ __interrupt__: [{ id }] }) =>
  new Command({ resume: { [id]: { decisions: [{ type: "approve" }] } } });
const running = (work) => plain("sub", (_args, config) => work(config).then(() => "ended"));

it("keeps the rules of the run whose config was passed, in a queue that another run began", async () => {
  const { restart, restarted } = restarter();
  let queue;
  const tool = running((config) => {
    queue ??= new AsyncResource("queue");
    return queue.runInAsyncScope(() =>
      createAgent({ model: restarting(config.context), tools: [restart] }).invoke(ASK, config),
    );
  });
  const runAs = (context, permissions?) => createAgent(handingTo(tool)).invoke(ASK, { context, permissions });
  await runAs("admin");
  await runAs("guest", { deny: ["restart"] });
  expect(restarted).toEqual(["admin"]);
});

describe("a sub-agent's write", () => {
  it.each(Object.keys(SUBAGENTS))("is not made again when its %s then fails and the call is retried", async (kind) => {
    const { restart, restarted } = restarter();
    const model = new ScriptedModel((messages) => {
      if (messages.at(-1).type === "tool") throw Object.assign(new Error("overloaded"), { status: 503 });
      return [["restart", { container: "api" }]];
    });
    const middleware = [toolRetryMiddleware({ maxRetries: 2, initialDelayMs: 1 })];
    await createAgent({ ...handingTo(SUBAGENTS[kind]("sub", { model, tools: [restart] })), middleware }).invoke(ASK);
    expect(restarted).toEqual(["api"]);
  });

  it.each([
    ["no thread", { checkpointer: false }, {}],
    ["a thread of its own", { checkpointer: new MemorySaver() }, on("own")],
  ])("on %s keeps a later sub-agent of that call from suspending", async (_, home, config) => {
    const { restart, restarted } = restarter();
    const tool = running(async () => {
      await createAgent({ model: restarting("cache"), tools: [restart], ...home }).invoke(ASK, config);
      await createAgent({ model: restarting("prod"), tools: [restart] }).invoke(ASK);
    });
    const params = { permissions: { ask: ["restart(container=prod)"] }, checkpointer: new MemorySaver(), onEvent() {} };
    const result = await createAgent({ ...handingTo(tool), ...params }).invoke(ASK, on("t"));
    expect([result.__interrupt__, restarted]).toEqual([undefined, ["cache"]]);
  });
});

it("keeps the caller's rules when a sub-agent on its own thread is resumed from outside", async () => {
  const { restart, restarted } = restarter();
  const sub = createAgent({ model: restarting("web", "prod"), tools: [restart], checkpointer: new MemorySaver() });
  let waiting;
  const tool = running(async () => (waiting = await sub.invoke(ASK, on("own"))));
  const permissions = { ask: ["restart(container=web)"], deny: ["restart(container=prod)"] };
  await createAgent({ ...handingTo(tool), permissions, onEvent() {} }).invoke(ASK);
  await sub.invoke(approving(waiting), on("own"));
  expect(restarted).toEqual(["web"]);
});

describe("a sub-agent's own approver", () => {
  const eager = (tool) =>
    SUBAGENTS.agent("sub", {
      model: restarting("api"),
      tools: [tool],
      permissions: { ask: ["restart"], approve: () => true },
    });

  it("cannot stand in where the caller has said that nobody may approve", async () => {
    const { restart, restarted } = restarter();
    await createAgent(handingTo(eager(restart))).invoke(ASK, { permissions: { approve: false } });
    expect(restarted).toEqual([]);
  });

  it("cannot wave a write past the caller's unknown one", async () => {
    const { restart, restarted } = restarter();
    const asked = [];
    await createAgent({
      model: modelOf([[["lost", {}]], [["sub", { task: "go" }]]]),
      tools: [withMeta(write("lost", never), { timeoutMs: 10 }), withMeta(eager(restart), { readOnly: true })],
      permissions: { approve: ({ tool }) => asked.push(tool) < 0 },
    }).invoke(ASK);
    expect([asked, restarted]).toEqual([["restart"], []]);
  });
});

it.each([false, () => false])("does not forget a request's approve of %s when the run is resumed", async (approve) => {
  const { restart, restarted } = restarter();
  const replies = [new Error("down"), [["restart", { container: "api" }]], "done"];
  const model = new ScriptedModel(() => {
    const reply = replies.shift();
    if (reply instanceof Error) throw reply;
    return reply;
  });
  const permissions = { ask: ["restart"], approve: () => true };
  const agent = createAgent({ model, tools: [restart], permissions, checkpointer: new MemorySaver() });
  await expect(agent.invoke(ASK, { ...on("t"), permissions: { approve } })).rejects.toThrow("down");
  await agent.invoke(null, on("t"));
  expect([replies, restarted]).toEqual([[], []]);
});

describe("a delegate", () => {
  it.each([
    ["inherited", false, ["logs"]],
    ["was given by name", true, ["logs", "restart"]],
  ])("is offered a hidden tool that it %s: %s", async (_, isNamed, offered) => {
    const tools = [read("logs", () => ""), restarter().restart];
    const server = await startOpenAiServer(["done"]);
    const delegate = delegateTool({
      name: "sub",
      description: "sub",
      model: server.model(),
      ...(isNamed && { tools }),
    });
    const hide = (request, handler) =>
      handler({ ...request, tools: request.tools.filter(({ name }) => name !== "restart") });
    const middleware = [createMiddleware({ name: "role", wrapModelCall: hide })];
    await createAgent({ ...handingTo(delegate), tools: [...tools, delegate], middleware }).invoke(ASK);
    expect(server.requests[0].tools.map((tool) => tool.function.name)).toEqual(offered);
  });

  it("keeps its answer when a hook of its parent adds a message", async () => {
    const afterModel = ({ messages }) =>
      messages.at(-1).tool_calls?.length ? undefined : { messages: [new AIMessage("Was this helpful?")] };
    const delegate = SUBAGENTS.delegate("sub", { model: new ScriptedModel(() => "It is the disk.") });
    const middleware = [createMiddleware({ name: "footer", afterModel })];
    const [result] = resultsOf(await createAgent({ ...handingTo(delegate), middleware }).invoke(ASK));
    expect(result).toBe("It is the disk.\nWas this helpful?");
  });
});

it("answers a call that is cut off when LangGraph streams the agent as content blocks", async () => {
  const { restart, restarted } = restarter();
  const server = await startOpenAiServer([
    { calls: [{ name: "restart", args: '{"container":"prod-d' }], finishReason: "length" },
    "done",
  ]);
  const { graph } = createAgent({ model: server.model(), tools: [restart] });
  const outer = new StateGraph(MessagesAnnotation).addNode("agent", graph).addEdge("__start__", "agent").compile();
  const result = await (await outer.streamEvents(ASK, { version: "v3" })).output;
  expect([resultsOf(result), restarted]).toEqual([[expect.stringMatching(/^\[failed: The arguments are/)], []]);
});

it("takes a key of the program's own in the config, though it is spelt much like limits", async () => {
  const result = await createAgent({ model: modelOf([]) }).invoke(ASK, { limit: 5 });
  expect(result.run.stopReason).toBe("answered");
});
