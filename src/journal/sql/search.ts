import { type Expression, type SqlBool, sql } from "kysely";
import { UserFixableError } from "../../util/errors.js";
import { type Term, termsOf, wordsOf } from "../words.js";
import type { Database } from "./database.js";
import type { Db, Tables } from "./schema.js";

/** In a thread's stored words, this parts those that each change replaces from those that entries have added. */
const DIVIDER = "/";
const MAX_WORDS = 5_000;
const MAX_TEXT_CHARS = 20_000;
export const MAX_TERMS = 32;
/** With more matches than this, reading the newest threads fills a page sooner than sorting all the matches. */
const MANY = 2_000;

const wordsIn = (texts: readonly string[]) => texts.flatMap((text) => wordsOf(text.slice(0, MAX_TEXT_CHARS)));

/** Indexes a thread by `current`, such as its labels, and by all the texts that were ever `added`. */
export async function indexWords(trx: Db, thread_id: string, current: readonly string[], added: readonly string[]) {
  const row = await trx
    .selectFrom("oncall_words")
    .select("words")
    .where("thread_id", "=", thread_id)
    .executeTakeFirst();
  const known = row?.words.split(" ") ?? [];
  const all = new Set([...known.slice(known.indexOf(DIVIDER) + 1), ...wordsIn(added)]);
  const words = [...new Set(wordsIn(current)), DIVIDER, ...[...all].slice(-MAX_WORDS)].join(" ");
  if (!row) await trx.insertInto("oncall_words").values({ thread_id, words }).execute();
  else if (words !== row.words) {
    await trx.updateTable("oncall_words").set({ words }).where("thread_id", "=", thread_id).execute();
  }
}

// Words hold only letters and digits, so they need no escape in either query language.
function ftsMatches(terms: readonly Term[]) {
  const query = terms.map(({ word, isPrefix }) => `"${word}"${isPrefix ? "*" : ""}`).join(" ");
  return sql`select rowid from oncall_word_index where oncall_word_index match ${query}`;
}

/** The ids of up to `MANY` threads that hold every term, from the full-text index. */
export function matchesQuery({ db, dialect }: Database<Tables>, terms: readonly Term[]) {
  if (dialect === "sqlite") {
    return db
      .selectFrom("oncall_words")
      .select("thread_id")
      .where(sql<SqlBool>`doc in (${ftsMatches(terms)} limit ${MANY})`);
  }
  const query = terms.map(({ word, isPrefix }) => `'${word}'${isPrefix ? ":*" : ""}`).join(" & ");
  // Offset keeps the limit from the planner, which would otherwise read the table in the hope of early matches.
  const found = sql<{ thread_id: string }>`(
    select thread_id from oncall_words where array_to_tsvector(string_to_array(words, ' ')) @@ ${query}::tsquery offset 0)`;
  return db.selectFrom(found.as("found")).select("thread_id").limit(MANY);
}

function findMatches(database: Database<Tables>, terms: readonly Term[]) {
  if (database.dialect === "sqlite") return matchesQuery(database, terms).execute();
  return database.db.transaction().execute(async (db) => {
    // For common words the planner would read the whole table, which takes seconds when no thread has them all.
    await sql`set local enable_seqscan = off`.execute(db);
    return matchesQuery({ ...database, db }, terms).execute();
  });
}

/** A condition on `oncall_threads` for those that hold every word of `search`. Undefined when none does. */
export async function hasWords(database: Database<Tables>, search: string): Promise<Expression<SqlBool> | undefined> {
  const terms = termsOf(search);
  if (terms.length > MAX_TERMS) throw new UserFixableError(`A search takes up to ${MAX_TERMS} words. Use fewer.`);
  const ids = terms.length > 0 ? await findMatches(database, terms) : [];
  if (ids.length === 0) return undefined;
  if (ids.length < MANY) return sql<SqlBool>`id in (${sql.join(ids.map(({ thread_id }) => thread_id))})`;

  const own = sql`from oncall_words where thread_id = oncall_threads.id`;
  if (database.dialect === "sqlite") return sql<SqlBool>`(select doc ${own}) in (${ftsMatches(terms)})`;
  // PostgreSQL would read the row of every match to list them. LIKE takes twice as long as strpos to rule a row out.
  const holds = terms.map(
    ({ word, isPrefix }) => sql`strpos(' ' || words || ' ', ${` ${word}${isPrefix ? "" : " "}`}) > 0`,
  );
  return sql<SqlBool>`(select ${sql.join(holds, sql` and `)} ${own})`;
}
