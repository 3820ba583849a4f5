import { ToolMessage } from "@langchain/core/messages";
import {
  Command,
  END,
  getCurrentTaskInput,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
  StreamChannel,
} from "@langchain/langgraph";
import * as langchain from "langchain";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { withMeta } from "../../src/index.js";
import { newJournal } from "../journal/support.js";
import { modelOf } from "../support/scripted-model.js";
import { agentOn, answerOf, never, restarter, resultsOf, write } from "../support/tools.js";
import {
  alike,
  asking,
  broken,
  calling,
  collect,
  createOurs,
  createTheirs,
  failing,
  logs,
  QUESTION,
  THREAD,
  toolOf,
} from "./harness.js";

const ROUND = [calling("logs"), "It is the pool."];
const all = async (iterable) => {
  const items = [];
  for await (const item of await iterable) items.push(item);
  return items;
};

describe("a drawing", () => {
  const middleware = [
    langchain.createMiddleware({ name: "a", beforeAgent() {}, beforeModel: { canJumpTo: ["end"], hook() {} } }),
    langchain.todoListMiddleware(),
  ];

  it(
    "is LangChain's",
    alike([], ({ create }) => create({ tools: [logs], middleware }).drawMermaid()),
  );

  it("has the same nodes when it is asked for at once, as a swarm does", () => {
    const [ours, theirs] = [createOurs, createTheirs].map((create) =>
      create({ model: modelOf([]), tools: [logs], middleware }).graph.getGraph(),
    );
    expect(Object.keys(ours.nodes).sort()).toEqual(Object.keys(theirs.nodes).sort());
    expect(ours.drawMermaid()).toContain("tools --> a_before_model");
  });
});

describe("a command from a tool", () => {
  const transfer = toolOf("transfer", (_, { toolCallId }) => {
    const messages = [
      ...getCurrentTaskInput().messages,
      new ToolMessage({ tool_call_id: toolCallId, content: "Over." }),
    ];
    return new Command({ goto: "second", graph: Command.PARENT, update: { messages } });
  });
  const handingOver = ({ create }) =>
    new StateGraph(MessagesAnnotation)
      .addNode("first", create({ tools: [transfer, logs] }).graph, { ends: ["second"] })
      .addNode("second", create({ name: "second" }).graph)
      .addEdge(START, "first")
      .compile({ checkpointer: new MemorySaver() })
      .invoke(QUESTION, THREAD);

  it("hands over to another node", alike([calling("logs"), calling("transfer"), "Mine now."], handingOver));

  it("leaves none of its reply's other calls open", async () => {
    const { server } = await agentOn([calling("logs", "transfer", "logs"), "Mine now."]);
    const result = await handingOver({ create: (params) => createOurs({ model: server.model(), ...params }) });
    expect(resultsOf(result)).toEqual([
      "checkout: pool exhausted",
      "Over.",
      expect.stringContaining("another agent took over"),
    ]);
    expect([answerOf(result), server.refusals]).toEqual(["Mine now.", []]);
  });

  it.each(["model_request", END])("may go to %s", (goto) => {
    const going = toolOf(
      "logs",
      (_, { toolCallId }) =>
        new Command({ goto, update: { messages: [new ToolMessage({ tool_call_id: toolCallId, content: "ok" })] } }),
    );
    return alike(ROUND, asking({ tools: [going] }))();
  });
});

