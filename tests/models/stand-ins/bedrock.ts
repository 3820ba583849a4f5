import { crc32 } from "node:zlib";
import type {
  ContentBlock,
  ContentBlockDelta,
  ConverseRequest,
  ConverseResponse,
  ConverseStreamOutput,
} from "@aws-sdk/client-bedrock-runtime";
import { bearerOf, completed, type Protocol, piecesOf, TOOL_NAME, type Turn, USAGE } from "./server.js";

type Body = Omit<ConverseRequest, "modelId">;

function* faults(body: Body, signatures: ReadonlySet<string>) {
  const { messages = [], toolConfig, inferenceConfig, additionalModelRequestFields } = body;
  const { thinking } = Object(additionalModelRequestFields);
  if (thinking && (inferenceConfig?.maxTokens ?? 4_096) <= thinking.budget_tokens) {
    yield "`max_tokens` must be greater than `thinking.budget_tokens`.";
  }
  if (thinking && (toolConfig?.toolChoice?.any || toolConfig?.toolChoice?.tool)) {
    yield "Thinking may not be enabled when tool_choice forces tool use.";
  }
  if (toolConfig?.tools?.length === 0) yield "toolConfig.tools: Member must have length greater than or equal to 1";
  if (JSON.stringify(body).split('"cachePoint"').length > 5)
    yield "A maximum of 4 blocks with cache_control may be provided.";

  let open: unknown[] = [];
  for (const [index, { role, content = [] }] of messages.entries()) {
    if (role !== (index % 2 ? "assistant" : "user"))
      yield "A conversation must alternate between user and assistant roles.";
    if (content.length === 0) yield `The content field in the Message object at messages.${index} is empty.`;
    const results = content.flatMap(({ toolResult }) => toolResult?.toolUseId ?? []);
    if (String(results.toSorted()) !== String(open.toSorted())) yield `Expected toolResult blocks for the Ids: ${open}`;
    open = content.flatMap(({ toolUse }) => toolUse?.toolUseId ?? []);
    if (open.length > 0 && !toolConfig)
      yield "The toolConfig field must be defined when using toolUse and toolResult content blocks.";
    for (const block of content) yield* blockFaults(block, signatures);
  }
}

function* blockFaults(block: ContentBlock, signatures: ReadonlySet<string>) {
  const { toolUse, toolResult, reasoningContent } = block;
  if (Object.keys(block).length !== 1) yield "The ContentBlock object must set one of its keys.";
  if ([block, ...(toolResult?.content ?? [])].some(({ text }) => text?.trim() === "")) {
    yield "The text field in the ContentBlock object is blank.";
  }
  if (toolUse && ![toolUse.toolUseId, toolUse.name].every((text) => TOOL_NAME.test(text ?? ""))) {
    yield "toolUse: Member must satisfy regular expression pattern: [a-zA-Z0-9_-]+";
  }
  const { text, signature = "" } = reasoningContent?.reasoningText ?? {};
  if (reasoningContent && (text !== "" || !signatures.has(signature))) yield "Invalid `signature` in `thinking` block";
}

/** Its reasoning has a signature and no text, as that of a model that does not show its thinking. */
function reply({ text, calls, signature, cutOff }: Turn): ConverseResponse {
  const content: ContentBlock[] = [
    ...(signature ? [{ reasoningContent: { reasoningText: { text: "", signature } } }] : []),
    ...(text ? [{ text }] : []),
    ...calls.map(({ id, name, args }) => ({ toolUse: { toolUseId: id, name, input: completed(args) } })),
  ];
  return {
    output: { message: { role: "assistant", content } },
    stopReason: cutOff ? "max_tokens" : calls.length > 0 ? "tool_use" : "end_turn",
    usage: {
      inputTokens: USAGE.input - USAGE.cached - USAGE.written,
      cacheReadInputTokens: USAGE.cached,
      cacheWriteInputTokens: USAGE.written,
      outputTokens: USAGE.output,
      totalTokens: USAGE.input + USAGE.output,
    },
    metrics: { latencyMs: 1 },
  };
}

function* events(turn: Turn): Generator<ConverseStreamOutput> {
  const { output, stopReason, usage, metrics } = reply(turn);
  yield { messageStart: { role: "assistant" } };
  for (const [contentBlockIndex, { reasoningContent, text = "", toolUse }] of (
    output?.message?.content ?? []
  ).entries()) {
    const more = (delta: ContentBlockDelta) => ({ contentBlockDelta: { contentBlockIndex, delta } });
    if (reasoningContent) yield more({ reasoningContent: { signature: turn.signature ?? "" } });
    yield* piecesOf(text).map((piece) => more({ text: piece }));
    if (toolUse) {
      const { toolUseId, name } = toolUse;
      yield { contentBlockStart: { contentBlockIndex, start: { toolUse: { toolUseId, name } } } };
      const args = turn.calls.find(({ id }) => id === toolUseId)?.args ?? "";
      yield* piecesOf(args).map((input) => more({ toolUse: { input } }));
    }
    yield { contentBlockStop: { contentBlockIndex } };
  }
  yield { messageStop: { stopReason } };
  yield { metadata: { usage, metrics } };
}

/** One message of AWS's binary event stream: two lengths, their checksum, headers, payload, and a checksum of all. */
function frame(kind: "event" | "exception", name: string, payload: unknown): Buffer {
  const STRING = 7;
  const fields = Object.entries({
    ":message-type": kind,
    [`:${kind}-type`]: name,
    ":content-type": "application/json",
  });
  const headers = Buffer.concat(
    fields.map(([key, value]) =>
      Buffer.from([key.length, ...Buffer.from(key), STRING, 0, value.length, ...Buffer.from(value)]),
    ),
  );
  const body = Buffer.from(JSON.stringify(payload));
  const uint32 = (value: number) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const checked = (...parts: Buffer[]) => Buffer.concat([...parts, uint32(crc32(Buffer.concat(parts)))]);
  return checked(checked(uint32(16 + headers.length + body.length), uint32(headers.length)), headers, body);
}

export const bedrock: Protocol<Body> = {
  route: /\/model\/[^/]+\/converse(-stream)?$/,
  keyOf: bearerOf,
  isStream: (_body, path) => path.endsWith("-stream"),
  faults,
  overflow: "The model returned the following errors: Input is too long for requested model.",
  error: ({ message }) => ({ message }),
  reply,
  streamType: "application/vnd.amazon.eventstream",
  events: (turn) => [...events(turn)].flatMap(Object.entries).map(([name, payload]) => frame("event", name, payload)),
  errorEvent: (message) => frame("exception", "serviceUnavailableException", { message }),
};
