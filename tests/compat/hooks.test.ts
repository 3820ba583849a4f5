import { AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { ToolInputParsingException } from "@langchain/core/tools";
import { Command, MemorySaver, Overwrite, ReducedValue, StateSchema } from "@langchain/langgraph";
import { registry, withLangGraph } from "@langchain/langgraph/zod";
import { createMiddleware, MiddlewareError, ToolInvocationError } from "langchain";
import { describe, it } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import {
  alike,
  asking,
  broken,
  calling,
  errorOf,
  failing,
  logs,
  QUESTION,
  restart,
  THREAD,
  toolOf,
} from "./harness.js";

const ROUND = [calling("logs"), "Done."];
const NODE_HOOKS = ["beforeAgent", "beforeModel", "afterModel", "afterAgent"];

/** Middleware whose six hooks all report what `see` picks from their state and runtime. */
function observer(name, note, fields = {}, see = () => []) {
  const wrap = (hook) => async (request, handler) => {
    note(name, hook, see(request.state, request.runtime));
    const response = await handler(request);
    note(name, `${hook} ends`);
    return response;
  };
  const hooks = NODE_HOOKS.map((hook) => [hook, (state, runtime) => note(name, hook, see(state, runtime))]);
  return createMiddleware({
    name,
    ...Object.fromEntries(hooks),
    wrapModelCall: wrap("wrapModelCall"),
    wrapToolCall: wrap("wrapToolCall"),
    ...fields,
  });
}

/** An agent with one middleware for each set of hooks. */
const hooked = (...all) => ({
  tools: [logs, restart, broken],
  middleware: all.map((hooks, index) => createMiddleware({ name: `m${index}`, ...hooks })),
});
const LONG = { recursionLimit: 100 };

it(
  "runs the six hooks in LangChain's order",
  alike(
    ROUND,
    asking(({ note }) => ({ tools: [logs], middleware: [observer("a", note), observer("b", note)] }), QUESTION, LONG),
  ),
);

describe("jumps", () => {
  const request = () => new AIMessage({ content: "", tool_calls: [{ id: "own", name: "logs", args: {} }] });
  const jumps = NODE_HOOKS.flatMap((hook) =>
    ["model", "tools", "end"].flatMap((target) => ["first", "last"].map((place) => [hook, place, target])),
  );

  it.each(jumps)("from %s of the %s middleware to %s", (hook, place, target) =>
    alike(
      () => "Done.",
      asking(
        ({ note }) => {
          let jumped = false;
          const jump = () => {
            if (jumped) return undefined;
            jumped = true;
            return { jumpTo: target, messages: [target === "tools" ? request() : new HumanMessage("Go on.")] };
          };
          const middleware = [
            observer("a", note, { [hook]: { canJumpTo: [target], hook: jump } }),
            observer("b", note),
          ];
          return { tools: [logs], middleware: place === "first" ? middleware : middleware.toReversed() };
        },
        QUESTION,
        LONG,
      ),
    )(),
  );

  it(
    "ignores a jump to the model after an answer",
    alike(["Done."], asking(hooked({ afterModel: { canJumpTo: ["model"], hook: () => ({ jumpTo: "model" }) } }))),
  );

  it.each(["beforeAgent", "beforeModel"])("ends on a jump from %s to tools when the agent has none", (hook) =>
    alike(
      ["Done."],
      asking({ ...hooked({ [hook]: { canJumpTo: ["tools", "end"], hook: () => ({ jumpTo: "tools" }) } }), tools: [] }),
    )(),
  );

  it.each([
    ["with no canJumpTo", () => ({ jumpTo: "end" })],
    ["outside canJumpTo", { canJumpTo: ["model"], hook: () => ({ jumpTo: "end" }) }],
  ])("refuses a jump %s in the same words", (_, beforeModel) => alike([], failing(asking(hooked({ beforeModel }))))());
});

describe("messages", () => {
  it.each([
    ["adds one", () => ({ messages: [new HumanMessage("Hurry.")] })],
    ["returns the state", (state) => state],
    ["replaces one", ({ messages }) => ({ messages: [new HumanMessage({ id: messages[0].id, content: "Hi" })] })],
    ["clears all", () => ({ messages: [new RemoveMessage({ id: "__remove_all__" }), new HumanMessage("Anew.")] })],
    ["edits one in place", ({ messages }) => void Object.assign(messages[0], { content: "Edited." })],
    ["returns an unknown key", () => ({ unknown: 1 })],
    ["terminates in the older form", () => ({ type: "terminate", result: { messages: ["Stop."] } })],
  ])("follows a hook that %s", (_, beforeModel) => alike(ROUND, asking(hooked({ beforeModel })))());

  it(
    "keeps metadata that a hook sets in place",
    alike(["Done."], async ({ create }) => {
      const afterModel = ({ messages }) => {
        messages.at(-1).response_metadata = { checked: true };
        return { messages };
      };
      return (await create(hooked({ afterModel })).invoke(QUESTION)).messages.at(-1).response_metadata.checked;
    }),
  );

  it(
    "refuses to remove a message that is not there",
    alike([], failing(asking(hooked({ beforeModel: () => ({ messages: [new RemoveMessage({ id: "gone" })] }) })))),
  );
});

describe("state", () => {
  const append = (list, item) => [...list, item];
  const list = () => z.array(z.string()).default(() => []);

  it.each([
    ["zod 4", z.object({ count: z.number().default(0), note: z.string().optional(), _own: z.number().default(5) })],
    ["zod 3", z3.object({ count: z3.number().default(0), note: z3.string().optional(), _own: z3.number().default(5) })],
    [
      "StateSchema",
      new StateSchema({ count: z.number().default(0), note: z.string().optional(), _own: z.number().default(5) }),
    ],
  ])("keeps state declared in %s over two turns, and hides private keys", (_, stateSchema) =>
    alike(
      () => "Done.",
      async ({ create, note }) => {
        const afterModel = ({ count, _own = 0 }) => {
          note(count);
          return { count: count + 1, _own: _own + 1 };
        };
        const agent = create({ ...hooked({ stateSchema, afterModel }), checkpointer: new MemorySaver() });
        return [await agent.invoke({ ...QUESTION, note: "hi" }, THREAD), await agent.invoke(QUESTION, THREAD)];
      },
    )(),
  );

  it(
    "shows each hook its own part of the state",
    alike(
      ROUND,
      asking(
        ({ note }) => {
          const see = ({ messages, ...rest }) => [messages.length, rest];
          return {
            tools: [logs],
            stateSchema: z.object({ region: z.string() }),
            middleware: [
              observer("a", note, { stateSchema: z.object({ a: z.number().default(1) }) }, see),
              observer("b", note, {}, see),
            ],
          };
        },
        { ...QUESTION, region: "eu" },
        LONG,
      ),
    ),
  );

  it(
    "gives hooks the default of a private key",
    alike(
      ROUND,
      asking(({ note }) => ({
        tools: [logs],
        middleware: [
          observer("a", note, { stateSchema: z.object({ _own: z.number().default(5) }) }, ({ _own }) => _own),
        ],
      })),
    ),
  );

  it(
    "takes no private key from the input",
    alike(
      ["Done."],
      asking(
        ({ note }) =>
          hooked({ stateSchema: z.object({ _role: z.string().optional() }), beforeModel: ({ _role }) => note(_role) }),
        { ...QUESTION, _role: "admin" },
      ),
    ),
  );

  it.each([
    ["zod 4", z.object({ region: z.string().default("eu"), tries: z.number().optional() })],
    ["zod 3", z3.object({ region: z3.string().default("eu") })],
    ["StateSchema", new StateSchema({ region: z.string().default("eu") })],
    ["a field that is required", z.object({ region: z.string() })],
  ])("starts the agent's own state from %s", (_, stateSchema) => alike(["Done."], asking({ stateSchema }))());

  it.each([
    [
      "ReducedValue",
      () => new StateSchema({ seen: new ReducedValue(list(), { inputSchema: z.string(), reducer: append }) }),
    ],
    [
      "the registry",
      () => z.object({ seen: list().register(registry, { reducer: { schema: z.string(), fn: append } }) }),
    ],
    ["withLangGraph", () => z.object({ seen: withLangGraph(list(), { reducer: { schema: z.string(), fn: append } }) })],
  ])("reduces the updates of tools by %s", (_, schema) =>
    alike([calling(["mark", { service: "a" }], ["mark", { service: "b" }]), "Done."], ({ create }) => {
      const mark = toolOf(
        "mark",
        ({ service }, { toolCallId }) =>
          new Command({
            update: { seen: service, messages: [new ToolMessage({ content: "ok", tool_call_id: toolCallId })] },
          }),
      );
      return create({ tools: [mark], stateSchema: schema() }).invoke({ ...QUESTION, seen: "first" });
    })(),
  );

  const sum = new StateSchema({ total: new ReducedValue(z.number().default(0), { reducer: (a, b) => a + b }) });
  it(
    "reduces the updates of hooks",
    alike(ROUND, asking(hooked({ stateSchema: sum, beforeModel: () => ({ total: 2 }) }))),
  );
  it(
    "lets Overwrite past a reducer",
    alike(ROUND, asking(hooked({ stateSchema: sum, beforeModel: () => ({ total: new Overwrite(2) }) }))),
  );

  const required = hooked({ stateSchema: z.object({ user: z.string() }) });
  it(
    "names the state that middleware requires",
    alike([], async (setting) => (await failing(asking(required))(setting)).split("\n\n")[0]),
  );
  it(
    "refuses input that does not fit middleware's state in the same words",
    alike([], async (setting) => (await failing(asking(required, { ...QUESTION, user: 1 }))(setting)).split("\n\n")[0]),
  );
  it(
    "refuses input that does not fit the agent's state",
    alike([], failing(asking({ stateSchema: z.object({ user: z.string() }) }, { ...QUESTION, user: 1 }))),
  );
});

describe("context", () => {
  it.each([
    ["zod 4", z.object({ team: z.string(), tier: z.number().default(1) })],
    ["zod 3", z3.object({ team: z3.string(), tier: z3.number().default(1) })],
    ["no schema", undefined],
  ])("gives each hook its context under %s", (_, contextSchema) =>
    alike(
      ROUND,
      asking(
        ({ note }) => ({
          tools: [logs],
          contextSchema: z.object({ user: z.string(), zone: z.string().default("a") }),
          middleware: [
            observer("a", note, { contextSchema }, (_, runtime) => [
              runtime.context,
              Object.keys(runtime),
              Object.isFrozen(runtime),
              runtime.configurable.thread_id,
            ]),
          ],
        }),
        QUESTION,
        { ...THREAD, context: { team: "sre", user: "u1" } },
      ),
    )(),
  );

  it(
    "refuses a call without the context that a hook needs",
    alike([], failing(asking(hooked({ contextSchema: z.object({ team: z.string() }), beforeModel() {} })))),
  );
});

describe("wrapModelCall", () => {
  const changing = (change) => ({ wrapModelCall: (request, handler) => handler({ ...request, ...change(request) }) });
  const prompted = (...hooks) => asking({ ...hooked(...hooks), systemPrompt: "Be brief." });

  it.each([
    ["systemPrompt", ({ systemPrompt }) => ({ systemPrompt: `${systemPrompt} More.` })],
    ["systemMessage", ({ systemMessage }) => ({ systemMessage: systemMessage.concat(" More.") })],
    ["messages", ({ messages }) => ({ messages: [new HumanMessage("First."), ...messages] })],
    ["tools", () => ({ tools: [logs] })],
    ["toolChoice", () => ({ toolChoice: { type: "function", function: { name: "logs" } } })],
    ["modelSettings", () => ({ modelSettings: { parallel_tool_calls: false } })],
  ])("may change %s, in two layers", (_, change) => alike(ROUND, prompted(changing(change), changing(change)))());

  it("may take the prompt away", alike(ROUND, prompted(changing(() => ({ systemPrompt: undefined })))));

  it.each([
    ["both forms of the prompt", changing(() => ({ systemPrompt: "a", systemMessage: new SystemMessage("b") }))],
    ["a new tool", changing(() => ({ tools: [toolOf("new", () => "")] }))],
    ["a replaced tool", changing(() => ({ tools: [toolOf("logs", () => "")] }))],
    ["a result that is no message", { wrapModelCall: () => "Done." }],
  ])("refuses %s in the same words", (_, hooks) => alike([], failing(prompted(hooks)))());

  it("may answer by itself", alike([], prompted({ wrapModelCall: () => new AIMessage("Cached.") })));
  it(
    "may ask twice",
    alike(
      ["One.", "Two."],
      prompted(
        { wrapModelCall: (request, handler) => handler(request).then(() => handler(request)) },
        changing(({ systemPrompt }) => ({ systemPrompt: `${systemPrompt}!` })),
      ),
    ),
  );

  it(
    "may return a Command, which the hook above does not see",
    alike(
      ["Done."],
      asking(({ note }) =>
        hooked(
          { wrapModelCall: (request, handler) => handler(request).then((reply) => note(reply) ?? reply) },
          {
            stateSchema: z.object({ cost: z.number().default(0) }),
            wrapModelCall: (request, handler) =>
              handler(request).then(() => new Command({ update: { cost: 3, messages: [new AIMessage("More.")] } })),
          },
        ),
      ),
    ),
  );

  it(
    "may add a tool that wrapToolCall supplies",
    alike(
      [calling("late"), "Done."],
      asking(() => {
        const late = toolOf("late", () => "ran");
        return {
          ...hooked({
            ...changing(() => ({ tools: [late] })),
            wrapToolCall: (request, handler) => handler({ ...request, tool: late }),
          }),
          tools: [],
        };
      }),
    ),
  );
});

describe("wrapToolCall", () => {
  const rewriting = (change) => (request, handler) =>
    handler({ ...request, toolCall: { ...request.toolCall, ...change } });
  it.each([
    ["change the arguments", rewriting({ args: { service: "cart" } })],
    ["change the tool", (request, handler) => handler({ ...request, tool: restart })],
    ["answer by itself", ({ toolCall }) => new ToolMessage({ content: "cached", tool_call_id: toolCall.id })],
    ["change the result", async (request, handler) => Object.assign(await handler(request), { content: "changed" })],
    ["run the tool twice", (request, handler) => handler(request).then(() => handler(request))],
    ["return a Command", async (request, handler) => new Command({ update: { messages: [await handler(request)] } })],
  ])("may %s", (_, wrapToolCall) => alike(ROUND, asking(hooked({ wrapToolCall })))());

  it(
    "sees the call, the tool, and what the tool threw",
    alike(
      [calling("broken"), calling("nothing"), calling(["logs", { service: {} }]), "Done."],
      asking(({ note }) =>
        hooked({
          async wrapToolCall(request, handler) {
            note(request.toolCall, request.tool?.name);
            return handler(request).catch((error) => {
              note(ToolInvocationError.isInstance(error) ? error.toolCall : error);
              return new ToolMessage({ content: "caught", tool_call_id: request.toolCall.id });
            });
          },
        }),
      ),
      { callsFail: true },
    ),
  );

  it(
    "finds a ToolInputParsingException behind bad arguments",
    alike(
      [calling(["logs", { service: {} }]), "Done."],
      asking(({ note }) =>
        hooked({
          wrapToolCall: (request, handler) =>
            handler(request).catch((error) => {
              note(error.toolError instanceof ToolInputParsingException);
              throw error;
            }),
        }),
      ),
      { callsFail: true },
    ),
  );

  it(
    "refuses a result that is no message in the same words",
    alike(ROUND, failing(asking(hooked({ wrapToolCall: () => "ok" })))),
  );
});

it.each([...NODE_HOOKS, "wrapModelCall", "wrapToolCall"])("rejects with what %s throws", (hook) =>
  alike(ROUND, async ({ create }) => {
    const thrown = new RangeError("Out of range.");
    const error = await errorOf(() => create(hooked({ [hook]: () => Promise.reject(thrown) })).invoke(QUESTION));
    return [error.name, error.message, error === thrown, error.cause === thrown, error instanceof MiddlewareError];
  })(),
);
