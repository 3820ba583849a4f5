import { createHash } from "node:crypto";
import type { ChatModelStreamEvent } from "@langchain/core/language_models/event";
import { AIMessage, type BaseMessage, type ContentBlock, ToolMessage } from "@langchain/core/messages";
import type { Api } from "./presets.js";
import type { Provider } from "./provider.js";

/** What LangChain's own models call themselves in their replies. */
const LANGCHAIN_NAMES: Record<Api, string> = {
  chat: "openai",
  responses: "openai",
  anthropic: "anthropic",
  bedrock: "bedrock-converse",
};

/** What every provider takes as the id of a call. */
const PORTABLE_ID = /^[\w-]{1,40}$/;

/** The metadata that marks a reply as this model's. It is stored with the message. */
export const authorMark = ({ name, model }: Provider) => ({ written_by: `${name}:${model}` });

/** Marks a reply that comes as LangChain's stream of events. */
export async function* markEvents(
  events: AsyncIterable<ChatModelStreamEvent>,
  provider: Provider,
): AsyncGenerator<ChatModelStreamEvent> {
  for await (const event of events) {
    if (event.event !== "message-finish") yield event;
    else yield { ...event, responseMetadata: { ...event.responseMetadata, ...authorMark(provider) } };
  }
}

/**
 * `messages` as `provider` may see them. A reply of another model keeps only its text and its calls: its reasoning is
 * signed or encrypted for its author, and is nobody else's business. The messages themselves stay as they are, so the
 * author gets its reasoning again when it takes over once more.
 */
export function historyFor(provider: Provider, messages: readonly BaseMessage[]): BaseMessage[] {
  const used = new Set<string>();
  const renamed = new Map<string, string>();
  return messages.map((message, position) => {
    if (ToolMessage.isInstance(message)) {
      const tool_call_id = renamed.get(message.tool_call_id);
      return tool_call_id ? new ToolMessage({ content: message.content, name: message.name, tool_call_id }) : message;
    }
    if (!AIMessage.isInstance(message)) return message;
    renamed.clear();
    if (isAuthor(provider, message)) {
      for (const { id = "" } of message.tool_calls ?? []) used.add(id);
      return message;
    }
    // Some providers number the calls of each reply anew, or put a dot in an id, and others refuse that.
    const calls = message.tool_calls?.map((call) => {
      const given = call.id ?? "";
      const id = PORTABLE_ID.test(given) && !used.has(given) ? given : stableId(`${position} ${given}`);
      if (id !== given) renamed.set(given, id);
      used.add(id);
      return { ...call, id };
    });
    return withoutReasoning(message, calls);
  });
}

function isAuthor(provider: Provider, { response_metadata: { written_by, model_provider } }: AIMessage): boolean {
  if (written_by) return written_by === authorMark(provider).written_by;
  return model_provider === undefined || model_provider === LANGCHAIN_NAMES[provider.api];
}

const stableId = (seed: string) => `call_${createHash("sha256").update(seed).digest("hex").slice(0, 24)}`;

/** The text and the calls of a reply, and nothing else. */
export function withoutReasoning({ id, content, tool_calls }: AIMessage, calls = tool_calls): AIMessage {
  return new AIMessage({ id, content: textIn(content), tool_calls: calls });
}

export const textIn = (content: BaseMessage["content"]): string =>
  typeof content === "string" ? content : content.map((block) => (block.type === "text" ? block.text : "")).join("");

const CALL_BLOCKS = ["tool_use", "tool_call", "tool_call_chunk", "invalid_tool_call"];

/**
 * The blocks of a message, with the pieces in which its text was streamed joined, and no text that is blank. Calls
 * are left out: they go back from `tool_calls`, where a person or the runtime may have changed them.
 */
export function blocksOf({ content }: BaseMessage): ContentBlock[] {
  const blocks: ContentBlock[] = [];
  const isPlain = (block: ContentBlock) => block.type === "text" && !block.citations && !block.cache_control;
  for (const block of typeof content === "string" ? [{ type: "text", text: content }] : content) {
    const last = blocks.at(-1);
    if (last && isPlain(last) && isPlain(block)) last.text = `${last.text}${block.text}`;
    else blocks.push({ ...block });
  }
  return blocks.filter(({ type, text }) =>
    type === "text" ? String(text).trim() !== "" : !CALL_BLOCKS.includes(type),
  );
}
