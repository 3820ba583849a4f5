import { decode, encode, type Json, unknownToUs } from "./codec.js";
import type { Entry, Patch } from "./entries.js";

/** Of the tables and the entries in them. Each format has its migration, and its fixtures in the tests. */
export const FORMAT_VERSION = 4;

export const ENTRY_TYPES: Readonly<Record<Entry["type"], true>> = {
  run_started: true,
  run_resumed: true,
  run_ended: true,
  update: true,
  reply: true,
  spend: true,
  tool_started: true,
  tool_result: true,
  settled: true,
  continued: true,
  approval_requested: true,
  approval_decided: true,
  interrupted: true,
  compacted: true,
  narrowed: true,
  guarded: true,
  tool_running: true,
  steered: true,
  note: true,
  model_changed: true,
  delegated: true,
  request: true,
  forked: true,
  verdict: true,
  recovery_checked: true,
};

export function encodeEntry(entry: Entry): Json {
  const { transient: _, values, ...rest } = entry as Entry & Patch;
  for (const [key, value] of Object.entries(values ?? {})) encode(value, `the state field "${key}"`);
  return encode(Object.fromEntries(Object.entries({ ...rest, values }).filter(([, field]) => field !== undefined)));
}

export function decodeEntry(json: Json): Entry {
  const entry = decode(json) as Entry;
  if (!Object.hasOwn(ENTRY_TYPES, entry.type)) throw unknownToUs("an entry of type", entry.type);
  return { ...entry, parentId: entry.parentId };
}
