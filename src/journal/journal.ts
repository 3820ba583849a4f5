import { randomUUID } from "node:crypto";
import { UserFixableError } from "../util/errors.js";
import {
  checkRecovery,
  checkVerdict,
  type PastIncident,
  type RecoveryCheck,
  type StoredFingerprint,
  type Verdict,
} from "./aftermath.js";
import { withdrawal } from "./approvals.js";
import type { ChangeEvent, ChangeEvents } from "./change-events.js";
import { parse, stringify } from "./codec.js";
import type { ApprovalDecision, Mail, Settlement } from "./entries.js";
import { readExport, type ThreadExport, writeExport } from "./export.js";
import { type ForkOptions, forkOf, isGuardedAt, labelsOf } from "./fork.js";
import { searchableIn } from "./indexed.js";
import {
  type ApprovalQuery,
  type ApprovalRequest,
  type DecisionResult,
  decide,
  listApprovals,
} from "./sql/approvals.js";
import { listChangeEvents } from "./sql/change-events.js";
import type { Database } from "./sql/database.js";
import { prepareInsert, readEntries, type StoredEntry } from "./sql/entries.js";
import { indexAftermath, indexFingerprint, listPastIncidents } from "./sql/fingerprints.js";
import { Holds } from "./sql/holds.js";
import { post } from "./sql/inbox.js";
import { listThreads } from "./sql/list.js";
import { openLog } from "./sql/log.js";
import { readOutputs } from "./sql/outputs.js";
import { deleteThread, type PruneOptions, prune } from "./sql/prune.js";
import type { Tables } from "./sql/schema.js";
import { type SettleResult, settleWrite } from "./sql/settle.js";
import { assertId, changeBy, findThread, isId, labelled, lockRow, noSuchThread, updateRow } from "./sql/threads.js";
import { memoryLog, type ThreadLog, type ThreadStore, type WriteStop } from "./store.js";
import type { ThreadQuery, ThreadSummary } from "./summary.js";
import { isForRun, Thread } from "./thread.js";

interface Sender {
  by?: string | undefined;
  /** The sender may not approve writes: the run that takes up the message asks before every one. */
  guest?: boolean | undefined;
  /** A message with an id that the thread has seen is not stored again. It becomes the id of the entry. */
  id?: string | undefined;
}

/** `stored` is false for a message that the thread has had before. */
interface Receipt {
  id: string;
  stored: boolean;
}

export { noSuchThread };

/** Threads in a database that any number of processes share. A method that writes resolves once that is on disk. */
export class Journal implements ThreadStore {
  readonly #database: Database<Tables>;
  readonly #holds: Holds;

  constructor(database: Database<Tables>) {
    this.#database = database;
    this.#holds = new Holds(database);
  }

  /** For the parts of this package that keep tables of their own there. Users get the class as a type only. */
  static databaseOf<Own>(journal: Journal): Database<Own> {
    return journal.#database as unknown as Database<Own>;
  }

  /** For the service, which counts its tries at a thread under the lock, before it reads anything. */
  static holdsOf(journal: Journal): Holds {
    return journal.#holds;
  }

