import type { OpenAIClient } from "@langchain/openai";
import { bearerOf, type Protocol, piecesOf, sse, TOOL_NAME, type Turn, USAGE, unknownFields } from "./server.js";

type Body = OpenAIClient.Responses.ResponseCreateParams;
type Input = OpenAIClient.Responses.ResponseInputItem;
type Output = OpenAIClient.Responses.ResponseOutputItem;
type Reply = OpenAIClient.Responses.Response;
type Event = OpenAIClient.Responses.ResponseStreamEvent;
type Unnumbered<Union> = Union extends unknown ? Omit<Union, "sequence_number"> : never;

const FIELDS: (keyof Body)[] = [
  ...(["model", "input", "instructions", "include", "store", "stream", "max_output_tokens", "reasoning"] as const),
  ...(["tools", "tool_choice", "parallel_tool_calls", "text", "temperature", "top_p", "truncation"] as const),
];

const wantsReasoning = ({ include }: Body) => include?.includes("reasoning.encrypted_content");

function* faults(body: Body, signatures: ReadonlySet<string>) {
  for (const field of unknownFields(body, FIELDS)) yield `Unknown parameter: '${field}'.`;
  if ((body.max_output_tokens ?? 16) < 16) yield "Invalid 'max_output_tokens': integer below minimum value.";
  if (body.model === "gpt-4.1" && wantsReasoning(body)) yield "Encrypted content is not supported with this model.";
  if (body.tool_choice && !body.tools?.length) yield "Invalid 'tool_choice': it needs 'tools'.";
  for (const tool of body.tools ?? []) {
    if (tool.type === "function" && !TOOL_NAME.test(tool.name ?? "")) yield "Invalid 'tools[0].name'.";
  }
  yield* inputFaults(body.input as Input[], signatures);
}

function* inputFaults(input: Input[], signatures: ReadonlySet<string>) {
  const open = new Set<string>();
  for (const [index, item] of input.entries()) {
    const id = ("id" in item && item.id) || "";
    // The ids of one reply share their end.
    const hasItem = (prefix: RegExp) =>
      input.some(
        (other) => "id" in other && prefix.test(other.id ?? "") && other.id?.split("_")[1] === id.split("_")[1],
      );
    if (item.type === "reasoning") {
      if (!item.encrypted_content) yield `Item with id '${id}' not found. Items are not persisted when store is false.`;
      else if (!signatures.has(item.encrypted_content))
        yield `The encrypted content for item ${id} could not be verified.`;
      if (!hasItem(/^(msg|fc)_/))
        yield `Item '${id}' of type 'reasoning' was provided without its required following item.`;
    } else if (id.includes("SEALED") && !hasItem(/^rs_/)) {
      yield `Item '${id}' was provided without its required 'reasoning' item.`;
    }
    if (item.type === "function_call") {
      if (!item.call_id || item.call_id.length > 64) yield `Invalid 'input[${index}].call_id'.`;
      open.add(item.call_id);
    } else if (item.type === "function_call_output") {
      if (!open.delete(item.call_id)) yield `No tool call found for function call output with call_id ${item.call_id}.`;
    } else if ("role" in item && "content" in item && Array.isArray(item.content)) {
      const allowed = item.role === "assistant" ? /^(output_text|refusal)$/ : /^input_/;
      for (const { type } of item.content) if (!allowed.test(type)) yield `Invalid value: '${type}'.`;
    }
  }
  for (const id of open) yield `No tool output found for function call ${id}.`;
}

function outputOf({ text, calls, signature, cutOff }: Turn, body: Body): Output[] {
  const [tag, status] = [signature ?? "plain", cutOff ? "incomplete" : "completed"] as const;
  const output: Output[] = [];
  if (signature) {
    const encrypted_content = wantsReasoning(body) ? signature : undefined;
    output.push({ type: "reasoning", id: `rs_${tag}`, summary: [], encrypted_content });
  }
  if (text) {
    const content = [{ type: "output_text" as const, text, annotations: [] }];
    output.push({ type: "message", id: `msg_${tag}`, role: "assistant", status, content });
  }
  for (const { id, name, args } of calls) {
    output.push({ type: "function_call", id: `fc_${tag}_${id}`, call_id: id, name, arguments: args, status });
  }
  return output;
}

function reply(turn: Turn, body: Body): Reply {
  const response: Omit<Reply, "output_text"> = {
    id: `resp_${crypto.randomUUID()}`,
    object: "response",
    created_at: 0,
    model: body.model ?? "",
    status: turn.cutOff ? "incomplete" : "completed",
    incomplete_details: turn.cutOff ? { reason: "max_output_tokens" } : null,
    error: null,
    instructions: null,
    metadata: {},
    output: outputOf(turn, body),
    parallel_tool_calls: true,
    temperature: 1,
    top_p: 1,
    tool_choice: "auto",
    tools: body.tools ?? [],
    usage: {
      input_tokens: USAGE.input,
      input_tokens_details: { cached_tokens: USAGE.cached, cache_write_tokens: USAGE.written },
      output_tokens: USAGE.output,
      output_tokens_details: { reasoning_tokens: USAGE.thinking },
      total_tokens: USAGE.input + USAGE.output,
    },
  };
  // The SDK adds `output_text`.
  return response as Reply;
}

function* events(response: Reply): Generator<Unnumbered<Event>> {
  yield { type: "response.created", response: { ...response, status: "in_progress", output: [], usage: undefined } };
  for (const [output_index, item] of response.output.entries()) {
    const at = { output_index, item_id: item.id ?? "" };
    const blank = { ...item, encrypted_content: undefined, ...(item.type === "function_call" && { arguments: "" }) };
    yield { type: "response.output_item.added", output_index, item: blank as Output };
    const [part] = item.type === "message" ? item.content : [];
    for (const delta of piecesOf(part?.type === "output_text" ? part.text : "")) {
      yield { type: "response.output_text.delta", ...at, content_index: 0, delta, logprobs: [] };
    }
    for (const delta of piecesOf(item.type === "function_call" ? item.arguments : "")) {
      yield { type: "response.function_call_arguments.delta", ...at, delta };
    }
    yield { type: "response.output_item.done", output_index, item };
  }
  yield { type: response.status === "incomplete" ? "response.incomplete" : "response.completed", response };
}

export const responses: Protocol<Body> = {
  route: /\/v1\/responses$/,
  keyOf: bearerOf,
  isStream: ({ stream }) => stream === true,
  faults,
  overflow: "Your input exceeds the context window of this model. Please adjust your input and try again.",
  error: ({ message }) => ({ error: { message, type: "invalid_request_error", param: null, code: null } }),
  reply,
  streamType: "text/event-stream",
  events: (turn, body) => [...events(reply(turn, body))].map(sse),
  errorEvent(message) {
    const event = { type: "response.failed", response: { status: "failed", error: { code: "server_error", message } } };
    return sse(event);
  },
};
