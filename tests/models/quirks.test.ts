import {
  AIMessage,
  HumanMessage,
  mapChatMessagesToStoredMessages,
  mapStoredMessagesToChatMessages,
  SystemMessage,
  ToolMessage,
} from "@langchain/core/messages";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { withOutputLimit } from "../../src/models/output-limit.js";
import { connect, events, failure, streamed, WAYS } from "./connect.js";

const logs = { name: "logs", description: "Reads logs", schema: z.object({ pod: z.string() }) };
const call = { name: "logs", args: { pod: "api" } };

/** The history after `reply` and its results, as it comes back from storage. */
function afterRound(reply, calls = reply.tool_calls) {
  const turn = new AIMessage({ content: reply.content, additional_kwargs: reply.additional_kwargs, tool_calls: calls });
  const results = calls.map(({ id }) => new ToolMessage({ tool_call_id: id, content: "ok" }));
  const stored = JSON.stringify(mapChatMessagesToStoredMessages([new HumanMessage("hi"), turn, ...results]));
  return mapStoredMessagesToChatMessages(JSON.parse(stored));
}

describe.each(WAYS)("a %s call", (_way, ask) => {
  it("sends reasoning back, and an empty one for DeepSeek's turns that had none", async () => {
    const { server, model } = await connect("deepseek", [
      { reasoning: "The api pod is the suspect.", calls: [call] },
      "done",
    ]);
    await ask(model, [
      ...afterRound(await ask(model, "hi")),
      new AIMessage("So far so good."),
      new HumanMessage("go on"),
    ]);
    expect(server.requests[1].messages.filter(({ role }) => role === "assistant")).toMatchObject([
      { content: "", reasoning_content: "The api pod is the suspect." },
      { reasoning_content: "" },
    ]);
  });

  it("adds no reasoning field where there was no reasoning", async () => {
    const { server, model } = await connect("openai", [{ calls: [call] }, "done"]);
    await ask(model, afterRound(await ask(model, "hi")));
    expect(Object.keys(server.requests[1].messages[1])).toEqual(["role", "content", "tool_calls"]);
  });

  it("reads `reasoning`, and sends it back under that name", async () => {
    const turn = { content: "a", reasoning: "Hm." };
    const { server, model } = await connect("openai", ({ stream }) =>
      stream ? { deltas: [turn] } : { status: 200, body: { choices: [{ message: turn }] } },
    );
    const reply = await ask(model, "hi");
    await ask(model, afterRound(reply));
    expect(reply.additional_kwargs.reasoning_content).toBe("Hm.");
    expect(server.requests[1].messages[1]).toEqual({ role: "assistant", ...turn });
  });

  it("returns each call's extra_content with that call, also when an id was replaced or a call removed", async () => {
    const extra = { google: { thought_signature: "c2ln" } };
    const { server, model } = await connect("openai", [{ calls: [call, { ...call, extra }] }, "done", "done"]);
    const reply = await ask(model, "hi");
    await ask(
      model,
      afterRound(
        reply,
        reply.tool_calls.map((made, n) => ({ ...made, id: `new${n}` })),
      ),
    );
    await ask(model, afterRound(reply, reply.tool_calls.slice(1)));
    const sent = server.requests
      .slice(1)
      .map(({ messages }) => messages[1].tool_calls.map((made) => made.extra_content));
    expect(sent).toEqual([[undefined, extra], [extra]]);
  });

  it("gives calls with an empty or absent id one of their own", async () => {
    const { model } = await connect("openai", [{ calls: ["", null].map((id) => ({ ...call, id })) }, "done"]);
    const reply = await ask(model, "hi");
    expect(new Set(reply.tool_calls.map(({ id }) => id)).size).toBe(2);
    expect((await ask(model, afterRound(reply))).content).toBe("done");
  });

  it("sends no half of a character", async () => {
    const { server, model } = await connect("openai", ["done"]);
    await ask(model, "ab🔥".slice(0, 3));
    expect(server.requests[0].messages[0].content).toBe("ab\ufffd");
  });

  it("leaves out an empty tool list and the options that need tools", async () => {
    const { server, model } = await connect("dashscope", ["done"]);
    await ask(model.bindTools([], { tool_choice: "none", parallel_tool_calls: true }), "hi");
    expect(server.refusals).toEqual([]);
  });

  it.each([
    ["openai", "required"],
    ["deepseek", undefined],
    ["zhipu", undefined],
  ])("sends %s the tool_choice %s", async (name, sent) => {
    const { server, model } = await connect(name, [{ calls: [call] }]);
    await ask(model.bindTools([logs], { tool_choice: "any" }), "hi");
    expect(server.requests[0].tool_choice).toBe(sent);
  });

  it.each([
    ["openai", "gpt-5", "max_completion_tokens"],
    ["ollama", "o1-like", "max_tokens"],
    ["deepseek", "deepseek-flash", "max_tokens"],
  ])("caps %s:%s with %s, and keeps the system role", async (name, modelName, field) => {
    const { server, model } = await connect(name, ["done"], { model: modelName });
    await ask(withOutputLimit(model, 50), [new SystemMessage("Be brief."), new HumanMessage("hi")]);
    expect(Object.entries(server.requests[0]).filter(([key]) => key.startsWith("max_"))).toEqual([[field, 50]]);
    expect(server.requests[0].messages[0].role).toBe("system");
  });

  it.each([
    ["tool_choice", "m", (body) => body.tool_choice && "Thinking mode does not support this tool_choice"],
    ["max_tokens", "m", (body) => body.max_tokens && "Unsupported: 'max_tokens'. Use 'max_completion_tokens'."],
    ["max_completion_tokens", "o3", (body) => body.max_completion_tokens && "Unknown field max_completion_tokens"],
    ["reasoning", "m", (body) => body.messages[1].reasoning_content && "property 'reasoning_content' is unsupported"],
    [
      "a turn without reasoning",
      "m",
      (body) => !("reasoning_content" in body.messages[3]) && "The `reasoning_content` must be passed back",
    ],
  ])("learns once that the endpoint refuses %s", async (_what, name, refuse) => {
    const { server, model } = await connect("openai", () => "done", { model: name, refuse });
    const thought = new AIMessage({ content: "a", additional_kwargs: { reasoning_content: "Hm." } });
    const history = ["hi", thought, "and?", new AIMessage("b"), "so?"];
    const bound = withOutputLimit(model, 50).bindTools([logs], { tool_choice: "auto" });
    await ask(bound, history);
    await ask(bound, history);
    expect(server.refusals).toHaveLength(1);
    expect(server.requests[2].max_tokens ?? server.requests[2].max_completion_tokens).toBe(50);
  });

  it("gives up on an endpoint that refuses both spellings of the cap", async () => {
    const refuse = () => "Neither max_tokens nor max_completion_tokens is allowed";
    const { server, model } = await connect("deepseek", [], { refuse });
    await expect(ask(withOutputLimit(model, 50), "hi")).rejects.toThrow("Neither");
    expect(server.requests).toHaveLength(2);
  });

  it("reads an error body that is an array", async () => {
    const { model } = await connect("openai", [
      { status: 400, body: [{ error: { message: "No thought_signature" } }] },
    ]);
    await expect(ask(model, "hi")).rejects.toThrow("(400 No thought_signature)");
  });
});

