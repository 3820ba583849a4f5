import { describe, expect, it } from "vitest";
import { z } from "zod";
import { agentOn, answerOf, calling, read, restarter, resultsOf, runOn } from "../support/tools.js";

const echo = read("echo", (args) => args);
const role = { role: "assistant" };
const fragment = (fields, name?, args?) => ({
  tool_calls: [{ ...fields, type: "function", function: { name, arguments: args } }],
});
const stream = (deltas, finishReason = "tool_calls") => ({ deltas: [role, ...deltas], finishReason });

describe.each([
  ["streamed", true],
  ["not streamed", false],
])("calls in a reply that is %s", (_, streamed) => {
  it("answers a malformed call beside a good one, and sends {} back for it", async () => {
    const { result, server } = await runOn([calling(["echo", "{pod: api}"], ["echo", { a: 1 }]), "done"], {
      tools: [echo],
      streamed,
    });
    expect(resultsOf(result)).toEqual([
      expect.stringMatching(/^\[failed: The arguments are not valid JSON: {pod: api}\]/),
      '{"a":1}',
    ]);
    expect(server.requests[1].messages[1].tool_calls.map((call) => call.function.arguments)).toEqual(["{}", '{"a":1}']);
  });

  it("goes on when its only call is malformed, until the step limit", async () => {
    const script = (request) => (request.tools ? calling(["echo", "{oops"]) : "gave up");
    const { result } = await runOn(script, { tools: [echo], streamed, limits: { maxSteps: 3 } });
    expect(result.run).toMatchObject({ stopReason: "max_steps", steps: 3 });
    expect(answerOf(result)).toBe("gave up");
  });

  it("runs no tool on JSON that is not an object", async () => {
    const turn = calling(...["[1]", '"x"', "7", '{"a":'].map((args) => ["echo", args]), ["echo", { ok: true }]);
    const { result } = await runOn([turn, "done"], { tools: [echo], streamed });
    expect(resultsOf(result).map((text) => text.slice(0, 8))).toEqual([
      "[failed:",
      "[failed:",
      "[failed:",
      "[failed:",
      '{"ok":tr',
    ]);
  });

  it("reads empty and null arguments as {}", async () => {
    const { result } = await runOn([calling(["echo", ""], ["echo", null]), "done"], { tools: [echo], streamed });
    expect(resultsOf(result)).toEqual(["{}", "{}"]);
  });

  it("does not take a reply that ended before its arguments for a call without any", async () => {
    const { result } = await runOn([{ ...calling(["echo", ""]), finishReason: "length" }, "done"], {
      tools: [echo],
      streamed,
    });
    expect(resultsOf(result)[0]).toContain("cut off");
  });

  it.each(["", null, "twin"])("makes ids unique when both are %j", async (id) => {
    const calls = [1, 2].map((n) => ({ name: "echo", args: { n }, id }));
    const { result } = await runOn([{ calls }, "done"], { tools: [echo], streamed });
    const ids = result.messages[1].tool_calls.map((call) => call.id);
    expect(new Set(ids).size).toBe(2);
    expect(result.messages.slice(2, 4).map((message) => [message.tool_call_id, message.text])).toEqual([
      [ids[0], '{"n":1}'],
      [ids[1], '{"n":2}'],
    ]);
  });

  it("keeps ids that start again each turn, and lets no approval carry over with them", async () => {
    const { restart, restarted } = restarter();
    const turn = (container) => ({ calls: [{ name: "restart", args: { container }, id: "restart:0" }] });
    let asked = 0;
    const permissions = { mode: "ask_destructive", approve: () => ++asked === 1 };
    const { server } = await runOn([turn("nginx"), turn("nginx"), "done"], { tools: [restart], permissions, streamed });
    expect([asked, restarted]).toEqual([2, ["nginx"]]);
    expect(server.requests[2].messages.flatMap((message) => message.tool_call_id ?? [])).toEqual([
      "restart:0",
      "restart:0",
    ]);
  });

  it("charges an estimate, marked as one, when the provider counts nothing", async () => {
    const { ask } = await agentOn(() => ({ content: "ok", usage: null }), { streamed });
    const [english, chinese] = [await ask("word ".repeat(200)), await ask("磁盘已满。".repeat(200))];
    expect(english.run.usage).toMatchObject({ estimated: true, inputTokens: 254 });
    expect(chinese.run.usage).toMatchObject({ estimated: true, inputTokens: 1004 });
  });
});

