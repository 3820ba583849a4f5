import { tool } from "@langchain/core/tools";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { createAgent, withMeta } from "../../src/index.js";
import { startOpenAiServer } from "../support/openai-server.js";
import { connect, failure, KEY } from "./connect.js";

const question = { messages: [{ role: "user", content: "Why is checkout slow?" }] };
const call = { name: "logs", args: { pod: "api" } };

function logsTool(output = "ok") {
  const read = vi.fn((_args) => output);
  const logs = tool(read, { name: "logs", description: "Reads logs", schema: z.object({ pod: z.string() }) });
  return { read, tools: [withMeta(logs, { readOnly: true })] };
}

describe("an agent on a preset", () => {
  it("takes the model by name, and sends DeepSeek its reasoning back", async () => {
    const server = await startOpenAiServer([{ reasoning: "Start with the api.", calls: [call] }, "The pool is full."]);
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv("DEEPSEEK_BASE_URL", server.url);
    vi.stubEnv("DEEPSEEK_API_KEY", KEY);
    const { messages } = await createAgent({ model: "deepseek:m", tools: logsTool().tools }).invoke(question);
    expect(messages.at(-1).content).toBe("The pool is full.");
    expect(server.requests[1].messages[1]).toMatchObject({ content: "", reasoning_content: "Start with the api." });
  });

  it("returns a signature with its call when a repeated id had to be replaced", async () => {
    const extra = { google: { thought_signature: "c2ln" } };
    const id = "logs:0";
    const { server, model } = await connect("openai", [
      {
        calls: [
          { ...call, id },
          { ...call, id, extra },
        ],
      },
      "done",
    ]);
    await createAgent({ model, tools: logsTool().tools }).invoke(question);
    expect(server.requests[1].messages[1].tool_calls.map((made) => made.extra_content)).toEqual([undefined, extra]);
  });

  it("runs calls whose deltas have no role and share an index, but not one whose arguments came twice", async () => {
    const piece = (id, pod) => ({
      tool_calls: [{ index: 0, id, function: { name: "logs", arguments: `{"pod":"${pod}"}` } }],
    });
    const deltas = [piece("1", "a"), piece("2", "b"), piece("3", "c"), piece(undefined, "c")];
    const { server, model } = await connect("zhipu", [{ deltas, finishReason: "stop" }, "done"]);
    const { read, tools } = logsTool();
    await createAgent({ model, tools, onEvent() {} }).invoke(question);
    expect(read.mock.calls.map(([args]) => args.pod)).toEqual(["a", "b"]);
    expect(server.requests[1].messages.at(-1).content).toMatch(/^\[(failed|not executed)/);
  });

  it("caps the wrap-up turn", async () => {
    const { server, model } = await connect("deepseek", [{ calls: [call] }, "So far: nothing."]);
    const { run } = await createAgent({ model, tools: logsTool().tools, limits: { maxSteps: 1 } }).invoke(question);
    expect(run.stopReason).toBe("max_steps");
    expect(server.requests.map(({ max_tokens }) => max_tokens)).toEqual([undefined, 2_000]);
  });

  it("announces a wait, and retries in one layer only", async () => {
    const { server, model } = await connect("openai", () => failure(503, {}, { "retry-after": "0" }));
    const onEvent = vi.fn();
    await expect(createAgent({ model, tools: [], onEvent }).invoke(question)).rejects.toMatchObject({ status: 503 });
    expect(server.requests).toHaveLength(4);
    expect(onEvent).toHaveBeenCalledWith(expect.objectContaining({ message: expect.stringContaining("Trying again") }));
  });

  it("does not wait past the run's deadline", async () => {
    const { model } = await connect("openai", [failure(429, {}, { "retry-after": "50" })]);
    const agent = createAgent({ model, tools: [], limits: { maxDurationMs: 20_000 } });
    await expect(agent.invoke(question)).rejects.toThrow("longer than the run can afford");
  });

  it("makes one plain call after a stream that broke", async () => {
    const { server, model } = await connect("openai", [
      { deltas: [{ content: "The" }], drop: true },
      "The pool is full.",
    ]);
    const { messages } = await createAgent({ model, tools: [], onEvent() {} }).invoke(question);
    expect(messages.at(-1).content).toBe("The pool is full.");
    expect(server.requests.map(({ stream }) => stream)).toEqual([true, false]);
  });

  it("compacts on Zhipu's overflow code, and keeps the reasoning of the rounds that stay", async () => {
    const round = { reasoning: "Hm.", calls: [call] };
    const script = [round, round, round, round, failure(400, { code: "1261" })];
    const { server, model } = await connect("zhipu", (_request, index) => script[index] ?? "done");
    const { run } = await createAgent({ model, tools: logsTool("a line of the log\n".repeat(500)).tools }).invoke(
      question,
    );
    const [refused, last] = [server.requests[4], server.requests.at(-1)];
    expect(run.stopReason).toBe("answered");
    expect(JSON.stringify(last).length).toBeLessThan(JSON.stringify(refused).length);
    expect(last.messages.findLast(({ role }) => role === "assistant").reasoning_content).toBe("Hm.");
  });
});
