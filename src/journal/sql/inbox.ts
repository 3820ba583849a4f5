import { UserFixableError } from "../../util/errors.js";
import type { Aftermath } from "../aftermath.js";
import { parse, stringify } from "../codec.js";
import type { Mail } from "../entries.js";
import { indexAftermath } from "./fingerprints.js";
import type { Db } from "./schema.js";
import { assertId, lockRow, noSuchThread, updateRow } from "./threads.js";

const MAX_MAIL_CHARS = 1_000_000;

/** Says whether the mail is new. The row's lock keeps it from moving out of the inbox between the two looks. */
export function post(db: Db, thread_id: string, mail: Mail): Promise<boolean> {
  const { id } = mail;
  assertId(thread_id);
  assertId(id, "A message's id");
  const isAftermath = mail.type === "verdict" || mail.type === "recovery_checked";
  const text = isAftermath ? stringify(mail) : textOf(mail);
  if (typeof text !== "string" || !text.trim() || text.length > MAX_MAIL_CHARS) {
    throw new UserFixableError(`A message for a thread must be text of 1 to ${MAX_MAIL_CHARS} characters.`);
  }
  const store = async (trx: Db) => {
    const row = await lockRow(trx, thread_id);
    if (isAftermath && row.last_seq === 0) throw noSuchThread(thread_id);
    for (const table of ["oncall_inbox", "oncall_entries"] as const) {
      const known = trx.selectFrom(table).select("id").where("thread_id", "=", thread_id).where("id", "=", id);
      if (await known.executeTakeFirst()) return false;
    }
    const seq = row.last_mail + 1;
    await trx
      .insertInto("oncall_inbox")
      .values({ thread_id, id, seq, data: stringify(mail) })
      .execute();
    await updateRow(trx, row, { last_mail: seq, ...(isAftermath && (await indexAftermath(trx, row, mail))) });
    return true;
  };
  return db.isTransaction ? store(db) : db.transaction().execute(store);
}

const textOf = (mail: Exclude<Mail, Aftermath>) =>
  mail.type === "model" ? mail.model : mail.type === "settlement" ? mail.writeId : mail.text;

export async function readInbox(db: Db, threadId: string): Promise<Mail[]> {
  const rows = await db
    .selectFrom("oncall_inbox")
    .select("data")
    .where("thread_id", "=", threadId)
    .orderBy("seq")
    .execute();
  return rows.map(({ data }) => parse<Mail>(data));
}
