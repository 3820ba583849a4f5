import type { Entry } from "../../journal/entries.js";
import type { LockedThread } from "../store/locked-thread.js";
import type { Db, Tables } from "../store/tables.js";

// What begins and ends a recovery check. Each is stored in the transaction of the change that it follows from.

/** Begins a check, in place of any other, if a write took effect from entry number `from` on. */
export async function checkAfterWrites({ trx, id }: LockedThread, entries: readonly Entry[], from: number) {
  // A tool that says nothing of itself counts as a write, and is mostly a read.
  const isMeant = (callId: string) =>
    entries.some(
      (entry) =>
        (entry.type === "tool_started" && entry.call.id === callId && entry.known) ||
        (entry.type === "approval_requested" && entry.approval.call.id === callId),
    );
  const write = entries
    .slice(from)
    .findLast(
      (entry) =>
        (entry.type === "tool_result" && entry.write && entry.outcome === "done" && isMeant(entry.call.id)) ||
        (entry.type === "settled" && entry.happened),
    );
  if (!write) return;
  await beginCheck(trx, id, { occasion: "write", fixed_at: write.at, due_at: write.at });
}

/** Begins a check, unless one has told of the recovery already. One that is under way gets all its looks anew. */
export async function checkAfterResolution({ trx, id }: Pick<LockedThread, "trx" | "id">): Promise<void> {
  const now = Date.now();
  const known = await trx.selectFrom("oncall_recoveries").selectAll().where("thread_id", "=", id).executeTakeFirst();
  if (known?.outcome === "recovered") return;
  const { occasion, fixed_at } = known && !known.outcome ? known : { occasion: "resolved" as const, fixed_at: now };
  await beginCheck(trx, id, { occasion, fixed_at, due_at: now });
}

type Check = Pick<Tables["oncall_recoveries"], "occasion" | "fixed_at" | "due_at">;

async function beginCheck(trx: Db, threadId: string, check: Check): Promise<void> {
  const row = { ...check, looks: 0, outcome: null };
  await trx
    .insertInto("oncall_recoveries")
    .values({ thread_id: threadId, ...row })
    .onConflict((conflict) => conflict.column("thread_id").doUpdateSet(row))
    .execute();
}

/** An alert fires again, so what was known of a recovery is void. Whether a write has helped is still worth knowing. */
export async function forgetRecovery({ trx, id }: LockedThread): Promise<void> {
  await trx.updateTable("oncall_threads").set({ recovery: null }).where("id", "=", id).execute();
  await trx
    .deleteFrom("oncall_recoveries")
    .where("thread_id", "=", id)
    .where(({ eb, or }) => or([eb("occasion", "=", "resolved"), eb("outcome", "is not", null)]))
    .execute();
}
