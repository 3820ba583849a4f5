import pLimit from "p-limit";
import { TransientError } from "../../util/errors.js";
import { type Lock, LockedThread } from "./locked-thread.js";
import type { Db } from "./tables.js";

/** Half of PostgreSQL's pool, so that a storm leaves connections for the runs. */
const MAX_TRANSACTIONS = 5;
const MAX_PENDING = 1_000;

/** The service cannot take on more work now. Nothing was stored. */
export class OverloadedError extends TransientError {
  override name = "OverloadedError";
}

/** Stores incoming work. The work is on disk when a method resolves, and the queue only names the threads that have some. */
export class WorkStore {
  readonly #maxQueued: number;
  readonly #announce: (threadId: string) => void;
  readonly #transactions = pLimit(MAX_TRANSACTIONS);

  constructor(
    readonly db: Db,
    { maxQueued, announce }: { maxQueued: number; announce(threadId: string): void },
  ) {
    this.#maxQueued = maxQueued;
    this.#announce = announce;
  }

  /** Runs `work` in one transaction. After the commit, each thread that it locked is queued for a worker. */
  async transact<Result>(work: (trx: Db, lock: Lock) => Promise<Result>) {
    const touched = new Set<string>();
    if (this.#transactions.pendingCount >= MAX_PENDING)
      throw new OverloadedError("The database is behind. Try again shortly.");
    const result = await this.#transactions(() =>
      this.db.transaction().execute((trx) =>
        work(trx, (threadId) => {
          touched.add(threadId);
          return LockedThread.lock(trx, threadId);
        }),
      ),
    );
    for (const threadId of touched) this.#announce(threadId);
    return result;
  }

  change<Result>(threadId: string, work: (thread: LockedThread) => Promise<Result>): Promise<Result> {
    return this.transact(async (_trx, lock) => work(await lock(threadId)));
  }

  /** Throws when `service.maxQueued` turns are waiting already. */
  async assertCapacity(trx: Db): Promise<void> {
    if ((await this.queued(trx)) < this.#maxQueued) return;
    throw new OverloadedError(`${this.#maxQueued} diagnoses wait to start (service.maxQueued). Try again shortly.`);
  }

  async queued(db = this.db): Promise<number> {
    const query = db.selectFrom("oncall_requests").where("taken_after", "is", null);
    return Number((await query.select(({ fn }) => fn.countAll().as("count")).executeTakeFirstOrThrow()).count);
  }

  async isOpen(threadId: string, db = this.db): Promise<boolean> {
    const row = await db.selectFrom("oncall_served").select("open").where("thread_id", "=", threadId).execute();
    return row[0]?.open === 1;
  }

  /** The open threads, except those that only wait for a person. A worker may already hold one that is `running`. */
  due(): Promise<{ id: string; state: string }[]> {
    return this.db
      .selectFrom("oncall_served as served")
      .innerJoin("oncall_threads as thread", "thread.id", "served.thread_id")
      .select(["thread.id", "thread.state"])
      .where("served.open", "=", 1)
      .where(({ eb, or, exists, ref, selectFrom }) =>
        or([
          eb("thread.state", "<>", "waiting"),
          eb("served.cancelled_by", "is not", null),
          eb("served.published_seq", "<", ref("thread.last_seq")),
          exists(selectFrom("oncall_inbox").select("id").whereRef("thread_id", "=", "thread.id")),
          exists(
            selectFrom("oncall_approvals as approval")
              .select("id")
              .whereRef("approval.thread_id", "=", "thread.id")
              .where("approval.open", "=", 1)
              .where((has) => has.or([has("decided", "is not", null), has("expires_at", "<", Date.now())])),
          ),
        ]),
      )
      .orderBy("thread.updated_at")
      .execute();
  }

  /** Which of these threads someone has cancelled. */
  async cancelled(threadIds: readonly string[]): Promise<{ thread_id: string; cancelled_by: string | null }[]> {
    if (threadIds.length === 0) return [];
    return this.db
      .selectFrom("oncall_served")
      .select(["thread_id", "cancelled_by"])
      .where("thread_id", "in", threadIds)
      .where("cancelled_by", "is not", null)
      .execute();
  }
}
