import { setImmediate as tick } from "node:timers/promises";
import fc from "fast-check";
import { expect, it } from "vitest";
import { z } from "zod";
import { createAgent, LlmRecoverableError, ToolUnavailableError, withMeta } from "../../src/index.js";
import { modelOf } from "../support/scripted-model.js";
import { below, PAIRS } from "../support/subagents.js";
import { plain, read, write } from "../support/tools.js";

const call = fc.record({
  tool: fc.constantFrom("read", "read", "write", "plain", "absent"),
  target: fc.constantFrom("dev", "dev", "ask-yes", "ask-no", "prod", 7),
  fault: fc.constantFrom("none", "none", "throws", "down", "bad_query", "rubbish", "hangs"),
  ticks: fc.nat(4),
});

const scenario = fc.record({
  turns: fc.array(fc.array(call, { minLength: 1, maxLength: 6 }), { minLength: 1, maxLength: 4 }),
  /** The abort comes with this event, and so many ticks later. */
  abort: fc.option(fc.record({ event: fc.nat(40), ticks: fc.nat(2) })),
  maxSteps: fc.integer({ min: 1, max: 6 }),
  maxParallel: fc.integer({ min: 1, max: 4 }),
  middleware: fc.constantFrom("none", "retry", "redirect"),
});

const MIDDLEWARE = {
  none: [],
  retry: [{ name: "retry", wrapToolCall: (request, handler) => handler(request).catch(() => handler(request)) }],
  redirect: [
    {
      name: "redirect",
      wrapToolCall(request, handler) {
        if (request.toolCall.args.ticks === 1) request.toolCall.args.target = "prod";
        return handler(request);
      },
    },
  ],
};

async function play({ turns, abort, maxSteps, maxParallel, middleware }, kinds = []) {
  const running = new Set();
  const ran = [];
  const overlaps = [];
  const body =
    (kind) =>
    async (args, { signal }) => {
      const self = { kind, ...args };
      if ([...running].some((other) => other.kind !== "read" || kind !== "read")) overlaps.push(self);
      ran.push(self);
      running.add(self);
      // A call that was told to stop is over as far as the harness can know.
      signal.addEventListener("abort", () => running.delete(self));
      try {
        for (let n = 0; n < args.ticks; n++) await tick();
        if (args.fault === "hangs") await new Promise(() => {});
        if (args.fault === "throws") throw "boom";
        if (args.fault === "down") throw new ToolUnavailableError("down");
        if (args.fault === "bad_query") throw new LlmRecoverableError("bad query");
        return args.fault === "rubbish" ? undefined : "ok";
      } finally {
        running.delete(self);
      }
    };
  const schema = z.object({ target: z.string(), fault: z.string(), ticks: z.number(), key: z.string() });
  const controller = new AbortController();
  let events = 0;
  const worker = {
    model: modelOf(
      turns.map((calls, turn) => calls.map(({ tool, ...args }, n) => [tool, { ...args, key: `${turn}.${n}` }])),
    ),
    tools: [
      read("read", body("read"), schema),
      write("write", body("write"), schema),
      plain("plain", body("plain"), schema),
    ],
    middleware: MIDDLEWARE[middleware],
  };
  worker.tools = worker.tools.map((tool) => withMeta(tool, { timeoutMs: 8 }));
  const top = below(kinds, worker);
  const agent = createAgent({
    ...top,
    // A rule for any tool is checked against the tools that its agent can see.
    tools: [...new Set([...top.tools, ...worker.tools])],
    limits: { maxSteps, maxParallel },
    permissions: {
      deny: ["*(target=prod)"],
      ask: ["*(target=ask-*)"],
      approve: async ({ args }) => args.target === "ask-yes",
    },
    async onEvent() {
      if (events++ !== abort?.event) return;
      for (let n = 0; n < abort.ticks; n++) await tick();
      controller.abort();
    },
  });
  const { run } = await agent.invoke({ messages: "go" }, { signal: controller.signal }).catch((error) => error);
  const ranByTheEnd = ran.length;
  for (let n = 0; n < 5; n++) await tick();
  return { run, ran, overlaps, ranByTheEnd };
}

async function check(given, kinds?) {
  const { run, ran, overlaps, ranByTheEnd } = await play(given, kinds);
  const expected = run.messages.flatMap((message) =>
    message.type === "ai" ? ["reply", ...message.tool_calls.map(({ id }) => id)] : [],
  );
  expect(run.messages.slice(1).map((message) => message.tool_call_id ?? "reply")).toEqual(expected);
  expect(overlaps).toEqual([]);
  expect(ran.filter(({ target }) => target === "prod" || target === "ask-no")).toEqual([]);
  const once = ran.filter(({ kind, target }) => kind === "write" || target === "ask-yes").map(({ key }) => key);
  expect(once).toEqual([...new Set(once)]);
  expect(ran).toHaveLength(ranByTheEnd);
  return { run, ran };
}

it("gives each call one result, overlaps no write and runs nothing denied, for any calls, faults and moment of abort", async () => {
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(scenario, async (given) => {
      const { run } = await check(given);
      seen.add(run.stopReason);
      for (const { text } of run.messages) seen.add(text.match(/^\[([a-z ]+):/)?.[1]);
    }),
    { seed: 20_261_225, numRuns: 300 },
  );
  // The generator reaches every way out.
  expect([...seen].filter(Boolean).sort()).toEqual([
    "aborted",
    "answered",
    "denied",
    "failed",
    "max_steps",
    "not executed",
    "outcome unknown",
    "unavailable",
  ]);
});

it.each(PAIRS)("holds the same through a sub-agent of the kind %s and one of the kind %s", async (...kinds) => {
  const reached = new Set();
  await fc.assert(
    fc.asyncProperty(scenario, async (given) => {
      const { ran } = await check({ ...given, maxSteps: given.maxSteps + 1 }, kinds);
      // The top's limit of steps holds at the bottom.
      expect(ran.filter(({ key }) => Number.parseInt(key, 10) >= given.maxSteps)).toEqual([]);
      for (const { kind, target } of ran) reached.add(kind).add(target);
    }),
    { seed: 20_261_231, endOnFailure: true, numRuns: Number(process.env.PROPERTY_RUNS ?? 12) },
  );
  expect([...reached]).toEqual(expect.arrayContaining(["read", "write", "ask-yes"]));
});
