import { type RawBuilder, type Selectable, sql, type Updateable } from "kysely";
import { UserFixableError } from "../../util/errors.js";
import type { RecoveryCheck, Verdict } from "../aftermath.js";
import { parse, stringify } from "../codec.js";
import { type Entry, isAside, isFinished, type OpenWrite, type Usage } from "../entries.js";
import { labelsAfter } from "../indexed.js";
import { advance, NO_USAGE, newProgress, type Progress } from "../progress.js";
import type { ThreadSummary } from "../summary.js";
import { cutOff, settlementId, unsettledOf } from "../writes.js";
import type { Database } from "./database.js";
import type { Db, Tables } from "./schema.js";
import { indexWords } from "./search.js";

export type Row = Selectable<Tables["oncall_threads"]>;
type Labels = ThreadSummary["labels"];
export type Change = Updateable<Tables["oncall_threads"]>;

const MAX_TITLE_CHARS = 200;
const MAX_LABEL_CHARS = 4_096;

export const storable = (text: string) => text.toWellFormed().replaceAll("\0", " ");

/** Whether a database's text column and index hold `id` unchanged. */
export const isId = (id: unknown): id is string =>
  typeof id === "string" && id.length > 0 && id.length <= 256 && storable(id) === id;

export function assertId(id: string, what = "A thread's id"): void {
  if (!isId(id)) throw new UserFixableError(`${what} must be 1 to 256 characters of well-formed text, without NUL.`);
}

export const noSuchThread = (id: string) =>
  new UserFixableError(`There is no thread "${id}". \`oncall threads list\` shows those that exist.`);

/** Creates the thread's row if need be, and locks it until the transaction ends. */
export async function lockRow(trx: Db, id: string, createdAt = Date.now()): Promise<Row> {
  await trx
    .insertInto("oncall_threads")
    .values({ id, created_at: createdAt, updated_at: createdAt, search: id.toLowerCase() })
    .onConflict((conflict) => conflict.column("id").doUpdateSet({ last_seq: sql`oncall_threads.last_seq` }))
    .execute();
  return trx.selectFrom("oncall_threads").selectAll().where("id", "=", id).executeTakeFirstOrThrow();
}

/** A search finds the thread by `texts` from now on. */
export async function updateRow(trx: Db, row: Row, change: Change, texts: readonly string[] = []): Promise<void> {
  const { id, title, labels, verdict } = { ...row, ...change };
  const search = storable([id, title, ...Object.values(parse<Labels>(labels))].join("\n").toLowerCase());
  await trx
    .updateTable("oncall_threads")
    .set({ updated_at: Date.now(), ...change, search })
    .where("id", "=", row.id)
    .execute();
  if (texts.length === 0 && search === row.search && verdict === row.verdict) return;
  await indexWords(trx, id, searchableOf({ id, title, labels, verdict }), texts);
}

export function searchableOf(row: Pick<Row, "id" | "title" | "labels" | "verdict">): string[] {
  const { suspect = "", cause = "", fix = "" } = row.verdict === null ? {} : parse<Verdict>(row.verdict);
  return [row.id, row.title, ...Object.values(parse<Labels>(row.labels)), suspect, cause, fix];
}

type Outcome = Pick<Progress, "openWrites"> & { run: Pick<Progress["run"], "id" | "stopReason"> };

/** How `entries` change the row, given the thread as it stands after them. */
export function changeBy(row: Row, entries: readonly Entry[], { run, openWrites }: Outcome): Change {
  const total = newProgress();
  total.run.usage = usageOf(row);
  for (const entry of entries) if (entry.type === "spend") advance(total, entry);
  const last = entries.findLast((entry) => !isAside(entry) && entry.type !== "guarded");
  const change = {
    last_seq: row.last_seq + entries.length,
    title: row.title || titleOf(entries),
    labels: JSON.stringify(labelsAfter(parse<Labels>(row.labels), entries)),
    usage: stringify(total.run.usage),
    open_writes: stringify(openWrites),
  };
  if (!last) return change;
  // A branch that begins behind an answer has nothing left to run.
  const rests = last.type === "forked" && !isFinished(run.stopReason);
  if (rests || !run.id) return { ...change, state: "ready", stop_reason: null };
  if (!run.stopReason) return { ...change, state: "running", stop_reason: null };
  return {
    ...change,
    state: run.stopReason === "awaiting_approval" ? "waiting" : "ended",
    stop_reason: run.stopReason,
  };
}

function titleOf(entries: readonly Entry[]): string {
  const messages = entries.flatMap((entry) => (entry.type === "run_started" && entry.messages) || []);
  const question = messages.find(({ type }) => type === "human")?.text ?? "";
  return storable(question.trim().slice(0, MAX_TITLE_CHARS)).replace(/\s+/g, " ");
}

const usageOf = ({ usage }: Row) => (usage === null ? NO_USAGE : parse<Usage>(usage));

export function labelled(row: Row, changes: Readonly<Record<string, string | undefined>>): Change {
  const labels = JSON.stringify({ ...parse<Labels>(row.labels), ...changes });
  const fits = ([name, value = ""]: [string, unknown]) => /^[\w.-]+$/.test(name) && typeof value === "string";
  if (labels.length <= MAX_LABEL_CHARS && Object.entries(changes).every(fits)) return { labels };
  throw new UserFixableError(
    `Labels are text, named with letters, digits, _, . and -, and at most ${MAX_LABEL_CHARS} characters a thread.`,
  );
}

/** A settlement counts from the moment that it is posted, so it is no message that waits. */
const WAITING_MAIL = sql<number | string>`(
  select count(*) from oncall_inbox where thread_id = oncall_threads.id and id not like ${settlementId("%")}
)`;

/** A query for the `thread_id` of each further turn that waits, in the tables of another part of this package. */
export type Queued = RawBuilder<unknown>;

export function selectRows(db: Db, queued: Queued | undefined) {
  const others = queued
    ? sql`(select count(*) from (${queued}) as queued where thread_id = oncall_threads.id)`
    : sql`0`;
  return db
    .selectFrom("oncall_threads")
    .selectAll()
    .select(sql<number | string>`${WAITING_MAIL} + ${others}`.as("inbox"));
}

export async function findThread(database: Database<Tables>, id: string, queued?: Queued) {
  const row = await selectRows(database.db, queued).where("id", "=", id).executeTakeFirst();
  return row && summaryOf(database, row, queued);
}

export async function summaryOf(
  database: Database<Tables>,
  row: Row & { inbox: number | string },
  queued: Queued | undefined,
): Promise<ThreadSummary> {
  const unheld = row.state === "running" && !(await database.isLocked(row.id));
  if (unheld) {
    // The run may have ended in good order since the row was read.
    const now = await selectRows(database.db, queued).where("id", "=", row.id).executeTakeFirst();
    if (now && now.last_seq !== row.last_seq) return summaryOf(database, now, queued);
  }
  const writes = parse<OpenWrite[]>(row.open_writes);
  const unsettled = unsettledOf(unheld ? cutOff(writes) : writes);
  return {
    id: row.id,
    title: row.title,
    state: unheld ? "cut_off" : row.state,
    stopReason: row.stop_reason ?? undefined,
    usage: usageOf(row),
    labels: parse<Labels>(row.labels),
    entries: row.last_seq,
    inbox: Number(row.inbox),
    ...(unsettled.length > 0 && { unsettled }),
    ...(row.verdict !== null && { verdict: parse<Verdict>(row.verdict) }),
    ...(row.recovery !== null && { recovery: parse<RecoveryCheck>(row.recovery) }),
    createdAt: row.created_at,
    updatedAt: row.updated_at,
  };
}
