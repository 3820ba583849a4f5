import { randomBytes } from "node:crypto";
import { AIMessage, AIMessageChunk, type BaseMessage, type ToolCallChunk } from "@langchain/core/messages";
import { truncate } from "../../evidence/text.js";
import { signatureOf } from "../../journal/writes.js";
import { isArguments } from "../../tools/arguments.js";
import { parseJson } from "../../util/json.js";
import { asWholeMessage, callsOf, withFields } from "../messages.js";

/** A call as the model wrote it. */
interface RawCall {
  id?: string | undefined;
  name?: string | undefined;
  args: unknown;
  index?: number | undefined;
}

export type StreamedCall = RawCall & { args: string };

export interface RawReply {
  reply: BaseMessage;
  /** The pieces of its calls, if it was streamed. */
  fragments: readonly ToolCallChunk[];
  finishReason: unknown;
}

export interface Reply {
  message: AIMessage;
  /** By call id, why its arguments cannot be used. Such a call stands in the message with `{}`. */
  malformed: Record<string, string>;
  /** It ended before the model had finished. */
  isCutOff: boolean;
}

const LEGAL_NAME = /^[\w-]{1,64}$/;

/**
 * Reads the calls of a reply from their raw text, because LangChain completes JSON that was cut off, which can turn
 * `api-canary` into `api`.
 */
export function readReply(
  { reply, fragments, finishReason }: RawReply,
  toolNames: ReadonlySet<unknown>,
  isRead: (name: string) => boolean,
): Reply {
  const raw = withoutRepeats(
    rawCallsOf(reply, fragments).filter(({ id, name }) => id || name),
    isRead,
  );
  const ids = uniqueIds(raw);
  const malformed: Record<string, string> = {};
  const isCutOff = wasCutOff(reply, finishReason);
  const calls = raw.map(({ name = "", args }, position) => {
    const id = ids[position] ?? "";
    const legal = toolNames.has(name) || LEGAL_NAME.test(name);
    const parsed = legal
      ? parseArguments(args, position === raw.length - 1 && isCutOff)
      : `There is no tool named ${JSON.stringify(truncate(name, 100))}.`;
    if (typeof parsed === "string") malformed[id] = parsed;
    // Providers refuse a history that holds an illegal name, or arguments that are not JSON.
    const safeName = legal ? name : name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";
    return { name: safeName, args: typeof parsed === "string" ? {} : parsed, id, type: "tool_call" as const };
  });

  const message = asAiMessage(reply);
  const given = callsOf(message);
  const intact =
    Object.keys(malformed).length === 0 && !message.invalid_tool_calls?.length && given.length === calls.length;
  const same = intact && calls.every((call, index) => sameCall(call, given[index]));
  return { message: same ? message : withCalls(message, calls), malformed, isCutOff };
}

/** For a reply that middleware made up: drops a call that is there twice, and gives each other an id of its own. */
export function withCallIds(message: AIMessage): AIMessage {
  const calls = withoutRepeats(callsOf(message));
  const ids = uniqueIds(calls);
  if (callsOf(message).every(({ id }, index) => id === ids[index])) return message;
  return withCalls(
    message,
    calls.map((call, index) => ({ ...call, id: ids[index] })),
  );
}

function rawCallsOf(reply: BaseMessage, fragments: readonly ToolCallChunk[]): RawCall[] {
  const chunks =
    fragments.length > 0 ? fragments : AIMessageChunk.isInstance(reply) ? (reply.tool_call_chunks ?? []) : [];
  // The input of OpenAI's custom tools is free text, which LangChain has wrapped already.
  if (chunks.length > 0 && !chunks.some((chunk) => "isCustomTool" in chunk)) return joinFragments(chunks);

  const invalid = (AIMessage.isInstance(reply) && reply.invalid_tool_calls) || [];
  // A stream of content blocks leaves a call that is cut off among them.
  const blocks = typeof reply.content === "string" || invalid.length > 0 ? [] : reply.content.filter(isInvalidCall);
  const parsed = [...callsOf(reply), ...invalid, ...blocks.map((block): RawCall => Object(block))];
  const wire = reply.additional_kwargs.tool_calls ?? [];
  if (wire.length < parsed.length || !wire.every((call) => call.function)) {
    return parsed.map(({ id, name, args }) => ({ id, name, args }));
  }
  return wire.map(({ id, function: { name, arguments: args } }) => ({ id, name, args }));
}

