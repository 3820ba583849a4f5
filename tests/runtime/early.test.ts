import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import { interrupt, MemorySaver } from "@langchain/langgraph";
import { describe, expect, it } from "vitest";
import { createAgent } from "../../src/index.js";
import { modelOf } from "../support/scripted-model.js";
import { agentOn, calling, plain, read, resultsOf, runOn, write } from "../support/tools.js";

/** Streams `[name, ...fragments]` as calls, gives the agent time after each fragment, and writes down when it ends. */
class Streaming extends BaseChatModel {
  constructor(readonly script) {
    super({});
  }

  _llmType() {
    return "streaming";
  }

  bindTools() {
    return this;
  }

  async _generate() {
    return { generations: [{ text: "plain", message: new AIMessage("plain") }] };
  }

  async *_streamResponseChunks(messages, _options, manager) {
    const { calls, log, failure } = this.script;
    const first = messages.length === 1;
    const fragments = calls.flatMap(([name, ...texts], index) =>
      texts.map((args, at) => ({ index, args, ...(at === 0 && { name, id: `call_${index}` }) })),
    );
    for (const fields of first ? fragments.map((one) => ({ content: "", tool_call_chunks: [one] })) : ["done"]) {
      const chunk = new ChatGenerationChunk({ text: "", message: new AIMessageChunk(fields) });
      yield chunk;
      await manager?.handleLLMNewToken("", undefined, undefined, undefined, undefined, { chunk });
      await new Promise(setImmediate);
    }
    if (first) log.push("reply ends");
    if (failure) throw failure;
  }
}

async function play(calls, { failure, tools = [], config, ...params } = {}) {
  const [log, events] = [[], []];
  const noting = (name) => (args) => `${name} ${log.push(`${name} ${JSON.stringify(args)}`)}`;
  const agent = createAgent({
    model: new Streaming({ calls, log, failure }),
    tools: [
      read("logs", noting("logs")),
      write("restart", noting("restart")),
      plain("other", noting("other")),
      ...tools,
    ],
    startToolsEarly: true,
    onEvent: (event) => events.push(event),
    ...params,
  });
  return { result: await agent.invoke({ messages: "Why?" }, config), log, events };
}

const logs = (n) => ["logs", `{"n":${n}}`];

