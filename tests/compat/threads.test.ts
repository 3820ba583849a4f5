import { RemoveMessage } from "@langchain/core/messages";
import { Command, END, interrupt, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { humanInTheLoopMiddleware } from "langchain";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import {
  alike,
  calling,
  collect,
  createOurs,
  createTheirs,
  errorOf,
  logs,
  play,
  QUESTION,
  restart,
  THREAD,
  toolOf,
} from "./harness.js";

const ROUND = [calling("logs"), "The pool of checkout is exhausted."];
const APPROVE = { decisions: [{ type: "approve" }] };
const stateSchema = z.object({ region: z.string().optional() });
const gated = { tools: [restart], middleware: [humanInTheLoopMiddleware({ interruptOn: { restart: true } })] };
const onThread = (params, scenario) => (setting) =>
  scenario(setting.create({ checkpointer: new MemorySaver(), ...params }), setting);

describe("a checkpointer", () => {
  it(
    "keeps each thread apart",
    alike(
      () => "Done.",
      onThread({}, async (agent) => [
        await agent.invoke(QUESTION, THREAD),
        await agent.invoke(QUESTION, { configurable: { thread_id: "other" } }),
        await agent.invoke(QUESTION, THREAD),
      ]),
    ),
  );

  it(
    "gives the state of a new and of a finished thread",
    alike(
      ROUND,
      onThread({ tools: [logs], stateSchema }, async (agent) => {
        const { values, next, tasks } = await agent.getState(THREAD);
        await agent.invoke({ ...QUESTION, region: "eu" }, THREAD);
        const { createdAt, ...state } = await agent.getState(THREAD);
        return [values, next, tasks, typeof createdAt, state];
      }),
    ),
  );

  it(
    "holds the messages where LangChain's readers look",
    alike(
      ROUND,
      onThread({ tools: [logs] }, async (agent) => {
        await agent.invoke(QUESTION, THREAD);
        return (await agent.checkpointer.get(THREAD)).channel_values.messages;
      }),
    ),
  );

  it(
    "lists the states that a thread went through",
    alike(
      ROUND,
      onThread({ tools: [logs] }, async (agent) => {
        await agent.invoke(QUESTION, THREAD);
        const states = (await collect(agent.getStateHistory(THREAD))).map(
          ({ values, next }) => `${values.messages.length} ${next}`,
        );
        return [...new Set(states)].filter((state) => !state.includes("__start__"));
      }),
    ),
  );

  it(
    "takes updateState between turns",
    alike(
      ["One.", "Two."],
      onThread({ stateSchema }, async (agent) => {
        const { messages } = await agent.invoke(QUESTION, THREAD);
        const config = await agent.updateState(THREAD, {
          region: "eu",
          messages: [new RemoveMessage({ id: messages[1].id })],
        });
        return [config, (await agent.getState(THREAD)).values, await agent.invoke(QUESTION, THREAD)];
      }),
    ),
  );

  it(
    "takes updateState on a new thread",
    alike(
      ["Done."],
      onThread({}, async (agent) => {
        await agent.updateState(THREAD, { messages: ["Earlier."] });
        return agent.invoke(QUESTION, THREAD);
      }),
    ),
  );

  it(
    "goes on from a result that updateState gave as the tools node",
    alike(
      [calling("restart"), "Done."],
      onThread(gated, async (agent) => {
        await agent.invoke(QUESTION, THREAD);
        await agent.updateState(
          THREAD,
          { messages: [{ role: "tool", content: "by hand", tool_call_id: "call_0_0" }] },
          "tools",
        );
        return [(await agent.getState(THREAD)).next, await agent.invoke(null, THREAD)];
      }),
    ),
  );

  it(
    "goes on with null after the model failed",
    alike(
      [calling("logs"), { status: 500 }, "Done."],
      onThread({ tools: [logs] }, async (agent) => {
        await errorOf(() => agent.invoke(QUESTION, THREAD));
        return [
          (await agent.getState(THREAD)).next,
          await agent.invoke(null, THREAD),
          await agent.invoke(null, THREAD),
        ];
      }),
    ),
  );

  it(
    "asks for a thread_id",
    alike(
      () => "Done.",
      onThread({}, async (agent, { server }) => {
        const { message } = await errorOf(() => agent.invoke(QUESTION));
        // LangChain finds out only after it has asked the model.
        server.requests.length = 0;
        return message.includes('missing a required "thread_id" field');
      }),
    ),
  );

  it(
    "is needed for getState, which says so by an error code",
    alike([], async ({ create }) => {
      const { name, message, lc_error_code } = await errorOf(() => create().getState(THREAD));
      return [name, lc_error_code, message.startsWith("No checkpointer set")];
    }),
  );

  it.each([
    ["LangChain's thread continues under ours", [createTheirs, createOurs, createOurs]],
    ["our thread continues under LangChain's", [createOurs, createTheirs, createTheirs]],
    ["a thread goes there and back", [createOurs, createTheirs, createOurs]],
  ])("%s", async (_, creators) => {
    const taking = (turns) =>
      play(undefined, [...ROUND, ...ROUND, ...ROUND], async ({ server }) => {
        const params = { model: server.model(), tools: [logs], stateSchema, checkpointer: new MemorySaver() };
        const results = [];
        for (const create of turns)
          results.push(
            await create(params).invoke({ ...QUESTION, ...(results.length === 0 && { region: "eu" }) }, THREAD),
          );
        return results;
      });
    expect(await taking(creators)).toEqual(await taking([createTheirs, createTheirs, createTheirs]));
  });
});

describe("as a node of a StateGraph", () => {
  const around = (agent, options?) =>
    new StateGraph(MessagesAnnotation)
      .addNode("agent", agent.graph)
      .addNode("sign", () => ({ messages: [{ role: "assistant", content: "Signed." }] }))
      .addEdge(START, "agent")
      .addEdge("agent", "sign")
      .addEdge("sign", END)
      .compile(options);
  const chatty = toolOf("logs", (_, { writer }) => writer("half") ?? "pool exhausted");

  it(
    "returns its state to the parent",
    alike(ROUND, ({ create }) => around(create({ tools: [logs] })).invoke(QUESTION)),
  );

  it.each(
    ["updates", "values", "messages", "custom", "tools"].flatMap((mode) => [
      [mode, false],
      [mode, true],
    ]),
  )("streams %s to the parent, subgraphs: %s", (streamMode, subgraphs) =>
    alike(ROUND, async ({ create }) => {
      const chunks = await collect(around(create({ tools: [chatty] })).stream(QUESTION, { streamMode, subgraphs }));
      // Both agents give a tool's output its id a moment after the event, so whether a reader sees it is chance.
      for (const { output } of chunks.flat()) delete output?.id;
      return chunks;
    })(),
  );

  it.each([
    ["a plain answer", () => APPROVE],
    ["an answer by id", (id) => ({ [id]: APPROVE })],
  ])("is resumed through the parent twice, with %s", (_, answer) =>
    alike([calling("restart"), calling(["restart", { service: "db" }]), "Done."], async ({ create }) => {
      const graph = around(create(gated), { checkpointer: new MemorySaver() });
      const resume = ({ __interrupt__ }) => graph.invoke(new Command({ resume: answer(__interrupt__[0].id) }), THREAD);
      const first = await graph.invoke(QUESTION, THREAD);
      const second = await resume(first);
      return [first, second, await resume(second)];
    })(),
  );

  it(
    "starts afresh on each turn of the parent",
    alike(["One.", "Two."], async ({ create }) => {
      const graph = around(create(), { checkpointer: new MemorySaver() });
      return [await graph.invoke(QUESTION, THREAD), await graph.invoke(QUESTION, THREAD)];
    }),
  );
});

describe("inside a tool", () => {
  const delegating = (create, inner, outer = {}) => {
    const agent = create({ name: "reader", ...inner });
    const ask = toolOf("ask", async () =>
      (await agent.invoke({ messages: "Read." })).messages.map(({ text }) => text).join(),
    );
    return create({ tools: [ask], ...outer });
  };
  const NESTED = [calling("ask"), ...ROUND, "Done."];

  it(
    "answers the tool",
    alike(NESTED, ({ create }) => delegating(create, { tools: [logs] }).invoke(QUESTION)),
  );

  it.each(
    ["updates", "messages"].flatMap((mode) => [
      [mode, false],
      [mode, true],
    ]),
  )("streams %s, subgraphs: %s", (streamMode, subgraphs) =>
    alike(NESTED, ({ create }) =>
      collect(delegating(create, { tools: [logs] }).stream(QUESTION, { streamMode, subgraphs })),
    )(),
  );

  const interrupted = async (agent) => [
    await agent.invoke(QUESTION, THREAD),
    await agent.invoke(new Command({ resume: "yes" }), THREAD),
  ];
  const unsure = { tools: [toolOf("logs", () => interrupt("Sure?"))] };
  it(
    "is resumed through the outer agent",
    alike(NESTED, ({ create }) => interrupted(delegating(create, unsure, { checkpointer: new MemorySaver() }))),
  );

  it(
    "is resumed when the inner agent is LangChain's",
    alike(NESTED, ({ create, server }) => {
      const mixed = (params) => (params.name ? createTheirs({ model: server.model(), ...params }) : create(params));
      return interrupted(delegating(mixed, unsure, { checkpointer: new MemorySaver() }));
    }),
  );

  it(
    "remembers earlier calls with checkpointer: true",
    alike([calling("ask"), "One.", calling("ask"), "Two.", "Done."], ({ create }) =>
      delegating(create, { checkpointer: true }, { checkpointer: new MemorySaver() }).invoke(QUESTION, THREAD),
    ),
  );
});
