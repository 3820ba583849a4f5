import { awaitAllCallbacks } from "@langchain/core/callbacks/promises";
import { RunCollectorCallbackHandler } from "@langchain/core/tracers/run_collector";
import { Command, getWriter, interrupt, MemorySaver } from "@langchain/langgraph";
import { createMiddleware, humanInTheLoopMiddleware, toolStrategy } from "langchain";
import { describe, it } from "vitest";
import { z } from "zod";
import { alike, broken, calling, collect, logs, QUESTION, restart, THREAD, toolOf } from "./harness.js";

const ROUND = [calling("logs"), "The pool of checkout is exhausted."];
const MODES = ["updates", "values", "messages", "custom", "tools"];

const chatty = toolOf("logs", (_, { writer }) => {
  writer({ read: 1 });
  return "pool exhausted";
});
const counting = createMiddleware({
  name: "count",
  stateSchema: z.object({ steps: z.number().default(0), _own: z.number().optional() }),
  beforeAgent: (_, { writer }) => void writer("begins"),
  beforeModel: ({ steps }) => ({ steps: steps + 1, _own: 1 }),
  afterModel: () => void getWriter()("replied"),
  afterAgent: () => ({ messages: [{ role: "assistant", content: "Bye." }] }),
});
const streaming =
  (params, options) =>
  ({ create }) =>
    collect(create(params).stream(QUESTION, options));

describe("stream", () => {
  it("gives updates by default", alike(ROUND, streaming({ tools: [logs] })));
  it.each(MODES)("gives %s", (streamMode) =>
    alike(ROUND, streaming({ tools: [chatty], name: "triage" }, { streamMode, tags: ["x"] }))(),
  );
  it.each(MODES)("gives %s under middleware", (streamMode) =>
    alike(ROUND, streaming({ tools: [chatty], middleware: [counting] }, { streamMode }))(),
  );
  it("gives all modes at once, in the same order", alike(ROUND, streaming({ tools: [chatty] }, { streamMode: MODES })));

  it.each(["updates", "values"])("gives %s for several calls", (streamMode) =>
    alike([calling("logs", "restart"), "Done."], streaming({ tools: [logs, restart] }, { streamMode }))(),
  );
  it(
    "gives all chunks of a reply one id",
    alike(["Done."], async ({ create }) => {
      const ids = new Set();
      for await (const [{ id }] of await create().stream(QUESTION, { streamMode: "messages" })) ids.add(id);
      return ids.size;
    }),
  );
  it.each(["updates", "tools"])("gives %s for a call that fails", (streamMode) =>
    alike([calling("broken"), "Done."], streaming({ tools: [broken] }, { streamMode }), { callsFail: true })(),
  );

  it.each(["updates", "values", "messages"])("gives %s for a structured response", (streamMode) =>
    alike(
      ({ tools }) => calling([tools[0].function.name, { cause: "pool" }]),
      streaming(
        { responseFormat: toolStrategy(z.object({ cause: z.string() }).meta({ title: "Cause" })) },
        { streamMode },
      ),
    )(),
  );

  it.each(["updates", "values", "messages"])("gives %s around an interrupt", (streamMode) =>
    alike([calling("restart"), "Done."], async ({ create }) => {
      const middleware = [humanInTheLoopMiddleware({ interruptOn: { restart: true } })];
      const agent = create({ tools: [restart], middleware, checkpointer: new MemorySaver() });
      const resume = new Command({ resume: { decisions: [{ type: "approve" }] } });
      return [
        await collect(agent.stream(QUESTION, { ...THREAD, streamMode })),
        await collect(agent.stream(resume, { ...THREAD, streamMode })),
      ];
    })(),
  );

  it(
    "gives tools around an interrupt",
    alike(ROUND, ({ create }) =>
      collect(
        create({ tools: [toolOf("logs", () => interrupt("Sure?"))], checkpointer: new MemorySaver() }).stream(
          QUESTION,
          { ...THREAD, streamMode: "tools" },
        ),
      ),
    ),
  );

  it(
    "leaves out the tokens of a call tagged nostream",
    alike(["Hidden.", "Shown.", "Done."], ({ create, server }) => {
      const beforeModel = async () => {
        await server.model().invoke("a", { tags: ["nostream"] });
        await server.model().invoke("b");
      };
      return collect(
        create({ middleware: [{ name: "aside", beforeModel }] }).stream(QUESTION, { streamMode: "messages" }),
      );
    }),
  );

  it.each([["updates"], [["updates", "custom"]]])("puts a namespace before %j with subgraphs", (streamMode) =>
    alike(ROUND, streaming({ tools: [chatty] }, { streamMode, subgraphs: true }))(),
  );

  it(
    "gives the chunks as a list from invoke",
    alike(ROUND, ({ create }) => create({ tools: [logs] }).invoke(QUESTION, { streamMode: "updates" })),
  );

  it.each([
    ["a run", ROUND],
    ["a failure", [{ status: 500 }]],
  ])("encodes %s as server-sent events", (_, script) =>
    alike(script, async ({ create }) => {
      const stream = await create({ tools: [chatty] }).stream(QUESTION, {
        streamMode: ["updates", "values", "custom"],
        encoding: "text/event-stream",
      });
      const events = (await new Response(stream).text()).trim().split("\n\n");
      return events.map((event) => event.split("\ndata: ")).map(([name, data]) => [name, JSON.parse(data)]);
    })(),
  );
});

