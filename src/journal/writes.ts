import type { Call, Entry, Mail, OpenWrite, ToolResultData, UnsettledWrite } from "./entries.js";

/**
 * Folds one entry into a thread's open writes. A write is open from its start until a result says how it ended, or,
 * if none does, until a person has settled it. Neither a new turn nor a fork closes it.
 */
export function trackWrites(writes: readonly OpenWrite[], entry: Entry, runId: string): readonly OpenWrite[] {
  switch (entry.type) {
    case "tool_started": {
      const { id, call, at, by, known } = entry;
      // Middleware may try a call again, and the tries share one result.
      const others = by ? writes : writes.filter((write) => !isRunning(write, call.id));
      return [...others, { id, call, at, by, known, runId, running: true }];
    }
    case "tool_result": {
      const write = writes.findLast((open) => isAnsweredBy(open, entry));
      if (!write) return writes;
      if (entry.outcome !== "unknown") return writes.filter((open) => open !== write);
      const resultId = entry.by ? undefined : resultOf(entry)?.id;
      return writes.map((open) => (open === write ? { ...write, running: false, resultId } : open));
    }
    case "interrupted":
      return writes.filter((write) => !isRunning(write, entry.restarts, entry.by));
    case "run_started":
    case "run_resumed":
    case "run_ended":
      return cutOff(writes);
    case "settled":
      return writes.filter(({ id }) => id !== entry.writeId);
    case "continued":
      return entry.unsettled;
    case "forked":
      // A fork of format 1 lists the other branches' writes with no id.
      if (!entry.unsettled) return cutOff([...writes, ...unknownOnOtherBranches(entry, writes)]);
      // A branch that begins inside a write tells its model that the outcome is unknown, whatever came of it elsewhere.
      return cutOff([
        ...entry.unsettled,
        ...writes.filter(({ id, running }) => running && !hasId(entry.unsettled, id)),
      ]);
    default:
      return writes;
  }
}

/** The writes that are still open after these entries. */
export const openWritesOf = (entries: readonly Entry[]) =>
  entries.reduce<readonly OpenWrite[]>((writes, entry) => trackWrites(writes, entry, ""), []);

/** The writes as they stand once no run is left to report on them. */
export const cutOff = (writes: readonly OpenWrite[]): readonly OpenWrite[] =>
  writes.some(({ running }) => running) ? writes.map((write) => ({ ...write, running: false })) : writes;

/** A person's word counts while it is still in the inbox, which a thread that is given up never empties. */
export const withoutSettled = (writes: readonly OpenWrite[], inbox: readonly Mail[]): readonly OpenWrite[] =>
  writes.filter((write) => !inbox.some(({ id }) => id === settlementId(write.id)));

/** The writes that wait for a person's word, as that person sees them. */
export const unsettledOf = (writes: readonly OpenWrite[]): UnsettledWrite[] =>
  writes.flatMap(({ id, call, at, running }) => (running ? [] : { id, tool: call.name, args: call.args, at }));

/** The message that answers the call. A tool's command may bring others with it. */
export const resultOf = ({ call, messages }: ToolResultData) =>
  messages?.find((message) => "tool_call_id" in message && message.tool_call_id === call.id);

/** The same for two calls that differ only in the order of their keys. */
export const signatureOf = ({ name, args }: Omit<Call, "id">) => `${name} ${JSON.stringify(inKeyOrder(args))}`;

function inKeyOrder(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(inKeyOrder);
  const keys = Object.keys(value).sort();
  return { keys, values: keys.map((key) => inKeyOrder(Reflect.get(value, key))) };
}

const hasId = (writes: readonly OpenWrite[] | undefined, id: string) => writes?.some((write) => write.id === id);

const isRunning = ({ running, by, call }: OpenWrite, callId: string | undefined, subagent?: string) =>
  running && by === subagent && call.id === callId;

/** Providers reuse call ids, so only a result that says "unknown" again can belong to a write that was cut off. */
function isAnsweredBy({ running, resultId, by, call }: OpenWrite, result: ToolResultData): boolean {
  const isWaiting = running || (result.outcome === "unknown" && !resultId);
  if (!isWaiting || by !== result.by || call.id !== result.call.id) return false;
  // Sub-agents of one name run side by side, each with call ids of its own.
  return !by || signatureOf(call) === signatureOf(result.call);
}

function unknownOnOtherBranches({ id, at, writes }: Entry & { type: "forked" }, own: readonly OpenWrite[]) {
  const isOwn = (call: Call) => own.some((write) => signatureOf(write.call) === signatureOf(call));
  return writes.flatMap(({ call, outcome }, index) =>
    outcome === "unknown" && !isOwn(call) ? { id: `${id}-${index}`, call, at, runId: "", running: false } : [],
  );
}

/** A write is settled once, so the word on it has one id, as mail and as an entry. */
export const settlementId = (writeId: string) => `settled-${writeId}`;
