import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { createAgent, TransientError, UserFixableError, withMeta } from "../../src/index.js";
import { openJournal } from "../../src/journal.js";
import { withOutputLimit } from "../../src/models/output-limit.js";
import { messageOf } from "../../src/util/errors.js";
import { streamed } from "./connect.js";
import { connect, KEY, PROVIDERS } from "./stand-ins/connect.js";
import { USAGE } from "./stand-ins/server.js";

// Azure differs from OpenAI only in its address, which presets.test.ts covers.
const NAMES = ["openai", "anthropic", "gemini", "bedrock"];
const question = { messages: [{ role: "user", content: "Why is checkout slow?" }] };
const logs = (pod, id?) => ({ name: "logs", args: JSON.stringify({ pod }), ...(id && { id }) });
const round = { thinks: true, text: "I will\n\nlook.", calls: [logs("api")] } as const;

function logsTool(output = "pool exhausted", meta = { readOnly: true }) {
  const read = vi.fn((_args) => output);
  const schema = z.object({ pod: z.string(), lines: z.number().optional() });
  const tools = [withMeta(tool(read, { name: "logs", description: "Reads logs", schema }), meta)];
  return { tools, pods: () => read.mock.calls.map(([{ pod }]) => pod) };
}

describe.each(NAMES)("%s", (name) => {
  describe.each([
    ["plain", false],
    ["streamed", true],
  ])("in a %s run", (_way, streams) => {
    async function run(model, params = {}) {
      const events = [];
      const onEvent = streams ? (event) => events.push(event) : undefined;
      const result = await createAgent({ model, systemPrompt: "Be brief.", onEvent, ...params }).invoke(question);
      const of = (type) => events.filter((event) => event.type === type);
      return { ...result, run: result.run, tokens: of("token").map(({ text }) => text), warnings: of("warning") };
    }

    it("calls tools, sends its reasoning back, and is charged for what it used", async () => {
      const first = { ...round, calls: [logs("api"), logs("db")] };
      const { server, model, sent } = await connect(name, [first, { thinks: true, text: "The pool is full." }]);
      const { tools, pods } = logsTool();
      const prices = { "*": { input: 10, cachedInput: 1, cacheWrite: 20, output: 100 } };
      const result = await run(model, { tools, prices });

      expect([server.refusals, result.warnings]).toEqual([[], []]);
      expect(pods()).toEqual(["api", "db"]);
      expect(result.messages.at(-1).text).toBe("The pool is full.");
      expect(result.tokens.join("")).toBe(streams ? "I will\n\nlook.The pool is full." : "");
      expect(server.requests.map(({ key }) => key)).toEqual([KEY, KEY]);
      for (const part of [[...server.signatures][0], "I will\\n\\nlook.", "pool exhausted", "Be brief."]) {
        expect(sent()).toContain(part);
      }
      expect(result.run.usage).toMatchObject({
        inputTokens: 2 * USAGE.input,
        outputTokens: 2 * USAGE.output,
        estimated: false,
      });
      // Gemini has no cache writes.
      expect(result.run.usage.costUsd).toBeCloseTo(2 * (name === "gemini" ? 0.0146 : 0.0176), 9);
    });

    it("does not run a call that the output limit cut short", async () => {
      const calls = [logs("db"), { name: "logs", args: '{"pod":"api' }];
      const { server, model, sent } = await connect(name, [{ thinks: true, calls, cutOff: true }]);
      const { tools, pods } = logsTool();
      expect((await run(model, { tools })).run.stopReason).toBe("answered");
      expect(pods()).toEqual(["db"]);
      expect(sent()).toContain("cut off");
      expect(server.refusals).toEqual([]);
    });

    it("goes on after an illegal name, a repeated id, an empty result and half a character", async () => {
      const calls = [{ name: "get logs", args: "{}" }, logs("a", "same"), logs("🔥".slice(0, 1), "same")];
      const { server, model } = await connect(name, [{ thinks: true, calls }]);
      expect((await run(model, { tools: logsTool("").tools })).run.stopReason).toBe("answered");
      expect(server.refusals).toEqual([]);
    });

    it("wraps up with no tools and no write to the cache", async () => {
      const { server, model, sent } = await connect(name, [
        { calls: [logs("api")] },
        { thinks: true, text: "So far: the pool." },
      ]);
      const result = await run(model, { tools: logsTool().tools, limits: { maxSteps: 1 } });
      expect([result.run.stopReason, result.messages.at(-1).text]).toEqual(["max_steps", "So far: the pool."]);
      expect(sent()).not.toMatch(/"tools"|cache_control|cachePoint/);
      expect(server.refusals).toEqual([]);
    });

    it("compacts when a request does not fit", async () => {
      const { server, model } = await connect(name, [round, round, round, round], { window: 33_000 });
      const result = await run(model, { tools: logsTool("a line of the log\n".repeat(500)).tools });
      expect(result.run.stopReason).toBe("answered");
      expect(server.refusals).toEqual([PROVIDERS[name].protocol.overflow]);
    });

    it("retries in one layer only", async () => {
      const { server, model } = await connect(name, Array(5).fill({ status: 503, message: "Gateway timeout" }));
      const error = await run(model).catch((error) => error);
      expect(error).toBeInstanceOf(TransientError);
      expect(error.status).toBe(503);
      expect(error.message).toMatch(/^The model \S+ failed \(503 Gateway timeout.*\)\. Try again later/);
      expect(server.requests).toHaveLength(4);
    });
  });

  it("names the key's variable when it is refused, and shows the key nowhere", async () => {
    const { model } = await connect(name, [
      { status: 401, message: `Bad key ${KEY}` },
      { text: "a b c", failAfter: 4 },
    ]);
    const handleChatModelStart = vi.fn();
    const refused = await model.invoke("hi", { callbacks: [{ handleChatModelStart }] }).catch((error) => error);
    const broken = await streamed(model, "hi").catch((error) => error);
    expect(refused).toBeInstanceOf(UserFixableError);
    expect(messageOf(refused)).toMatch(
      new RegExp(`refused the key \\(401 Bad key \\[hidden].*\\)\\. Check that ${PROVIDERS[name].variables[1]}`),
    );
    expect(messageOf(refused)).toBe(refused.message);
    expect(broken).toBeInstanceOf(TransientError);
    expect(broken.message).toContain("(Overloaded for [hidden])");
    expect(inspect([model, refused, broken, handleChatModelStart.mock.calls], { depth: 8 })).not.toContain("4f9a");
  });

  it("reads the key anew for each request", async () => {
    const { server, env, model } = await connect(name, []);
    await model.invoke("hi");
    env[PROVIDERS[name].variables[1]] = "rotated";
    await model.invoke("hi");
    expect(server.requests.map(({ key }) => key)).toEqual([KEY, "rotated"]);
  });

  it("keeps its reasoning through a journal and an approval, in a new process's model", async () => {
    const folder = mkdtempSync(join(tmpdir(), "providers-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const { server, create, sent } = await connect(name, [round]);
    const { tools, pods } = logsTool("ok", { needsApproval: true });
    async function visit(input) {
      const journal = await openJournal(join(folder, "journal.db"));
      const agent = createAgent({ model: await create(), tools, journal, redact: true, onEvent() {} });
      const { run, __interrupt__: asked } = await agent.invoke(input, { configurable: { thread_id: "t" } });
      for (const { id } of asked ? await journal.approvals() : []) await journal.decide(id, { type: "approve" });
      await journal.close();
      return run.stopReason;
    }
    expect([await visit(question), await visit(null)]).toEqual(["awaiting_approval", "answered"]);
    expect([pods(), server.refusals]).toEqual([["api"], []]);
    expect(sent()).toContain([...server.signatures][0]);
  });

  it("takes over from every other provider with none of their reasoning, and gets its own back", async () => {
    const { tools } = logsTool();
    const own = await connect(name, [round]);
    let { messages } = await createAgent({ model: own.model, tools }).invoke(question);
    for (const other of NAMES.filter((one) => one !== name)) {
      const { server, model, sent } = await connect(other, [{ ...round, calls: [logs("db", `${other}_1`)] }]);
      ({ messages } = await createAgent({ model, tools, onEvent() {} }).invoke({ messages: [...messages, "Go on."] }));
      expect(sent(0)).not.toMatch(/SEALED|Start with the api/);
      expect(server.refusals).toEqual([]);
    }
    await createAgent({ model: own.model, tools }).invoke({ messages: [...messages, "And now?"] });
    expect(new Set(own.sent().match(/SEALED\d+x/g))).toEqual(own.server.signatures);
    expect(own.server.refusals).toEqual([]);
  });

  it("takes a history with a local model's ids, an empty reply and two messages in a row, also with no tools", async () => {
    const { server, model, sent } = await connect(name, []);
    const local = (fields) => new AIMessage({ content: "", response_metadata: { written_by: "ollama:m" }, ...fields });
    const called = (id) => [
      local({ tool_calls: [{ id, name: "logs", args: {} }], additional_kwargs: { reasoning_content: "Hm." } }),
      new ToolMessage({ tool_call_id: id, name: "logs", content: "pool exhausted" }),
    ];
    const history = ["a", "b", ...["functions.logs:0", "call_0", "call_0"].flatMap(called), "c", local({}), "d"];
    await model.bindTools(logsTool().tools).invoke(history);
    await model.invoke(history);
    expect(server.refusals).toEqual([]);
    expect(sent().match(/pool exhausted|Hm\./g)).toEqual(Array(3).fill("pool exhausted"));
  });

  it("also works for a caller who asks for LangChain's stream of events", async () => {
    const { server, model, sent } = await connect(name, [{ status: 503, message: "Busy" }, round]);
    const callbacks = [
      Object.assign(BaseCallbackHandler.fromMethods({}), { lc_prefer_chat_model_stream_events: true }),
    ];
    const { tools, pods } = logsTool();
    const { messages } = await createAgent({ model, tools }).invoke(question, { callbacks });
    expect([pods(), server.refusals]).toEqual([["api"], []]);
    expect(messages[1].text).toBe(round.text);
    expect(messages[1].response_metadata).toMatchObject({
      output_version: "v1",
      written_by: `${name}:${PROVIDERS[name].model}`,
    });
    // LangChain's events lose reasoning that is only a signature, which is all that the other three send.
    expect(sent().includes("SEALED")).toBe(name === "anthropic");
  });

  it("forces a call, and caps the output", async () => {
    const { server, model, sent } = await connect(name, []);
    await withOutputLimit(model, 50).bindTools(logsTool().tools, { tool_choice: "any" }).invoke("hi");
    expect(sent()).toMatch(/"tool_?choice":("required"|\{"type":"any"|\{"any")/i);
    expect(sent()).toMatch(/"max_?(output_)?tokens":50/i);
    expect(server.refusals).toEqual([]);
  });

  it("ends with the caller's reason when it is aborted", async () => {
    const { server, model } = await connect(name, ["silence"]);
    const controller = new AbortController();
    const reason = new Error("stopped");
    const call = model.invoke("hi", { signal: controller.signal });
    await vi.waitUntil(() => server.requests.length > 0, { interval: 2 });
    controller.abort(reason);
    await expect(call).rejects.toBe(reason);
  });
});

const NATIVE = ["openai", "anthropic", "bedrock"];

it.each(NATIVE)(
  "asks %s again without the reasoning that it no longer accepts, and leaves that out from then on",
  async (name) => {
    const { server, model, sent } = await connect(name, [round, { text: "So far, so good." }, round]);
    const agent = createAgent({ model, tools: logsTool().tools });
    const { messages } = await agent.invoke(question);
    server.signatures.clear();
    await agent.invoke({ messages: [...messages, new HumanMessage("Go on.")] });
    expect(server.refusals).toHaveLength(1);
    expect(new Set(sent().match(/SEALED\d+x/g))).toEqual(server.signatures);
  },
);

it.each(NATIVE)("does not take a stream of %s that stops early for a whole reply", async (name) => {
  const { model } = await connect(name, [{ text: "The pool is not full.", endAfter: 4 }]);
  await expect(streamed(model, "hi")).rejects.toThrow("stopped before the reply's end");
});

it("retries a stream that has opened and then fails before any output", async () => {
  const texts = NATIVE.map(async (name) => {
    const { model } = await connect(name, [{ text: "lost", failAfter: 1 }]);
    return (await streamed(model, "hi")).text;
  });
  expect(await Promise.all(texts)).toEqual(["done", "done", "done"]);
});

it("gives up after maxSilenceMs, before a reply or within it, and names the setting", async () => {
  const calls = NAMES.flatMap((name) =>
    ["silence", { text: "a b c", stallAfter: 4 }].map(async (step) => {
      const { model } = await connect(name, [step], { settings: { maxSilenceMs: 1_000, local: true } });
      await expect(streamed(model, "hi")).rejects.toThrow(new RegExp(`silent for 1 s.*providers.${name}.maxSilenceMs`));
    }),
  );
  await Promise.all(calls);
});