describe("a stream", () => {
  const piece = (args, { name, ...fields } = {}) => ({
    tool_calls: [{ ...fields, function: { name, arguments: args } }],
  });
  const [a, b] = ['{"pod":"a"}', '{"pod":"b"}'];
  const name = "logs";

  it.each([
    [
      "every call has index 0",
      [
        piece(a, { index: 0, id: "1", name }),
        piece('{"pod":', { index: 0, id: "2", name }),
        piece('"b"}', { index: 0 }),
      ],
    ],
    ["there is no index", [piece('{"pod":', { id: "1", name }), piece('"a"}'), piece(b, { id: "2", name })]],
    ["there is neither id nor index", [piece(a, { id: "", name }), piece(b, { id: "", name })]],
    [
      "later pieces have an empty id and name",
      [
        piece("", { index: 1, id: "1", name }),
        piece(a, { index: 1, id: "", name: "" }),
        piece(b, { index: 2, id: "2", name }),
      ],
    ],
    [
      "every piece repeats id and name",
      [
        piece('{"pod":', { index: 0, id: "1", name }),
        piece('"a"}', { index: 0, id: "1", name }),
        piece(b, { index: 1, id: "2", name }),
      ],
    ],
    [
      "calls are interleaved",
      [
        piece("", { index: 0, id: "1", name }),
        piece("", { index: 1, id: "2", name }),
        piece(a, { index: 0 }),
        piece(b, { index: 1 }),
      ],
    ],
    ["the role is empty", [{ role: "" }, piece(a, { index: 0, id: "1", name }), piece(b, { index: 1, id: "2", name })]],
    [
      "arguments are objects",
      [piece({ pod: "a" }, { index: 0, id: "1", name }), piece({ pod: "b" }, { index: 1, id: "2", name })],
    ],
  ])("yields both calls when %s", async (_quirk, deltas) => {
    const { model } = await connect("openai", [{ deltas, finishReason: "stop" }]);
    const reply = await streamed(model, "hi");
    expect(reply.tool_call_chunks).toMatchObject(
      [a, b].map((args) => ({ name, args, id: expect.stringMatching(/./) })),
    );
  });

  it("does not make two calls of arguments that came twice", async () => {
    const { model } = await connect("zhipu", [
      { deltas: [piece(a, { index: 0, id: "1", name }), piece(a, { index: 0, name })] },
    ]);
    expect((await streamed(model, "hi")).tool_call_chunks).toMatchObject([{ args: a + a }]);
  });

  it("keeps a signature that comes in a delta of its own", async () => {
    const extra_content = { google: { thought_signature: "c2ln" } };
    const deltas = [piece(a, { id: "1", name }), { tool_calls: [{ extra_content }] }];
    const { server, model } = await connect("openai", [{ deltas }, "done"]);
    await model.invoke(afterRound(await streamed(model, "hi")));
    expect(server.requests[1].messages[1].tool_calls).toMatchObject([{ id: "1", extra_content }]);
  });

  it("finds usage inside a choice, and counts what is repeated once", async () => {
    const usage = { prompt_tokens: 10, completion_tokens: 2, prompt_cache_hit_tokens: 8 };
    const ending = { choices: [{ finish_reason: "length", usage }] };
    const { model } = await connect("openai", [events({ choices: [{ delta: { content: "a" } }] }, ending, ending)]);
    expect(await streamed(model, "hi")).toMatchObject({
      usage_metadata: { input_tokens: 10, output_tokens: 2, total_tokens: 12, input_token_details: { cache_read: 8 } },
      response_metadata: { finish_reason: "length" },
    });
  });

  it("reports no usage where the endpoint refuses stream_options, and stops asking", async () => {
    const refuse = (body) => body.stream_options && "Unknown field: stream_options";
    const { server, model } = await connect("openai", ["a", "b"], { refuse });
    await streamed(model, "hi");
    expect((await streamed(model, "hi")).usage_metadata).toBeUndefined();
    expect(server.refusals).toHaveLength(1);
  });

  it("stands in for a plain call to a model that only streams", async () => {
    const refusal = failure(400, { message: "enable_thinking must be set to false for non-streaming calls" });
    const { server, model } = await connect("dashscope", ({ stream }) =>
      stream ? { content: "Looking", calls: [call] } : refusal,
    );
    await model.invoke("hi");
    expect(await model.invoke("hi")).toMatchObject({ content: "Looking", tool_calls: [call] });
    expect(server.requests.map(({ stream }) => stream)).toEqual([false, true, true]);
  });

  it("carries the history and the reasoning when it is read as events", async () => {
    const { server, model } = await connect("deepseek", [{ reasoning: "Hm.", calls: [call] }, "done"]);
    await model.invoke(afterRound(await model.streamEvents("hi")));
    expect(server.requests[0].messages).toEqual([{ role: "user", content: "hi" }]);
    expect(server.requests[1].messages[1].reasoning_content).toBe("Hm.");
  });
});

it("supports structured output", async () => {
  const { model } = await connect("openai", ['{"pod":"api"}']);
  expect(await model.withStructuredOutput(logs.schema).invoke("hi")).toEqual({ pod: "api" });
});
