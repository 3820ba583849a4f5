import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { Command, interrupt, MemorySaver } from "@langchain/langgraph";
import * as langchain from "langchain";
import { describe, it } from "vitest";
import { z } from "zod";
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
const DOWN = { status: 500 };
const AT_ONCE = { initialDelayMs: 0, jitter: false };
const under = (middleware, input?) =>
  asking((setting) => ({ tools: [logs, restart, broken], middleware: [middleware(setting)].flat() }), input);

describe("retries and fallback", () => {
  it.each([
    ["recovers", [DOWN, "Done."]],
    ["gives up", [DOWN, DOWN]],
  ])("modelRetry %s", (_, script) =>
    alike(
      script,
      under(() => langchain.modelRetryMiddleware({ maxRetries: 1, ...AT_ONCE })),
    )(),
  );

  it(
    "modelRetry rethrows",
    alike(
      [DOWN, DOWN],
      failing(under(() => langchain.modelRetryMiddleware({ maxRetries: 1, onFailure: "error", ...AT_ONCE }))),
    ),
  );

  it(
    "modelFallback asks the next model",
    alike(
      [DOWN, calling("logs"), "Done."],
      under(({ server }) => langchain.modelFallbackMiddleware(server.model({ model: "spare" }))),
    ),
  );

  it.each([
    ["recovers", 2],
    ["gives up", 9],
  ])("toolRetry %s", (_, failures) =>
    alike(
      ROUND,
      asking(({ note }) => {
        let tries = 0;
        const flaky = toolOf(
          "logs",
          () => note(++tries) ?? (tries > failures ? "fine" : Promise.reject(new Error("no"))),
        );
        return { tools: [flaky], middleware: [langchain.toolRetryMiddleware({ maxRetries: 2, ...AT_ONCE })] };
      }),
    )(),
  );

  it(
    "toolError words a failure",
    alike(
      [calling("broken"), "Done."],
      under(() => langchain.toolErrorMiddleware({ onError: (error) => `Sorry: ${error.message}` })),
    ),
  );
});

describe("call limits", () => {
  const insisting = (_, index) => (index < 3 ? calling(["logs", { service: `s${index}` }]) : "Done.");
  it(
    "modelCallLimit ends the run",
    alike(
      insisting,
      under(() => langchain.modelCallLimitMiddleware({ runLimit: 2, exitBehavior: "end" })),
    ),
  );
  it(
    "modelCallLimit throws",
    alike(insisting, failing(under(() => langchain.modelCallLimitMiddleware({ runLimit: 2, exitBehavior: "error" })))),
  );

  it.each(["continue", "end"])("toolCallLimit with exitBehavior %s", (exitBehavior) =>
    alike(
      insisting,
      under(() => langchain.toolCallLimitMiddleware({ runLimit: 1, exitBehavior })),
    )(),
  );
  it(
    "toolCallLimit blocks part of a batch",
    alike(
      [calling("logs", "logs", "restart"), "Done."],
      under(() => langchain.toolCallLimitMiddleware({ toolName: "logs", runLimit: 1 })),
    ),
  );
  it(
    "toolCallLimit throws its own class",
    alike(insisting, async (setting) => {
      const error = await errorOf(() =>
        under(() => langchain.toolCallLimitMiddleware({ runLimit: 1, exitBehavior: "error" }))(setting),
      );
      return [error, error instanceof langchain.ToolCallLimitExceededError];
    }),
  );

  it.each([
    ["modelCallLimit", langchain.modelCallLimitMiddleware],
    ["toolCallLimit", langchain.toolCallLimitMiddleware],
  ])("%s counts over a thread", (_, limit) =>
    alike(
      (_, index) => (index % 2 ? "Done." : calling("logs")),
      async ({ create }) => {
        const middleware = [limit({ threadLimit: 2, exitBehavior: "end" })];
        const agent = create({ tools: [logs], middleware, checkpointer: new MemorySaver() });
        return [
          await agent.invoke(QUESTION, THREAD),
          await agent.invoke(QUESTION, THREAD),
          await agent.invoke(QUESTION, THREAD),
        ];
      },
    )(),
  );
});