describe("a run from an earlier checkpoint", () => {
  it(
    "branches there, with new input or none",
    alike([...ROUND, "Or the disk.", "Hello."], async ({ create, note }) => {
      const agent = create({ tools: [logs], checkpointer: new MemorySaver() });
      await agent.invoke(QUESTION, THREAD);
      const history = await all(agent.getStateHistory(THREAD));
      const { config } = history.find(
        ({ values, next }) => values.messages?.length === 3 && next[0] === "model_request",
      );
      note(await agent.invoke(null, config));
      note((await agent.getState(THREAD)).values.messages);
      return agent.invoke({ messages: "Hi." }, history[0].config);
    }),
  );

  it("asks again for an approval that was given there, so that a second click writes nothing", async () => {
    const { restart, restarted } = restarter();
    const params = { tools: [restart], permissions: { ask: ["restart"] }, checkpointer: new MemorySaver() };
    const agent = createOurs({ model: modelOf([[["restart", { container: "db" }]]]), ...params });
    const [{ id }] = (await agent.invoke(QUESTION, THREAD)).__interrupt__;
    const { config } = await agent.getState(THREAD);
    const click = () => agent.invoke(new Command({ resume: { [id]: { decisions: [{ type: "approve" }] } } }), config);
    await click();
    const [again] = (await click()).__interrupt__;
    expect([restarted, again.id === id]).toEqual([["db"], false]);
  });

  it("does not forget a write that was lost later", async () => {
    const tools = [withMeta(write("restart", never), { timeoutMs: 5 })];
    const agent = createOurs({ model: modelOf([[["restart"]]]), tools, checkpointer: new MemorySaver() });
    await agent.invoke(QUESTION, THREAD);
    const { config } = (await all(agent.getStateHistory(THREAD))).at(-1);
    expect((await agent.invoke(null, config)).__interrupt__[0].value.actionRequests[0].description).toContain(
      "is unknown",
    );
  });

  it("names the way on a journal, and a checkpoint that is not there", async () => {
    const missing = { configurable: { thread_id: "t", checkpoint_id: "x" } };
    const journaled = createOurs({ model: modelOf([]), journal: await newJournal() });
    await expect(journaled.invoke(null, missing)).rejects.toThrow("journal.fork");
    await expect(all(journaled.getStateHistory(THREAD))).rejects.toThrow("journal.read");
    await expect(
      createOurs({ model: modelOf([]), checkpointer: new MemorySaver() }).invoke(null, missing),
    ).rejects.toThrow("no checkpoint x");
  });
});

