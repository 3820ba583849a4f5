import type { Generated, Kysely } from "kysely";
import type { RecoveryCheck } from "../../journal/aftermath.js";
import { executeAll, type Migration } from "../../journal/sql/migrate.js";
import type { Db as JournalDb, Tables as JournalTables } from "../../journal/sql/schema.js";

export interface Tables extends JournalTables {
  /** A thread that the service looks after. */
  oncall_served: {
    thread_id: string;
    /** 1 while a run or a request of it is unfinished. Only these are swept. */
    open: number;
    /** The chat that hears of it, `*` for all, or empty for none. */
    audience: string;
    /** The last entry that the outbox, the labels and the day's spend take into account. */
    published_seq: number;
    cancelled_by: string | null;
    /** While its alerts are resolved, since when. */
    resolved_at: number | null;
    /** How many workers in a row took the thread up and were lost with their process, or met a fault in the code. */
    attempts: Generated<number>;
    /** The permissions and limits that its last run was held to, for a thread that takes over and cannot read them. */
    overrides: string | null;
    /** The thread that told of the same cause first. This one's notices go there. */
    linked_to: string | null;
    /** The last run of an alert for which `linked_to` was decided. */
    linked_run: string | null;
  };
  /** For each cause, the thread that last told chat of it. */
  oncall_causes: { suspect: string; kind: string; thread_id: string | null; onset: number };
  /** The check whether a thread's incident is over. */
  oncall_recoveries: {
    thread_id: string;
    occasion: RecoveryCheck["trigger"];
    /** When the write ended, or the alerts resolved. */
    fixed_at: number;
    looks: number;
    /** When the next look is due, or for the first look when its wait began. Null once there is an outcome. */
    due_at: number | null;
    outcome: RecoveryCheck["outcome"] | null;
  };
  /** Turns that have been promised, until their run has ended. */
  oncall_requests: {
    id: string;
    thread_id: string;
    seq: number;
    kind: "alert" | "schedule" | "person" | "resume";
    data: string;
    /** How many entries the thread had when a worker took it. A run behind those means that it has begun. */
    taken_after: number | null;
  };
  /** The ids of the messages that were acted on, so that a second delivery does nothing. */
  oncall_receipts: { id: string; thread_id: string };
  oncall_alert_groups: { id: string; thread_id: string | null; episodes: string; changed_at: number };
  /** The chat threads that belong to a thread. Messages go to the newest. */
  oncall_places: { chat: string; channel: string; chat_thread: string; thread_id: string; created_at: number };
  /** What each chat message should say. It is delivered when `sent_version` has reached `version`. */
  oncall_outbox: {
    chat: string;
    thread_id: string;
    key: string;
    position: number;
    message: string;
    version: Generated<number>;
    sent_version: Generated<number>;
    attempts: Generated<number>;
    posted: string | null;
  };
  oncall_schedules: {
    name: string;
    /** The last time that it has fired for, or skipped. */
    fired_for: number;
    thread_id: string | null;
    /** What the last first look found, to compare the next one with. */
    signature: string | null;
  };
  oncall_spend: { day: string; tokens: number; cost_usd: number };
}

export type Db = Kysely<Tables>;

/** Kysely takes a database with more tables for another type. */
export const asJournal = (db: Db) => db as unknown as JournalDb;

/** Pruning a thread takes these rows with it. */
const THREAD = "references oncall_threads (id) on delete cascade";

const FIRST = [
  `create table oncall_served (
    thread_id text primary key ${THREAD}, open integer not null, audience text not null,
    published_seq integer not null, cancelled_by text, resolved_at double precision)`,
  "create index oncall_served_open on oncall_served (open)",
  `create table oncall_requests (
    id text primary key, thread_id text not null ${THREAD}, seq integer not null, kind text not null,
    data text not null, taken_after integer)`,
  "create index oncall_requests_by_thread on oncall_requests (thread_id, seq)",
  `create table oncall_receipts (id text primary key, thread_id text not null ${THREAD})`,
  "create index oncall_receipts_by_thread on oncall_receipts (thread_id)",
  `create table oncall_alert_groups (
    id text primary key, thread_id text ${THREAD}, episodes text not null, changed_at double precision not null)`,
  "create index oncall_alert_groups_by_thread on oncall_alert_groups (thread_id)",
  `create table oncall_places (
    chat text not null, channel text not null, chat_thread text not null, thread_id text not null ${THREAD},
    created_at double precision not null, primary key (chat, channel, chat_thread))`,
  "create index oncall_places_by_thread on oncall_places (thread_id)",
  `create table oncall_outbox (
    chat text not null, thread_id text not null ${THREAD}, key text not null, position integer not null,
    message text not null, version integer not null default 1, sent_version integer not null default 0,
    attempts integer not null default 0, posted text, primary key (thread_id, chat, key))`,
  "create index oncall_outbox_unsent on oncall_outbox (chat, thread_id) where sent_version < version",
  `create table oncall_schedules (
    name text primary key, fired_for double precision not null, thread_id text, signature text)`,
  `create table oncall_spend (
    day text primary key, tokens double precision not null, cost_usd double precision not null)`,
];

const SECOND = [
  "alter table oncall_served add column attempts integer not null default 0",
  "alter table oncall_served add column overrides text",
];

const THIRD = [
  "alter table oncall_served add column linked_to text references oncall_threads (id) on delete set null",
  "alter table oncall_served add column linked_run text",
  "create index oncall_served_by_lead on oncall_served (linked_to)",
  `create table oncall_causes (
    suspect text not null, kind text not null, thread_id text ${THREAD}, onset double precision not null,
    primary key (suspect, kind))`,
  "create index oncall_causes_by_thread on oncall_causes (thread_id)",
  `create table oncall_recoveries (
    thread_id text primary key ${THREAD}, occasion text not null, fixed_at double precision not null,
    looks integer not null, due_at double precision, outcome text)`,
  "create index oncall_recoveries_due on oncall_recoveries (due_at)",
];

export const MIGRATIONS: readonly Migration[] = [FIRST, SECOND, THIRD].map((step) => (db) => executeAll(db, step));
