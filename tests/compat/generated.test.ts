import { MemorySaver } from "@langchain/langgraph";
import fc from "fast-check";
import { createMiddleware, modelCallLimitMiddleware, piiMiddleware, todoListMiddleware } from "langchain";
import { expect, it } from "vitest";
import { z } from "zod";
import { withMeta } from "../../src/index.js";
import { broken, collect, logs, playBoth, restart, THREAD, toolOf } from "./harness.js";

const tools = [
  withMeta(logs, { readOnly: true }),
  restart,
  broken,
  toolOf("direct", () => "the answer", { returnDirect: true }),
];

const MIDDLEWARE = {
  counter: () =>
    createMiddleware({
      name: "counter",
      stateSchema: z.object({ replies: z.number().default(0) }),
      afterModel: ({ replies }) => ({ replies: replies + 1 }),
    }),
  prompter: () =>
    createMiddleware({
      name: "prompter",
      wrapModelCall: (request, handler) =>
        handler({ ...request, systemPrompt: `${request.systemPrompt}${request.messages.length}` }),
    }),
  limit: () => modelCallLimitMiddleware({ runLimit: 2, exitBehavior: "end" }),
  pii: () => piiMiddleware("email", { strategy: "redact", applyToToolResults: true }),
  todos: () => todoListMiddleware({ systemPrompt: "Keep a list.", toolDescription: "The list." }),
};

const text = fc.oneof(fc.string({ unit: "grapheme", minLength: 1, maxLength: 12 }), fc.constant("ask a@example.com"));
const call = fc.record({
  name: fc.constantFrom("logs", "logs", "restart", "broken", "made_up"),
  service: text,
});
// A direct call stands alone: beside another, it crashes LangChain's agent under middleware with an afterAgent hook.
const round = fc.oneof(
  { weight: 5, arbitrary: fc.array(call, { minLength: 1, maxLength: 3 }) },
  { weight: 1, arbitrary: text.map((service) => [{ name: "direct", service }]) },
);
const turn = fc.record({
  question: text,
  rounds: fc.array(round, { maxLength: 3 }),
  answer: text,
});
const conversation = fc.record({
  turns: fc.array(turn, { minLength: 1, maxLength: 2 }),
  params: fc.record({ name: fc.constant("triage"), systemPrompt: text }, { requiredKeys: [] }),
  middleware: fc.shuffledSubarray(Object.keys(MIDDLEWARE)),
  streamMode: fc.constantFrom(undefined, "values"),
});

it("holds generated conversations exactly as LangChain does", () =>
  fc.assert(
    fc.asyncProperty(conversation, async ({ turns, params, middleware, streamMode }) => {
      // Each call's arguments are its own, because only ours remarks on a repeated call.
      const replies = turns
        .flatMap(({ rounds, answer }) => [...rounds, answer])
        .map((reply, step) =>
          typeof reply === "string"
            ? reply
            : {
                calls: reply.map(({ name, service }, at) => ({ name, args: { service: `${service} ${step}.${at}` } })),
              },
        );
      const { theirs, ours } = await playBoth(replies, async ({ create, note }) => {
        const agent = create({
          ...params,
          tools,
          middleware: middleware.map((name) => MIDDLEWARE[name]()),
          checkpointer: new MemorySaver(),
          limits: { breakerThreshold: 0 },
        });
        const config = { ...THREAD, recursionLimit: 200, streamMode };
        for (const { question } of turns) {
          const input = { messages: [question] };
          const states = streamMode ? await collect(agent.stream(input, config)) : [await agent.invoke(input, config)];
          // LangChain's own routing shows in its values.
          note(states.map(({ jumpTo, ...state }) => state));
        }
      });
      expect(ours).toEqual(theirs);
    }),
    { seed: 20_260_101, numRuns: 25, endOnFailure: true },
  ));
