// Times recall and search among many threads. It fails if one takes 100 ms, or if its query does not use its index.
// Usage: npm run bench:memory -- [postgres:// URL of an empty database] [--threads 100000] [--plans]
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { type Compilable, CompiledQuery, sql } from "kysely";
import type { Fingerprint } from "../src/diagnosis/memory/fingerprint.js";
import { recall } from "../src/diagnosis/memory/recall.js";
import { Journal } from "../src/journal/journal.js";
import { openJournal } from "../src/journal/open.js";
import { pastQuery } from "../src/journal/sql/fingerprints.js";
import type { Tables } from "../src/journal/sql/schema.js";
import { matchesQuery } from "../src/journal/sql/search.js";
import { termsOf, wordsOf } from "../src/journal/words.js";

const TARGET_MS = 100;
const RUNS = 11;
const BATCH = 500;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { threads: { type: "string", default: "100000" }, plans: { type: "boolean" } },
});
const count = Number(values.threads);
const folder = mkdtempSync(join(tmpdir(), "memory-bench-"));
const journal = await openJournal(positionals[0] ?? join(folder, "oncall.db"));
const database = Journal.databaseOf<Tables>(journal);
const { db, dialect } = database;

let seed = 1;
function random(): number {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647;
}
/** One of 50,000 made-up words, of which a few are common and most are rare. */
const word = () =>
  `w${Math.floor(50_000 ** random()).toString(26)}`.replace(/\d/g, (digit) => "qrstuvwxyz".charAt(+digit));
const sentence = (words: number) => Array.from({ length: words }, word).join(" ");

/** A thread a minute, of 20 services. Every second one is judged, and the older half alone has the word "legacy". */
function threadOf(n: number) {
  const [id, at, service] = [`t${n}`, n * 60_000, `service${n % 20}`];
  const title = `HighErrorRate on ${service}`;
  const labels = { source: "alert", title, status: "findings", suspect: service };
  const verdict = { verdict: "right", cause: sentence(10), fix: sentence(10), by: "ana", at };
  const isJudged = n % 40 < 20;
  const rare = [n % 1_000 === 7 && "francs 连接池耗尽", n < count / 2 && "legacy", n % 2 === 0 ? "even" : "odd"];
  const words = [...new Set(wordsOf(`${id} ${title} timeout ${rare.filter(Boolean).join(" ")} ${sentence(150)}`))];
  const print: Fingerprint = { key: service, cause: "code", kinds: ["errors"], pattern: sentence(20) };
  return {
    print,
    thread: {
      ...{ id, title, created_at: at, updated_at: at, state: "ended" as const, labels: JSON.stringify(labels) },
      search: [id, title, ...Object.values(labels)].join("\n").toLowerCase(),
      verdict: isJudged ? JSON.stringify(verdict) : null,
    },
    words: { thread_id: id, words: words.join(" ") },
    fingerprint: { thread_id: id, key: service, judged: Number(isJudged), created_at: at, data: JSON.stringify(print) },
  };
}

/** Rows go in directly, because so many commits would only time the disk. Returns a late judged thread's fingerprint. */
async function fill(): Promise<Fingerprint | undefined> {
  let judged: Fingerprint | undefined;
  for (let start = 0; start < count; start += BATCH) {
    const some = Array.from({ length: Math.min(BATCH, count - start) }, (_, index) => threadOf(start + index));
    await db
      .insertInto("oncall_threads")
      .values(some.map(({ thread }) => thread))
      .execute();
    await db
      .insertInto("oncall_words")
      .values(some.map(({ words }) => words))
      .execute();
    await db
      .insertInto("oncall_fingerprints")
      .values(some.map(({ fingerprint }) => fingerprint))
      .execute();
    judged = some.find(({ thread }) => thread.verdict)?.print ?? judged;
  }
  // What autovacuum does by itself in a database that has grown over years.
  if (dialect === "postgres") await sql`vacuum analyze`.execute(db);
  return judged;
}

async function usesIndex(query: Compilable, index: string): Promise<boolean> {
  const { sql: text, parameters } = query.compile();
  const explain = dialect === "sqlite" ? "explain query plan" : "explain";
  const { rows } = await db.executeQuery<object>(CompiledQuery.raw(`${explain} ${text}`, [...parameters]));
  const plan = rows.map((row) => Object.values(row).at(-1)).join("\n");
  if (values.plans) console.log(`${plan}\n`);
  return plan.includes(index) && !/Seq Scan|SCAN (?:oncall_words|oncall_threads|past)\b/.test(plan);
}

async function measure(call: string, find: () => Promise<readonly unknown[]>, findsSome = true) {
  const times: number[] = [];
  let found = 0;
  for (let run = 0; run < RUNS; run++) {
    const started = performance.now();
    found = (await find()).length;
    times.push(performance.now() - started);
  }
  const median = times.sort((a, b) => a - b)[RUNS >> 1] ?? Number.NaN;
  return { call, found, "median ms": median.toFixed(1), holds: median < TARGET_MS && found > 0 === findsSome };
}

try {
  const today = await fill();
  if (!today) throw new Error("--threads takes a number of at least 1000.");
  const search = (text: string, findsSome?: boolean) =>
    measure(`search "${text}"`, async () => (await journal.threads({ search: text })).threads, findsSome);
  const rows = [
    await measure("recall", () => recall(journal, "new", today)),
    await search("francs"),
    await search("连接池"),
    await search("timeout"),
    await search("timeout error francs"),
    await search("legacy timeout"),
    await search("even odd", false),
    await search("absent", false),
  ];
  const plans = {
    recall: await usesIndex(pastQuery(db, today.key, true), "oncall_fingerprints_by_key"),
    search: await usesIndex(matchesQuery(database, termsOf("timeout francs")), "oncall_word_index"),
  };
  console.table(rows);
  console.log(`${count} threads on ${dialect}. Uses its index:`, plans);
  if (!rows.every(({ holds }) => holds) || Object.values(plans).includes(false)) process.exitCode = 1;
} finally {
  await journal.close();
  rmSync(folder, { recursive: true });
}
