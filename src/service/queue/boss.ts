import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../journal/sql/failures.js";
import { missingPeer } from "../../util/errors.js";
import type { Handler, Queue } from "./queue.js";

const DEADLOCK = "40P01";

/** A job only names a thread, so one that outlives its worker or runs out of retries is no loss: the sweep sends another. */
const JOBS = { retryLimit: 5, retryDelay: 2, retryBackoff: true, expireInSeconds: 3_600 };

/** The queue of any number of processes on one PostgreSQL. */
export async function bossQueue(url: string, onError: (error: unknown) => void): Promise<Queue> {
  const { default: Boss } = await import("pg-boss").catch(missingPeer("The service on PostgreSQL", "pg-boss@10"));
  const boss = new Boss({
    connectionString: url,
    schema: "oncall_queue",
    application_name: "oncall queue",
    max: 4,
    // The service keeps its own times, so pg-boss must not act on any timetable that its tables hold.
    schedule: false,
    archiveCompletedAfterSeconds: 600,
    deleteAfterHours: 1,
    ...{ connectionTimeoutMillis: 10_000, query_timeout: 60_000 },
  }).on("error", onError);
  await boss.start();
  const workers = new Map<string, string[]>();

  function wake(name: string) {
    for (const id of workers.get(name) ?? []) boss.notifyWorker(id);
  }

  function send(name: string, keys: readonly string[], afterMs = 0) {
    // The delay is an interval, not a date, so that a wrong clock here cannot put a job off.
    const startAfter = `${afterMs} milliseconds`;
    return boss.insert(keys.map((key) => ({ name, data: { key }, singletonKey: key, startAfter })));
  }

  async function work(name: string, concurrency: number, handle: Handler) {
    await despiteDeadlocks(() => boss.createQueue(name, { name, policy: "short", ...JOBS }));
    const worker = () =>
      boss.work<{ key: string }>(name, { pollingIntervalSeconds: 1 }, async (jobs) => {
        try {
          for (const { data } of jobs) {
            const afterMs = await handle(data.key);
            if (afterMs !== undefined) await send(name, [data.key], afterMs);
          }
        } catch (error) {
          onError(error);
          throw error;
        }
        // Without this, a worker would take only one job a second.
        wake(name);
      });
    workers.set(name, await Promise.all(Array.from({ length: concurrency }, worker)));
  }

  return {
    work,
    async push(name, keys) {
      if (keys.length === 0) return;
      await send(name, keys);
      wake(name);
    },
    async pause() {
      for (const name of workers.keys()) await boss.offWork(name);
    },
    close: () => boss.stop({ graceful: false }),
  };
}

/** A new queue is a new partition, and making one can deadlock with a replica that makes or uses another. */
async function despiteDeadlocks(work: () => Promise<void>, triesLeft = 10): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (triesLeft === 1 || codeOf(error) !== DEADLOCK) throw error;
    await sleep(Math.random() * 500);
    await despiteDeadlocks(work, triesLeft - 1);
  }
}
