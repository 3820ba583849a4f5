import type { OpenAIClient } from "@langchain/openai";
import { type ChatRequest, findRefusal } from "../../support/openai-rules.js";
import { bearerOf, type Protocol, piecesOf, type Turn, USAGE, unknownFields } from "./server.js";

const FIELDS: (keyof OpenAIClient.ChatCompletionCreateParams)[] = [
  ...(["model", "messages", "stream", "stream_options", "max_tokens", "max_completion_tokens", "temperature"] as const),
  ...(["tools", "tool_choice", "response_format", "reasoning_effort"] as const),
];

function* faults(body: ChatRequest, signatures: ReadonlySet<string>) {
  const unknown = (name: string, at = "") =>
    `Invalid JSON payload received. Unknown name "${name}"${at}: Cannot find field.`;
  const refusal = findRefusal(body);
  if (refusal) yield refusal;
  for (const field of unknownFields(body, FIELDS)) yield unknown(field);
  for (const keyword of ["const", "examples"]) {
    const isUsed = new RegExp(`"${keyword}":[^{]`).test(JSON.stringify(body.tools ?? []));
    if (isUsed) yield unknown(keyword, " at 'tools[0].function_declarations[0].parameters.properties[0].value'");
  }
  for (const message of body.messages) {
    if (message.role === "tool" && !message.name) yield "function_response.name: Name cannot be empty.";
    const [first] = message.tool_calls ?? [];
    const signature = Object(first?.extra_content).google?.thought_signature;
    if (first && !signature) yield "Function call is missing a thought_signature in functionCall parts.";
    if (signature && signature !== "skip_thought_signature_validator" && !signatures.has(signature)) {
      yield "Unable to submit request because Thought signature is not valid.";
    }
  }
}

/** Thinking is counted in the total alone. */
const usage = {
  prompt_tokens: USAGE.input,
  prompt_tokens_details: { cached_tokens: USAGE.cached },
  completion_tokens: USAGE.output - USAGE.thinking,
  total_tokens: USAGE.input + USAGE.output,
};

const callsOf = ({ calls, signature }: Turn) =>
  calls.map(({ id, name, args }, index) => ({
    id,
    type: "function",
    function: { name, arguments: args },
    extra_content: signature && index === 0 ? { google: { thought_signature: signature } } : undefined,
  }));

/** It says "stop" after a call too. */
const finishOf = ({ cutOff }: Turn) => (cutOff ? "length" : "stop");
const data = (chunk: object) => `data: ${JSON.stringify(chunk)}\n\n`;

/** Google's OpenAI-compatible endpoint. Its stream sends each call whole and with no index, and usage in every chunk. */
export const gemini: Protocol<ChatRequest> = {
  route: /\/v1beta\/openai\/chat\/completions$/,
  keyOf: bearerOf,
  isStream: ({ stream }) => stream === true,
  faults,
  overflow: "The input token count (1048577) exceeds the maximum number of tokens allowed (1048576).",
  error: ({ status, message }) => [{ error: { code: status, message, status: "INVALID_ARGUMENT" } }],
  reply(turn, { model }) {
    const calls = turn.calls.length > 0 ? callsOf(turn) : undefined;
    const message = { role: "assistant", content: turn.text || undefined, tool_calls: calls };
    return { id: crypto.randomUUID(), model, choices: [{ index: 0, message, finish_reason: finishOf(turn) }], usage };
  },
  streamType: "text/event-stream",
  events(turn, { model }) {
    const head = { id: crypto.randomUUID(), model, usage };
    const deltas = [
      ...piecesOf(turn.text).map((content) => ({ content })),
      ...callsOf(turn).map((call) => ({ tool_calls: [call] })),
    ];
    return [
      ...deltas.map((delta) => data({ ...head, choices: [{ index: 0, delta: { role: "assistant", ...delta } }] })),
      data({ ...head, choices: [{ index: 0, delta: { role: "assistant" }, finish_reason: finishOf(turn) }] }),
      "data: [DONE]\n\n",
    ];
  },
  errorEvent: (message) => data({ error: { code: 503, message } }),
};