describe("context and content", () => {
  it(
    "summarization replaces old messages",
    alike(["They spoke.", "Done."], (setting) => {
      const messages = ["a", "b", "c"].flatMap((text) => [new HumanMessage(text), new AIMessage(text)]);
      return under(
        ({ server }) =>
          langchain.summarizationMiddleware({ model: server.model(), trigger: { messages: 4 }, keep: { messages: 2 } }),
        { messages: [...messages, "Now?"] },
      )(setting);
    }),
  );

  it(
    "contextEditing clears old results",
    alike(
      [calling("logs"), calling("restart"), "Done."],
      under(() =>
        langchain.contextEditingMiddleware({
          edits: [
            new langchain.ClearToolUsesEdit({ trigger: { tokens: 1 }, keep: { messages: 1 }, clearToolInputs: true }),
          ],
        }),
      ),
    ),
  );

  const MAILED = [calling(["logs", { service: "b@example.com" }]), "Ask c@example.com."];
  const pii = (strategy) =>
    under(() => langchain.piiMiddleware("email", { strategy, applyToOutput: true, applyToToolResults: true }), {
      messages: "I am a@example.com",
    });
  it.each(["redact", "mask", "hash"])("pii applies %s", (strategy) => alike(MAILED, pii(strategy))());
  it("pii blocks", alike([], failing(pii("block"))));

  const todos = ["write_todos", { todos: [{ content: "Read logs", status: "pending" }] }];
  it(
    "todoList keeps its list",
    alike(
      [calling(todos), "Done."],
      under(() => langchain.todoListMiddleware()),
    ),
  );
  it(
    "todoList refuses two lists at once",
    alike(
      [calling(todos, todos), "Done."],
      under(() => langchain.todoListMiddleware()),
    ),
  );

  it(
    "llmToolSelector narrows the tools",
    alike(
      ['{"tools":["logs"]}', "Done."],
      under(({ server }) => langchain.llmToolSelectorMiddleware({ model: server.model(), maxTools: 1 })),
    ),
  );
  it(
    "toolEmulator answers in a tool's place",
    alike(
      [calling("logs"), "made up", "Done."],
      under(({ server }) => langchain.toolEmulatorMiddleware({ model: server.model() })),
    ),
  );
  it(
    "dynamicSystemPrompt writes the prompt",
    alike(
      ROUND,
      under(() => langchain.dynamicSystemPromptMiddleware(({ messages }) => `${messages.length} so far.`)),
    ),
  );
});

/** Asks, then gives each answer in turn. An answer may be made from the id of the first open interrupt. */
const resuming =
  (params, ...answers) =>
  async (setting) => {
    const agent = setting.create({ checkpointer: new MemorySaver(), ...params(setting) });
    let last = await agent.invoke(QUESTION, THREAD);
    const outcomes = [last];
    for (const answer of answers) {
      const { tasks } = await agent.getState(THREAD);
      outcomes.push(
        tasks.filter(({ interrupts }) => interrupts.length > 0).map(({ name, interrupts }) => [name, interrupts]),
      );
      const resume = typeof answer === "function" ? answer(last.__interrupt__[0].id) : answer;
      const result = await agent.invoke(new Command({ resume }), THREAD).catch((error) => error);
      outcomes.push(result);
      if (result.messages) last = result;
    }
    return outcomes;
  };

