import { setTimeout as sleep } from "node:timers/promises";
import { AIMessage } from "@langchain/core/messages";
import {
  Command,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  ReducedValue,
  Send,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { createMiddleware, FakeToolCallingModel, humanInTheLoopMiddleware, MultipleToolsBoundError } from "langchain";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { TransientError, withMeta } from "../../src/index.js";
import { answerOf, resultsOf } from "../support/tools.js";
import {
  asking,
  broken,
  calling,
  collect,
  createOurs,
  createTheirs,
  errorOf,
  logs,
  play,
  playBoth,
  QUESTION,
  restart,
  THREAD,
  toolOf,
} from "./harness.js";

const ROUND = [calling("logs"), "Done."];
const NONE = Number.POSITIVE_INFINITY;
const resulting = (params, input?, config?) => async (setting) =>
  resultsOf(await asking(params, input, config)(setting));

/** The outcomes under LangChain's agent and under ours. A rejection is an outcome here. */
async function outcomes(script, scenario) {
  const { theirs, ours } = await playBoth(script, async (setting) => {
    try {
      return await scenario(setting);
    } catch (error) {
      return `rejects: ${error.name}`;
    }
  });
  return [theirs.outcome, ours.outcome];
}

describe("on purpose, unlike LangChain,", () => {
  const overlap =
    (meta, config?) =>
    async ({ create }) => {
      let [running, most] = [0, 0];
      const slow = toolOf("logs", async () => {
        most = Math.max(most, ++running);
        await sleep(60);
        return String(running--);
      });
      await create({ tools: [meta ? withMeta(slow, meta) : slow] }).invoke(QUESTION, config);
      return most;
    };
  const THREE = [calling("logs", "logs", "logs"), "Done."];

  it("calls run one at a time unless they are declared safe", async () => {
    expect(await outcomes(THREE, overlap(undefined))).toEqual([3, 1]);
    expect(await outcomes(THREE, overlap({ concurrencySafe: true }))).toEqual([3, 3]);
  });

  it("maxConcurrency caps the calls and drops none", async () => {
    const { outcome, requests } = await play(createOurs, THREE, overlap({ readOnly: true }, { maxConcurrency: 1 }));
    expect([outcome, requests[1].messages.length]).toEqual([1, 5]);
  });

  it("per_call interrupts come one by one, under version v1 too", async () => {
    const middleware = [humanInTheLoopMiddleware({ interruptOn: { logs: true }, interruptMode: "per_call" })];
    const open =
      (version) =>
      async ({ create }) =>
        (await create({ tools: [logs], middleware, version, checkpointer: new MemorySaver() }).invoke(QUESTION, THREAD))
          .__interrupt__.length;
    expect(await outcomes(THREE, open("v2"))).toEqual([3, 1]);
    expect(await outcomes(THREE, open("v1"))).toEqual(["rejects: Error", 1]);
  });

  it("the calls after a per_call interrupt wait for its answer, unless they are declared safe", async () => {
    const middleware = [humanInTheLoopMiddleware({ interruptOn: { restart: true }, interruptMode: "per_call" })];
    const results =
      (meta) =>
      async ({ create }) => {
        const tools = [restart, logs].map((one) => withMeta(one, meta));
        const agent = create({ tools, middleware, checkpointer: new MemorySaver() });
        const first = await agent.invoke(QUESTION, THREAD);
        const resume = { [first.__interrupt__[0].id]: { type: "approve" } };
        const names = ({ messages }) => messages.flatMap(({ type, name }) => (type === "tool" ? name : [])).join();
        return [names(first), names(await agent.invoke(new Command({ resume }), THREAD))];
      };
    const script = [calling("restart", "logs"), "Done."];
    expect(await outcomes(script, results({}))).toEqual([
      ["logs", "restart,logs"],
      ["", "restart,logs"],
    ]);
    expect((await outcomes(script, results({ concurrencySafe: true })))[1]).toEqual(["logs", "restart,logs"]);
  });

  it("each call has its own update, under version v1 too", async () => {
    const updates = async ({ create }) =>
      (await collect(create({ tools: [logs], version: "v1" }).stream(QUESTION))).filter(({ tools }) => tools).length;
    expect(await outcomes(THREE, updates)).toEqual([1, 3]);
  });

  it("a model with bound tools is refused by an error of our own class", async () => {
    const model = Object.assign(new FakeToolCallingModel(), { tools: [logs] });
    const isTheirs = async ({ create }) => (await errorOf(() => create({ model }))) instanceof MultipleToolsBoundError;
    expect(await outcomes([], isTheirs)).toEqual([true, false]);
  });

  it("a graph around the agent sees its interrupt, but not its inner state", async () => {
    const seen = async ({ create }) => {
      const agent = create({ tools: [toolOf("logs", () => interrupt("May I?"))] });
      const builder = new StateGraph(MessagesAnnotation).addNode("agent", agent.graph).addEdge("__start__", "agent");
      const graph = builder.compile({ checkpointer: new MemorySaver() });
      await graph.invoke(QUESTION, THREAD);
      const [task] = (await graph.getState(THREAD, { subgraphs: true })).tasks;
      return `${task.interrupts[0].value} ${Boolean(task.state)}`;
    };
    expect(await outcomes(ROUND, seen)).toEqual(["May I? true", "May I? false"]);
  });

  it("a model that never stops is asked to conclude", async () => {
    const script = ({ tools }) => (tools ? calling("logs") : "So far: the pool.");
    const scenario = async (setting) =>
      answerOf(await asking({ tools: [logs] }, QUESTION, { recursionLimit: 4 })(setting));
    expect(await outcomes(script, scenario)).toEqual(["rejects: GraphRecursionError", "So far: the pool."]);
  });

  it("a tool has a timeout, which Infinity lifts", async () => {
    const tools = [toolOf("logs", () => sleep(60, "late"))];
    const within = (toolTimeoutMs) => outcomes(ROUND, resulting({ tools, limits: { toolTimeoutMs } }));
    expect(await within(5)).toEqual([["late"], [expect.stringMatching(/^\[outcome unknown: logs timed out/)]]);
    expect(await within(NONE)).toEqual([["late"], ["late"]]);
  });

  it("a large result is digested and a large request compacted, which Infinity lifts", async () => {
    const text = "GET /health 200\n".repeat(8_000);
    const sent = (limits) =>
      outcomes(
        () => "Done.",
        async ({ create, server }) => {
          const middleware = [
            {
              name: "call",
              beforeAgent: { canJumpTo: ["tools"], hook: () => ({ messages: [open()], jumpTo: "tools" }) },
            },
          ];
          await create({ tools: [toolOf("logs", () => text)], middleware, limits }).invoke(QUESTION);
          return server.requests.at(-1).messages.at(-1).content === text;
        },
      );
    expect(await sent({})).toEqual([true, false]);
    expect(await sent({ maxResultChars: NONE, maxResultLines: NONE })).toEqual([true, false]);
    expect(await sent({ maxResultChars: NONE, maxResultLines: NONE, compactAtChars: NONE })).toEqual([true, true]);
  });

  it("an error result starts with a label", async () => {
    const start = async (setting) => (await resulting({ tools: [broken] })(setting))[0].slice(0, 7);
    expect(await outcomes([calling("broken"), "Done."], start)).toEqual(["Error: ", "[failed"]);
  });

  it("a tool's error under wrapToolCall is a result", async () => {
    const middleware = [{ name: "pass", wrapToolCall: (request, handler) => handler(request) }];
    expect(await outcomes([calling("broken"), "Done."], resulting({ tools: [broken], middleware }))).toEqual([
      "rejects: Error",
      ["<error>"],
    ]);
  });

  const tries =
    (error, meta, limits?) =>
    async ({ create }) => {
      const body = vi.fn(() => Promise.reject(error));
      await create({ tools: [withMeta(toolOf("logs", body), meta)], limits }).invoke(QUESTION);
      return body.mock.calls.length;
    };

  it("the breaker stops a tool that keeps failing, unless its threshold is 0", async () => {
    const script = [calling("logs", "logs", "logs", "logs"), "Done."];
    expect(await outcomes(script, tries(new Error("no"), {}))).toEqual([4, 3]);
    expect(await outcomes(script, tries(new Error("no"), {}, { breakerThreshold: 0 }))).toEqual([4, 4]);
  });

  it("a read that fails transiently is retried", async () => {
    expect(await outcomes(ROUND, tries(new TransientError("busy"), { readOnly: true }))).toEqual([1, 3]);
  });

  it("the model gets a note on its 3rd, 5th and 8th same call", async () => {
    const noted = async ({ create, server }) => {
      await create({ tools: [logs] }).invoke(QUESTION);
      return server.requests.flatMap(({ messages }, calls) =>
        messages.at(-1).content.includes("[Note:") ? calls : [],
      );
    };
    expect(await outcomes((_, index) => (index < 9 ? calling("logs") : "Done."), noted)).toEqual([[], [3, 5, 8]]);
  });

  it("a malformed call is answered", async () => {
    expect(await outcomes([calling(["logs", '{"service":']), "Done."], resulting({ tools: [logs] }))).toEqual([
      [],
      ["<error>"],
    ]);
  });

  it("an agent with no tools answers a made-up call and goes on", async () => {
    expect(await outcomes(ROUND, resulting({}))).toEqual([[], ["<error>"]]);
  });

  const open = () => new AIMessage({ content: "", tool_calls: [{ id: "c", name: "logs", args: {} }] });
  const CLOSED = [expect.stringMatching(/^\[not executed/)];

  it("open calls are closed, in a given history and when middleware ends the run", async () => {
    expect(await outcomes(["Done."], resulting({ tools: [logs] }, { messages: ["Hi", open(), "Well?"] }))).toEqual([
      "rejects: Error",
      CLOSED,
    ]);
    const middleware = [{ name: "stop", afterModel: { canJumpTo: ["end"], hook: () => ({ jumpTo: "end" }) } }];
    expect(await outcomes(ROUND, resulting({ tools: [logs], middleware }))).toEqual([[], CLOSED]);
  });

  it("a reply that reuses an id does not overwrite the earlier one", async () => {
    const middleware = [{ name: "cache", wrapModelCall: () => new AIMessage({ id: "same", content: "Done." }) }];
    const count = async (setting) =>
      (await asking({ middleware }, { messages: ["a", new AIMessage({ id: "same", content: "b" }), "c"] })(setting))
        .messages.length;
    expect(await outcomes([], count)).toEqual([3, 4]);
  });

  it("a hook's return does not reduce the keys that it left alone", async () => {
    const stateSchema = new StateSchema({
      total: new ReducedValue(z.number().default(0), { reducer: (a, b) => a + b }),
    });
    const middleware = [createMiddleware({ name: "idle", stateSchema, beforeModel: () => ({}) })];
    expect(
      await outcomes(
        ["Done."],
        async (setting) => (await asking({ middleware }, { ...QUESTION, total: 1 })(setting)).total,
      ),
    ).toEqual([2, 1]);
  });

  it("an openai: model uses Chat Completions", async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    const scenario = async ({ create, server }) => {
      vi.stubEnv("OPENAI_BASE_URL", server.url).stubEnv("OPENAI_API_KEY", "test-key");
      return create({ model: "openai:gpt-4o" })
        .invoke(QUESTION)
        .then(answerOf, ({ message }) => message.split("\n")[0]);
    };
    expect(await outcomes(["Done."], scenario)).toEqual(["404 No route /v1/responses", "Done."]);
  });

  it("a schema's tool keeps its name from step to step", async () => {
    const names = async ({ create, server }) => {
      await create({ tools: [logs], responseFormat: z.object({ cause: z.string() }) }).invoke(QUESTION);
      return new Set(server.requests.map(({ tools }) => tools[1].function.name)).size;
    };
    expect(await outcomes(ROUND, names)).toEqual([2, 1]);
  });

  it("with onEvent the model is streamed", async () => {
    const { theirs, ours } = await playBoth(["Done."], asking({ onEvent() {} }));
    expect([theirs.requests[0].stream, ours.requests[0].stream]).toEqual([false, true]);
  });

  it("a trace has no spans for the start and the routers", async () => {
    const spans = async ({ create }) =>
      (await collect(create({ tools: [logs] }).streamEvents(QUESTION))).flatMap(({ event, name }) =>
        event === "on_chain_start" ? name : [],
      );
    expect(await outcomes(["Done."], spans)).toEqual([
      ["LangGraph", "__start__", "model_request", "RunnableLambda"],
      ["LangGraph", "model_request"],
    ]);
  });

  it("every step is stored, whatever durability says", async () => {
    const stored = async ({ create }) => {
      const checkpointer = new MemorySaver();
      const peek = toolOf("logs", async () => String((await checkpointer.get(THREAD))?.channel_values.messages.length));
      return resultsOf(
        await create({ tools: [peek], checkpointer }).invoke(QUESTION, { ...THREAD, durability: "exit" }),
      );
    };
    expect(await outcomes(ROUND, stored)).toEqual([["undefined"], ["2"]]);
  });

  it("an empty list is a result as text", async () => {
    const content = async (setting) =>
      (await asking({ tools: [toolOf("logs", () => [])] })(setting)).messages[2].content;
    expect(await outcomes(ROUND, content)).toEqual([[], "[]"]);
  });

  it("an interrupt that LangChain's agent left is closed, with a warning", async () => {
    const { outcome, notes } = await play(createOurs, ROUND, async ({ create, server, note }) => {
      const params = { tools: [toolOf("logs", () => interrupt("Sure?"))], checkpointer: new MemorySaver() };
      await createTheirs({ model: server.model(), ...params }).invoke(QUESTION, THREAD);
      const onEvent = ({ type, message }) => type === "warning" && note(message);
      return resultsOf(await create({ ...params, onEvent }).invoke(new Command({ resume: "yes" }), THREAD));
    });
    expect([outcome, notes]).toEqual([CLOSED, [[expect.stringContaining("suspended by another agent")]]]);
  });
});

describe("what needs LangGraph's engine throws and says so", () => {
  const agentWith = (params = {}) =>
    createOurs({
      model: new FakeToolCallingModel({ toolCalls: [[{ name: "logs", args: {}, id: "1" }], []] }),
      tools: [logs],
      ...params,
    });
  const commanding = (fields) => agentWith({ tools: [toolOf("logs", () => new Command(fields))] }).invoke(QUESTION);

  it.each([
    ["goto from a tool", () => commanding({ goto: "tools" })],
    ["Send", () => commanding({ goto: [new Send("tools", {})] })],
    [
      "goto from wrapModelCall",
      () =>
        agentWith({ middleware: [{ name: "a", wrapModelCall: () => new Command({ goto: "tools" }) }] }).invoke(
          QUESTION,
        ),
    ],
    [
      "goto as input",
      () =>
        agentWith({ checkpointer: new MemorySaver() }).invoke(new Command({ goto: "tools", update: QUESTION }), THREAD),
    ],
    ...["interruptBefore", "interruptAfter", "cache", "outputKeys", "inputKeys"].map((key) => [
      key,
      () => agentWith().invoke(QUESTION, { [key]: ["tools"] }),
    ]),
  ])("%s", async (_, use) => expect((await errorOf(use)).message).toContain("needs LangGraph's engine"));

  it("goto as input on a thread that has begun", async () => {
    const agent = agentWith({ tools: [restart, logs], checkpointer: new MemorySaver() });
    await agent.invoke(QUESTION, THREAD);
    await expect(agent.invoke(new Command({ goto: "model_request" }), THREAD)).rejects.toThrow(
      "needs LangGraph's engine",
    );
  });
});
