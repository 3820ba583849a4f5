import type { BaseMessage } from "@langchain/core/messages";
import {
  Command,
  type CompiledStateGraph,
  InMemoryStore,
  MemorySaver,
  MessagesAnnotation,
  ReducedValue,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import {
  type AgentMiddleware,
  createMiddleware,
  createAgent as createTheirs,
  type HITLRequest,
  humanInTheLoopMiddleware,
  type InferAgentResponse,
  type InferAgentState,
  initChatModel,
  modelCallLimitMiddleware,
  piiMiddleware,
  providerStrategy,
  type ReactAgent,
  summarizationMiddleware,
  type ToolRuntime,
  todoListMiddleware,
  tool,
  toolRetryMiddleware,
  toolStrategy,
} from "langchain";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { createAgent, governanceMiddleware } from "../../src/index.js";

const model = new ChatOpenAI();
const input = { messages: [{ role: "user", content: "Why?" }] };
const cause = z.object({ cause: z.string() });

test("structuredResponse has the type of responseFormat", async () => {
  type Cause = { cause: string };
  const theirs = await createTheirs({ model, responseFormat: cause }).invoke(input);
  const ours = await createAgent({ model, responseFormat: cause }).invoke(input);
  expectTypeOf(ours.structuredResponse).toEqualTypeOf(theirs.structuredResponse);
  expectTypeOf(ours.messages).toEqualTypeOf<BaseMessage[]>();

  const byZod3 = await createAgent({ model, responseFormat: z3.object({ cause: z3.string() }) }).invoke(input);
  expectTypeOf(byZod3.structuredResponse).toEqualTypeOf<Cause>();
  const byTool = await createAgent({ model, responseFormat: toolStrategy(cause) }).invoke(input);
  expectTypeOf(byTool.structuredResponse).toEqualTypeOf<Cause>();
  const byProvider = await createAgent({ model, responseFormat: providerStrategy(cause) }).invoke(input);
  expectTypeOf(byProvider.structuredResponse).toEqualTypeOf<Cause>();
  const byList = await createAgent({ model, responseFormat: [cause, z.object({ up: z.boolean() })] }).invoke(input);
  expectTypeOf(byList.structuredResponse).toEqualTypeOf<Cause | { up: boolean }>();
  const byJson = await createAgent({ model, responseFormat: { type: "object", properties: {} } }).invoke(input);
  expectTypeOf(byJson.structuredResponse).toEqualTypeOf<Record<string, unknown>>();
  expectTypeOf(await createAgent({ model }).invoke(input)).not.toHaveProperty("structuredResponse");
});

test("state comes from the agent's schema and from middleware", async () => {
  const counter = createMiddleware({
    name: "counter",
    stateSchema: z.object({ count: z.number().default(0), _own: z.string().optional() }),
  });
  const agent = createAgent({
    model,
    stateSchema: z.object({ region: z.string() }),
    middleware: [counter, todoListMiddleware()],
  });
  const result = await agent.invoke({ ...input, region: "eu" });
  expectTypeOf(result.region).toEqualTypeOf<string>();
  expectTypeOf(result.count).toEqualTypeOf<number>();
  expectTypeOf(result.todos[0]?.content).toEqualTypeOf<string | undefined>();
  expectTypeOf(result).not.toHaveProperty("_own");
  // @ts-expect-error region is required
  await agent.invoke(input);
  // @ts-expect-error count is a number
  await agent.invoke({ ...input, region: "eu", count: "1" });
});

test("a StateSchema takes a reducer's input and gives its value", async () => {
  const seen = new ReducedValue(z.array(z.string()).default([]), {
    inputSchema: z.string(),
    reducer: (all, one) => [...all, one],
  });
  const result = await createAgent({ model, stateSchema: new StateSchema({ seen }) }).invoke({ ...input, seen: "db" });
  expectTypeOf(result.seen).toEqualTypeOf<string[]>();
});

test("context is required when a schema has a key with no default", async () => {
  const tiered = createMiddleware({ name: "tiered", contextSchema: z.object({ tier: z.number().default(1) }) });
  const agent = createAgent({ model, contextSchema: z.object({ team: z.string() }), middleware: [tiered] });
  await agent.invoke(input, { context: { team: "sre", tier: 2 } });
  await createAgent({ model, middleware: [tiered] }).invoke(input, { tags: [] });
  // @ts-expect-error team is missing
  await agent.invoke(input, { context: { tier: 2 } });
  // @ts-expect-error tier is a number
  await agent.invoke(input, { context: { team: "sre", tier: "2" } });
});

test("a program with stock middleware and an approval compiles", async () => {
  const restart = tool((_, { toolCallId }: ToolRuntime) => toolCallId, { name: "restart", schema: z.object({}) });
  const agent = createAgent({
    model: await initChatModel("gpt-4o"),
    tools: [restart, { type: "web_search" }],
    checkpointer: new MemorySaver(),
    store: new InMemoryStore(),
    middleware: [
      humanInTheLoopMiddleware({ interruptOn: { restart: true } }),
      summarizationMiddleware({ model, trigger: { tokens: 4_000 } }),
      modelCallLimitMiddleware({ runLimit: 5 }),
      toolRetryMiddleware(),
      piiMiddleware("email"),
    ],
  });
  const config = { configurable: { thread_id: "1" } };
  const result = await agent.invoke(input, config);
  const request = result.__interrupt__?.[0]?.value as HITLRequest;
  await agent.invoke(
    new Command({ resume: { decisions: request.actionRequests.map(() => ({ type: "approve" })) } }),
    config,
  );
  await agent.withConfig({ recursionLimit: 50 }).invoke(null, config);
  const middleware: AgentMiddleware[] = [];
  await createAgent({ model: "openai:gpt-4o", middleware }).invoke({ messages: "Why?" });
});

test("a program that streams compiles", async () => {
  const agent = createAgent({ model });
  for await (const [token, metadata] of await agent.stream(input, { streamMode: "messages" }))
    expectTypeOf([token.text, String(metadata.langgraph_node)]).toEqualTypeOf<string[]>();
  for await (const state of await agent.stream(input, { streamMode: "values" }))
    expectTypeOf(state.messages).toEqualTypeOf<BaseMessage[]>();
  for await (const [mode, chunk] of await agent.stream(input, { streamMode: ["updates", "custom"] })) {
    if (mode === "updates") expectTypeOf(chunk.model_request?.messages).toEqualTypeOf<BaseMessage[] | undefined>();
  }
  for await (const { event } of agent.streamEvents(input, { version: "v2" })) expectTypeOf(event).toBeString();
  new Response(await agent.stream(input, { encoding: "text/event-stream" }));
});

test("graph is a node of a StateGraph", () => {
  new StateGraph(MessagesAnnotation).addNode("agent", createAgent({ model }).graph).addEdge(START, "agent").compile();
});

test("the agent passes for LangChain's, so that its helper types read it", async () => {
  const agent = createAgent({
    model,
    stateSchema: z.object({ team: z.string() }),
    responseFormat: z.object({ cause: z.string() }),
    middleware: [todoListMiddleware()],
  });
  expectTypeOf<InferAgentState<typeof agent>["team"]>().toEqualTypeOf<string>();
  expectTypeOf<InferAgentState<typeof agent>["todos"][number]["content"]>().toEqualTypeOf<string>();
  expectTypeOf<InferAgentResponse<typeof agent>>().toEqualTypeOf<{ cause: string }>();
  const plain: ReactAgent = createAgent({ model, responseFormat: z.object({ cause: z.string() }) });
  const alike: ReturnType<typeof plainOfTheirs> = createAgent({ model });
  expectTypeOf([plain.graph, alike.graph]).toBeArray();
  // biome-ignore lint/suspicious/noExplicitAny: this is what createSupervisor asks for
  expectTypeOf(agent.graph).toExtend<CompiledStateGraph<any, any, string, any, any>>();
  expectTypeOf(await agent.drawMermaidPng()).toExtend<Uint8Array>();
  const run = await createAgent({ model }).streamEvents(input, { version: "v3" });
  for await (const call of run.toolCalls) expectTypeOf(call.name).toBeString();
});

const plainOfTheirs = () => createTheirs({ model });

test("one request takes limits and permissions, and LangChain's agent takes governanceMiddleware", async () => {
  const { run } = await createAgent({ model }).invoke(input, { limits: { maxSteps: 3 }, permissions: { deny: ["x"] } });
  expectTypeOf(run.steps).toBeNumber();
  const theirs = createTheirs({ model, middleware: [todoListMiddleware(), governanceMiddleware({ limits: {} })] });
  expectTypeOf((await theirs.invoke(input)).todos).toBeArray();
});
