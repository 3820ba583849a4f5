import type { BaseMessage } from "@langchain/core/messages";
import { convertMessagesToCompletionsMessageParams } from "@langchain/openai";
import type { Dialect } from "../presets.js";
import type { CallExtra } from "./reply.js";
import { shapeTurns, type Turn } from "./turns.js";

export type Body = Record<string, unknown>;

/** What Google documents for a call that Gemini did not make. */
const UNSIGNED = { google: { thought_signature: "skip_thought_signature_validator" } };

/** Words a request as `dialect` wants it. */
export function shapeRequest(params: Body, history: readonly BaseMessage[], dialect: Dialect): Body {
  const { max_tokens, max_completion_tokens, tool_choice, parallel_tool_calls, stream_options, ...rest } = params;
  const { outputLimitField } = dialect;
  return {
    ...rest,
    messages: shapeTurns(
      history.flatMap((message) => toWire(message, dialect)),
      dialect,
    ),
    ...(dialect.refusedKeywords.length > 0 && { tools: withoutKeywords(rest.tools, dialect.refusedKeywords) }),
    ...(outputLimitField
      ? { [outputLimitField]: max_completion_tokens ?? max_tokens }
      : { max_tokens, max_completion_tokens }),
    ...(rest.tools !== undefined && { parallel_tool_calls, tool_choice: dialect.toolChoice ? tool_choice : undefined }),
    ...(dialect.streamUsage && { stream_options }),
  };
}

/** LangChain's conversion, and the state of an assistant's turn that it leaves out. */
function toWire(message: BaseMessage, { reasoningField, reasoningRequired, signatureRequired }: Dialect): Turn[] {
  // With no model name, the system prompt keeps the role `system`, which every provider takes.
  return convertMessagesToCompletionsMessageParams({ messages: [message] }).map((wire) => {
    if (wire.role !== "assistant") return wire;
    const reasoning = reasoningOf(message) || (reasoningRequired ? "" : undefined);
    const extras = (message.additional_kwargs.call_extras ?? []) as CallExtra[];
    const calls = wire.tool_calls?.map((call, position, all) => {
      // A call is matched by its position where the runtime had to replace its id.
      const saved =
        extras.find(({ id }) => id === call.id) ?? (extras.length === all.length ? extras[position] : undefined);
      return { ...call, extra_content: saved?.extra ?? (signatureRequired && position === 0 ? UNSIGNED : undefined) };
    });
    return {
      ...wire,
      content: wire.content?.length ? wire.content : "",
      tool_calls: calls?.length ? calls : undefined,
      ...(reasoningField && { [reasoningField]: reasoning }),
    };
  });
}

function reasoningOf({ additional_kwargs, content }: BaseMessage): unknown {
  const blocks = typeof content === "string" ? [] : content.filter(({ type }) => type === "reasoning");
  return additional_kwargs.reasoning_content ?? blocks.map(({ reasoning }) => reasoning).join("");
}

/** The runtime checks arguments against the whole schema, so a keyword that is left out here is only a lost hint. */
function withoutKeywords(tools: unknown, keywords: readonly string[]): unknown {
  const clean = (node: unknown, holdsNames = false): unknown => {
    if (Array.isArray(node)) return node.map((item) => clean(item));
    if (typeof node !== "object" || node === null) return node;
    const kept = Object.entries(node).filter(([key]) => holdsNames || !keywords.includes(key));
    return Object.fromEntries(kept.map(([key, child]) => [key, clean(child, !holdsNames && key === "properties")]));
  };
  return (tools as { function?: Body }[] | undefined)?.map((tool) =>
    tool.function ? { ...tool, function: { ...tool.function, parameters: clean(tool.function.parameters) } } : tool,
  );
}

/** The change of dialect that would get `sent` past the complaint that it met, if there is one. */
export function findAdaptation(complaint: string, sent: Body, dialect: Dialect): Partial<Dialect> | undefined {
  const names = (field: string) => sent[field] !== undefined && complaint.includes(field);
  if (names("stream_options")) return { streamUsage: false };
  if (names("tool_choice")) return { toolChoice: false };
  if (names("max_completion_tokens")) return { outputLimitField: "max_tokens" };
  if (names("max_tokens") && complaint.includes("max_completion_tokens")) {
    return { outputLimitField: "max_completion_tokens" };
  }
  if (!sent.stream && /non-streaming|only supports? stream/i.test(complaint)) return { streamOnly: true };
  if (/system role (is )?not supported/i.test(complaint)) return { systemRole: false };
  if (/roles must alternate|role 'user' after role 'tool'/i.test(complaint)) return { userAfterTool: false };
  if (/missing a thought_signature/i.test(complaint)) return { signatureRequired: true };
  const keywords = [...complaint.matchAll(/Unknown name "([\w$]+)" at 'tools/g)].map(([, keyword = ""]) => keyword);
  if (keywords.length > 0) return { refusedKeywords: [...new Set([...dialect.refusedKeywords, ...keywords])] };
  if (/reasoning_content.{0,80}(passed back|missing)|missing.{0,20}reasoning_content/i.test(complaint)) {
    return { reasoningField: "reasoning_content", reasoningRequired: true };
  }
  if (dialect.reasoningField && new RegExp(`['"\`.]${dialect.reasoningField}\\b`).test(complaint)) {
    return { reasoningField: undefined };
  }
  return undefined;
}
