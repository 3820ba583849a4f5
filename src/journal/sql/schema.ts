import { type Generated, type Kysely, sql } from "kysely";
import type { StopReason } from "../entries.js";
import type { Migration } from "./migrate.js";

export interface Tables {
  /** One row a thread. Whoever changes a thread locks this row first. */
  oncall_threads: {
    id: string;
    created_at: number;
    updated_at: number;
    last_seq: Generated<number>;
    last_mail: Generated<number>;
    state: Generated<"ready" | "running" | "waiting" | "ended">;
    stop_reason: StopReason | null;
    title: Generated<string>;
    labels: Generated<string>;
    search: Generated<string>;
    usage: string | null;
  };
  oncall_entries: { thread_id: string; seq: number; id: string; data: string; checksum: string };
  oncall_evidence: { thread_id: string; id: string; data: string; checksum: string };
  oncall_inbox: { thread_id: string; id: string; seq: number; data: string };
  oncall_approvals: {
    id: string;
    thread_id: string;
    requested_at: number;
    expires_at: number;
    /** 1 until the thread has taken up a decision or moved on. */
    open: number;
    data: string;
    decided: string | null;
  };
  oncall_flags: { name: "writes_stopped"; data: string };
}

export type Db = Kysely<Tables>;

// Times are milliseconds in doubles, which both drivers return as numbers.
const FIRST = [
  `create table oncall_threads (
    id text primary key, created_at double precision not null, updated_at double precision not null,
    last_seq integer not null default 0, last_mail integer not null default 0,
    state text not null default 'ready', stop_reason text, title text not null default '',
    labels text not null default '{}', search text not null default '', usage text)`,
  "create index oncall_threads_by_age on oncall_threads (created_at, id)",
  "create index oncall_threads_by_state on oncall_threads (state, created_at, id)",
  `create table oncall_entries (
    thread_id text not null, seq integer not null, id text not null, data text not null, checksum text not null,
    primary key (thread_id, seq), unique (thread_id, id))`,
  `create table oncall_evidence (
    thread_id text not null, id text not null, data text not null, checksum text not null, primary key (thread_id, id))`,
  `create table oncall_inbox (
    thread_id text not null, id text not null, seq integer not null, data text not null, primary key (thread_id, id))`,
  `create table oncall_approvals (
    id text primary key, thread_id text not null, requested_at double precision not null,
    expires_at double precision not null, open integer not null, data text not null, decided text)`,
  "create index oncall_approvals_by_thread on oncall_approvals (thread_id, open)",
  "create index oncall_approvals_by_expiry on oncall_approvals (open, expires_at)",
  "create table oncall_flags (name text primary key, data text not null)",
];

export const MIGRATIONS: readonly Migration[] = [
  async (db) => {
    for (const statement of FIRST) await sql.raw(statement).execute(db);
  },
];
