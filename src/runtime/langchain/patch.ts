import {
  type BaseMessage,
  type BaseMessageLike,
  coerceMessageLikeToMessage,
  ToolMessage,
} from "@langchain/core/messages";
import type { Patch } from "../../journal/entries.js";
import { REMOVE_ALL } from "../../journal/transcript.js";
import { UserFixableError } from "../../util/errors.js";
import { asWholeMessage, callsOf, identified, withFields } from "../messages.js";
import type { Run } from "../run.js";
import type { Graph } from "./node.js";

type Patcher = Pick<Graph, "state"> & { run: Pick<Run, "thread" | "copies"> };

/** Turns state updates, in any form that LangChain accepts, into a patch for the journal. Changes nothing itself. */
export async function patchOf({ run, state }: Patcher, ...updates: Record<string, unknown>[]): Promise<Patch> {
  const given = updates.flatMap(({ messages }) => (messages == null ? [] : [messages].flat())) as BaseMessageLike[];
  const messages = messagesToMerge(run, given);
  let values: Record<string, unknown> = {};
  for (const update of updates)
    values = { ...values, ...(await state.reduce({ ...run.thread.values, ...values }, update)) };
  return { messages, ...state.split(values) };
}

/** The part of `patchOf` that concerns messages. */
export function messagesToMerge({ thread, copies }: Patcher["run"], given: readonly BaseMessageLike[]): BaseMessage[] {
  const messages = given.map((message) =>
    copies.reclaim(identified(asWholeMessage(coerceMessageLikeToMessage(message)))),
  );
  const removals = messages.filter(({ type }) => type === "remove");
  // Hooks often hand back the whole transcript, and only what differs belongs in the journal.
  if (removals.length === 0) return messages.filter((message) => thread.transcript.get(message.id) !== message);

  const exists = (id: string | undefined) =>
    id === REMOVE_ALL ||
    thread.transcript.get(id) ||
    messages.some((other) => other.id === id && other.type !== "remove");
  const missing = removals.find(({ id }) => !exists(id));
  if (missing)
    throw new UserFixableError(`Attempting to delete a message with an ID that doesn't exist ('${missing.id}')`);
  return messages;
}

/**
 * A request's messages, which hooks may give in any form. A call or a result that they built anew gets the id of the
 * one that it stands for, since compaction goes by ids.
 */
export function recognised(given: readonly BaseMessageLike[], transcript: readonly BaseMessage[]): BaseMessage[] {
  const keyOf = (message: BaseMessage) =>
    ToolMessage.isInstance(message) ? `result ${message.tool_call_id}` : callsOf(message)[0]?.id;
  const messages = given.map(coerceMessageLikeToMessage);
  if (messages.every((message) => message.id ?? !keyOf(message))) return messages;
  const ids = new Map<string | undefined, (string | undefined)[]>();
  for (const message of transcript) ids.set(keyOf(message), [...(ids.get(keyOf(message)) ?? []), message.id]);
  ids.delete(undefined);
  // From the end, because providers reuse call ids and hooks drop the oldest messages.
  const withId = (message: BaseMessage) => {
    const id = ids.get(keyOf(message))?.pop();
    return id && !message.id ? withFields(message, { id }) : message;
  };
  return messages.reverse().map(withId).reverse();
}
