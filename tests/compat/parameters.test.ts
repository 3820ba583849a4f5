import { AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { RunnableLambda } from "@langchain/core/runnables";
import { FakeListChatModel } from "@langchain/core/utils/testing";
import { Command, getCurrentTaskInput, InMemoryStore, MemorySaver } from "@langchain/langgraph";
import {
  createMiddleware,
  FakeToolCallingModel,
  fakeModel,
  initChatModel,
  MultipleStructuredOutputsError,
  providerStrategy,
  StructuredOutputParsingError,
  tool,
  toolStrategy,
} from "langchain";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import {
  alike,
  asking,
  broken,
  calling,
  createOurs,
  errorOf,
  failing,
  logs,
  play,
  QUESTION,
  restart,
  THREAD,
  toolOf,
} from "./harness.js";

const ROUND = [calling("logs"), "The pool is exhausted."];

describe("parameters", () => {
  const cached = new SystemMessage({ content: [{ type: "text", text: "Be brief.", cache_control: { type: "x" } }] });
  it.each([
    ["tools", {}],
    ["systemPrompt as text", { systemPrompt: "Be brief." }],
    ["systemPrompt as a message", { systemPrompt: cached }],
    ["an empty systemPrompt", { systemPrompt: "" }],
    ["name and description", { name: "triage", description: "Finds causes." }],
    ["includeAgentName", { name: "triage", includeAgentName: "inline" }],
    ["version v1", { version: "v1" }],
    ["two tools of one name", { tools: [logs, toolOf("logs", () => "second")] }],
    ["checkpointer: false", { checkpointer: false }],
  ])("takes %s", (_, params) => alike(ROUND, asking({ tools: [logs], ...params }))());

  it(
    "takes an inline name out of the reply",
    alike(["<name>triage</name><content>Fine.</content>"], asking({ includeAgentName: "inline" })),
  );

  it(
    "takes a model with bound config",
    alike(
      ROUND,
      asking(({ server }) => ({ model: server.model().withConfig({ seed: 7 }), tools: [logs] })),
    ),
  );

  it(
    "takes a model in a sequence",
    alike(
      ROUND,
      asking(({ server }) => ({
        model: server.model().pipe(RunnableLambda.from((reply) => Object.assign(reply, { content: `${reply.text}!` }))),
        tools: [logs],
      })),
    ),
  );

  it(
    "takes a model from initChatModel",
    alike(ROUND, async ({ create, server }) => {
      const model = await initChatModel("gpt-4o", { apiKey: "test-key", configuration: { baseURL: server.url } });
      return create({ model, tools: [logs] }).invoke(QUESTION);
    }),
  );

  it(
    "hands a bare model name to initChatModel",
    alike(ROUND, ({ create, server }) => {
      vi.stubEnv("OPENAI_BASE_URL", server.url).stubEnv("OPENAI_API_KEY", "test-key");
      onTestFinished(() => void vi.unstubAllEnvs());
      return create({ model: "gpt-4o", tools: [logs] }).invoke(QUESTION);
    }),
  );

  it.each([
    [
      "FakeToolCallingModel",
      () => new FakeToolCallingModel({ toolCalls: [[{ name: "logs", args: {}, id: "1" }], []] }),
    ],
    [
      "fakeModel",
      () =>
        fakeModel()
          .respondWithTools([{ name: "logs", args: {}, id: "1" }])
          .respond(new AIMessage("Done.")),
    ],
    ["FakeListChatModel", () => new FakeListChatModel({ responses: ["Done."] })],
  ])("runs on %s", (_, model) =>
    alike(
      [],
      asking(() => ({ model: model(), tools: [logs], systemPrompt: "Hi" })),
    )(),
  );

  it(
    "calls bindTools with the same tools and options",
    alike(ROUND, async ({ create, server }) => {
      const model = server.model();
      const spy = vi.spyOn(model, "bindTools");
      await create({ model, tools: [logs] }).invoke(QUESTION);
      return spy.mock.calls.map(([tools, options]) => [
        tools.map((each) => each === logs),
        Object.keys(options),
        options,
      ]);
    }),
  );

  it(
    "rejects with the reason of its signal",
    alike([{ hang: true }], async ({ create, server }) => {
      const controller = new AbortController();
      const error = errorOf(() => create({ signal: controller.signal }).invoke(QUESTION));
      await vi.waitUntil(() => server.requests.length > 0, { interval: 5, timeout: 20_000 });
      controller.abort(new Error("Shutting down."));
      return error;
    }),
  );

  it(
    "rejects when the call's signal has fired",
    alike([], ({ create }) =>
      errorOf(() => create().invoke(QUESTION, { signal: AbortSignal.abort(new Error("Too late.")) })),
    ),
  );

  it(
    "rejects with a TimeoutError after the call's timeout",
    alike([], async ({ create }) => {
      const middleware = [{ name: "slow", beforeModel: () => new Promise(() => {}) }];
      return (await errorOf(() => create({ middleware }).invoke(QUESTION, { timeout: 20 }))).name;
    }),
  );

  it(
    "rejects with the provider's error",
    alike([{ status: 500 }], async ({ create }) => {
      const { name, status, message } = await errorOf(() => create().invoke(QUESTION));
      return { name, status, message };
    }),
  );

  it.each([
    ["no model", { model: undefined }],
    ["a systemPrompt that is a number", { systemPrompt: 7 }],
    ["middleware given twice", { middleware: [createMiddleware({ name: "a" }), createMiddleware({ name: "a" })] }],
    ["a responseFormat that is no schema", { responseFormat: { cause: "string" } }],
    ["checkpointer: true at the root", { checkpointer: true }],
  ])("refuses %s in the same words", (_, params) => alike([], failing(asking(params)))());

  const boundModel = () => Object.assign(new FakeToolCallingModel(), { tools: [logs] });
  it("refuses a model with bound tools", alike([], failing(asking(() => ({ model: boundModel() })))));
});

describe("input", () => {
  const call = { id: "c", name: "logs", args: {} };
  const history = () => [
    new HumanMessage("Hi"),
    new AIMessage({ content: "", tool_calls: [call] }),
    new ToolMessage({ content: "fine", tool_call_id: "c" }),
  ];
  it.each([
    ["one message", () => new HumanMessage("Hi")],
    ["a role and content", () => ({ role: "user", content: "Hi" })],
    ["strings", () => ["Hi", "there"]],
    [
      "tuples",
      () => [
        ["system", "Be brief."],
        ["user", "Hi"],
      ],
    ],
    ["a type and content", () => [{ type: "human", content: [{ type: "text", text: "Hi" }] }]],
    ["serialised messages", () => JSON.parse(JSON.stringify(history()))],
    ["a history with results", history],
    ["a repeated id", () => [new HumanMessage({ id: "a", content: "1" }), new HumanMessage({ id: "a", content: "2" })]],
    ["a removal", () => [new HumanMessage({ id: "a", content: "1" }), "2", new RemoveMessage({ id: "a" })]],
  ])("takes %s", (_, messages) =>
    alike(["Hello."], ({ create }) => create().invoke({ messages: messages(), unknown: 1 }))(),
  );

  it.each([[{}], [{ messages: [] }]])("calls the model with nothing for %j", (input) =>
    alike(["Hello."], asking({ systemPrompt: "Greet." }, input))(),
  );

  it.each([["Hi"], [null]])("refuses %j under the same error name", (input) =>
    alike([], async ({ create }) => (await errorOf(() => create().invoke(input))).name)(),
  );

  it(
    "refuses a context that does not fit with a ZodError",
    alike([], async ({ create }) => {
      const agent = create({ contextSchema: z.object({ team: z.string() }) });
      return (await errorOf(() => agent.invoke(QUESTION, { context: { team: 1 } }))).issues;
    }),
  );

  it(
    "ends at once on a history whose last result is direct",
    alike(["Done."], ({ create }) => {
      const messages = history().with(2, new ToolMessage({ content: "fine", tool_call_id: "c", name: "logs" }));
      return create({ tools: [toolOf("logs", () => "", { returnDirect: true })] }).invoke({ messages });
    }),
  );
});

describe("methods", () => {
  it(
    "lays the call's config over that of withConfig",
    alike(ROUND, ({ create }) => {
      const seen = toolOf("logs", (_, { tags, metadata: { a, b }, configurable: { c, d }, context, recursionLimit }) =>
        JSON.stringify({ tags, a, b, c, d, context, recursionLimit }),
      );
      return create({ tools: [seen] })
        .withConfig({ tags: ["x"], metadata: { a: 1, b: 1 }, configurable: { c: 1 }, context: { e: 1 } })
        .withConfig({ recursionLimit: 50 })
        .invoke(QUESTION, { metadata: { b: 2 }, configurable: { d: 2 } });
    }),
  );

  it(
    "shows the config of withConfig on its graph",
    alike([], ({ create }) => {
      const { config } = create({ name: "triage" }).withConfig({ recursionLimit: 50, tags: ["x"] }).graph;
      return { recursionLimit: config?.recursionLimit, tags: config?.tags, metadata: config?.metadata };
    }),
  );

  it(
    "shows its options, and lets the checkpointer and store be set",
    alike(["One.", "Two."], async ({ create }) => {
      const agent = create({ name: "triage", description: "Finds causes." });
      Object.assign(agent, { checkpointer: new MemorySaver(), store: new InMemoryStore() });
      await agent.invoke(QUESTION, THREAD);
      const { options, graph, store } = agent;
      return [await agent.invoke(QUESTION, THREAD), options.name, graph.name, graph.description, graph.store === store];
    }),
  );

  it("adds batch, ainvoke and astream", async () => {
    const { outcome } = await play(
      createOurs,
      ({ messages }) => `${messages[0].content}!`,
      async ({ create }) => {
        const agent = create();
        const results = [
          ...(await agent.batch([{ messages: "a" }, { messages: "b" }])),
          await agent.ainvoke({ messages: "c" }),
        ];
        for await (const chunk of await agent.astream({ messages: "d" })) results.push(chunk.model_request);
        return results.map(({ messages }) => messages.at(-1).text);
      },
    );
    expect(outcome).toEqual(["a!", "b!", "c!", "d!"]);
  });
});

describe("tools", () => {
  it.each([
    ["an object", { up: false }],
    ["a number", 7],
    ["an empty string", ""],
    ["null", null],
    ["nothing", undefined],
    ["text blocks", [{ type: "text", text: "a" }]],
  ])("passes on a result that is %s", (_, value) => alike(ROUND, asking({ tools: [toolOf("logs", () => value)] }))());

  it(
    "keeps an artifact",
    alike(
      ROUND,
      asking({ tools: [toolOf("logs", () => ["two rows", [1, 2]], { responseFormat: "content_and_artifact" })] }),
    ),
  );

  it.each([
    ["zod 3", z3.object({ lines: z3.number().default(5) }), {}],
    ["JSON Schema", { type: "object", properties: { lines: { type: "number" } } }, { lines: 2 }],
    ["a transform", z.object({ lines: z.number().transform((lines) => lines * 2) }), { lines: 2 }],
    ["a plain string", undefined, { input: "checkout" }],
  ])("runs a tool whose schema is %s", (_, schema, args) =>
    alike(
      [calling(["logs", args]), "Done."],
      asking({ tools: [tool((input) => JSON.stringify(input), { name: "logs", schema })] }),
    )(),
  );

  it(
    "runs a runnable as a tool",
    alike(
      [calling(["logs", { lines: 1 }]), "Done."],
      asking({
        tools: [
          RunnableLambda.from(({ lines }) => `${lines} line`).asTool({
            name: "logs",
            schema: z.object({ lines: z.number() }),
          }),
        ],
      }),
    ),
  );

  it(
    "answers a throw, a made-up name and bad arguments, and keeps their siblings",
    alike(
      [calling("broken", "nothing", ["logs", { service: { a: 1 } }], "restart"), "Done."],
      asking({ tools: [logs, restart, broken] }),
      { callsFail: true },
    ),
  );

  const direct = toolOf("direct", () => "the answer", { returnDirect: true });
  it.each([[["direct"]], [["logs", "direct"]], [["direct", "logs"]]])("honours returnDirect in %j", (names) =>
    alike([calling(...names), "Done."], asking({ tools: [logs, direct] }))(),
  );

  it(
    "goes on when a direct tool fails",
    alike(
      [calling("direct"), "Done."],
      asking({
        tools: [toolOf("direct", () => Promise.reject(new Error("no")), { returnDirect: true })],
      }),
      { callsFail: true },
    ),
  );

  it(
    "only binds a provider's tool",
    alike([], async ({ create }) => {
      const model = new FakeToolCallingModel();
      const spy = vi.spyOn(model, "bindTools");
      const result = await create({ model, tools: [{ type: "web_search" }, logs] }).invoke(QUESTION);
      return [result, spy.mock.calls[0][0].map((each) => each.name ?? each)];
    }),
  );

  it(
    "gives a tool its runtime",
    alike(ROUND, async ({ create, note }) => {
      const store = new InMemoryStore();
      await store.put(["teams"], "checkout", { owner: "payments" });
      const seeing = toolOf("logs", async (_, { state, toolCallId, toolCall, context, config, ...runtime }) => {
        note(state, toolCallId, toolCall, context, config.configurable.thread_id, getCurrentTaskInput().region);
        note(runtime.signal.aborted, runtime.writer, runtime.interrupt);
        return (await runtime.store.get(["teams"], "checkout")).value;
      });
      const stateSchema = z.object({ region: z.string(), _seen: z.number().default(0) });
      const agent = create({ tools: [seeing], store, stateSchema, contextSchema: z.object({ team: z.string() }) });
      return agent.invoke({ ...QUESTION, region: "eu" }, { ...THREAD, context: { team: "sre" } });
    }),
  );

  it(
    "applies the update of a Command",
    alike(
      [calling("mark", "logs"), "Done."],
      asking({
        stateSchema: z.object({ suspect: z.string().optional() }),
        tools: [
          logs,
          toolOf(
            "mark",
            (_, { toolCallId }) =>
              new Command({
                update: { suspect: "db", messages: [new ToolMessage({ content: "marked", tool_call_id: toolCallId })] },
              }),
          ),
        ],
      }),
    ),
  );
});

describe("responseFormat", () => {
  const shape = z.object({ cause: z.string() });
  const other = z.object({ healthy: z.boolean() });
  const json = { type: "object", title: "Cause", properties: { cause: { type: "string" } }, required: ["cause"] };
  const GOOD = { cause: "pool" };
  /** Replies by calling the request's last tools, whose names differ from agent to agent. */
  const extracting =
    (...turns) =>
    ({ tools }, index) =>
      Array.isArray(turns[index])
        ? calling(...turns[index].map((args, at) => [tools.at(-1 - at).function.name, args]))
        : turns[index];

  it.each([
    ["zod 4", shape],
    ["zod 3", z3.object({ cause: z3.string() })],
    ["JSON Schema", json],
    ["a list", [other, shape]],
    ["toolStrategy", toolStrategy(shape, { toolMessageContent: "Noted." })],
  ])("extracts %s by a tool", (_, responseFormat) =>
    alike(extracting(calling("logs"), [GOOD]), asking({ tools: [logs], responseFormat }))(),
  );

  it.each([
    ["the parser's words", undefined],
    ["a fixed text", "Try again."],
    ["a handler's text", (error) => `No: ${error.toolName} ${error instanceof StructuredOutputParsingError}`],
  ])("feeds a bad response back in %s", (_, handleError) =>
    alike(extracting([{ cause: 1 }], [GOOD]), asking({ responseFormat: toolStrategy(shape, { handleError }) }))(),
  );

  const retrying = (hooks) =>
    alike(
      extracting([{ cause: 1 }], [GOOD]),
      asking(({ note }) => ({
        responseFormat: toolStrategy(shape),
        middleware: [createMiddleware({ name: "a", ...hooks(note) })],
      })),
    );
  it(
    "retries under middleware",
    retrying((note) => ({
      beforeModel: () => note("before"),
      wrapModelCall: (request, handler) => note("wrap") ?? handler(request),
    })),
  );
  it(
    "runs afterModel on a refused response too",
    retrying((note) => ({ afterModel: () => note("after") })),
  );

  const unhandled = { responseFormat: toolStrategy([other, shape], { handleError: false }) };
  it("rejects a bad response with handleError: false", alike(extracting([{ cause: 1 }]), failing(asking(unhandled))));
  it(
    "rejects two responses with handleError: false",
    alike(extracting([GOOD, { healthy: true }]), failing(asking(unhandled))),
  );

  it(
    "throws a MultipleStructuredOutputsError for two responses",
    alike(
      extracting([GOOD, { healthy: true }]),
      async (setting) => (await errorOf(() => asking(unhandled)(setting))) instanceof MultipleStructuredOutputsError,
    ),
  );

  it("gives none when the model only talks", alike(["No idea."], asking({ responseFormat: shape })));

  it(
    "gives none after a direct result",
    alike(
      [calling("logs")],
      asking({ responseFormat: shape, tools: [toolOf("logs", () => "x", { returnDirect: true })] }),
    ),
  );

  it.each([
    ["providerStrategy", providerStrategy(shape)],
    ["providerStrategy that is not strict", providerStrategy({ schema: json, strict: false })],
    ["a lone schema, where the model can", shape],
  ])("asks the provider for %s", (_, responseFormat) =>
    alike(
      [calling("logs"), JSON.stringify(GOOD)],
      asking(({ server }) => ({ model: server.model({ model: "gpt-4o" }), tools: [logs], responseFormat })),
    )(),
  );

  const byProvider = asking({ responseFormat: providerStrategy(shape) });
  it("rejects a provider's reply that does not fit", alike(['{"cause":1}'], failing(byProvider)));

  it(
    "throws a StructuredOutputParsingError for it",
    alike(
      ['{"cause":1}'],
      async (setting) => (await errorOf(() => byProvider(setting))) instanceof StructuredOutputParsingError,
    ),
  );

  it(
    "does not carry a response into the next turn",
    alike(extracting([GOOD], "No idea."), async ({ create }) => {
      const agent = create({ responseFormat: shape, checkpointer: new MemorySaver() });
      return [
        await agent.invoke(QUESTION, THREAD),
        (await agent.getState(THREAD)).values,
        await agent.invoke(QUESTION, THREAD),
      ];
    }),
  );

  it(
    "lets middleware choose the format and read the response",
    alike(
      extracting([GOOD]),
      asking(({ note }) => ({
        middleware: [
          createMiddleware({
            name: "format",
            wrapModelCall: (request, handler) => handler({ ...request, responseFormat: toolStrategy(shape) }),
            afterAgent: ({ structuredResponse }) => note(structuredResponse),
          }),
        ],
      })),
    ),
  );
});
