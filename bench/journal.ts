// Times the journal at two sizes, and fails if a call grows faster than what it returns.
// Usage: npm run bench:journal -- [postgres:// URL of an empty database]
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { sql } from "kysely";
import type { EntryData } from "../src/journal/entries.js";
import { Journal } from "../src/journal/journal.js";
import { openJournal } from "../src/journal/open.js";
import type { Tables } from "../src/journal/sql/schema.js";
import { Thread } from "../src/journal/thread.js";

/** How far above the expected growth a call may be, for the noise of a shared machine. */
const SLACK = 2.5;

const folder = mkdtempSync(join(tmpdir(), "journal-bench-"));
const journal = await openJournal(process.argv[2] ?? join(folder, "oncall.db"));
const { db } = Journal.databaseOf<Tables>(journal);

/** The fastest run is the one that other work on the machine disturbed least. */
async function fastestMs(work: () => Promise<unknown>, runs = 31): Promise<number> {
  const times: number[] = [];
  for (let run = 0; run < runs; run++) {
    const started = performance.now();
    await work();
    times.push(performance.now() - started);
  }
  return Math.min(...times);
}

/** A question, a call, its result of 1 KB, an answer and the end. */
function turn(n: number): EntryData[] {
  const call = { id: "call", name: "logs", args: { n } };
  const result = new ToolMessage({ id: `t${n}`, tool_call_id: call.id, content: "INFO served request\n".repeat(50) });
  return [
    { type: "run_started", messages: [new HumanMessage({ id: `q${n}`, content: "Why is checkout slow?" })] },
    { type: "reply", messages: [new AIMessage({ id: `c${n}`, content: "", tool_calls: [call] })] },
    { type: "tool_result", call, position: 0, outcome: "done", write: false, messages: [result] },
    { type: "reply", messages: [new AIMessage({ id: `a${n}`, content: "The pool is exhausted." })] },
    { type: "run_ended", stopReason: "answered" },
  ];
}

async function measureThread(entries: number) {
  const id = `long-${entries}`;
  const log = await journal.hold(id);
  const thread = new Thread(log);
  for (let n = 0; n < entries / 5; n++) for (const entry of turn(n)) thread.append(entry);
  await thread.flush();
  const append = () => {
    thread.append({ type: "note", text: "Still slow." });
    return thread.flush();
  };
  const times = {
    "open a thread": await fastestMs(async () => new Thread(await journal.peek(id)), 9),
    "read its last 10 entries": await fastestMs(() => journal.read(id, { after: entries - 10 })),
    "append an entry": await fastestMs(append),
  };
  await log.release();
  return times;
}

/** Rows go in directly, because 100,000 commits would only time the disk. One thread in 20 waited for approval. */
async function measureList(from: number, to: number) {
  for (let start = from; start < to; start += 1_000) {
    const numbers = Array.from({ length: 1_000 }, (_, index) => start + index);
    const threads = numbers.map((n) => {
      const state = n < 50 ? ("waiting" as const) : ("ended" as const);
      return { id: `t${n}`, created_at: n, updated_at: n, state, title: "Why?", search: `t${n}\nwhy?` };
    });
    const approvals = numbers
      .filter((n) => n % 20 === 0)
      .map((n) => ({
        id: `a${n}`,
        thread_id: `t${n}`,
        requested_at: n,
        expires_at: 9e15,
        open: +(n < 1_000),
        data: "{}",
      }));
    await db.insertInto("oncall_threads").values(threads).execute();
    await db.insertInto("oncall_approvals").values(approvals).execute();
  }
  if (process.argv[2]) await sql`analyze`.execute(db);
  let cursor: string | undefined;
  for (let seen = 0; seen < to / 2; seen += 500) cursor = (await journal.threads({ limit: 500, cursor })).next;
  return {
    "list the newest 50": await fastestMs(() => journal.threads()),
    "list 50 from the middle": await fastestMs(() => journal.threads({ cursor })),
    "list the 50 that wait": await fastestMs(() => journal.threads({ state: "waiting" })),
    "list 50 open approvals": await fastestMs(() => journal.approvals()),
    "search with no match": await fastestMs(() => journal.threads({ search: "absent" })),
  };
}

const EXPECTED_GROWTH: Record<string, number> = { "open a thread": 10, "search with no match": 10 };

function compare(sizes: [string, string], small: Record<string, number>, large: Record<string, number>): void {
  const rows = Object.entries(small).map(([call, ms]) => {
    const largeMs = large[call] ?? Number.NaN;
    const holds = largeMs / ms < (EXPECTED_GROWTH[call] ?? 1) * SLACK;
    if (!holds) process.exitCode = 1;
    return { call, [sizes[0]]: `${ms.toFixed(1)} ms`, [sizes[1]]: `${largeMs.toFixed(1)} ms`, holds };
  });
  console.table(rows);
}

try {
  compare(["1,000 entries", "10,000 entries"], await measureThread(1_000), await measureThread(10_000));
  compare(["1,000 threads", "100,000 threads"], await measureList(0, 1_000), await measureList(1_000, 100_000));
} finally {
  await journal.close();
  rmSync(folder, { recursive: true });
}