describe("a streamed reply", () => {
  it.each(["length", "tool_calls", null])(
    "never runs a call that was cut off, when it ends with %s",
    async (finishReason) => {
      const { restart, restarted } = restarter();
      const cut = stream([fragment({ index: 0, id: "c1" }, "restart", '{"container":"api')], finishReason);
      const { result } = await runOn([cut, "done"], { tools: [restart] });
      expect(restarted).toEqual([]);
      expect(resultsOf(result)[0]).toMatch(
        /^\[failed: The arguments are (cut off|not valid JSON): {"container":"api\]/,
      );
    },
  );

  it("is read as strictly when only stream() asks for tokens", async () => {
    const { restart, restarted } = restarter();
    const cut = stream([fragment({ index: 0, id: "c1" }, "restart", '{"container":"api')], "length");
    const { agent } = await agentOn([cut, "done"], { tools: [restart], streamed: false });
    const texts = [];
    for await (const [message] of await agent.stream({ messages: "go" }, { streamMode: "messages" }))
      texts.push(message.text);
    expect(restarted).toEqual([]);
    expect(texts.join("")).toContain("cut off");
  });

  it.each([
    [
      "two ids at index 0",
      [
        fragment({ index: 0, id: "a" }, "echo", '{"n":1}'),
        fragment({ index: 0, id: "b" }, "echo", '{"n"'),
        fragment({ index: 0 }, undefined, ":2}"),
      ],
      ['{"n":1}', '{"n":2}'],
    ],
    ["no index", [fragment({ id: "a" }, "echo", '{"n"'), fragment({}, undefined, ":1}")], ['{"n":1}']],
    [
      "empty ids and names after the first",
      [fragment({ index: 1, id: "a" }, "echo", '{"n"'), fragment({ index: 1, id: "" }, "", ":1}")],
      ['{"n":1}'],
    ],
    [
      "two objects that cannot be told apart",
      [fragment({ index: 0, id: "a" }, "echo", '{"n":1}'), fragment({ index: 0 }, "echo", '{"n":2}')],
      [expect.stringMatching(/^\[failed/)],
    ],
  ])("joins fragments with %s", async (_, deltas, results) => {
    const { result } = await runOn([stream(deltas, "stop"), "done"], { tools: [echo] });
    expect(resultsOf(result)).toEqual(results);
  });

  it("keeps its calls when a keep-alive without a role comes first", async () => {
    const reply = {
      deltas: [{}, { ...role, ...fragment({ index: 0, id: "a" }, "echo", '{"n":1}') }],
      finishReason: "tool_calls",
    };
    expect(resultsOf((await runOn([reply, "done"], { tools: [echo] })).result)).toEqual(['{"n":1}']);
  });

  it("is asked for again without streaming when no delta has a role", async () => {
    const roleless = { deltas: [fragment({ index: 0, id: "a" }, "echo", '{"n":1}')], finishReason: "tool_calls" };
    const { result, server } = await runOn([roleless, calling(["echo", { n: 1 }]), "done"], { tools: [echo] });
    expect(resultsOf(result)).toEqual(['{"n":1}']);
    expect(server.requests.map((request) => Boolean(request.stream))).toEqual([true, false, true]);
  });

  it("falls back to one plain call when it breaks, and charges both", async () => {
    const broken = { deltas: [role, { content: "The cau" }], drop: true };
    const { result, server, eventsOf } = await runOn([
      broken,
      { content: "The cause", usage: { input: 100, output: 5 } },
    ]);
    expect(answerOf(result)).toBe("The cause");
    expect(server.requests.map((request) => Boolean(request.stream))).toEqual([true, false]);
    expect(eventsOf("warning")[0].message).toContain("stream broke");
    expect(result.run.usage.totalTokens).toBeGreaterThan(105);
  });

  it("falls back when the provider refuses stream_options", async () => {
    const refuse = (request) => request.stream_options && "Unknown parameter: stream_options";
    expect(answerOf((await runOn(["plain"], { server: { refuse } })).result)).toBe("plain");
  });

  it("does not fall back after an abort, nor after a refusal", async () => {
    const controller = new AbortController();
    const { ask, server } = await agentOn((_, index) => {
      if (index === 1) return { status: 401, body: { error: { message: "Bad key" } } };
      controller.abort();
      return { hang: true };
    });
    await expect(ask("?", { signal: controller.signal })).rejects.toMatchObject({
      name: "AbortError",
      run: { stopReason: "aborted" },
    });
    await expect(ask()).rejects.toMatchObject({ status: 401, run: { stopReason: "model_error" } });
    expect(server.requests).toHaveLength(2);
  });

  it("joins 64 KB of arguments from small fragments", async () => {
    const text = JSON.stringify({ text: "x".repeat(64_000) });
    const pieces = text.match(/.{1,40}/g).map((piece) => fragment({ index: 0 }, undefined, piece));
    const length = read("length", (args) => args.text.length, z.object({ text: z.string() }));
    const { result } = await runOn([stream([fragment({ index: 0, id: "a" }, "length", ""), ...pieces]), "done"], {
      tools: [length],
    });
    expect(resultsOf(result)).toEqual(["64000"]);
  });
});

describe("a history that is handed over", () => {
  const call = (id) => ({ id, type: "function", function: { name: "restart", arguments: '{"container":"db"}' } });

  it("has its open calls closed in place, and never run", async () => {
    const { restart, restarted } = restarter();
    const { agent, server } = await agentOn(["ok"], { tools: [restart] });
    const { messages } = await agent.invoke({
      messages: [
        { role: "user", content: "fix it" },
        { role: "assistant", content: "", tool_calls: [call("a"), call("b")] },
        { role: "tool", tool_call_id: "a", content: "done" },
        { role: "user", content: "and?" },
        { role: "assistant", content: "", tool_calls: [call("c")] },
      ],
    });
    expect(messages.map((message) => message.tool_call_id ?? message.type)).toEqual([
      "human",
      "ai",
      "a",
      "b",
      "human",
      "ai",
      "c",
      "ai",
    ]);
    expect(messages[3].text).toMatch(/^\[not executed/);
    expect([restarted, server.refusals]).toEqual([[], []]);
  });

  it("shows the model a result that has lost its call as text", async () => {
    const { agent, server } = await agentOn(["ok"]);
    await agent.invoke({ messages: [{ role: "tool", tool_call_id: "gone", content: "disk full" }, "why?"] });
    expect(server.refusals).toEqual([]);
    expect(server.requests[0].messages[0]).toMatchObject({
      role: "user",
      content: expect.stringContaining("disk full"),
    });
  });
});