describe("humanInTheLoop", () => {
  const SCRIPT = [calling("restart"), "Done."];
  const gated =
    (options) =>
    ({ note }) => ({
      tools: [logs, toolOf("restart", ({ service }) => note("restart", service) ?? "restarted")],
      middleware: [langchain.humanInTheLoopMiddleware({ interruptOn: { restart: true }, ...options })],
    });
  const action = { name: "restart", args: { service: "cart" } };
  const APPROVE = { type: "approve" };
  const decisions = [
    APPROVE,
    { type: "edit", editedAction: action, edited_action: action },
    { type: "reject", message: "Not now." },
    { type: "respond", message: "I did it." },
  ];

  it.each(decisions)("batched: $type", (decision) => alike(SCRIPT, resuming(gated(), { decisions: [decision] }))());
  it.each(decisions)("per_call: $type", (decision) =>
    alike(
      SCRIPT,
      resuming(gated({ interruptMode: "per_call" }), (id) => ({ [id]: decision })),
    )(),
  );

  it(
    "batched: decides several calls by the interrupt's id",
    alike(
      [calling("restart", "logs", ["restart", { service: "db" }]), "Done."],
      resuming(gated(), (id) => ({ [id]: { decisions: [{ type: "reject" }, APPROVE] } })),
    ),
  );

  it(
    "batched: asks again in a later step",
    alike(
      [calling("restart"), calling(["restart", { service: "db" }]), "Done."],
      resuming(gated(), { decisions: [APPROVE] }, { decisions: [APPROVE] }),
    ),
  );

  it(
    "batched: asks only when `when` says so",
    alike(
      [calling(["restart", { service: "db" }]), calling("restart"), "Done."],
      resuming(
        gated({
          interruptOn: {
            restart: {
              allowedDecisions: ["approve"],
              description: ({ name }) => `${name}?`,
              when: ({ toolCall }) => !toolCall.args.service,
            },
          },
        }),
        { decisions: [APPROVE] },
      ),
    ),
  );

  it.each([
    ["no decisions", { other: 1 }],
    ["too many", { decisions: [APPROVE, APPROVE] }],
    ["an unknown type", { decisions: [{ type: "maybe" }] }],
    ["an edit with no action", { decisions: [{ type: "edit" }] }],
  ])("batched: refuses %s in the same words", (_, answer) => alike(SCRIPT, resuming(gated(), answer))());

  it(
    "per_call: refuses a bad decision, then takes a good one",
    alike(
      SCRIPT,
      resuming(
        gated({ interruptMode: "per_call" }),
        (id) => ({ [id]: { type: "maybe" } }),
        (id) => ({ [id]: APPROVE }),
      ),
    ),
  );

  it(
    "needs a checkpointer",
    alike(SCRIPT, async (setting) => (await errorOf(() => asking(gated())(setting))).message.split("\n")[0]),
  );
  it(
    "needs a checkpointer, per call too",
    alike(
      SCRIPT,
      async (setting) =>
        (await errorOf(() => asking(gated({ interruptMode: "per_call" }))(setting))).message.split("\n")[0],
    ),
  );
});

describe("interrupt()", () => {
  const tools = (body) => () => ({ tools: [toolOf("logs", body)] });
  it(
    "pauses a tool",
    alike(
      ROUND,
      resuming(
        tools(() => `lines: ${interrupt({ ask: "How many?" })}`),
        5,
      ),
    ),
  );
  it(
    "pauses a tool twice",
    alike(
      ROUND,
      resuming(
        tools(() => `${interrupt("From?")}-${interrupt("To?")}`),
        "a",
        (id) => ({ [id]: "b" }),
      ),
    ),
  );
  it(
    "checks the answer against a schema",
    alike(
      ROUND,
      resuming(
        tools((_, runtime) => runtime.interrupt("How many?", { responseSchema: z.number() })),
        5,
      ),
    ),
  );
  it(
    "fails the call on an answer that does not fit",
    alike(
      ROUND,
      resuming(
        tools(() => interrupt("How many?", { responseSchema: z.number() })),
        "many",
      ),
      { callsFail: true },
    ),
  );
  it(
    "keeps the result of a call before it",
    alike(
      [calling("restart", "logs"), "Done."],
      resuming(
        ({ note }) => ({
          tools: [toolOf("restart", () => note("restart") ?? "ok"), toolOf("logs", () => interrupt("Sure?"))],
        }),
        "yes",
      ),
    ),
  );

  it.each(["beforeAgent", "beforeModel", "afterModel", "afterAgent"])("pauses %s", (hook) =>
    alike(
      ["Done."],
      resuming(
        () => ({ middleware: [{ name: "ask", [hook]: (_, runtime) => ({ messages: [runtime.interrupt("Note?")] }) }] }),
        "A note.",
      ),
    )(),
  );

  it.each(["wrapModelCall", "wrapToolCall"])("pauses %s", (hook) =>
    alike(
      ROUND,
      resuming(
        ({ note }) => ({
          tools: [logs],
          middleware: [
            {
              name: "ask",
              [hook]: (request, handler) =>
                note(request.state.messages.length < 3 && interrupt("Go?")) ?? handler(request),
            },
          ],
        }),
        "yes",
      ),
    )(),
  );

  it(
    "passes through retry middleware",
    alike(
      ROUND,
      resuming(
        () => ({ ...tools(() => interrupt("Sure?"))(), middleware: [langchain.toolRetryMiddleware(AT_ONCE)] }),
        "yes",
      ),
    ),
  );

  it(
    "takes an update with the answer",
    alike(ROUND, async ({ create }) => {
      const agent = create({
        ...tools((_, { state }) => `${interrupt("Sure?")} ${state.region}`)(),
        stateSchema: z.object({ region: z.string().optional() }),
        checkpointer: new MemorySaver(),
      });
      await agent.invoke(QUESTION, THREAD);
      return agent.invoke(new Command({ resume: "yes", update: { region: "eu" } }), THREAD);
    }),
  );
});
