import type { Entry, ToolResultData } from "../../journal/entries.js";
import { readExport } from "../../journal/export.js";
import { forkOf } from "../../journal/fork.js";
import { memoryLog, recordingStore, type ThreadLog, type ThreadStore } from "../../journal/store.js";
import { Thread } from "../../journal/thread.js";
import { UserFixableError } from "../../util/errors.js";

/** An entry, and how many steps its run had taken by then. */
export type Stepped<Type extends Entry["type"] = Entry["type"]> = Extract<Entry, { type: Type }> & { step: number };

export interface Recording {
  /** The current branch. */
  thread: Thread;
  /** For each run on it, the thread as that run left it. */
  runs: Iterable<Thread>;
  /** Where the replay's own entries go. */
  store: ThreadStore;
}

/** Throws a UserFixableError for anything but a parsed export with a run in it. */
export function readRecording(document: unknown): Recording {
  const { threadId, entries, evidence } = readExport(document);
  const log: ThreadLog = memoryLog(threadId, entries, evidence);
  const thread = new Thread(log);
  const path = thread.entries;
  const starts = path.flatMap(({ type }, index) => (type === "run_started" ? index : []));
  if (starts.length === 0) throw new UserFixableError("The thread's current branch has no run to replay.");

  function* runs() {
    for (const next of [...starts.slice(1), path.length]) yield new Thread(log, path[next - 1]?.id);
  }
  const { lastEvidence } = forkOf(entries, { at: path.at(-1)?.id ?? "" });
  return { thread, runs: runs(), store: storeBeside(thread, lastEvidence) };
}

/** A store in memory. New evidence is numbered on from the recording's, so the ids in recorded turns keep their meaning. */
function storeBeside(recorded: Thread, lastEvidence: number): ThreadStore {
  const start: Entry = { type: "forked", id: "replay", parentId: undefined, at: 0, left: "", writes: [], lastEvidence };
  const own = memoryLog(recorded.id, [start]);
  const readEvidence = async (id: string) => (await own.readEvidence(id)) ?? recorded.readEvidence(id);
  const { open } = recordingStore({ ...own, readEvidence });
  return { hold: async () => open(), peek: async () => open(), writesStopped: async () => undefined };
}

export function withSteps(run: readonly Entry[]): Stepped[] {
  let step = 0;
  return run.map((entry) => {
    if (entry.type === "reply" && !entry.wrapUp) step += 1;
    return { ...entry, step };
  });
}

export const ofType = <Type extends Entry["type"]>(entries: readonly Stepped[], type: Type) =>
  entries.filter((entry): entry is Stepped & Stepped<Type> => entry.type === type);

/** A person, a clock or a crash kept the call from running. No rule decided it, so a replay takes it as given. */
export const wasPrevented = ({ outcome, writesStopped }: ToolResultData): boolean =>
  outcome === "not_executed" || writesStopped === true;