const isInvalidCall = ({ type }: { type: string }) => type === "invalid_tool_call";

function joinFragments(fragments: readonly ToolCallChunk[]): RawCall[] {
  const calls: StreamedCall[] = [];
  for (const fragment of fragments) joinFragment(calls, fragment);
  return calls;
}

/** Providers differ on `index` and `id`, so a fragment opens a call when either is new. */
export function joinFragment(calls: StreamedCall[], { id, name, args, index }: ToolCallChunk): void {
  const candidates = index == null ? calls : calls.filter((call) => call.index === index);
  const last = (id && candidates.findLast((call) => call.id === id)) || candidates.at(-1);
  const opens = !last || (id ? Boolean(last.id) && last.id !== id : index == null && Boolean(name && last.name));
  if (opens) calls.push({ id, name, args: args ?? "", index });
  else Object.assign(last, { id: last.id || id, name: last.name || name, args: last.args + (args ?? "") });
}

/** The arguments, or why there are none. */
function parseArguments(args: unknown, cutOff: boolean): Record<string, unknown> | string {
  if (isArguments(args)) return args;
  const text = typeof args === "string" ? args.trim() : args == null ? "" : JSON.stringify(args);
  if (text === "" || text === "null") return cutOff ? "The reply was cut off before the call's arguments." : {};
  const parsed = parseJson(text);
  if (parsed === undefined) return `The arguments are ${cutOff ? "cut off" : "not valid JSON"}: ${truncate(text, 200)}`;
  return isArguments(parsed) ? parsed : `The arguments must be a JSON object, not ${truncate(text, 200)}`;
}

function wasCutOff(reply: BaseMessage, reason: unknown): boolean {
  // The Responses API has a status in place of a reason.
  if (Reflect.get(reply.response_metadata, "status") === "incomplete") return true;
  // An OpenAI stream that ends without a reason has lost its end.
  if (!reason) return AIMessageChunk.isInstance(reply) && reply.additional_kwargs.tool_calls !== undefined;
  return /^(length|max_tokens)$/i.test(String(reason));
}

/** The same id, tool and arguments are one call that a provider sent twice. A repeated read does no harm, and stays. */
function withoutRepeats<Call extends RawCall>(
  calls: readonly Call[],
  isRead?: (name: string) => boolean,
): readonly Call[] {
  if (new Set(calls.map(({ id }) => id)).size === calls.length) return calls;
  const seen = new Set<string>();
  return calls.filter(({ id, name = "", args }) => {
    const parsed = parseArguments(args, false);
    const key = `${id} ${signatureOf({ name, args: typeof parsed === "string" ? { args } : parsed })}`;
    return !id || isRead?.(name) || (!seen.has(key) && seen.add(key));
  });
}

function uniqueIds(calls: readonly { id?: string | undefined }[]): string[] {
  const seen = new Set<string>();
  return calls.map(({ id }) => {
    const unique = id && !seen.has(id) ? id : `call_${randomBytes(12).toString("hex")}`;
    seen.add(unique);
    return unique;
  });
}

type ToolCall = NonNullable<AIMessage["tool_calls"]>[number];

const sameCall = (a: ToolCall, b: ToolCall | undefined) =>
  a.id === b?.id && a.name === b?.name && (a.args === b.args || JSON.stringify(a.args) === JSON.stringify(b.args));

export function withCalls(message: AIMessage, calls: ToolCall[]): AIMessage {
  // LangChain sends the raw calls back when it has no others.
  const { tool_calls: _raw, ...additional_kwargs } = message.additional_kwargs;
  const content =
    typeof message.content === "string" ? message.content : message.content.filter((one) => !isInvalidCall(one));
  return withFields(message, { content, tool_calls: calls, invalid_tool_calls: [], additional_kwargs });
}

/** A stream whose first delta has no role is the assistant's all the same. */
function asAiMessage(reply: BaseMessage): AIMessage {
  const whole = asWholeMessage(reply);
  const { content, id, response_metadata } = whole;
  return AIMessage.isInstance(whole) ? whole : new AIMessage({ content, id, response_metadata });
}
