import { once } from "node:events";
import type { Worker } from "node:worker_threads";
import pLimit from "p-limit";
import { within } from "../../util/deadline.js";
import { LlmRecoverableError, ToolUnavailableError } from "../../util/errors.js";
import { ranOutOfMemory, startWorker } from "../../util/worker.js";
import type { QueryResult } from "./database.js";
import type { Material } from "./evidence.js";
import type { Reply, Request } from "./worker.js";

interface Query {
  sql: string;
  /** Queries with one key have the same material, so a worker that has read it is used again. */
  key: string;
  material(): Promise<Material>;
  /** The time limit of the statement alone, once its tables are filled. */
  timeoutMs: number;
  signal: AbortSignal | undefined;
}

const MAX_WORKERS = 2;
const HEAP_MB = 1_024;
const IDLE_MS = 60_000;

const slots = pLimit(MAX_WORKERS);
const idle = new Map<Worker, { key: string; timer: NodeJS.Timeout }>();

/** Runs a query in a worker thread. One that is cut short takes its worker with it, and nothing else. */
export function runQuery({ sql, key, material, timeoutMs, signal }: Query): Promise<QueryResult> {
  return slots(async () => {
    signal?.throwIfAborted();
    const { worker, isReady } = takeWorker(key);
    const timeoutError = () =>
      new LlmRecoverableError(`The query was stopped after ${timeoutMs / 1_000} s. Filter or group before you join.`);
    try {
      await ask(worker, { type: "prepare", sql, material: isReady ? undefined : await material() }, signal).catch(
        (error) => Promise.reject(ranOutOfMemory(error) ? new ToolUnavailableError(TOO_LARGE) : error),
      );
      const { result, error } = await within({ signal, timeoutMs, timeoutError }, (signal) =>
        ask(worker, { type: "query", sql }, signal),
      );
      // Such a worker is not used again, because it keeps all the memory that SQLite has ever taken.
      if (error === "out of memory") throw new LlmRecoverableError(TOO_COSTLY);
      keep(worker, key);
      if (!result) throw new LlmRecoverableError(`${error}.`);
      return result;
    } catch (error) {
      if (!idle.has(worker)) void worker.terminate();
      throw ranOutOfMemory(error) ? new LlmRecoverableError(TOO_COSTLY) : error;
    }
  });
}

const TOO_LARGE = "the evidence is too large to be put into tables. Search or read it instead";
const TOO_COSTLY = "The query ran out of memory. Select fewer rows or shorter values.";

async function ask(worker: Worker, request: Request, signal: AbortSignal | undefined): Promise<Reply> {
  worker.postMessage(request);
  const [reply] = await once(worker, "message", { signal });
  return reply;
}

function takeWorker(key: string): { worker: Worker; isReady: boolean } {
  const [worker, state] = [...idle].find(([, state]) => state.key === key) ?? [...idle][0] ?? [];
  if (!worker) {
    // An error that nobody waits for any more must not end the process.
    return { worker: startWorker("worker", import.meta.url, HEAP_MB).on("error", () => {}), isReady: false };
  }
  clearTimeout(state?.timer);
  idle.delete(worker);
  worker.ref();
  return { worker, isReady: state?.key === key };
}

function keep(worker: Worker, key: string): void {
  const timer = setTimeout(() => idle.delete(worker) && void worker.terminate(), IDLE_MS).unref();
  worker.unref();
  idle.set(worker, { key, timer });
}