  async hold(threadId: string, signal?: AbortSignal): Promise<ThreadLog> {
    assertId(threadId);
    const hold = await this.#holds.take(threadId, signal);
    try {
      return await openLog(this.#database, threadId, hold);
    } catch (error) {
      await hold.release();
      throw error;
    }
  }

  async peek(threadId: string): Promise<ThreadLog> {
    assertId(threadId);
    return openLog(this.#database, threadId);
  }

  /** A page of threads, the last created first. */
  threads(query: ThreadQuery = {}): Promise<{ threads: ThreadSummary[]; next: string | undefined }> {
    return listThreads(this.#database, query);
  }

  async thread(threadId: string): Promise<ThreadSummary | undefined> {
    return isId(threadId) ? findThread(this.#database, threadId) : undefined;
  }

  /** Merges labels into the thread's, creating it if need be. `undefined` removes one. */
  async label(threadId: string, labels: Readonly<Record<string, string | undefined>>): Promise<void> {
    assertId(threadId);
    await this.#database.db.transaction().execute(async (trx) => {
      const row = await lockRow(trx, threadId);
      await updateRow(trx, row, labelled(row, labels));
    });
  }

  /** The entries of all branches behind sequence number `after`, in the order that they were written. */
  async read(threadId: string, { after = 0 }: { after?: number | undefined } = {}): Promise<StoredEntry[]> {
    const entries = isId(threadId) ? await readEntries(this.#database, threadId, after) : [];
    return entries.map((entry, index) => ({ ...entry, seq: after + index + 1 }));
  }

  /** A tool's whole output, from any branch. */
  async readEvidence(threadId: string, evidenceId: string): Promise<string | undefined> {
    if (!isId(threadId) || !isId(evidenceId)) return undefined;
    const log = await this.peek(threadId);
    const current = await new Thread(log).readEvidence(evidenceId);
    const result = log.entries.find((entry) => entry.type === "tool_result" && entry.evidence?.id === evidenceId);
    if (current !== undefined || !result) return current;
    // It is read at the end of its branch, because middleware may have redacted the result after it was written.
    const fork = log.entries.slice(log.entries.indexOf(result)).find((entry) => entry.type === "forked");
    return new Thread(log, fork?.left).readEvidence(evidenceId);
  }

  /** The requests that can be decided, the first to expire first. */
  async approvals(query: ApprovalQuery = {}): Promise<ApprovalRequest[]> {
    return query.threadId === undefined || isId(query.threadId) ? listApprovals(this.#database.db, query) : [];
  }

  /** Records a decision; the first one wins. A suspended thread acts on it when it is resumed. */
  decide(approvalId: string, decision: ApprovalDecision, { by }: Pick<Sender, "by"> = {}): Promise<DecisionResult> {
    return decide(this.#database.db, approvalId, decision, by);
  }

  /** Says whether a write whose outcome is unknown took effect. The first word holds. It resumes nothing. */
  async settle(threadId: string, writeId: string, settlement: Settlement): Promise<SettleResult> {
    const { result, told } = await settleWrite(this.#database, threadId, writeId, settlement);
    // The settlement is stored. A thread that cannot be read now takes it up when it is next read.
    for (const id of told) await this.#deliver(id).catch(() => {});
    return result;
  }

  /** A message that the run reads before its next step. Writes that have not started are dropped. */
  steer(threadId: string, text: string, { id = randomUUID(), by, guest }: Sender = {}): Promise<Receipt> {
    return this.#post(threadId, { type: "steering", text, id, by, guest });
  }

  /** A message that starts a new turn once the run has answered. */
  followUp(threadId: string, text: string, { id = randomUUID(), by, guest }: Sender = {}): Promise<Receipt> {
    return this.#post(threadId, { type: "follow_up", text, id, by, guest });
  }

  /** An entry for people, which no model sees. */
  note(threadId: string, text: string, { id = randomUUID(), by }: Sender = {}): Promise<Receipt> {
    return this.#post(threadId, { type: "note", text, id, by });
  }

  /** Changes the model of the current branch, from its next step on. */
  setModel(threadId: string, model: string, { id = randomUUID(), by }: Sender = {}): Promise<Receipt> {
    return this.#post(threadId, { type: "model", model, id, by });
  }

  /**
   * Stores a verdict as it is given, and the thread's summary has it at once. `giveVerdict` in `oncall-harness/diagnosis`
   * calls this, after it has masked the texts and noted which report was judged.
   */
  async recordVerdict(
    threadId: string,
    verdict: Verdict,
    { id = randomUUID(), fingerprint }: Pick<Sender, "id"> & { fingerprint?: StoredFingerprint | undefined } = {},
  ): Promise<Receipt> {
    return this.#post(threadId, { type: "verdict", id, verdict: checkVerdict(verdict), fingerprint });
  }

  /** Stores whether the incident is over. The thread's summary has the latest check at once. */
  async recordRecovery(
    threadId: string,
    check: RecoveryCheck,
    { id = randomUUID() }: Pick<Sender, "id"> = {},
  ): Promise<Receipt> {
    return this.#post(threadId, { type: "recovery_checked", id, check: checkRecovery(check) });
  }

  /** The newest threads whose fingerprint has this key, those with a verdict first. */
  pastIncidents(key: string): Promise<PastIncident[]> {
    return listPastIncidents(this.#database.db, key);
  }

  /** Starts a branch behind an earlier entry and makes it the current one. It waits for a run that holds the thread. */
  async fork(threadId: string, options: ForkOptions & { signal?: AbortSignal | undefined }): Promise<{ id: string }> {
    const log = await this.hold(threadId, options.signal);
    try {
      if (log.entries.length === 0) throw noSuchThread(threadId);
      const { id = randomUUID() } = options;
      if (log.entries.some((entry) => entry.id === id)) return { id };
      // This throws for an entry that does not exist, before anything has changed.
      forkOf(log.entries, options);
      const entries = [...log.entries, ...(await leaveBranch(new Thread(log), options.by))];
      const thread = new Thread(log, options.at);
      thread.append(forkOf(entries, options), id);
      if (!thread.progress.run.guarded && isGuardedAt(log.entries, options.at)) thread.append({ type: "guarded" });
      if (options.model) thread.append({ type: "model_changed", model: options.model, from: options.by });
      await thread.flush();
      const labels = labelsOf(thread.entries);
      if (labels.status) await this.label(threadId, labels);
      return { id };
    } finally {
      await log.release();
    }
  }

  async writesStopped(): Promise<WriteStop | undefined> {
    const flags = this.#database.db.selectFrom("oncall_flags").select("data");
    const row = await flags.where("name", "=", "writes_stopped").executeTakeFirst();
    return row && parse<WriteStop>(row.data);
  }

  /** From now on every run on this journal is refused its writes, approved or not. One that has started goes on. */
  async stopWrites({ by, reason }: Omit<WriteStop, "at"> = {}): Promise<void> {
    const data = stringify({ by, reason, at: Date.now() });
    await this.#database.db
      .insertInto("oncall_flags")
      .values({ name: "writes_stopped", data })
      .onConflict((conflict) => conflict.column("name").doUpdateSet({ data }))
      .execute();
  }

  async allowWrites(): Promise<void> {
    await this.#database.db.deleteFrom("oncall_flags").where("name", "=", "writes_stopped").execute();
  }

  /** What was posted to the service's `/webhooks/changes` between two times, the newest first. */
  changeEvents(query: Parameters<ChangeEvents>[0]): Promise<ChangeEvent[]> {
    return listChangeEvents(this.#database.db, query);
  }

  /** Deletes old change events and old threads, but none that a run holds, and returns the threads' ids. */
  prune(options: PruneOptions): Promise<string[]> {
    return prune(this.#database.db, this.#holds, options);
  }

  /** Deletes a thread with its evidence and all that is remembered of it. It refuses one that is held or has an unsettled write. */
  async delete(threadId: string): Promise<void> {
    if (!isId(threadId)) throw noSuchThread(threadId);
    await deleteThread(this.#holds, threadId);
  }

  async export(threadId: string): Promise<ThreadExport> {
    const summary = await this.thread(threadId);
    if (!summary?.entries) throw noSuchThread(threadId);
    const entries = await readEntries(this.#database, threadId);
    const evidence = await readOutputs(this.#database, threadId);
    return writeExport({ threadId, labels: summary.labels, entries, evidence });
  }

  /** Stores a parsed export as a new thread, by default under its old id. */
  async import(document: unknown, options: { threadId?: string | undefined } = {}): Promise<{ threadId: string }> {
    const { labels, entries: given, evidence, threadId: oldId } = readExport(document);
    const { threadId = oldId } = options;
    assertId(threadId);
    const thread = new Thread(memoryLog(threadId, given));
    const length = thread.entries.length;
    // The original may still make its open calls. A fork keeps the copy from making them too.
    if (thread.transcript.openCalls().length > 0) thread.append(forkOf(given, { at: given.at(-1)?.id ?? "" }));
    const entries = [...given, ...thread.entries.slice(length)];
    const insert = prepareInsert(threadId, entries, evidence);

    await this.#database.db.transaction().execute(async (trx) => {
      const row = await lockRow(trx, threadId, given[0]?.at);
      if (row.last_seq > 0) throw new UserFixableError(`Thread "${threadId}" exists. Import it under another id.`);
      await insert(trx, 0);
      await indexFingerprint(trx, row, entries);
      const change = { ...changeBy(row, entries, thread.progress), ...labelled(row, labels) };
      for (const entry of entries) {
        if (entry.type !== "verdict" && entry.type !== "recovery_checked") continue;
        Object.assign(change, await indexAftermath(trx, row, entry));
      }
      await updateRow(trx, row, change, searchableIn(entries));
    });
    return { threadId };
  }

  /** Releases the threads that it holds. A run that is still under way fails at its next write. */
  async close(): Promise<void> {
    await this.#holds.close();
    await this.#database.close();
  }

  async #post(threadId: string, mail: Mail): Promise<Receipt> {
    const stored = await post(this.#database.db, threadId, mail);
    if (!isForRun(mail)) await this.#deliver(threadId);
    return { id: mail.id, stored };
  }

  /** On an idle thread, mail that needs no run becomes entries at once. */
  async #deliver(threadId: string): Promise<void> {
    await this.#holds.ifFree(threadId, async (hold) =>
      new Thread(await openLog(this.#database, threadId, hold)).receive(),
    );
  }
}

/** Ends a run that waits for approval, so that its branch does not go on saying so. Returns the entries that it adds. */
async function leaveBranch(thread: Thread, by: string | undefined) {
  const { length } = thread.entries;
  if (thread.pendingApprovals.length === 0) return [];
  const reason = by ? `${by} forked the thread` : "the thread was forked";
  for (const { id } of thread.pendingApprovals) await thread.conclude(id, withdrawal(reason));
  thread.append({ type: "run_ended", stopReason: "aborted", error: reason });
  await thread.flush();
  return thread.entries.slice(length);
}
