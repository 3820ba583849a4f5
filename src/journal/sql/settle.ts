import { UserFixableError } from "../../util/errors.js";
import { parse, stringify } from "../codec.js";
import type { Mail, OpenWrite, Settlement, UnsettledWrite } from "../entries.js";
import { decodeEntry } from "../format.js";
import { cutOff, settlementId, unsettledOf } from "../writes.js";
import type { Database } from "./database.js";
import { post } from "./inbox.js";
import { contains } from "./list.js";
import type { Db, Tables } from "./schema.js";
import { isId, lockRow, updateRow } from "./threads.js";

/** `settled`: by this call. `running`: the write may yet report for itself. `unknown`: there is no such open write. */
export type SettleResult =
  | ({ status: "settled" | "already_settled" } & Settlement)
  | { status: "running"; write: UnsettledWrite }
  | { status: "unknown" };

/**
 * Leaves a person's word on a write for each thread that has the write open: its own, and those that continue that
 * one. The first word holds. Returns the result, and the threads that have new mail.
 */
export async function settleWrite(
  database: Database<Tables>,
  threadId: string,
  writeId: string,
  settlement: Settlement,
): Promise<{ result: SettleResult; told: string[] }> {
  const { db } = database;
  if (typeof settlement?.happened !== "boolean") {
    throw new UserFixableError("Say whether the write took effect: { happened: true } or { happened: false }.");
  }
  const id = settlementId(writeId);
  if (!isId(threadId) || !isId(id)) return { result: { status: "unknown" }, told: [] };
  const rows = await db
    .selectFrom("oncall_threads")
    .select(["id", "open_writes"])
    .where("open_writes", "<>", "[]")
    .where(contains("open_writes", `"id":${JSON.stringify(writeId)}`))
    // The threads are locked in the order in which a takeover locks them, so that neither waits for the other in a circle.
    .orderBy("created_at")
    .orderBy("id")
    .execute();
  const holders = rows.flatMap((row) => {
    const write = parse<OpenWrite[]>(row.open_writes).find((open) => open.id === writeId);
    return write ? { id: row.id, write } : [];
  });
  const own = holders.find((holder) => holder.id === threadId)?.write;
  const [running] = own?.running && (await database.isLocked(threadId)) ? unsettledOf(cutOff([own])) : [];
  if (running) return { result: { status: "running", write: running }, told: [] };

  const told: string[] = [];
  const { happened, by } = settlement;
  await db.transaction().execute(async (trx) => {
    for (const holder of own ? holders : []) {
      // Whoever has told the first of the threads tells them all.
      const isNew = await post(trx, holder.id, { type: "settlement", id, writeId, happened, by });
      if (!isNew && told.length === 0) break;
      told.push(holder.id);
      // The row is updated at once, since a thread that is damaged never takes up its mail.
      const row = await lockRow(trx, holder.id);
      const others = parse<OpenWrite[]>(row.open_writes).filter((write) => write.id !== writeId);
      await updateRow(trx, row, { open_writes: stringify(others) });
    }
  });
  if (told.includes(threadId)) return { result: { status: "settled", happened, by }, told };
  const first = await findSettlement(db, threadId, id);
  return { result: first ? { status: "already_settled", ...first } : { status: "unknown" }, told };
}

/** Mail only ever moves from the inbox to the entries, so looking in that order cannot miss it. */
async function findSettlement(db: Db, threadId: string, id: string): Promise<Settlement | undefined> {
  const find = (table: "oncall_inbox" | "oncall_entries") =>
    db.selectFrom(table).select("data").where("thread_id", "=", threadId).where("id", "=", id).executeTakeFirst();
  const letter = await find("oncall_inbox");
  const entry = letter ? undefined : await find("oncall_entries");
  const found = letter ? parse<Mail>(letter.data) : entry && decodeEntry(JSON.parse(entry.data));
  return found && "happened" in found ? { happened: found.happened, by: found.by } : undefined;
}
