import { type Entry, isAside } from "../../journal/entries.js";
import { Journal } from "../../journal/journal.js";
import type { Hold } from "../../journal/sql/holds.js";
import { openLog } from "../../journal/sql/log.js";
import type { Tables } from "../../journal/sql/schema.js";
import { type Batch, recordingStore, type ThreadLog } from "../../journal/store.js";
import { isForRun, Thread } from "../../journal/thread.js";
import { TransientError } from "../../util/errors.js";
import { yieldToRequests } from "../event-loop.js";

/** Long enough for a holder that is about to release. A holder that stays looks for new work before it releases. */
const PATIENCE_MS = 300;

/** Takes the thread's lock, and reads nothing of it. Undefined when another has the lock. */
export async function tryHold(journal: Journal, threadId: string): Promise<Hold | undefined> {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
  try {
    return await Journal.holdsOf(journal).take(threadId, patience.signal);
  } catch (error) {
    if (error === patience.signal.reason) return undefined;
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

/** A thread whose lock a worker holds across several runs. */
export class HeldThread {
  readonly id: string;
  /** Who asked for the turn that is about to begin. */
  asker: string | undefined;
  onWrite: ((entries: readonly Entry[]) => void) | undefined;
  /** Why nothing more is written. The journal then shows a run that was cut off, and the next holder resumes it. */
  cutOffBy: Error | undefined;
  /** Aborting it cancels the present run, and the journal says so. */
  run = new AbortController();
  readonly #store: ReturnType<typeof recordingStore>;
  /** The outputs that the present run has stored or read. Its first look and each of its reports go through them all. */
  readonly #outputs = new Map<string, string | undefined>();
  #draining = false;

  private constructor(log: ThreadLog) {
    this.id = log.threadId;
    this.#store = recordingStore(log);
  }

  static async read(journal: Journal, threadId: string, hold: Hold): Promise<HeldThread> {
    return new HeldThread(await openLog(Journal.databaseOf<Tables>(journal), threadId, hold));
  }

  /** The stored entries of all branches. */
  get entries(): readonly Entry[] {
    return this.#store.entries;
  }

  get isFirstRun(): boolean {
    return this.entries.filter(({ type }) => type === "run_started").length === 1;
  }

  thread(leafId?: string): Thread {
    return new Thread(this.log(), leafId);
  }

  /** A log for one run or one reader. Releasing that log does not release the lock. */
  log(): ThreadLog {
    const log = this.#store.open();
    const { outside } = log;
    const inbox = async () => {
      const messages = (await outside?.inbox()) ?? [];
      // Messages are hidden from a run that has ended, or it would start the next turn without the worker's limits.
      const last = this.entries.findLast((entry) => !isAside(entry));
      return last?.type === "run_ended" ? messages.filter((message) => !isForRun(message)) : messages;
    };
    return {
      ...log,
      outside: outside && { ...outside, inbox },
      readEvidence: (id) => this.#readEvidence(log, id),
      write: (batch) => this.#write(log, batch),
    };
  }

  /** Prepares the next run, and returns its signal. */
  beginRun(): AbortSignal {
    this.#outputs.clear();
    this.run = new AbortController();
    return this.run.signal;
  }

  /** The process is about to end, so a write that began now might be cut in two. The run stops before one. */
  drain(): void {
    this.#draining = true;
  }

  cutOff(why: Error = new TransientError("The service is stopping.")): void {
    this.cutOffBy ??= why;
    this.run.abort(why);
  }

  async #readEvidence(log: ThreadLog, id: string): Promise<string | undefined> {
    if (!this.#outputs.has(id)) this.#outputs.set(id, await log.readEvidence(id));
    await yieldToRequests();
    return this.#outputs.get(id);
  }

  async #write(log: ThreadLog, batch: Batch): Promise<void> {
    if (this.#draining && batch.entries.some(({ type }) => type === "tool_started")) this.cutOff();
    if (this.cutOffBy) throw this.cutOffBy;
    const { asker: from } = this;
    const entries = batch.entries.map((entry) => (entry.type === "run_started" && from ? { ...entry, from } : entry));
    await log.write({ ...batch, entries }).catch((error) => {
      this.cutOff(error);
      throw error;
    });
    for (const [id, text] of batch.evidence) this.#outputs.set(id, text);
    this.onWrite?.(entries);
    await yieldToRequests();
  }
}
