import { describe, expect, it } from "vitest";
import { createAgent } from "../../src/index.js";
import { createModel } from "../../src/models/create.js";
import { finishProblem, hasCallMarkup, isOverflow, lacksTools, stripCallMarkup } from "../../src/models/failures.js";
import { isLocal } from "../../src/models/local.js";
import { startOpenAiServer } from "../support/openai-server.js";

describe("isOverflow", () => {
  it.each([
    [400, { code: "context_length_exceeded", message: "Too big" }],
    [400, { message: "Your input exceeds the context window" }],
    [400, { message: "Input tokens exceed the configured limit of 9" }],
    [400, { message: "The Maximum Context Length is 9" }],
    [400, { message: "prompt is too long: 10 > 9" }],
    [413, { type: "request_too_large", message: "Too big" }],
    [400, { message: "Input is too long for this model" }],
    [400, { message: "The input token count (10) exceeds the maximum (9)" }],
    [400, { message: "Range of input length should be [1, 9]" }],
    [400, { code: "1261", message: "Prompt 超长" }],
    [500, { message: "prompt too long" }],
    [400, { type: "exceed_context_size_error", message: "Too big" }],
    [400, { message: "larger than the available context size" }],
    [400, { message: "exceeded model token limit: 9" }],
    [400, { message: "context window exceeds limit" }],
    [400, { message: "The maximum prompt length is 9" }],
    [429, { code: "rate_limit_exceeded", message: "Request too large for m on tokens per min: Limit 9, Requested 10" }],
    [400, { message: "Please reduce the length of the messages" }],
  ])("knows %i %j from a plain ChatOpenAI and from our model, which does not retry it", async (status, error) => {
    const server = await startOpenAiServer(() => ({ status, body: { error } }));
    for (const model of [server.model(), await createModel("x:m", { providers: { x: { baseUrl: server.url } } })]) {
      await expect(model.invoke("hi")).rejects.toSatisfy(isOverflow);
    }
    expect(server.requests).toHaveLength(2);
  });

  it.each(["Too many tokens", "Reduce the length or wait", "maximum context length per minute"])(
    "takes a 429 that says %j for throttling",
    async (message) => {
      const server = await startOpenAiServer([{ status: 429, body: { error: { message } } }]);
      await expect(server.model().invoke("hi")).rejects.not.toSatisfy(isOverflow);
    },
  );

  it("looks through causes, and says no to anything else", () => {
    expect(isOverflow(new Error("middleware failed", { cause: new Error("prompt is too long") }))).toBe(true);
    expect([new Error("invalid tool name"), undefined, null, 7].map(isOverflow)).not.toContain(true);
  });
});

describe("lacksTools", () => {
  it.each([
    [400, "registry.ollama.ai/library/gemma3:4b does not support tools", true],
    [500, "tools param requires --jinja flag", true],
    [500, "Unsupported param: tools", true],
    [400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set', true],
    [404, "No endpoints found that support tool use.", true],
    [400, "Invalid schema for tools[0]", false],
  ])("judges %i %j as a hook sees it, after one request", async (status, message, expected) => {
    const server = await startOpenAiServer([{ status, body: { error: { message } } }]);
    const seen: boolean[] = [];
    const watch = {
      name: "watch",
      wrapModelCall: async (request, next) => {
        try {
          return await next(request);
        } catch (error) {
          seen.push(lacksTools(error), isLocal(request.model));
          throw error;
        }
      },
    };
    const model = await createModel("llamacpp:m", { env: { LLAMACPP_BASE_URL: server.url } });
    await expect(createAgent({ model, middleware: [watch] }).invoke({ messages: "hi" })).rejects.toThrow(message);
    expect(seen).toEqual([expected, true]);
  });
});

it("calls a model local by its preset, unless the config says otherwise", async () => {
  const baseUrl = "http://127.0.0.1:1/v1";
  const providers = { vllm: { local: false }, gateway: { baseUrl }, laptop: { baseUrl, local: true } };
  const local = async (name) =>
    isLocal((await createModel(`${name}:m`, { providers, env: {} })).withConfig({ tags: ["a"] }));
  const names = ["ollama", "lmstudio", "vllm", "gateway", "laptop"];
  expect(await Promise.all(names.map(local))).toEqual([true, true, false, false, true]);
  expect(isLocal(undefined)).toBe(false);
});

it("finds failures that are reported only as a finish reason", () => {
  expect(finishProblem("model_context_window_exceeded")).toBe("overflow");
  for (const reason of ["sensitive", "network_error", "insufficient_system_resource", "aborted"]) {
    expect(finishProblem(reason)).toBe("failed");
  }
  for (const reason of ["stop", "length", "tool_calls", null, undefined]) expect(finishProblem(reason)).toBeUndefined();
});

describe("call markup", () => {
  const dsml = (bar) =>
    `<${bar}DSML${bar}tool_calls>\n<${bar}DSML${bar}invoke name="logs"></${bar}DSML${bar}invoke>\n</${bar}DSML${bar}tool_calls>`;

  it.each([
    ...["｜", "｜｜", "|", " | "].map(dsml),
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>logs{}<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "<|tool_calls_section_begin|>logs<|tool_calls_section_end|>",
    '<tool_call>\n{"name":"logs"}\n</tool_call>',
    '<minimax:tool_call><invoke name="logs"></invoke></minimax:tool_call>',
    '<function_calls><invoke name="logs"></invoke></function_calls>',
    "<function=logs>{}</function>",
  ])("is found and cut out: %s", (markup) => {
    expect(hasCallMarkup(markup)).toBe(true);
    expect(stripCallMarkup(markup)).toBe("");
    expect(stripCallMarkup(`The disk is full.${markup} Free some.`)).toBe("The disk is full. Free some.");
  });

  it.each(['<tool_call>{"name":"lo', '[TOOL_CALLS][{"name":"logs"}]', "<｜DSML｜tool_calls>\n<｜DS"])(
    "runs to the end when it is not closed: %s",
    (markup) => expect(stripCallMarkup(`The disk is full.\n${markup}`)).toBe("The disk is full."),
  );

  it.each(["a < b || c > d", "The proxy logged `<tool_call>` twice.", "<function main at 0x7f> raised"])(
    "is not seen in %j",
    (text) => {
      expect(hasCallMarkup(text)).toBe(false);
      expect(stripCallMarkup(text)).toBe(text);
    },
  );
});