/** LangGraph's own spans, for its start and its routers. */
const isPlumbing = (name) => /^(__start__|RunnableLambda|Branch|ChannelWrite)/.test(name);

describe("traces", () => {
  const events =
    (params, see, filter?) =>
    async ({ create }) => {
      const all = await collect(create(params).streamEvents(QUESTION, { version: "v2", tags: ["x"] }, filter));
      return all.filter(({ name }) => !isPlumbing(name)).map(see);
    };
  const hooked = { tools: [logs], middleware: [counting], name: "triage" };

  it(
    "streamEvents gives the same events in the same order",
    alike(ROUND, async (setting) => {
      const all = await events({ tools: [logs] }, ({ event, name }) => `${event} ${name}`)(setting);
      // When the run's own chunks arrive depends on how fast they are read.
      return all.filter((event) => event !== "on_chain_stream LangGraph");
    }),
  );
  it(
    "streamEvents gives the same events under middleware",
    alike(ROUND, async (setting) => (await events(hooked, ({ event, name }) => `${event} ${name}`)(setting)).sort()),
  );
  it(
    "streamEvents gives the same tags and metadata",
    alike(
      ROUND,
      events(hooked, ({ event, tags, metadata }) => ({ event, tags, metadata }), {
        includeNames: ["logs", "ChatOpenAI"],
      }),
    ),
  );
  it(
    "streamEvents gives the same data of models and tools",
    alike(
      ROUND,
      events(hooked, ({ data }) => data, { includeTypes: ["tool", "chat_model"] }),
    ),
  );
  it(
    "streamEvents gives the same data of the run",
    alike(
      ROUND,
      events({ tools: [logs] }, ({ data }) => data, { includeNames: ["LangGraph"] }),
    ),
  );
  it(
    "streamEvents gives the same data of the tools node",
    alike(
      ROUND,
      events({ tools: [logs] }, ({ data }) => [data.input, data.output?.messages.map(({ content }) => content)], {
        includeNames: ["tools"],
      }),
    ),
  );

  /** Callbacks that note each span under the path of its ancestors. */
  function tracer(note) {
    const paths = new Map();
    const open = (id, parent, name) => {
      paths.set(id, `${paths.get(parent) ?? ""}/${name}`);
      if (!isPlumbing(name)) note(paths.get(id));
    };
    return {
      awaitHandlers: true,
      handleChainStart: (_chain, _input, id, parent, _tags, _metadata, _type, name) => open(id, parent, name),
      handleChatModelStart: (_model, _messages, id, parent) => open(id, parent, "model"),
      handleToolStart: (_tool, _input, id, parent, _tags, _metadata, name) => open(id, parent, name),
      handleChainError: (error, id) => note("failed", paths.get(id), error),
    };
  }

  it(
    "callbacks see one nested trace",
    alike(ROUND, ({ create, note }) => create(hooked).invoke(QUESTION, { callbacks: [tracer(note)], runName: "page" })),
  );
  it(
    "callbacks of withConfig fire once, beside the call's",
    alike(ROUND, ({ create, note }) =>
      create(hooked)
        .withConfig({ callbacks: [tracer(note)] })
        .invoke(QUESTION, { callbacks: [tracer(note)] }),
    ),
  );
  it(
    "callbacks see a failure at each level",
    alike([{ status: 500 }], ({ create, note }) =>
      create()
        .invoke(QUESTION, { callbacks: [tracer(note)] })
        .catch((error) => error),
    ),
  );

  it(
    "callbacks see an agent inside a tool once, under that tool",
    alike([calling("ask"), ...ROUND, "Done."], ({ create, note }) => {
      const inner = create({ tools: [logs], name: "reader" });
      const ask = toolOf("ask", async (_, config) => (await inner.invoke(QUESTION, config)).messages.at(-1).text);
      return create({ tools: [ask] }).invoke(QUESTION, { callbacks: [tracer(note)] });
    }),
  );

  it(
    "a hook's span carries its tracePolicy, for LangSmith's tracer",
    alike(["Done."], async ({ create }) => {
      const tracePolicy = { processInputs: () => ({ in: 1 }), processOutputs: () => ({ out: 1 }) };
      const collector = new RunCollectorCallbackHandler();
      await create({ middleware: [createMiddleware({ name: "quiet", beforeModel: () => ({}), tracePolicy })] }).invoke(
        QUESTION,
        { callbacks: [collector] },
      );
      await awaitAllCallbacks();
      const { inputs, extra } = collector.tracedRuns[0].child_runs.find(({ name }) => name === "quiet.before_model");
      return [inputs, extra[Symbol.for("langchain.trace_policy")].processInputs()];
    }),
  );
});
