import { UserFixableError } from "../../util/errors.js";
import { stringify } from "../codec.js";
import { searchableIn } from "../indexed.js";
import { memoryLog } from "../store.js";
import { Thread } from "../thread.js";
import { readEntries } from "./entries.js";
import { executeAll, type Migration } from "./migrate.js";
import type { Db } from "./schema.js";
import { indexWords } from "./search.js";
import { searchableOf } from "./threads.js";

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

const SECOND = [
  "alter table oncall_threads add column open_writes text not null default '[]'",
  "create index oncall_threads_with_open_writes on oncall_threads (id) where open_writes <> '[]'",
  "create table oncall_chunks (hash text primary key, data text not null)",
  "create table oncall_chunk_uses (hash text not null, thread_id text not null, primary key (thread_id, hash))",
  "create index oncall_chunk_uses_by_hash on oncall_chunk_uses (hash)",
];

const THIRD = [
  `create table oncall_changes (
    id text primary key, began_at double precision not null, version double precision not null, data text not null)`,
  "create index oncall_changes_by_time on oncall_changes (began_at)",
];

const FOURTH = [
  "alter table oncall_threads add column verdict text",
  "alter table oncall_threads add column recovery text",
  `create table oncall_fingerprints (
    thread_id text primary key, key text not null, judged integer not null, created_at double precision not null,
    data text not null)`,
  "create index oncall_fingerprints_by_key on oncall_fingerprints (key, judged, created_at)",
];

const ADD_WORDS = "insert into oncall_word_index (rowid, words) values (new.doc, new.words);";
const DROP_WORDS =
  "insert into oncall_word_index (oncall_word_index, rowid, words) values ('delete', old.doc, old.words);";

// The words are cut before they are stored, so that both databases find the same, in any language and locale.
const FULL_TEXT = {
  sqlite: [
    "create table oncall_words (doc integer primary key, thread_id text not null unique, words text not null)",
    `create virtual table oncall_word_index using fts5 (
      words, content = 'oncall_words', content_rowid = 'doc', tokenize = 'ascii', detail = 'none', columnsize = 0)`,
    `create trigger oncall_words_added after insert on oncall_words begin ${ADD_WORDS} end`,
    `create trigger oncall_words_changed after update on oncall_words begin ${DROP_WORDS} ${ADD_WORDS} end`,
    `create trigger oncall_words_deleted after delete on oncall_words begin ${DROP_WORDS} end`,
  ],
  postgres: [
    "create table oncall_words (thread_id text primary key, words text not null)",
    "create index oncall_word_index on oncall_words using gin (array_to_tsvector(string_to_array(words, ' ')))",
  ],
};

export const MIGRATIONS: readonly Migration[] = [
  (db) => executeAll(db, FIRST),
  async (db) => {
    await executeAll(db, SECOND);
    await findOpenWrites(db as unknown as Db);
  },
  (db) => executeAll(db, THIRD),
  async (db, dialect) => {
    await executeAll(db, [...FOURTH, ...FULL_TEXT[dialect]]);
    await indexThreads(db as unknown as Db);
  },
];

/** A thread that cannot be read says so when it is opened, and must not keep the others shut. */
const readableEntries = (db: Db, id: string) =>
  readEntries({ db, name: "" }, id).catch((error) => (error instanceof UserFixableError ? [] : Promise.reject(error)));

async function indexThreads(db: Db): Promise<void> {
  for (const row of await db.selectFrom("oncall_threads").select(["id", "title", "labels", "verdict"]).execute()) {
    await indexWords(db, row.id, searchableOf(row), searchableIn(await readableEntries(db, row.id)));
  }
}

async function findOpenWrites(db: Db): Promise<void> {
  const writers = db.selectFrom("oncall_entries").select("thread_id").where("data", "like", '%"tool_started"%');
  for (const { thread_id: id } of await writers.distinct().execute()) {
    const entries = await readableEntries(db, id);
    const open_writes = stringify(new Thread(memoryLog(id, entries)).progress.openWrites);
    await db.updateTable("oncall_threads").set({ open_writes }).where("id", "=", id).execute();
  }
}
