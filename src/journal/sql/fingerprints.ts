import {
  type Aftermath,
  checkRecovery,
  checkVerdict,
  type PastIncident,
  type StoredFingerprint,
  type Verdict,
} from "../aftermath.js";
import { parse, stringify } from "../codec.js";
import type { Entry } from "../entries.js";
import { fingerprintIn } from "../indexed.js";
import type { Db } from "./schema.js";
import { type Change, isId, type Row } from "./threads.js";

/** For each key, only this many of the newest judged threads, and of the others, are read. */
const MAX_PAST = { judged: 500, unjudged: 50 };

/** Keeps the fingerprint of a first look among the entries. That of a judged thread stays, until the next verdict. */
export async function indexFingerprint(trx: Db, row: Row, entries: readonly Entry[]): Promise<void> {
  const fingerprint = row.verdict === null && fingerprintIn(entries);
  if (fingerprint) await store(trx, row, fingerprint, false);
}

/** Indexes a verdict or a recovery check, and returns how it changes the thread's row. */
export async function indexAftermath(trx: Db, row: Row, aftermath: Aftermath): Promise<Change> {
  if (aftermath.type === "recovery_checked") return { recovery: stringify(checkRecovery(aftermath.check)) };
  const verdict = stringify(checkVerdict(aftermath.verdict));
  await trx.updateTable("oncall_fingerprints").set({ judged: 1 }).where("thread_id", "=", row.id).execute();
  if (aftermath.fingerprint) await store(trx, row, aftermath.fingerprint, true);
  return { verdict };
}

async function store(trx: Db, row: Row, fingerprint: StoredFingerprint, isJudged: boolean): Promise<void> {
  if (!isId(fingerprint.key)) return;
  const fields = { key: fingerprint.key, judged: Number(isJudged), data: stringify(fingerprint) };
  await trx
    .insertInto("oncall_fingerprints")
    .values({ thread_id: row.id, created_at: row.created_at, ...fields })
    .onConflict((conflict) => conflict.column("thread_id").doUpdateSet(fields))
    .execute();
}

export const pastQuery = (db: Db, key: string, isJudged: boolean) =>
  db
    .selectFrom("oncall_fingerprints as past")
    .select((past) => [
      "past.thread_id",
      "past.created_at",
      "past.data",
      past.selectFrom("oncall_threads").select("verdict").whereRef("id", "=", "past.thread_id").as("verdict"),
    ])
    .where("key", "=", key)
    .where("judged", "=", Number(isJudged))
    .orderBy("created_at", "desc")
    .limit(isJudged ? MAX_PAST.judged : MAX_PAST.unjudged);

export async function listPastIncidents(db: Db, key: string): Promise<PastIncident[]> {
  if (!isId(key)) return [];
  const rows = [...(await pastQuery(db, key, true).execute()), ...(await pastQuery(db, key, false).execute())];
  return rows.map(({ thread_id, created_at, data, verdict }) => ({
    threadId: thread_id,
    at: created_at,
    fingerprint: parse<StoredFingerprint>(data),
    verdict: verdict === null ? undefined : parse<Verdict>(verdict),
  }));
}
