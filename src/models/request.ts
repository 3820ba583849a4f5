import type { BaseMessage } from "@langchain/core/messages";
import { convertMessagesToCompletionsMessageParams } from "@langchain/openai";
import type { Dialect } from "./presets.js";
import type { CallExtra } from "./reply.js";

export type Body = Record<string, unknown>;

/** Words a request as `dialect` wants it. */
export function shapeRequest(params: Body, history: readonly BaseMessage[], dialect: Dialect): Body {
  const { max_tokens, max_completion_tokens, tool_choice, parallel_tool_calls, stream_options, ...rest } = params;
  const { outputLimitField } = dialect;
  return {
    ...rest,
    messages: history.flatMap((message) => toWire(message, dialect)),
    ...(outputLimitField
      ? { [outputLimitField]: max_completion_tokens ?? max_tokens }
      : { max_tokens, max_completion_tokens }),
    ...(rest.tools !== undefined && { parallel_tool_calls, tool_choice: dialect.toolChoice ? tool_choice : undefined }),
    ...(dialect.streamUsage && { stream_options }),
  };
}

/** LangChain's conversion, and the state of an assistant's turn that it leaves out. */
function toWire(message: BaseMessage, { reasoningField, reasoningRequired }: Dialect): object[] {
  // With no model name, the system prompt keeps the role `system`, which every provider takes.
  return convertMessagesToCompletionsMessageParams({ messages: [message] }).map((wire) => {
    if (wire.role !== "assistant") return wire;
    const reasoning = reasoningOf(message) || (reasoningRequired ? "" : undefined);
    const extras = (message.additional_kwargs.call_extras ?? []) as CallExtra[];
    const calls = wire.tool_calls?.map((call, position, all) => {
      // By position where the runtime had to replace the id.
      const saved =
        extras.find(({ id }) => id === call.id) ?? (extras.length === all.length ? extras[position] : undefined);
      return { ...call, extra_content: saved?.extra };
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
  if (/reasoning_content.{0,80}(passed back|missing)|missing.{0,20}reasoning_content/i.test(complaint)) {
    return { reasoningField: "reasoning_content", reasoningRequired: true };
  }
  if (dialect.reasoningField && new RegExp(`['"\`.]${dialect.reasoningField}\\b`).test(complaint)) {
    return { reasoningField: undefined };
  }
  return undefined;
}
