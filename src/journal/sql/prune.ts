import { UserFixableError } from "../../util/errors.js";
import type { Holds } from "./holds.js";
import { deleteOutputs } from "./outputs.js";
import type { Db } from "./schema.js";
import { lockRow, noSuchThread, type Row } from "./threads.js";

export interface PruneOptions {
  /** A time, or an age in milliseconds. A thread goes if it has not changed since. */
  olderThan: Date | number;
  /** Only tell which threads would go. */
  dryRun?: boolean | undefined;
}

const PARTS = ["oncall_entries", "oncall_inbox", "oncall_approvals", "oncall_words", "oncall_fingerprints"] as const;

/** Deletes each old thread whole, in a transaction of its own, and returns their ids. A thread stays that is held, or has an unsettled write. */
export async function prune(db: Db, holds: Holds, { olderThan, dryRun }: PruneOptions): Promise<string[]> {
  const now = Date.now();
  const before = olderThan instanceof Date ? olderThan.getTime() : now - olderThan;
  if (!(before <= now)) throw new UserFixableError("olderThan must be a past Date, or an age in milliseconds.");
  if (!dryRun) await db.deleteFrom("oncall_changes").where("began_at", "<", before).execute();
  const old = await db
    .selectFrom("oncall_threads")
    .select("id")
    .where("updated_at", "<", before)
    .where("open_writes", "=", "[]")
    .orderBy("id")
    .execute();

  const isOld = ({ updated_at }: Row) => updated_at < before;
  const pruned: string[] = [];
  for (const { id } of old) {
    if (await holds.ifFree(id, async (hold) => dryRun || remove(hold.db, id, isOld))) pruned.push(id);
    // SQLite answers at once, so nothing else in this process would get a turn.
    await new Promise(setImmediate);
  }
  return pruned;
}

export async function deleteThread(holds: Holds, id: string): Promise<void> {
  const isDeleted = await holds.ifFree(id, ({ db }) =>
    remove(db, id, ({ updated_at, open_writes }) => {
      if (updated_at === 0) throw noSuchThread(id);
      if (open_writes === "[]") return true;
      // Only this record keeps the write from being made a second time.
      throw new UserFixableError(`Thread ${id} has a write whose outcome is unknown. Settle that, and then delete it.`);
    }),
  );
  if (!isDeleted)
    throw new UserFixableError(`Thread ${id} is running. Wait for its end or cancel it, and then delete it.`);
}

const remove = (db: Db, id: string, mayGo: (row: Row) => boolean) =>
  db.transaction().execute(async (trx) => {
    // If another prune took the thread meanwhile, `lockRow` makes its row anew. It is dated 0, and so is deleted again at once.
    if (!mayGo(await lockRow(trx, id, 0))) return false;
    await deleteOutputs(trx, id);
    for (const table of PARTS) await trx.deleteFrom(table).where("thread_id", "=", id).execute();
    await trx.deleteFrom("oncall_threads").where("id", "=", id).execute();
    return true;
  });
