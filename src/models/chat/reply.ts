import { randomUUID } from "node:crypto";
import { parseJson } from "../../util/json.js";
import type { Dialect } from "../presets.js";

/** A call's `extra_content`, such as Gemini's thought signature, which must go back with the call. */
export interface CallExtra {
  id: string;
  extra?: object | undefined;
}

interface WireCall {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown };
  extra_content?: object;
}

/** A whole message or a delta, as any provider may send it. */
interface Turn {
  reasoning?: unknown;
  reasoning_content?: unknown;
  tool_calls?: WireCall[] | null;
}

interface Usage {
  prompt_tokens?: number;
  completion_tokens?: number;
  total_tokens?: number;
  prompt_tokens_details?: object | null;
  prompt_cache_hit_tokens?: number;
  cached_tokens?: number;
}

/** A whole reply or a chunk of one. */
export interface WireReply {
  choices?: { message?: Turn; delta?: Turn; finish_reason?: string | null; usage?: Usage | null }[] | null;
  usage?: Usage | null;
  error?: unknown;
}

interface OpenCall extends CallExtra {
  given: WireCall;
  name: string;
  text: string;
}

/** Rewrites a plain reply as OpenAI would have sent it. */
export function repairReply(reply: WireReply, dialect: Dialect): object {
  const choices = reply.choices?.map(({ message = {}, ...choice }) => {
    const calls = message.tool_calls?.map((call) => ({
      ...call,
      id: call.id || newCallId(),
      function: { ...call.function, arguments: argumentText(call) },
    }));
    const call_extras = keepExtras(calls?.map(({ id, extra_content }) => ({ id, extra: extra_content })) ?? []);
    return { ...choice, message: { ...repairTurn(message, dialect), tool_calls: calls, call_extras } };
  });
  return { ...reply, choices, usage: usageOf(reply) };
}

/**
 * Rewrites a stream as OpenAI would have sent it. The finish reason, the usage and the calls' extras come once, at the
 * end, because LangChain joins or adds up whatever a provider repeats.
 */
export async function* repairStream(chunks: AsyncIterable<WireReply>, dialect: Dialect): AsyncGenerator<object> {
  const calls: OpenCall[] = [];
  let last: WireReply | undefined;
  let usage: Usage | undefined;
  let finish_reason: string | undefined;
  for await (const chunk of chunks) {
    const choice = chunk.choices?.[0];
    last = { ...last, ...chunk, usage: undefined };
    usage = usageOf(chunk) ?? usage;
    finish_reason = choice?.finish_reason || finish_reason;
    if (!choice?.delta) continue;
    const tool_calls = choice.delta.tool_calls?.map((piece) => placePiece(piece, calls));
    const delta = { ...repairTurn(choice.delta, dialect), tool_calls };
    yield { ...last, choices: [{ ...choice, delta, finish_reason: null }] };
  }
  if (!last) return;
  const delta = { role: "assistant", call_extras: keepExtras(calls) };
  yield { ...last, choices: [{ index: 0, delta, finish_reason }] };
  if (usage) yield { ...last, choices: [], usage };
}

function repairTurn({ reasoning, reasoning_content, ...turn }: Turn, dialect: Dialect): object {
  const renamed = typeof reasoning === "string" && reasoning !== "" && !reasoning_content;
  // A server that writes `reasoning` also reads it back under that name.
  if (renamed && dialect.reasoningField && !dialect.reasoningRequired) dialect.reasoningField = "reasoning";
  return { ...turn, role: "assistant", reasoning_content: (renamed ? reasoning : reasoning_content) || undefined };
}

/** Adds a piece to the call that it belongs to, and returns it numbered from 0, with id and name given only once. */
function placePiece(piece: WireCall, calls: OpenCall[]): object {
  const known = findCall(piece, calls);
  const call = known ?? { id: piece.id || newCallId(), given: piece, name: "", text: "" };
  if (!known) calls.push(call);
  const name = call.name ? undefined : piece.function?.name || undefined;
  const text = argumentText(piece);
  call.name ||= name ?? "";
  call.text += text;
  if (piece.id) call.given = { ...call.given, id: piece.id };
  if (piece.extra_content) call.extra = { ...call.extra, ...piece.extra_content };
  const head = known ? {} : { id: call.id, type: "function" };
  return { index: calls.indexOf(call), ...head, function: { name, arguments: text } };
}

/** Providers leave out the index or the id, or give every call the same one. Where both fail, the name decides. */
function findCall({ id, index, function: named }: WireCall, calls: readonly OpenCall[]): OpenCall | undefined {
  const candidates = calls.filter(({ given }) => index == null || (given.index ?? 0) === index);
  const latest = candidates.at(-1);
  if (id)
    return candidates.find(({ given }) => given.id === id) ?? (latest?.given.id || named?.name ? undefined : latest);
  if (!named?.name || !latest?.name) return latest;
  // The same name at the same index may be a repeat. Joined, its arguments do not parse, so nothing runs twice.
  return named.name !== latest.name || (index == null && parseJson(latest.text) !== undefined) ? undefined : latest;
}

function usageOf(reply: WireReply): Usage | undefined {
  const usage = reply.usage ?? reply.choices?.[0]?.usage;
  if (!usage) return undefined;
  const { prompt_tokens = 0, completion_tokens = 0, total_tokens = prompt_tokens + completion_tokens } = usage;
  const cached_tokens = usage.prompt_cache_hit_tokens ?? usage.cached_tokens;
  const prompt_tokens_details = { cached_tokens, ...usage.prompt_tokens_details };
  // Gemini counts its thinking in the total alone.
  const thinking = total_tokens - prompt_tokens - completion_tokens;
  const output =
    thinking > 0
      ? { completion_tokens: completion_tokens + thinking, completion_tokens_details: { reasoning_tokens: thinking } }
      : { completion_tokens };
  return { ...usage, prompt_tokens, total_tokens, prompt_tokens_details, ...output };
}

function argumentText(call: WireCall): string {
  const given = call.function?.arguments ?? "";
  return typeof given === "string" ? given : JSON.stringify(given);
}

const keepExtras = (calls: readonly CallExtra[]): CallExtra[] | undefined =>
  calls.some(({ extra }) => extra) ? calls.map(({ id, extra }) => ({ id, extra })) : undefined;

const newCallId = () => `call_${randomUUID().replaceAll("-", "")}`;