describe("startToolsEarly", () => {
  it("starts each read once its arguments are whole, runs it once, and keeps the results in order", async () => {
    const { log, result, events } = await play([["logs", '{"a":{"b":1}', ',"c":"}', '"}'], logs(2)]);
    expect(log).toEqual(['logs {"a":{"b":1},"c":"}"}', 'logs {"n":2}', "reply ends"]);
    expect(resultsOf(result)).toEqual(["logs 1", "logs 2"]);
    expect(events.flatMap(({ type }) => type.match(/^tool_.*/) ?? [])).toEqual([
      "tool_start",
      "tool_start",
      "tool_end",
      "tool_end",
    ]);
  });

  it.each(["restart", "other"])("starts neither %s nor a read behind it", async (name) => {
    const { log } = await play([logs(1), [name, "{}"], logs(2)]);
    expect(log).toEqual(['logs {"n":1}', "reply ends", `${name} {}`, 'logs {"n":2}']);
  });

  it.each([
    ["it is off", { startToolsEarly: false }],
    ["a rule asks", { permissions: { ask: ["logs"], approve: () => true } }],
    ["an afterModel hook could veto the call", { middleware: [{ name: "a", afterModel: () => {} }] }],
    ["a hook could change the reply", { middleware: [{ name: "a", wrapModelCall: (request, next) => next(request) }] }],
    ["a hook could change the call", { middleware: [{ name: "a", wrapToolCall: (request, next) => next(request) }] }],
  ])("waits for the reply when %s", async (_, params) => {
    expect((await play([logs(1)], params)).log).toEqual(["reply ends", 'logs {"n":1}']);
  });

  it.each([
    ["is denied", { permissions: { deny: ["logs"] } }],
    ["stands in the last step's reply", { limits: { maxSteps: 1 } }],
  ])("never starts a call that %s", async (_, params) => {
    expect((await play([logs(1)], params)).log.filter((line) => line !== "reply ends")).toEqual([]);
  });

  it("starts no more than maxParallel", async () => {
    const { log } = await play([logs(1), logs(2), logs(3)], { limits: { maxParallel: 2 } });
    expect(log.indexOf("reply ends")).toBe(2);
  });

  it("uses no early output for arguments that went on to be malformed", async () => {
    const { result } = await play([["logs", '{"n":1}', '{"n":2}']]);
    expect(resultsOf(result)).toEqual([expect.stringContaining("not valid JSON")]);
  });

  it("cancels the calls of a reply that fails, and leaves no result", async () => {
    const signals = [];
    const hanging = read("slow", (_, { signal }) => new Promise(() => signals.push(signal)));
    const { result, events } = await play([["slow", "{}"], logs(1)], { tools: [hanging], failure: new Error("reset") });
    expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
    expect(result.messages.map(({ text }) => text)).toEqual(["Why?", "plain"]);
    expect(events.filter(({ type }) => type === "tool_end").map(({ outcome }) => outcome)).toEqual([
      "not_executed",
      "not_executed",
    ]);
  });

  it("charges a model that an early tool calls, and lets a tool ask a person in its turn", async () => {
    const thinking = read("think", async () => (await modelOf(["x".repeat(4_000)]).invoke("Well?")).text.slice(0, 1));
    const asking = read("ask", () => interrupt("May I?"));
    const params = {
      tools: [thinking, asking],
      checkpointer: new MemorySaver(),
      config: { configurable: { thread_id: "t" } },
    };
    const { result } = await play(
      [
        ["think", "{}"],
        ["ask", "{}"],
      ],
      params,
    );
    expect(result.run.usage.outputTokens).toBeGreaterThan(1_000);
    expect([resultsOf(result), result.__interrupt__[0].value]).toEqual([["x"], "May I?"]);
  });

  it("runs a tool that reads the transcript again in its turn, where that holds its call", async () => {
    const looking = read("look", (_, { state }) => state.messages.at(-1).type);
    expect(resultsOf((await play([["look", "{}"]], { tools: [looking] })).result)).toEqual(["ai"]);
  });

  it("works on the wire", async () => {
    const params = { tools: [read("logs", ({ n }) => `logs ${n}`)], startToolsEarly: true };
    const { result, events } = await runOn([calling(["logs", { n: 1 }], ["logs", { n: 2 }]), "Done."], params);
    const types = events.map(({ type }) => type);
    expect(resultsOf(result)).toEqual(["logs 1", "logs 2"]);
    expect(types.indexOf("tool_start")).toBeLessThan(types.indexOf("model_end"));
  });
});

describe("the prefix of requests", () => {
  const wordy = read("logs", ({ n }) => `result ${n}: ${"word ".repeat(100)}`);
  const extendsLast = (requests) =>
    requests.slice(1).map(({ tools, messages }, index) => {
      const last = requests[index];
      return (
        JSON.stringify([tools, messages.slice(0, last.messages.length)]) === JSON.stringify([last.tools, last.messages])
      );
    });

  it("stays the same byte for byte, through repeats, failures and a new turn", async () => {
    const tools = [wordy, plain("broken", () => Promise.reject(new Error("down")))];
    const script = (_, index) => (index % 7 === 6 ? "Done." : calling(["logs", { n: 1 }], "broken"));
    const { ask, server } = await agentOn(script, {
      tools,
      systemPrompt: "Be brief.",
      checkpointer: new MemorySaver(),
    });
    for (const question of ["Why?", "And now?"]) await ask(question, { configurable: { thread_id: "t" } });
    expect(extendsLast(server.requests)).toEqual(Array(13).fill(true));
  });

  async function summarising(cached, answerToExtension) {
    const isSummary = ({ messages }) => JSON.stringify(messages.at(-1)).includes("## Impact");
    let summaries = 0;
    const script = (request, n) => {
      if (isSummary(request)) return ++summaries && request.tools ? answerToExtension : "## Impact\nSlow.";
      return summaries > 0 ? "Done." : { ...calling(["logs", { n }]), usage: { input: 900, output: 9, cached } };
    };
    const { server, events } = await runOn(script, {
      tools: [wordy],
      limits: { compactAtChars: 12_000, maxSteps: 40 },
    });
    expect(events.filter(({ method }) => method === "summary")).toHaveLength(1);
    const first = server.requests.findIndex(isSummary);
    return extendsLast(server.requests).slice(first - 1, -1);
  }

  it("is extended by a summary's request once the provider has shown that it caches", async () => {
    expect(await summarising(800, "## Impact\nSlow.")).toEqual([true]);
    expect(await summarising(0)).toEqual([false]);
  });

  it("gives way to the history as text when the model answers that request with a call", async () => {
    expect(await summarising(800, calling("logs"))).toEqual([true, false]);
  });
});
