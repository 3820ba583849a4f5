import { randomUUID } from "node:crypto";
import { parse } from "../../journal/codec.js";
import type { Lock, LockedThread } from "./locked-thread.js";
import type { Db } from "./tables.js";

/** A thread with more entries is slow to open, so its next alert begins a new one. */
const MAX_ENTRIES = 500;

export const hasGrownLong = (thread: LockedThread): boolean => thread.entries >= MAX_ENTRIES;

/** The id of the thread, or of the last one that has taken over from it. */
export async function latestIdOf(db: Db, threadId: string, seen = new Set<string>()): Promise<string> {
  const row = await db.selectFrom("oncall_threads").select("labels").where("id", "=", threadId).executeTakeFirst();
  const { continuedIn } = parse<Record<string, string>>(row?.labels ?? "{}");
  // Any program may set labels, so they can lead in a circle.
  return continuedIn && !seen.add(threadId).has(continuedIn) ? latestIdOf(db, continuedIn, seen) : threadId;
}

export const latestOf = async (thread: LockedThread, lock: Lock): Promise<LockedThread> =>
  thread.labels.continuedIn ? lock(await latestIdOf(thread.trx, thread.id)) : thread;

/**
 * Has a new thread take over: the alerts, the chat's thread, and the writes that are unsettled. It reads none of the old
 * thread's entries, which may be damaged. `reason` completes "because".
 */
export async function continueThread(thread: LockedThread, reason: string, lock: Lock): Promise<LockedThread> {
  if (thread.labels.continuedIn) return latestOf(thread, lock);
  const { trx } = thread;
  const successor = await lock(randomUUID());
  await successor.continue(thread, reason);

  const { audience, resolved_at, overrides } = await thread.served();
  await successor.open(audience);
  await successor.mark({ resolved_at, overrides });
  const { source, sender, title = thread.title, alert } = thread.labels;
  await successor.label({ source, sender, title, alert });
  // The alerts are the successor's now, and nothing would tell this thread of their end.
  await thread.label({ continuedIn: successor.id, alert: undefined });
  for (const table of ["oncall_places", "oncall_alert_groups"] as const) {
    await trx.updateTable(table).set({ thread_id: successor.id }).where("thread_id", "=", thread.id).execute();
  }
  return successor;
}

/** Continues a thread that has grown too long. Its waiting alerts move to the successor, and people's questions stay. */
export async function continueLongThread(thread: LockedThread, lock: Lock): Promise<LockedThread> {
  const successor = await continueThread(thread, "it had grown long", lock);
  await thread.trx
    .updateTable("oncall_requests")
    .set({ thread_id: successor.id })
    .where("thread_id", "=", thread.id)
    .where("kind", "=", "alert")
    .where("taken_after", "is", null)
    .execute();
  return successor;
}
