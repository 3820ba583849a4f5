import type { BaseMessage } from "@langchain/core/messages";
import type { PastIncident } from "./aftermath.js";
import type { ChangeEvents } from "./change-events.js";
import type { Decided, Entry, Mail } from "./entries.js";
import type { Progress } from "./progress.js";
import type { ThreadQuery, ThreadSummary } from "./summary.js";

/** The fold of a thread's entries. */
export interface Snapshot {
  messages: readonly BaseMessage[];
  values: Readonly<Record<string, unknown>>;
  /** Missing for a thread that another agent wrote. */
  progress?: Progress | undefined;
}

/** One thread in a store, locked by its holder until `release`. */
export interface ThreadLog {
  readonly threadId: string;
  /** What `entries` build on, from a store that keeps snapshots. */
  readonly base?: Snapshot | undefined;
  /** Those of all branches, in the order that they were written. The last one ends the current branch. */
  readonly entries: readonly Entry[];
  /** Only in a store that other processes share. */
  readonly outside?: Outside | undefined;
  /** Whether the thread outlives this run, so that the run can be suspended. */
  readonly durable: boolean;
  /** Nobody reads it but the `Thread` that its run has, so nothing needs to be written. */
  readonly endsWithRun?: true;
  /** Another run held the thread when this one asked for it. */
  readonly waited: boolean;
  /** Resolves once all of it is stored. Calls do not overlap. */
  write(batch: Batch): Promise<void>;
  readEvidence(id: string): Promise<string | undefined>;
  release(): Promise<void>;
}

/** What reaches a thread without its lock. */
interface Outside {
  /** Oldest first. Mail leaves the inbox in the same transaction that writes an entry with its id. */
  inbox(): Promise<Mail[]>;
  /** The first decision on a request that has been written. If there is none yet, `proposal` becomes it. */
  decide(approvalId: string, proposal?: Decided): Promise<Decided | undefined>;
}

export interface Batch {
  entries: readonly Entry[];
  /** Whole outputs, by evidence id. */
  evidence: ReadonlyMap<string, string>;
  /** The thread after `entries`. It changes with the next append, so a store copies what it needs before it awaits. */
  snapshot: Required<Snapshot>;
}

/** A thread that is kept nowhere but here. It may start with entries and outputs, such as those of an export. */
export function memoryLog(threadId: string, entries: readonly Entry[] = [], outputs?: ReadonlyMap<string, string>) {
  const stored = new Map(outputs);
  const log: ThreadLog = {
    threadId,
    entries,
    durable: false,
    waited: false,
    async write({ evidence }) {
      for (const [id, text] of evidence) stored.set(id, text);
    },
    readEvidence: async (id) => stored.get(id),
    async release() {},
  };
  return log;
}

/** Lets one log serve several runs and readers in turn. It keeps what they write, and leaves the lock to its caller. */
export function recordingStore(log: ThreadLog) {
  const entries = [...log.entries];
  const open = (): ThreadLog => ({
    ...log,
    waited: false,
    entries: [...entries],
    async write(batch) {
      await log.write(batch);
      for (const entry of batch.entries) entries.push(entry);
    },
    async release() {},
  });
  return { entries: entries as readonly Entry[], open };
}

export interface WriteStop {
  by?: string | undefined;
  reason?: string | undefined;
  at: number;
}

/** Where threads outlive their runs. */
export interface ThreadStore {
  /** Takes the thread's lock, waiting for it if need be, and then reads the thread. */
  hold(threadId: string, signal?: AbortSignal): Promise<ThreadLog>;
  /** Reads the thread as it stands, without its lock. Writing to what it returns fails. */
  peek(threadId: string): Promise<ThreadLog>;
  /** Who stopped all writes on this store and why, while they are stopped. */
  writesStopped(): Promise<WriteStop | undefined>;
  /** The changes that pipelines have reported, in a store that keeps them. */
  changeEvents?: ChangeEvents;
  /** A diagnosis recalls past incidents through these two methods, in a store that has them. */
  pastIncidents?(key: string): Promise<PastIncident[]>;
  threads?(query: ThreadQuery): Promise<{ threads: ThreadSummary[] }>;
}
