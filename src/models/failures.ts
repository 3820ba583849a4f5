import { causeChain } from "../util/errors.js";

const OVERFLOW_TEXT = new RegExp(
  [
    "context_length_exceeded|exceeds the context window|exceed the configured limit", // OpenAI
    "maximum context length", // vLLM, OpenRouter, LiteLLM, Mistral, DeepSeek
    "(prompt|input) (is )?too long|request_too_large|exceed context limit", // Anthropic, Bedrock, Ollama
    "input token count.{0,80}exceeds the maximum", // Gemini
    "range of input length", // DashScope
    "model_context_window_exceeded", // Zhipu
    "exceed_context_size_error|available context size", // llama.cpp
    "model token limit|context window exceeds limit|maximum prompt length|reduce the length", // Kimi, MiniMax, xAI, Groq
  ].join("|"),
  "i",
);
const ZHIPU_OVERFLOW_CODE = "1261";

/** The HTTP status that an error or one of its causes carries. */
export function statusOf(error: unknown): number | undefined {
  return causeChain(error)
    .map(({ status, statusCode }) => status ?? statusCode)
    .find((status) => typeof status === "number");
}

/** Whether a model refused a request for its size, so that a smaller one could pass. */
export function isOverflow(error: unknown): boolean {
  const status = statusOf(error);
  // Throttling is often worded as "too many tokens" or "reduce the length". Only a request that is larger than a
  // whole minute's allowance cannot pass by waiting.
  if (status === 429) return says(error, /request too large/i);
  if (status === 413) return true;
  return (
    says(error, OVERFLOW_TEXT) ||
    causeChain(error).some(({ name, code }) => name === "ContextOverflowError" || String(code) === ZHIPU_OVERFLOW_CODE)
  );
}

const NO_TOOLS_TEXT = new RegExp(
  [
    "(does not|doesn't) support (tools|tool (use|call)|function call)(?! in streaming)", // Ollama, Bedrock
    "requires --jinja|unsupported param: tools", // llama.cpp
    "requires --(enable-auto-tool-choice|tool-call-parser)", // vLLM
    "no endpoints found that support tool use", // OpenRouter
    "(function|tool) calling is not (enabled|supported)", // Gemini
  ].join("|"),
  "i",
);

/** Whether a model or its server cannot call tools at all, so that the same request with none could pass. */
export const lacksTools = (error: unknown): boolean => says(error, NO_TOOLS_TEXT);

const says = (error: unknown, words: RegExp) =>
  causeChain(error).some(({ message, code, type }) =>
    [message, code, type].some((text) => typeof text === "string" && words.test(text)),
  );

const FAILED_FINISHES: readonly unknown[] = [
  "error",
  "sensitive",
  "network_error",
  "insufficient_system_resource",
  "aborted",
  "malformed_model_output",
  "malformed_tool_use",
];

/** Some providers answer 200 and report the failure only as the reason why the reply ended. */
export function finishProblem(finishReason: unknown): "overflow" | "failed" | undefined {
  if (finishReason === "model_context_window_exceeded") return "overflow";
  return FAILED_FINISHES.includes(finishReason) ? "failed" : undefined;
}

const BAR = " ?[|｜]{1,2} ?";

/** How each model family opens and closes a call in its raw output. Markup that is never closed runs to the end. */
const MARKUP: readonly (readonly [open: string, close: string])[] = [
  [`<${BAR}DSML${BAR}(?<dsml>\\w{1,30})`, `</${BAR}DSML${BAR}\\k<dsml>>`],
  [`<${BAR}(?<token>tool[_▁]calls?([_▁]section)?)[_▁]begin${BAR}>`, `<${BAR}\\k<token>[_▁]end${BAR}>`],
  ["<(?<tag>(\\w{1,20}:)?(tool_calls?|tool_use|function_calls?))>", "</\\k<tag>>"],
  ["<invoke name=", "</invoke>"],
  ["<function=", "</function>"],
  ["\\[TOOL_CALLS\\]|<\\|python_tag\\|>", "$"],
];

// After a backtick, the text speaks of the markup.
const CALL_MARKUP = new RegExp(MARKUP.map(([open, close]) => `(?<!\`)(?:${open}).*?(?:${close}|$)`).join("|"), "gs");

/** An answer in JSON may quote a line that holds any markup. */
const JSON_STRING = /(?<=[:[,]\s{0,40})"(?:[^"\\\n]|\\.)*"(?=\s*[,\]}])/g;

/** `text` without what `pattern` matches outside the strings of its JSON. */
function strip(text: string, pattern: RegExp): string {
  const blanked = text.replace(JSON_STRING, (string) => "_".repeat(string.length));
  const cut = (rest: string, { index, 0: match }: RegExpExecArray) =>
    rest.slice(0, index) + rest.slice(index + match.length);
  return [...blanked.matchAll(pattern)].reduceRight(cut, text).trim();
}

/** What is left of `text` without the calls written in it. */
export const stripCallMarkup = (text: string): string => strip(text, CALL_MARKUP);

/** Whether a model wrote a tool call as text, which some do when they are offered no tools. */
export const hasCallMarkup = (text: string): boolean => stripCallMarkup(text) !== text.trim();

/** Some servers leave a model's thinking in its text, with or without the opening tag. */
export const stripThinking = (text: string): string => strip(text, /^.*<\/think>/gs);
