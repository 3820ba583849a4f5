import { sql } from "kysely";
import { Journal } from "../../journal/journal.js";
import { listThreads } from "../../journal/sql/list.js";
import { versionOf } from "../../journal/sql/migrate.js";
import type { Tables } from "../../journal/sql/schema.js";
import { findThread, isId } from "../../journal/sql/threads.js";

/** The turns that wait to begin. One that a worker has taken still waits until its run has written an entry. */
const QUEUED = sql`
  select thread_id from oncall_requests where taken_after is null
    or taken_after >= (select last_seq from oncall_threads as own where own.id = oncall_requests.thread_id)`;

export type Summaries = Pick<Journal, "thread" | "threads">;

/** The journal's summaries, whose `inbox` also counts the questions and alerts that a service has stored for later. */
export async function summariesOf(journal: Journal): Promise<Summaries> {
  const database = Journal.databaseOf<Tables>(journal);
  if ((await versionOf(database.db, "service")) === 0) return journal;
  return {
    thread: async (id) => (isId(id) ? findThread(database, id, QUEUED) : undefined),
    threads: (query = {}) => listThreads(database, query, QUEUED),
  };
}