describe("the stream mode", () => {
  const streamed =
    (streamMode, pick) =>
    async ({ create }) =>
      (
        await collect(
          create({ tools: [logs], checkpointer: new MemorySaver() }).stream(QUESTION, { ...THREAD, streamMode }),
        )
      ).flatMap(pick);

  it(
    "tasks has each node's start and result",
    alike(
      ROUND,
      streamed("tasks", ({ name, triggers, result }) => ({ name, triggers, result })),
    ),
  );

  it(
    "debug has them too",
    alike(
      ROUND,
      streamed("debug", ({ type, step, payload }) => (type === "checkpoint" ? [] : `${step} ${type} ${payload.name}`)),
    ),
  );

  it("checkpoints has checkpoints that can be read back", async () => {
    const { agent } = await agentOn(ROUND, { tools: [logs], checkpointer: new MemorySaver() });
    const chunks = await all(agent.stream(QUESTION, { ...THREAD, streamMode: "checkpoints" }));
    expect(chunks.map(({ next }) => next.join())).toEqual(["model_request", "tools", "model_request", "", ""]);
    for (const { config, values } of chunks)
      expect((await agent.getState(config)).values.messages).toHaveLength(values.messages.length);
  });

  it("messages has the result of a call that a limit closed", async () => {
    const { agent } = await agentOn(ROUND, { tools: [logs], limits: { maxSteps: 1 } });
    const chunks = await all(agent.stream(QUESTION, { streamMode: "messages" }));
    const results = chunks
      .filter(([{ type }]) => type === "tool")
      .map(([{ text }, { langgraph_node }]) => [text, langgraph_node]);
    expect(results).toEqual([[expect.stringMatching(/^\[not executed/), "tools"]]);
  });
});

describe("streamEvents v3", () => {
  const V3 = { version: "v3" };
  const texts = async (run) =>
    Promise.all((await all(run.messages)).map(async (message) => [message.node, await message.text]));
  const calls = async (run) =>
    Promise.all(
      (await all(run.toolCalls)).map(async (call) => [
        call.name,
        call.input,
        await call.status,
        await call.output.catch(String),
      ]),
    );

  it.each([
    ["streams", {}],
    ["does not stream", { disableStreaming: true }],
  ])("has the messages, calls, values and output of a model that %s", (_, fields) =>
    alike(ROUND, async ({ create, server }) => {
      const run = await create({ model: server.model(fields), tools: [logs] }).streamEvents(QUESTION, V3);
      const sizes = async () => {
        const seen = [];
        for await (const { messages } of run.values) seen.push(messages.length);
        return seen;
      };
      const [{ messages }, ...seen] = await Promise.all([run.output, texts(run), calls(run), sizes()]);
      server.requests.length = 0;
      return [seen, messages.map(({ text }) => text)];
    })(),
  );

  it(
    "runs the transformers of middleware, of the agent and of the call",
    alike(["Done."], async ({ create }) => {
      const tracking = (name) => () => {
        const methods = StreamChannel.remote(name);
        return {
          init: () => ({ [name]: methods }),
          process: ({ method }) => method !== "values" || !methods.push(method) || true,
        };
      };
      const middleware = [langchain.createMiddleware({ name: "m", streamTransformers: [tracking("a")] })];
      const agent = create({ middleware, streamTransformers: [tracking("b")] });
      const { extensions } = await agent.streamEvents(QUESTION, { ...V3, transformers: [tracking("c")] });
      return Promise.all(Object.entries(extensions).map(async ([name, channel]) => [name, await all(channel)]));
    }),
  );

  it(
    "shows an interrupt",
    alike(ROUND, async ({ create }) => {
      const middleware = [langchain.humanInTheLoopMiddleware({ interruptOn: { logs: true } })];
      const run = await create({ tools: [logs], middleware, checkpointer: new MemorySaver() }).streamEvents(QUESTION, {
        ...THREAD,
        ...V3,
      });
      await run.output;
      return [run.interrupted, run.interrupts];
    }),
  );

  it(
    "shows an agent inside a tool as a sub-agent",
    alike([calling("ask"), ...ROUND, "So it is."], async ({ create, server }) => {
      const reader = create({ name: "reader", tools: [logs] });
      const ask = toolOf("ask", async () => answerOf(await reader.invoke(QUESTION)));
      const run = await create({ tools: [ask] }).streamEvents(QUESTION, V3);
      const seen = [];
      for await (const sub of run.subagents)
        seen.push([
          sub.name,
          sub.cause?.type,
          ...(await Promise.all([texts(sub), calls(sub), sub.output.then(answerOf)])),
        ]);
      server.requests.length = 0;
      return [seen, await texts(run)];
    }),
  );

  it("is encoded as server-sent events", async () => {
    const { agent } = await agentOn(["Done."]);
    const frames = await all(agent.streamEvents(QUESTION, { ...V3, encoding: "text/event-stream" }));
    expect(Buffer.concat(frames).toString()).toMatch(/event: messages\|model_request:.*\ndata: .*"text-delta"/);
  });
});

describe("as in LangChain,", () => {
  it.each([
    ["toolErrorMiddleware", langchain.toolErrorMiddleware({ onError() {} })],
    ["toolRetryMiddleware", langchain.toolRetryMiddleware({ maxRetries: 0, onFailure: "error" })],
  ])("%s can raise a tool's error", (_, one) =>
    alike([calling("broken")], failing(asking({ tools: [broken], middleware: [one] })))(),
  );

  it("a reviewer's rejection stands where it does among the results", () =>
    alike([calling("logs", "broken", "logs"), "Done."], async ({ create }) => {
      const middleware = [langchain.humanInTheLoopMiddleware({ interruptOn: { broken: true } })];
      const agent = create({ tools: [logs, broken], middleware, checkpointer: new MemorySaver() });
      await agent.invoke(QUESTION, THREAD);
      return agent.invoke(new Command({ resume: { decisions: [{ type: "reject" }] } }), THREAD);
    })());

  it("a hook can reset the system message", () => {
    const middleware = [
      { name: "reset", wrapModelCall: (request, handler) => handler({ ...request, systemMessage: undefined }) },
    ];
    return alike(["Done."], asking({ systemPrompt: "Be brief.", middleware }))();
  });

  it("a native structured response ends the run beside a made-up call", () =>
    alike([{ content: '{"cause":"pool"}', ...calling("absent") }], async (setting) => {
      const result = await asking({ responseFormat: langchain.providerStrategy(z.object({ cause: z.string() })) })(
        setting,
      );
      return [result.messages.length, result.structuredResponse];
    })());

  it("a summary's model string is not resolved when the agent is made", () => {
    const middleware = [langchain.summarizationMiddleware({ model: "nobody:nothing", trigger: { tokens: 100 } })];
    expect(createOurs({ model: "nobody:nothing", middleware }).options.middleware).toBe(middleware);
  });
});

it("records the result of a write whose error is raised, and isolates a tool that the middleware leaves alone", async () => {
  const tools = [write("restart", () => Promise.reject(new Error("no such pod"))), broken];
  const middleware = [langchain.toolRetryMiddleware({ tools: ["restart"], maxRetries: 0, onFailure: "error" })];
  const agent = createOurs({ model: modelOf([[["broken"]], [["restart"]]]), tools, middleware });
  const { message, run } = await agent.invoke(QUESTION).catch((error) => error);
  expect([message, run.unsettled]).toEqual(["no such pod", undefined]);
  expect(resultsOf(run).map((text) => text.split("]")[0])).toEqual(["[failed: no such index", "[failed: no such pod"]);
});
