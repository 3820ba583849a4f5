import type { AIMessageChunk } from "@langchain/core/messages";
import { concat } from "@langchain/core/utils/stream";
import { describe, expect, it } from "vitest";
import { startOpenAiServer } from "./openai-server.js";

const user = { role: "user", content: "hi" };
const calling = (...calls) => ({
  role: "assistant",
  tool_calls: calls.map(([id, args = "{}"]) => ({ id, function: { name: "logs", arguments: args } })),
});
const result = (id) => ({ role: "tool", tool_call_id: id, content: "ok" });
const tool = (parameters, name = "logs") => ({ type: "function", function: { name, parameters } });
const post = (server, body) =>
  fetch(`${server.url}/chat/completions`, { method: "POST", body: JSON.stringify({ messages: [user], ...body }) });

describe("the scripted server", () => {
  it("gives the same reply streamed and plain", async () => {
    const calls = [{ name: "logs", args: { pod: "checkout-7f9" }, id: "a" }];
    const server = await startOpenAiServer(() => ({
      content: "Looking 🔥 now",
      calls,
      usage: { input: 7, output: 3 },
    }));
    let streamed: AIMessageChunk | undefined;
    for await (const chunk of await server.model().stream("hi")) streamed = streamed ? concat(streamed, chunk) : chunk;
    for (const message of [streamed, await server.model().invoke("hi")]) {
      expect(message).toMatchObject({
        content: "Looking 🔥 now",
        tool_calls: calls,
        usage_metadata: { total_tokens: 10 },
      });
    }
  });

  it("accepts a whole round", async () => {
    const server = await startOpenAiServer(["fine"]);
    const messages = [user, calling(["a"], ["b"]), result("b"), result("a")];
    expect((await post(server, { messages, tools: [tool({ type: "object", properties: {} })] })).status).toBe(200);
  });

  it.each([
    ["before the results of: b", { messages: [calling(["a"], ["b"]), result("a"), user] }],
    ["have no result: a", { messages: [calling(["a"])] }],
    ["not an open call", { messages: [user, result("a")] }],
    ["1 to 40", { messages: [calling([""]), result("")] }],
    ["1 to 40", { messages: [calling(["x".repeat(41)]), result("x".repeat(41))] }],
    ["repeats the call id", { messages: [calling(["a"], ["a"]), result("a"), result("a")] }],
    ["not JSON", { messages: [calling(["a", "{pod: api}"]), result("a")] }],
    ["surrogate", { messages: [{ role: "user", content: "ab🔥".slice(0, 3) }] }],
    ["empty array", { tools: [] }],
    ["tool_choice", { tool_choice: "none" }],
    ["does not match", { tools: [tool(undefined, "k8s.pods")] }],
    ["at most 128", { tools: Array.from({ length: 129 }, (_, n) => tool(undefined, `t${n}`)) }],
    ["anyOf", { tools: [tool({ anyOf: [] })] }],
    ["no properties", { tools: [tool({ type: "object" })] }],
    ["no items", { tools: [tool({ type: "object", properties: { pods: { type: "array" } } })] }],
    ["maximum context length", { messages: [{ role: "user", content: "x".repeat(5_000) }] }],
  ])("refuses with 400: %s", async (reason, body) => {
    const server = await startOpenAiServer([], { contextWindow: 1_000 });
    expect((await post(server, body)).status).toBe(400);
    expect(server.refusals).toEqual([expect.stringContaining(reason)]);
  });

  it("says when the script has run out", async () => {
    const server = await startOpenAiServer([]);
    await expect(server.model().invoke("hi")).rejects.toThrow("exhausted");
    expect(server.faults.splice(0)).toHaveLength(1);
  });
});
