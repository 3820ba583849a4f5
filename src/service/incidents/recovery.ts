import type { Selectable } from "kysely";
import type { InternalDiagnoser } from "../../diagnosis/internal.js";
import { type Checked, cannotTell, checkRecovery } from "../../diagnosis/recovery/check.js";
import { redact } from "../../evidence/redact.js";
import { truncate } from "../../evidence/text.js";
import type { Journal } from "../../journal/journal.js";
import { post } from "../../journal/sql/inbox.js";
import { insertOutputs } from "../../journal/sql/outputs.js";
import type { AgentLogger } from "../../runtime/events.js";
import { messageOf } from "../../util/errors.js";
import type { Outbox } from "../chat/outbox.js";
import { asJournal, type Tables } from "../store/tables.js";
import type { WorkStore } from "../store/work-store.js";

type Row = Selectable<Tables["oncall_recoveries"]>;

interface Parts {
  journal: Journal;
  store: WorkStore;
  outbox: Outbox;
  diagnoser: Pick<InternalDiagnoser, "look">;
  /** How long to wait before each look. */
  waitsMs: readonly number[];
  logger: AgentLogger;
}

/** A last look that has stored nothing by then was lost with its process. */
const LOST_AFTER_MS = 60_000;
const MAX_ERROR_CHARS = 300;

/**
 * Looks again at the incidents that may be over. It tells of a recovery at once, and of anything else after the last look,
 * so that a fix has time to work. The row alone says what is due, so any replica may take the next look.
 */
export class RecoveryChecks {
  readonly #parts: Parts;
  readonly #stopped = new AbortController();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** One thread after another, so that a storm of resolutions does not become one of queries. */
  async lookAtDue(): Promise<void> {
    const { store, waitsMs } = this.#parts;
    const [firstWait] = waitsMs;
    if (firstWait === undefined) return;
    const due = store.db
      .selectFrom("oncall_recoveries")
      .selectAll()
      .where("due_at", "<=", Date.now())
      .where(({ eb, or }) => or([eb("looks", ">", 0), eb("due_at", "<=", Date.now() - firstWait)]));
    for (const row of await due.orderBy("due_at").execute()) {
      if (!this.#stopped.signal.aborted && (await this.#claim(row))) await this.#look(row, firstWait / 2);
    }
  }

  stop(): void {
    this.#stopped.abort();
  }

  /** The look is counted before it is taken, so that one which crashes its process is not taken for ever. */
  async #claim(row: Row): Promise<boolean> {
    const looks = row.looks + 1;
    const due_at = Date.now() + (this.#parts.waitsMs[looks] ?? LOST_AFTER_MS);
    const claim = this.#update(row).where("looks", "=", row.looks).set({ looks, due_at });
    return (await claim.executeTakeFirstOrThrow()).numUpdatedRows > 0;
  }

  async #look(row: Row, quietMs: number): Promise<void> {
    const { journal, diagnoser, waitsMs, logger } = this.#parts;
    const { thread_id: threadId, occasion: trigger, fixed_at: fixedAt, looks } = row;
    const { signal } = this.#stopped;
    if (looks > waitsMs.length) return this.#conclude(row, cannotTell(trigger, "the service failed at each last look"));

    const look = async () =>
      checkRecovery(diagnoser, await journal.peek(threadId), { trigger, fixedAt, quietMs }, signal);
    const checked = await look().catch((error) => {
      const why = `the look failed (${truncate(redact(messageOf(error)), MAX_ERROR_CHARS)})`;
      if (!signal.aborted) logger.warn({ threadId }, `A recovery check could not tell: ${why}.`);
      return { ...cannotTell(trigger, why), isFinal: false };
    });
    // A look that a shutdown cut off is left to the next process.
    if (signal.aborted) return void (await this.#update(row).set({ looks, due_at: row.due_at }).execute());
    const isLast = looks + 1 >= waitsMs.length;
    if (isLast || checked.isFinal || checked.check.outcome === "recovered") await this.#conclude(row, checked);
  }

  async #conclude(row: Row, { check, outputs }: Checked): Promise<void> {
    const { store, outbox, journal } = this.#parts;
    if (!(await journal.thread(row.thread_id))) return;
    await store.transact(async (trx, lock) => {
      const thread = await lock(row.thread_id);
      const ending = this.#update(row, trx).set({ due_at: null, outcome: check.outcome });
      if ((await ending.executeTakeFirstOrThrow()).numUpdatedRows === 0n) return;
      const id = `recovery-${row.fixed_at}`;
      await insertOutputs(asJournal(trx), thread.id, outputs);
      if (thread.entries > 0) await post(asJournal(trx), thread.id, { type: "recovery_checked", id, check });
      await outbox.put(thread, id, { type: "recovery", title: thread.labels.title ?? thread.title, check });
      await outbox.refreshReports(thread);
      // A thread that was given up cannot take its mail in, and must not be tried again.
      if (!thread.labels.continuedIn) await thread.open();
    });
  }

  /** The row, unless another replica has concluded it, or a later write or alert has taken its place. */
  #update({ thread_id, fixed_at }: Row, db = this.#parts.store.db) {
    return db
      .updateTable("oncall_recoveries")
      .where("thread_id", "=", thread_id)
      .where("fixed_at", "=", fixed_at)
      .where("due_at", "is not", null);
  }
}
