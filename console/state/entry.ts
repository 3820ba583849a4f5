import type { Entry as StoredEntry } from "../../src/journal/entries.js";
import type { PlainEntry, PlainMessage } from "../../src/service/api/view.js";

export type Entry = PlainEntry;

export type EntryOf<Type extends Entry["type"]> = Extract<Entry, { type: Type }>;

/** For the journal's own folds, which read nothing of a message that the plain form lacks. */
export const asStored = (entry: Entry) => entry as unknown as StoredEntry;

export const textOf = (message: PlainMessage | undefined): string => message?.text ?? "";

export const resultTextOf = ({ call, messages }: EntryOf<"tool_result">): string =>
  textOf(messages?.find(({ tool_call_id }) => tool_call_id === call.id));
