import type { IncomingHttpHeaders } from "node:http";
import type Anthropic from "@anthropic-ai/sdk";
import { completed, type Protocol, piecesOf, sse, TOOL_NAME, type Turn, USAGE, unknownFields } from "./server.js";

type Body = Anthropic.MessageCreateParams;
type Block = Anthropic.ContentBlockParam;

const FIELDS: (keyof Body)[] = [
  ...(["model", "messages", "system", "max_tokens", "stream", "stop_sequences", "cache_control"] as const),
  ...(["thinking", "output_config", "tools", "tool_choice"] as const),
];

const BLOCK_FIELDS: { [Type in Block["type"]]?: (keyof Extract<Block, { type: Type }>)[] } = {
  text: ["type", "text", "citations", "cache_control"],
  thinking: ["type", "thinking", "signature"],
  tool_use: ["type", "id", "name", "input", "caller", "cache_control"],
  tool_result: ["type", "tool_use_id", "content", "is_error", "cache_control"],
};

const blocksOf = (content: string | Block[] = []): Block[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : content;

function* faults(body: Body, signatures: ReadonlySet<string>, headers: IncomingHttpHeaders) {
  const { thinking, tool_choice, max_tokens } = body;
  if (!headers["anthropic-version"]) yield "anthropic-version: header is required";
  for (const field of unknownFields(body, FIELDS)) yield `${field}: Extra inputs are not permitted`;
  if (!max_tokens) yield "max_tokens: Field required";
  if (thinking?.type === "enabled" && thinking.budget_tokens >= max_tokens) {
    yield "`max_tokens` must be greater than `thinking.budget_tokens`.";
  }
  if (thinking?.type === "enabled" && (tool_choice?.type === "any" || tool_choice?.type === "tool")) {
    yield "Thinking may not be enabled when tool_choice forces tool use.";
  }
  if (tool_choice && !body.tools?.length) yield "tool_choice may only be specified while providing tools";
  if (JSON.stringify(body).split('"cache_control"').length > 5)
    yield "A maximum of 4 blocks with cache_control may be provided.";
  for (const tool of (body.tools ?? []) as Anthropic.Tool[]) {
    if (!TOOL_NAME.test(tool.name) || tool.input_schema?.type !== "object") yield "tools.0.custom: Input is not valid";
  }
  yield* blockFaults(blocksOf(body.system), signatures);
  yield* historyFaults(body.messages, signatures);
}

function* historyFaults(messages: Anthropic.MessageParam[], signatures: ReadonlySet<string>) {
  if (messages.at(-1)?.role !== "user") yield "The conversation must end with a user message.";
  const ids = new Set<string>();
  let open: string[] = [];
  for (const [index, { content }] of messages.entries()) {
    const blocks = blocksOf(content);
    if (blocks.length === 0) yield `messages.${index}: all messages must have non-empty content`;
    yield* blockFaults(blocks, signatures);
    const results = blocks.flatMap((block) => (block.type === "tool_result" ? block.tool_use_id : []));
    if (String(results.toSorted()) !== String(open.toSorted())) {
      yield `messages.${index}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${open}`;
    }
    open = blocks.flatMap((block) => (block.type === "tool_use" ? block.id : []));
    for (const id of open) {
      if (!/^[\w-]+$/.test(id)) yield "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'";
      if (ids.has(id)) yield "`tool_use` ids must be unique";
      ids.add(id);
    }
  }
}

function* blockFaults(blocks: Block[], signatures: ReadonlySet<string>) {
  for (const block of blocks) {
    const known = BLOCK_FIELDS[block.type];
    if (!known) yield `Input tag '${block.type}' does not match any of the expected tags`;
    for (const field of unknownFields(block, known ?? []))
      yield `${block.type}.${field}: Extra inputs are not permitted`;
    if (block.type === "text" && !block.text.trim()) yield "text content blocks must contain non-whitespace text";
    if (block.type === "tool_use" && !TOOL_NAME.test(block.name)) yield "tool_use.name: String should match pattern";
    if (block.type === "thinking" && !signatures.has(block.signature)) yield "Invalid `signature` in `thinking` block";
  }
}

const usage = {
  input_tokens: USAGE.input - USAGE.cached - USAGE.written,
  cache_read_input_tokens: USAGE.cached,
  cache_creation_input_tokens: USAGE.written,
  output_tokens: USAGE.output,
  output_tokens_details: null,
  server_tool_use: null,
  cache_creation: null,
  inference_geo: null,
  service_tier: null,
  speed: null,
} satisfies Anthropic.Usage;

function reply({ text, calls, signature, cutOff }: Turn, { model }: Body): Anthropic.Message {
  const content: Anthropic.ContentBlock[] = [];
  if (signature) content.push({ type: "thinking", thinking: "Start with the api.", signature });
  if (text) content.push({ type: "text", text, citations: null });
  for (const { id, name, args } of calls) {
    content.push({ type: "tool_use", id, name, input: completed(args), caller: { type: "direct" } });
  }
  const stop_reason = cutOff ? "max_tokens" : calls.length > 0 ? "tool_use" : "end_turn";
  const blank = { container: null, diagnostics: null, stop_details: null, stop_sequence: null };
  return {
    id: `msg_${crypto.randomUUID()}`,
    type: "message",
    role: "assistant",
    model,
    content,
    stop_reason,
    usage,
    ...blank,
  };
}

function* events(turn: Turn, message: Anthropic.Message): Generator<Anthropic.RawMessageStreamEvent> {
  const opening = { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
  yield { type: "message_start", message: opening };
  for (const [index, block] of message.content.entries()) {
    const start = (content_block: Anthropic.ContentBlock) =>
      ({ type: "content_block_start", index, content_block }) as const;
    const more = (delta: Anthropic.RawContentBlockDelta) => ({ type: "content_block_delta", index, delta }) as const;
    if (block.type === "thinking") {
      yield start({ ...block, thinking: "", signature: "" });
      yield* piecesOf(block.thinking).map((thinking) => more({ type: "thinking_delta", thinking }));
      yield more({ type: "signature_delta", signature: block.signature });
    } else if (block.type === "text") {
      yield start({ ...block, text: "" });
      yield* piecesOf(block.text).map((text) => more({ type: "text_delta", text }));
    } else if (block.type === "tool_use") {
      yield start({ ...block, input: {} });
      const args = turn.calls.find(({ id }) => id === block.id)?.args ?? "";
      yield* piecesOf(args).map((partial_json) => more({ type: "input_json_delta", partial_json }));
    }
    yield { type: "content_block_stop", index };
  }
  const delta = { stop_reason: message.stop_reason, stop_sequence: null, stop_details: null, container: null };
  yield { type: "message_delta", delta, usage };
  yield { type: "message_stop" };
}

const errorOf = (type: string, message: string) => ({ type: "error", error: { type, message } });

export const anthropic: Protocol<Body> = {
  route: /\/v1\/messages(\?beta=true)?$/,
  keyOf: (headers) => (headers.authorization ? undefined : headers["x-api-key"]?.toString()),
  isStream: ({ stream }) => stream === true,
  faults,
  overflow: "prompt is too long: 200001 tokens > 200000 maximum",
  error: ({ message }) => errorOf("invalid_request_error", message),
  reply,
  streamType: "text/event-stream",
  events: (turn, body) => [...events(turn, reply(turn, body))].map(sse),
  errorEvent: (message) => sse(errorOf("overloaded_error", message)),
};
