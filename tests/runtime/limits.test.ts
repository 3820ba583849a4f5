import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { createAgent, delegateTool, withMeta } from "../../src/index.js";
import { startOpenAiServer } from "../support/openai-server.js";
import { agentOn, answerOf, calling, never, plain, read, restarter, resultsOf, runOn } from "../support/tools.js";

const look = read("look", ({ n }) => `finding ${n}`);
const usage = { input: 400, output: 100 };
/** Calls a tool whenever it has any, and otherwise gives `conclusion`. */
const insistent =
  (conclusion = "It was the disk.") =>
  (request, n) =>
    request.tools ? { ...calling(["look", { n }]), usage } : conclusion;

describe("the wrap-up turn", () => {
  it("closes the last step's calls, and asks for a conclusion with the history as text and no tool keys", async () => {
    const { result, server } = await runOn(insistent(), {
      tools: [look],
      systemPrompt: "Be brief.",
      limits: { maxSteps: 3 },
    });
    expect(resultsOf(result)).toEqual([
      "finding 0",
      "finding 1",
      expect.stringMatching(/^\[not executed: the step limit/),
    ]);
    expect(answerOf(result)).toBe("It was the disk.");
    expect(result.run).toMatchObject({ stopReason: "max_steps", steps: 3 });

    const last = server.requests[3];
    expect(Object.keys(last).filter((key) => key.includes("tool"))).toEqual([]);
    expect(last.max_tokens ?? last.max_completion_tokens).toBe(2_000);
    expect(last.messages.map(({ role }) => role)).toEqual(["system", "user"]);
    expect(last.messages[0].content).toEqual([{ type: "text", text: "Be brief." }]);
    expect(last.messages[1].content).toMatch(/What is wrong\?.*finding 0.*finding 1/s);
  });

  it("takes 20 steps by default, and half of a recursionLimit", async () => {
    const { ask } = await agentOn(insistent(), { tools: [look], streamed: false });
    expect((await ask()).run.steps).toBe(20);
    expect((await ask("?", { recursionLimit: 5 })).run.steps).toBe(3);
  });

  it.each([
    ["fails", { status: 500 }],
    ["hangs", { hang: true }],
    ["says nothing", ""],
    ["writes call markup", '<｜DSML｜tool_calls><｜DSML｜invoke name="look"></｜DSML｜invoke></｜DSML｜tool_calls>'],
    ["calls a tool", calling("look")],
  ])("gives an account of the results when the model %s", async (_, conclusion) => {
    const { result, server } = await runOn(insistent(conclusion), {
      tools: [look],
      streamed: false,
      limits: { maxSteps: 2, wrapUpTimeoutMs: 500 },
    });
    expect(answerOf(result)).toMatch(
      /^The run stopped because the step limit was reached.*look {"n":0}\n {2}finding 0/s,
    );
    expect(result.messages.at(-1).tool_calls).toEqual([]);
    expect(server.requests).toHaveLength(3);
  });

  it("cuts its input to fit, and keeps the error of each result", async () => {
    const log = read("look", ({ n }) =>
      Array.from({ length: 200 }, (_, line) =>
        line === 99 ? `ERROR disk ${n} full` : `INFO request ${line} served`,
      ).join("\n"),
    );
    const script = (request) =>
      request.tools ? { ...calling(...[0, 1, 2, 3].map((n) => ["look", { n }])), usage } : "done";
    const pricey = withMeta(log, { maxResultChars: 100_000 });
    const { server } = await runOn(script, {
      tools: [pricey],
      limits: { maxSteps: 2, compactAtChars: 4_000, wrapUpTokens: 300 },
    });
    const last = server.requests.at(-1);
    expect(last.messages[0].content.length).toBeLessThanOrEqual(4_000);
    expect(last.messages[0].content.match(/ERROR disk \d full/g)).toHaveLength(4);
    expect(last.max_tokens ?? last.max_completion_tokens).toBe(300);
  });
});

describe("the budget gate", () => {
  it("warns at 80% of the tokens, and wraps up once they are spent", async () => {
    const { result, events } = await runOn(insistent({ content: "done", usage }), {
      tools: [look],
      limits: { maxTokens: 1_200 },
    });
    expect(result.run).toMatchObject({
      stopReason: "budget",
      steps: 3,
      usage: { totalTokens: 2_000, estimated: false },
    });
    expect(resultsOf(result).at(-1)).toMatch(/^\[not executed: the budget/);
    expect(events.filter(({ type }) => type.startsWith("budget"))).toMatchObject([
      { type: "budget_warning", budget: "maxTokens", used: 1_000, limit: 1_200 },
      { type: "budget_exceeded", budget: "maxTokens", used: 1_500 },
    ]);
  });

  it("keeps an answer that arrives with the last token", async () => {
    const { result } = await runOn([{ content: "done", usage }], { limits: { maxTokens: 10 } });
    expect(result.run.stopReason).toBe("answered");
  });

  it("prices each call", async () => {
    const prices = { "*": { input: 1_000, output: 6_000 } };
    const { result } = await runOn(insistent({ content: "done", usage }), {
      tools: [look],
      prices,
      limits: { maxCostUsd: 1.5 },
    });
    expect(result.run).toMatchObject({ stopReason: "budget", steps: 2, usage: { costUsd: 3 } });
  });

  it("fails when a model has no price, since the cost limit could not be kept", async () => {
    const params = { tools: [look], prices: { other: { input: 1, output: 1 } }, limits: { maxCostUsd: 1 } };
    const { ask, server } = await agentOn([calling("look"), "done"], params);
    await expect(ask()).rejects.toThrow(/no price for .*maxCostUsd cannot be kept/);
    expect(server.requests).toHaveLength(1);
  });

  it.each([
    ["a tool", calling("hangs")],
    ["the model", { hang: true }],
  ])("answers in time when %s hangs", async (_, first) => {
    const { result } = await runOn((request) => (request.tools ? first : "late"), {
      tools: [read("hangs", never)],
      limits: { maxDurationMs: 400 },
    });
    expect([result.run.stopReason, answerOf(result)]).toEqual(["budget", "late"]);
  });

  it("lets a declared write finish past the deadline", async () => {
    const { restart } = restarter({ delayMs: 1_200 });
    const { result } = await runOn([calling(["restart", { container: "a" }]), "done"], {
      tools: [restart],
      limits: { maxDurationMs: 1_000 },
    });
    expect([result.run.stopReason, resultsOf(result)]).toEqual(["budget", ["restarted a"]]);
  });

  it.each([
    [{ limits: { maxStep: 3 } }, /maxStep.*The limits are: maxSteps/],
    [{ limits: { maxSteps: 0 } }, /limits.maxSteps: must be a whole number of at least 1/],
    [{ limits: { maxCostUsd: 1 } }, /needs prices/],
    [{ permission: {} }, /Did you mean permissions/],
  ])("refuses %j at the start", (params, message) => {
    expect(() => createAgent({ model: "openai:any", ...params })).toThrow(message);
  });
});

describe("the ledger", () => {
  it.each([
    ["with no config", (model) => model.invoke("hi")],
    ["with callbacks of its own", (model) => model.invoke("hi", { callbacks: [] })],
    ["in an agent of its own", (model) => createAgent({ model }).invoke({ messages: "hi" })],
  ])("is charged for a model that a tool calls %s", async (_, use) => {
    const inner = await startOpenAiServer([{ content: "inner", usage: { input: 7_000, output: 0 } }]);
    const tool = plain("look", async () => Boolean(await use(inner.model())));
    const { result } = await runOn(insistent({ content: "done", usage }), {
      tools: [tool],
      limits: { maxTokens: 5_000 },
    });
    expect(result.run).toMatchObject({ stopReason: "budget", steps: 1, usage: { totalTokens: 8_000 } });
  });

  it("keeps runs apart that overlap", async () => {
    const inner = await startOpenAiServer((request) => ({
      content: "x",
      usage: { input: Number(request.messages[0].content), output: 0 },
      delayMs: 20,
    }));
    const tool = read("look", async ({ n }) => (await inner.model().invoke(n)).text);
    const script = ({ messages }) => ({
      ...(messages.length === 1 ? calling(["look", { n: messages[0].content }]) : { content: "done" }),
      usage: { input: 1, output: 0 },
    });
    const { ask } = await agentOn(script, { tools: [tool] });
    const results = await Promise.all(["100", "2000", "30000"].map((n) => ask(n)));
    expect(results.map(({ run }) => run.usage.totalTokens)).toEqual([102, 2_002, 30_002]);
  });
});

describe("a delegate", () => {
  const hand = (name, task = "dig") => [name, { task }];
  const child = async (script, params = {}) => {
    const server = await startOpenAiServer(script);
    return { server, tool: delegateTool({ name: "child", description: "Digs", model: server.model(), ...params }) };
  };

  it("spends its parent's budget, and still hands back a conclusion", async () => {
    const { tool } = await child(insistent({ content: "partly known", usage }), { tools: [look] });
    const { result } = await runOn(
      [
        { ...calling(hand("child")), usage },
        { content: "done", usage },
      ],
      { tools: [look, tool], limits: { maxTokens: 1_400 } },
    );
    expect(resultsOf(result)).toEqual(["[The sub-agent stopped early: the budget was spent.]\npartly known"]);
    expect(result.run).toMatchObject({ stopReason: "budget", steps: 1, usage: { totalTokens: 2_500 } });
  });

  it("runs two at once when it only reads, and alone when it can write", async () => {
    const peakOf = async (tools) => {
      let [now, peak] = [0, 0];
      const { tool } = await child(
        async () => {
          peak = Math.max(peak, ++now);
          await sleep(150);
          now -= 1;
          return "found";
        },
        { tools },
      );
      await runOn([calling(...["a", "b", "c", "d"].map((task) => hand("child", task))), "done"], {
        tools: [...tools, tool],
      });
      return peak;
    };
    expect([await peakOf([look]), await peakOf([restarter().restart])]).toEqual([2, 1]);
  });

  it("takes its tools' metadata from its parent", async () => {
    const bare = plain("look", () => "seen");
    const { tool } = await child([calling("look"), "found"], { tools: [bare] });
    const { result } = await runOn([calling(hand("child")), "done"], {
      tools: [withMeta(bare, { readOnly: true }), tool],
      permissions: { mode: "read_only" },
    });
    expect(resultsOf(result)).toEqual(["found"]);
  });

  it("obeys its parent's rules, and asks its parent's approver", async () => {
    const { restart, restarted } = restarter();
    const calls = ["prod-db", "nginx", "cache"].map((container) => ["restart", { container }]);
    const { tool } = await child([calling(...calls), "tried"]);
    const asked = [];
    const permissions = {
      mode: "ask_destructive",
      deny: ["restart(prod-*)"],
      preapproved: ["restart(cache)"],
      approve: (request) => asked.push(request) > 0,
    };
    const { eventsOf } = await runOn([calling(hand("child")), "done"], { tools: [restart, tool], permissions });
    expect(restarted).toEqual(["nginx", "cache"]);
    expect(asked).toMatchObject([{ tool: "restart", args: { container: "nginx" }, delegate: "child" }]);
    expect(eventsOf("permission_denied").map(({ delegate }) => delegate)).toEqual(["child"]);
  });

  it("may have a tool that its parent lacks, under its parent's rules", async () => {
    const { restart, restarted } = restarter();
    const calls = ["prod-db", "cache"].map((container) => ["restart", { container }]);
    const { tool } = await child([calling(...calls), "tried"], { tools: [restart] });
    const ruled = (rule) => ({ tools: [tool], permissions: { deny: [rule] } });
    const { eventsOf } = await runOn([calling(hand("child")), "done"], ruled("restart(prod-*)"));
    expect([restarted, eventsOf("warning")]).toEqual([["cache"], []]);
    expect(() => createAgent({ model: "openai:any", ...ruled("restart(contaner=prod-*)") })).toThrow(
      /Did you mean container/,
    );
  });

  it("shares its parent's breakers", async () => {
    let calls = 0;
    const dead = read("look", () => Promise.reject(new Error(`dead ${++calls}`)));
    const { tool } = await child([calling("look"), calling("look"), calling("look"), "no luck"]);
    const { result } = await runOn([calling(hand("child")), calling("look"), "done"], { tools: [dead, tool] });
    expect([calls, resultsOf(result)[1].split(":")[0]]).toEqual([3, "[unavailable"]);
  });

  it("nests without deadlock on a single slot, and outlasts the tool timeout", async () => {
    const deep = await child(() => ({ content: "deep", delayMs: 150 }), { name: "deep", tools: [] });
    const middle = await child(
      ({ messages }) => (messages.length === 1 ? calling(hand("deep")) : messages[2].content),
      { tools: [deep.tool] },
    );
    const { result } = await runOn([calling(hand("child", "a"), hand("child", "b")), "done"], {
      tools: [middle.tool],
      limits: { maxDelegates: 1, toolTimeoutMs: 50 },
    });
    expect(resultsOf(result)).toEqual(["deep", "deep"]);
  });

  it("fails alone when its model does", async () => {
    const { tool } = await child([{ status: 401, body: { error: { message: "Bad key" } } }]);
    const { result } = await runOn([calling(hand("child")), "done"], { tools: [tool] });
    expect([resultsOf(result)[0].slice(0, 20), answerOf(result)]).toEqual(["[failed: 401 Bad key", "done"]);
  });
});
