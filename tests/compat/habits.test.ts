// What programs, and their own tests, do with LangChain's agent without thinking about it.
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { getConfig, MemorySaver } from "@langchain/langgraph";
import { createMiddleware, FakeToolCallingModel, humanInTheLoopMiddleware } from "langchain";
import { it } from "vitest";
import { z } from "zod";
import { ScriptedModel } from "../support/scripted-model.js";
import { alike, asking, calling, logs, QUESTION, restart, THREAD, toolOf } from "./harness.js";

const ROUND = [calling("logs"), "Done."];
const hooked = (hooks, tools = [logs]) => ({ tools, middleware: [createMiddleware({ name: "a", ...hooks })] });
const resultFor = ({ messages }) => new ToolMessage({ content: "by hand", tool_call_id: messages[1].tool_calls[0].id });
const oneRound = (args = {}) => new FakeToolCallingModel({ toolCalls: [[{ name: "logs", args, id: "1" }]] });

it(
  "ends when a fake model repeats its only reply",
  alike(
    [],
    asking(() => ({ model: oneRound(), tools: [logs] })),
  ),
);

it(
  "returns the very message that the model gave",
  alike([], async ({ create }) => {
    const message = new AIMessage("Done.");
    const model = Object.assign(new ScriptedModel(), {
      _generate: async () => ({ generations: [{ text: "", message }] }),
    });
    return (await create({ model }).invoke(QUESTION)).messages[1] === message;
  }),
);

it(
  "takes messages in any form from wrapModelCall",
  alike(
    ROUND,
    asking(
      hooked({
        wrapModelCall: (request, handler) =>
          handler({ ...request, messages: [...request.messages, { role: "user", content: "a" }, ["user", "b"], "c"] }),
      }),
    ),
  ),
);

it(
  "runs a stub that wrapToolCall puts in the tool's place",
  alike(
    ROUND,
    asking(
      hooked({
        wrapToolCall: (request, handler) =>
          handler({ ...request, tool: { name: "logs", invoke: async () => "dry run" } }),
      }),
    ),
  ),
);

it(
  "passes on a client that wrapToolCall puts into the arguments",
  alike(ROUND, (setting) => {
    const query = toolOf("logs", ({ client }) => client.get("a")(), {
      schema: z.object({ client: z.any().optional() }),
    });
    const args = { client: new Map([["a", () => "rows"]]) };
    const wrapToolCall = (request, handler) => handler({ ...request, toolCall: { ...request.toolCall, args } });
    return asking(hooked({ wrapToolCall }, [query]))(setting);
  }),
);

it.each([
  ["a result's artifact", ({ messages }) => ({ messages: [Object.assign(messages.at(-1), { artifact: "kept" })] })],
  ["its state", (state) => Object.assign(state, { n: 5 }) && {}],
  ["its config", () => void Object.assign(getConfig(), { metadata: {} })],
])("keeps what a hook assigns to %s", (_, beforeModel) =>
  alike(ROUND, asking(hooked({ stateSchema: z.object({ n: z.number().default(0) }), beforeModel })))(),
);

it(
  "takes a tool whose schema has a date",
  alike([], (setting) => {
    const dated = toolOf("logs", ({ since }) => since.toISOString(), { schema: z.object({ since: z.coerce.date() }) });
    return asking({ model: oneRound({ since: "2026-01-01" }), tools: [dated] })(setting);
  }),
);

it(
  "leaves the call of a bare definition to the program, and takes its result",
  alike(ROUND, async ({ create }) => {
    const tools = [{ type: "function", function: { name: "logs", parameters: { type: "object", properties: {} } } }];
    const agent = create({ tools, checkpointer: new MemorySaver() });
    const first = await agent.invoke(QUESTION, THREAD);
    return [first, await agent.invoke({ messages: [resultFor(first)] }, THREAD)];
  }),
);

it.each([
  ["waits for approval", humanInTheLoopMiddleware({ interruptOn: { restart: true } })],
  [
    "a hook has ended",
    createMiddleware({ name: "a", afterModel: { canJumpTo: ["end"], hook: () => ({ jumpTo: "end" }) } }),
  ],
])("takes the program's result for a call on a thread that %s", (_, middleware) =>
  alike([calling("restart"), "Done."], async ({ create }) => {
    const agent = create({ tools: [restart], middleware: [middleware], checkpointer: new MemorySaver() });
    return agent.invoke({ messages: [resultFor(await agent.invoke(QUESTION, THREAD))] }, THREAD);
  })(),
);
