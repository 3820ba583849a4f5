import { randomBytes } from "node:crypto";
import type { BaseMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import type { Progress } from "../../journal/progress.js";
import type { Snapshot, ThreadLog } from "../../journal/store.js";
import { cutOff } from "../../journal/writes.js";
import { UserFixableError } from "../../util/errors.js";
import { isPlain } from "../../util/json.js";
import { KeyedLock } from "../../util/keyed-lock.js";
import { callsOf, identified } from "../messages.js";
import { CHECKPOINT_FORMAT } from "./langgraph.js";
import type { StateFields } from "./state.js";

type Versions = Record<string, number | string>;

interface Checkpoint {
  v: number;
  id: string;
  ts: string;
  channel_values: Record<string, unknown>;
  channel_versions: Versions;
  versions_seen: Record<string, Versions>;
}

export interface CheckpointTuple {
  config: RunnableConfig;
  checkpoint: Checkpoint;
  metadata?: object;
  parentConfig?: RunnableConfig;
}

/** The part of LangGraph's `BaseCheckpointSaver` that we use. */
export interface Checkpointer {
  getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined>;
  list(config: RunnableConfig, options?: object): AsyncIterable<CheckpointTuple>;
  put(config: RunnableConfig, checkpoint: Checkpoint, metadata: object, newVersions: Versions): Promise<RunnableConfig>;
  getNextVersion(current: number | string | undefined): number | string;
}

export interface Address {
  thread_id: string;
  checkpoint_ns: string;
  checkpoint_id?: string | undefined;
}

/** Our private channel. `messages` and the state's fields stay where LangChain's own readers look for them. */
const CHANNEL = "__oncall_harness";

interface PrivateChannel {
  version: 1 | 2;
  /** A saver may carry a channel over into a checkpoint that another agent wrote, where it would be stale. */
  checkpointId: string;
  progress: Progress;
}

export function snapshotOf({ checkpoint }: CheckpointTuple, state: StateFields): Snapshot {
  const { messages = [], [CHANNEL]: channel, ...values } = checkpoint.channel_values;
  const own = channel as PrivateChannel | undefined;
  return {
    messages: (messages as BaseMessage[]).map(identified),
    values: state.tracked(values),
    progress: own?.checkpointId === checkpoint.id ? upgraded(cloneOf(own), messages as BaseMessage[]) : undefined,
  };
}

/** Version 1 had the ids of the writes under way, and the names of the tools with an unknown outcome in that run. */
function upgraded({ version, progress }: PrivateChannel, messages: readonly BaseMessage[]): Progress {
  if (version === 2) return progress;
  const { id: runId, round, uncertainTools } = progress.run as Progress["run"] & { uncertainTools: Set<string> };
  const lastCalls = messages
    .filter(({ type }) => type === "ai")
    .slice(-1)
    .flatMap(callsOf);
  const calls = [
    ...[...uncertainTools].map((name) => ({ id: "", name, args: {} })),
    ...lastCalls.flatMap(({ id = "", name, args }) => (round.started.has(id) ? { id, name, args } : [])),
  ];
  return {
    ...progress,
    openWrites: calls.map((call) => ({ id: call.id || call.name, call, at: 0, runId, running: false })),
  };
}

/**
 * What has happened since an earlier checkpoint cannot be undone, so a branch from it keeps the thread's open writes.
 * It asks anew for each approval, since a late second click also names the checkpoint at which the first was made.
 */
function branchOff({ progress }: Snapshot, { progress: latest }: Snapshot): void {
  if (!progress) return;
  const { round, interrupts } = progress.run;
  for (const waiting of interrupts.values())
    waiting.interrupts = waiting.interrupts.filter(({ id }) => !round.approvals.some((approval) => approval.id === id));
  round.approvals = [];
  progress.openWrites = cutOff(latest?.openWrites ?? progress.openWrites);
  progress.lastEvidence = Math.max(progress.lastEvidence, latest?.lastEvidence ?? 0);
}

/** The checkpoint that a run has written last. */
export interface Head {
  id: string;
  parentId: string | undefined;
  metadata: { source: string; step: number };
}

/** Savers cannot compare and swap, so a thread has one writer at a time in this process. */
const locks = new WeakMap<Checkpointer, KeyedLock>();

/** A thread in a LangGraph checkpointer. Each checkpoint holds the journal's fold, so its size follows the transcript's. */
export async function holdCheckpoint(
  saver: Checkpointer,
  address: Address,
  state: StateFields,
  signal?: AbortSignal,
): Promise<ThreadLog & { head(): Head | undefined }> {
  const { checkpoint_id: wanted, ...thread } = address;
  const lock = locks.get(saver) ?? new KeyedLock();
  locks.set(saver, lock);
  const { waited, release } = await lock.acquire(JSON.stringify(thread), signal);
  try {
    const latest = await saver.getTuple({ configurable: thread });
    const isBranch = Boolean(wanted) && wanted !== latest?.checkpoint.id;
    const start = isBranch ? await saver.getTuple({ configurable: address }) : latest;
    if (isBranch && !start) throw new UserFixableError(`The thread has no checkpoint ${wanted}. See getStateHistory.`);
    const base = start && snapshotOf(start, state);
    if (isBranch && base && latest) branchOff(base, snapshotOf(latest, state));
    // Ids and versions must rise above those of every branch.
    let newest = latest?.checkpoint;
    let parentId = start?.checkpoint.id;
    let head: Head | undefined;
    // Whole outputs are large and never change, so each is put once, in a namespace of its own.
    const evidenceAt = (id: string) => ({
      configurable: { ...thread, checkpoint_ns: `${thread.checkpoint_ns}${CHANNEL}:${id}` },
    });
    return {
      threadId: thread.thread_id,
      base,
      head: () => head,
      entries: [],
      durable: true,
      waited,
      async write({ entries, evidence, snapshot }) {
        const id = nextCheckpointId(newest?.id);
        const channel: PrivateChannel = { version: 2, checkpointId: id, progress: cloneOf(snapshot.progress) };
        const values = { messages: [...snapshot.messages], ...state.tracked(snapshot.values), [CHANNEL]: channel };
        const checkpoint = checkpointOf(saver, id, values, newest);
        const source = entries.some(({ type }) => type === "run_started")
          ? "input"
          : entries.some((entry) => entry.type === "update" && entry.by === "updateState")
            ? "update"
            : "loop";
        const metadata = { source, step: snapshot.progress.graphStep, parents: {} };

        for (const [evidenceId, text] of evidence) {
          const stored = checkpointOf(saver, nextCheckpointId(), { text });
          await saver.put(evidenceAt(evidenceId), stored, metadata, stored.channel_versions);
        }
        await saver.put(
          { configurable: { ...thread, checkpoint_id: parentId } },
          checkpoint,
          metadata,
          checkpoint.channel_versions,
        );
        head = { id, parentId, metadata };
        [newest, parentId] = [checkpoint, id];
      },
      readEvidence: async (id) =>
        (await saver.getTuple(evidenceAt(id)))?.checkpoint.channel_values.text as string | undefined,
      release: async () => release(),
    };
  } catch (error) {
    release();
    throw error;
  }
}

/** Every channel gets a new version, because the Postgres saver ignores a value under a version that it has. */
function checkpointOf(
  saver: Checkpointer,
  id: string,
  values: Record<string, unknown>,
  previous?: Checkpoint,
): Checkpoint {
  // A saver counts in numbers or in strings.
  const [newest] = Object.values(previous?.channel_versions ?? {}).sort((a, b) => (a < b ? 1 : -1));
  const version = saver.getNextVersion(newest);
  const channel_versions = Object.fromEntries(Object.keys(values).map((channel) => [channel, version]));
  return {
    v: CHECKPOINT_FORMAT,
    id,
    ts: new Date().toISOString(),
    channel_values: values,
    channel_versions,
    versions_seen: {},
  };
}

/** From 1582 to 1970, in the 100 ns steps of a UUID. */
const GREGORIAN_OFFSET = 122_192_928_000_000_000n;

/** A UUID of version 6, as LangGraph's are. Savers take the greatest id for the latest, so it must sort after `previous`. */
function nextCheckpointId(previous = ""): string {
  const [, high = "0", middle = "", low = ""] = /^([0-9a-f]{8})-([0-9a-f]{4})-6([0-9a-f]{3})/.exec(previous) ?? [];
  const [earliest, now] = [BigInt(`0x${high}${middle}${low}`) + 1n, BigInt(Date.now()) * 10_000n + GREGORIAN_OFFSET];
  const time = (now > earliest ? now : earliest).toString(16).padStart(15, "0");
  return `${time.slice(0, 8)}-${time.slice(8, 12)}-6${time.slice(12)}-8000-${randomBytes(6).toString("hex")}`;
}

/** Under Jest, `structuredClone` gives a Map or a Set of another class, which a saver would store as `{}`. */
function cloneOf<Value>(value: Value): Value {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(cloneOf) as Value;
  if (value instanceof Map) return new Map(cloneOf([...value])) as Value;
  if (value instanceof Set) return new Set(cloneOf([...value])) as Value;
  if (!isPlain(value)) return structuredClone(value);
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, cloneOf(field)])) as Value;
}
