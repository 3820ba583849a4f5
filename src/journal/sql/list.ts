import { type Expression, type SqlBool, sql } from "kysely";
import { z } from "zod";
import { UserFixableError } from "../../util/errors.js";
import { servicesOf } from "../services.js";
import { type Standing, standingOf } from "../standing.js";
import type { ThreadQuery, ThreadSummary } from "../summary.js";
import { termsOf } from "../words.js";
import type { Database } from "./database.js";
import type { Db, Tables } from "./schema.js";
import { hasWords, MAX_TERMS } from "./search.js";
import { isId, type Queued, type Row, selectRows, storable, summaryOf } from "./threads.js";

const MAX_PAGE = 1_000;
const MAX_SCANNED = 10_000;

/** Unlike LIKE, it has no wildcards and means the same in both databases. */
export const contains = (column: keyof Row, text: string) =>
  sql<SqlBool>`replace(${sql.ref(column)}, ${text}, '') <> ${sql.ref(column)}`;

export const hasLabel = (name: string, value: string) =>
  contains("labels", `${JSON.stringify(name)}:${JSON.stringify(value)}`);

/** Finds what is no word, such as a part of an id. No index helps with that, so only the newest threads are read. */
async function hasText(db: Db, text: string) {
  const byAge = db.selectFrom("oncall_threads").select("created_at").orderBy("created_at", "desc");
  const oldest = await byAge.limit(1).offset(MAX_SCANNED).executeTakeFirst();
  const holds = contains("search", storable(text.toLowerCase()));
  return oldest ? sql<SqlBool>`created_at >= ${oldest.created_at} and ${holds}` : holds;
}

/** A condition that every thread of this standing meets. It only spares reading the others: `standingOf` decides. */
function mayStand(standing: Standing, queued: Queued | undefined): Expression<SqlBool> {
  const stoppedBy = (reason: Row["stop_reason"]) => sql<SqlBool>`stop_reason = ${reason}`;
  switch (standing) {
    case "queued": {
      const others = queued ? sql`union ${queued}` : sql``;
      return sql`id in (select thread_id from oncall_inbox ${others})`;
    }
    case "running":
    case "cut_off":
      return sql`state = 'running'`;
    case "needs_approval":
      return sql`state = 'waiting'`;
    case "not_run":
      return sql`state = 'ready'`;
    case "model_failed":
      return stoppedBy("model_error");
    case "out_of_steps":
      return stoppedBy("max_steps");
    case "out_of_budget":
      return stoppedBy("budget");
    case "stopped":
      return sql`(state = 'ready' or ${stoppedBy("aborted")})`;
    case "finished":
      return sql`(state = 'ready' or not (${hasLabel("status", "findings")} or ${hasLabel("status", "clear")}))`;
    default:
      return hasLabel("status", standing);
  }
}

/** Likewise for `servicesOf`: the name is a whole value of the labels or the verdict, or an item of a list in one. */
async function mayBeAbout(database: Database<Tables>, service: string): Promise<Expression<SqlBool>> {
  const values = sql`replace(labels || coalesce(verdict, ''), '"', ',')`;
  const isValue = sql<SqlBool>`replace(${values}, ${JSON.stringify(service).replaceAll('"', ",")}, '') <> ${values}`;
  // The index of words spares reading every thread for a service that few are about.
  const holdsWords = termsOf(service).length <= MAX_TERMS && (await hasWords(database, service));
  return holdsWords ? sql`${holdsWords} and ${isValue}` : isValue;
}

export async function listThreads(
  database: Database<Tables>,
  query: ThreadQuery,
  queued?: Queued,
): Promise<{ threads: ThreadSummary[]; next: string | undefined }> {
  const { limit = 50, cursor, search, state, standing, service, since, until, judged, blocked, labels = {} } = query;
  if (!Number.isInteger(limit) || limit < 1 || limit > MAX_PAGE) {
    throw new UserFixableError(`The limit must be a whole number from 1 to ${MAX_PAGE}.`);
  }
  let rows = selectRows(database.db, queued).orderBy("created_at", "desc").orderBy("id", "desc");
  if (search) rows = rows.where((await hasWords(database, search)) ?? (await hasText(database.db, search)));
  if (since !== undefined) rows = rows.where("updated_at", ">=", since);
  if (until !== undefined) rows = rows.where("created_at", "<=", until);
  if (blocked) rows = rows.where(sql<SqlBool>`(state = 'waiting' or open_writes <> '[]')`);
  if (judged) rows = rows.where("verdict", "is not", null);
  if (state) rows = rows.where("state", "=", state === "cut_off" ? "running" : state);
  if (standing) rows = rows.where(mayStand(standing, queued));
  if (service) rows = rows.where(await mayBeAbout(database, service));
  for (const [name, value] of Object.entries(labels)) rows = rows.where(hasLabel(name, value));
  const fits = (thread: ThreadSummary) =>
    (!state || thread.state === state) &&
    (!standing || standingOf(thread) === standing) &&
    (!service || servicesOf(thread).includes(service));

  // Not every row fits, as only its lock tells a running thread from one that was cut off. So a page can take several queries.
  const found: ThreadSummary[] = [];
  let after = cursor ? readCursor(cursor) : undefined;
  do {
    const rest = after ? rows.where(sql<SqlBool>`(created_at, id) < (${after[0]}, ${after[1]})`) : rows;
    const page = await rest.limit(limit + 1).execute();
    for (const row of page) {
      const thread = await summaryOf(database, row, queued);
      if (fits(thread)) found.push(thread);
    }
    const last = page[limit];
    after = last && [last.created_at, last.id];
  } while (after && found.length <= limit);

  const last = found.length > limit ? found[limit - 1] : undefined;
  const next = last && Buffer.from(JSON.stringify([last.createdAt, last.id])).toString("base64url");
  return { threads: found.slice(0, limit), next };
}

function readCursor(cursor: string): [number, string] {
  try {
    return z
      .tuple([z.number(), z.string().refine(isId)])
      .parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw new UserFixableError("The cursor is not valid. Pass the `next` of the page before, unchanged.");
  }
}
