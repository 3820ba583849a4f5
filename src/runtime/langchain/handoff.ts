import { type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { CommandLike } from "../middleware.js";
import { commandWith, fieldsOf, ParentCommand } from "./langgraph.js";

/** Of a command for the graph around the agent, what the agent's own thread takes: the call's result. */
export function resultIn({ update }: CommandLike, callId: string): Record<string, unknown> {
  const messages = [fieldsOf(update).messages ?? []].flat();
  const result = messages.findLast((message) => ToolMessage.isInstance(message) && message.tool_call_id === callId);
  return { messages: result ? [result] : [] };
}

/**
 * The error that takes a handoff to the node with this namespace. A handoff tool passes on the transcript as it saw it,
 * so the results that its reply's other calls have got since are added.
 */
export function handoffTo(namespace: unknown, command: CommandLike, transcript: readonly BaseMessage[]): Error {
  const fields = fieldsOf(command.update);
  const given = [fields.messages ?? []].flat() as BaseMessage[];
  const reply = transcript.findLastIndex(({ type }) => type === "ai");
  const start = given.findLastIndex(({ id }) => id === transcript[reply]?.id);
  const answered = new Set(given.slice(start).map((message) => Reflect.get(message, "tool_call_id")));
  const missing = transcript.slice(reply + 1).filter((message) => !answered.has(Reflect.get(message, "tool_call_id")));
  const update = start < 0 || missing.length === 0 ? command.update : { ...fields, messages: [...given, ...missing] };
  return new ParentCommand(commandWith(command, { update, graph: String(namespace ?? "") }));
}
