import { createHash } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { UserFixableError } from "../../errors.js";
import { parse, stringify } from "../codec.js";
import type { Entry } from "../entries.js";
import { decodeEntry, encodeEntry } from "../format.js";
import type { Database } from "./database.js";
import { damaged } from "./failures.js";
import type { Db, Tables } from "./schema.js";

/** `seq` counts a thread's entries from 1, over all branches, in the order that they were written. */
export type StoredEntry = Entry & { seq: number };

const ROWS_A_STATEMENT = 500;
const LARGE_CHARS = 1_000_000;

const checksumOf = (data: string) => createHash("sha256").update(data).digest("base64url").slice(0, 16);

const sealed = (data: string) => ({ data, checksum: checksumOf(data) });

/** Neither database notices a changed byte inside a value by default. */
function unsealed(name: string, what: string, { data, checksum }: ReturnType<typeof sealed>): string {
  if (typeof data === "string" && checksumOf(data) === checksum) return data;
  throw damaged(name, `${what} does not match its checksum`);
}

/** Encodes at once. What it returns stores the result behind entry number `after`. */
export function prepareInsert(thread_id: string, entries: readonly Entry[], evidence: ReadonlyMap<string, string>) {
  const rows = entries.map((entry) => ({ thread_id, id: entry.id, ...sealed(JSON.stringify(encodeEntry(entry))) }));
  const texts = [...evidence];
  return async (trx: Db, after: number): Promise<void> => {
    for (let start = 0; start < rows.length; start += ROWS_A_STATEMENT) {
      const some = rows.slice(start, start + ROWS_A_STATEMENT);
      const ids = some.map(({ id }) => id);
      const numbered = some.map((row, index) => ({ ...row, seq: after + start + index + 1 }));
      await trx.insertInto("oncall_entries").values(numbered).execute();
      await trx.deleteFrom("oncall_inbox").where("thread_id", "=", thread_id).where("id", "in", ids).execute();
    }
    for (const [id, text] of texts) {
      const data = await apart(text, stringify);
      const output = { thread_id, id, ...(await apart(data, sealed)) };
      // After a crash an id can be given out again, if its output was stored and its entry was not.
      await trx.deleteFrom("oncall_evidence").where("thread_id", "=", thread_id).where("id", "=", output.id).execute();
      await trx.insertInto("oncall_evidence").values(output).execute();
    }
  };
}

/** The entries behind number `after`, with none missing. */
export async function readEntries({ db, name }: Database<Tables>, threadId: string, after = 0): Promise<Entry[]> {
  if (!Number.isSafeInteger(after) || after < 0) throw new UserFixableError("`after` must be a sequence number, or 0.");
  const lastSeq = async () =>
    (await db.selectFrom("oncall_threads").select("last_seq").where("id", "=", threadId).execute())[0]?.last_seq ?? 0;
  const last = await lastSeq();
  if (last <= after) return [];
  const rows = await db
    .selectFrom("oncall_entries")
    .select(["data", "checksum"])
    .where("thread_id", "=", threadId)
    .where("seq", ">", after)
    .where("seq", "<=", last)
    .orderBy("seq")
    .execute();
  if (rows.length !== last - after) {
    const pruned = (await lastSeq()) < last;
    if (pruned) return [];
    throw damaged(name, `thread ${threadId} has lost entries`);
  }
  return rows.map((row, index) =>
    decodeEntry(JSON.parse(unsealed(name, `entry ${after + index + 1} of thread ${threadId}`, row))),
  );
}

/** The stored outputs of a thread: all, or the one with this id. */
export async function readOutputs({ db, name }: Database<Tables>, threadId: string, id?: string) {
  const all = db.selectFrom("oncall_evidence").selectAll().where("thread_id", "=", threadId).orderBy("id");
  const rows = await (id === undefined ? all : all.where("id", "=", id)).execute();
  const outputs = new Map<string, string>();
  for (const row of rows) {
    const data = await apart(row.data, () => unsealed(name, `output ${row.id} of thread ${threadId}`, row));
    outputs.set(row.id, await apart(data, parse<string>));
  }
  return outputs;
}

/** A pass over a large text gets a turn of the event loop to itself, so that a service keeps answering between passes. */
async function apart<Result>(text: string, pass: (text: string) => Result): Promise<Result> {
  if (String(text).length < LARGE_CHARS) return pass(text);
  await nextTurn();
  const result = pass(text);
  await nextTurn();
  return result;
}
