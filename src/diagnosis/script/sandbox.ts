import { once } from "node:events";
import type { Worker } from "node:worker_threads";
import { z } from "zod";
import { truncate } from "../../evidence/text.js";
import { within } from "../../util/deadline.js";
import { LlmRecoverableError } from "../../util/errors.js";
import { parseJson } from "../../util/json.js";
import { startWorker } from "../../util/worker.js";
import type { Reply } from "./worker.js";

interface Script {
  code: string;
  /** Makes one of its calls. If this rejects, the script ends with that error and is not told. */
  call(name: string, args: unknown): Promise<unknown>;
  /** The time limit of the script's own computing. The time that it waits for calls does not count. */
  computeMs: number;
  signal: AbortSignal;
}

export const MAX_CALLS = 200;
const MAX_STATE_CHARS = 1_000_000;
const HEAP_MB = 512;

/** The script can tamper with this, so nothing in it can do more than a call or a `return` could. */
const stateSchema = z.object({
  calls: z.array(z.object({ id: z.number(), name: z.string().max(200), args: z.unknown() })),
  end: z.union([z.object({ output: z.string() }), z.object({ error: z.string() })]).optional(),
});

/** Runs a script in QuickJS, in a worker thread of its own, and returns its output. */
export async function runInSandbox({ code, call, computeMs, signal }: Script): Promise<string> {
  // An error that nobody waits for any more must not end the process.
  const worker = startWorker("worker", import.meta.url, HEAP_MB).on("error", () => {});
  const timeoutError = () =>
    new LlmRecoverableError(`The script was stopped after ${computeMs / 1_000} s of computing.`);
  const open = new Map<number, Promise<{ place: number; id: number; value: unknown }>>();
  let [message, leftMs, count]: [object, number, number] = [{ code }, computeMs, 0];
  try {
    await once(worker, "message", { signal });
    for (;;) {
      const startedAt = Date.now();
      const bounds = { signal, timeoutMs: Math.max(leftMs, 1), timeoutError };
      const { calls, end } = await within(bounds, (signal) => step(worker, message, signal));
      leftMs -= Date.now() - startedAt;
      if (end && "output" in end) return end.output;
      if (end) throw failed(end.error);
      if (count + calls.length > MAX_CALLS)
        throw new LlmRecoverableError(`A script may make ${MAX_CALLS} calls at most.`);
      for (const { id, name, args } of calls) {
        const place = count++;
        const answer = call(name, args).then((value) => ({ place, id, value }));
        // The race below sees a rejection. This is for one that comes while the script computes, or after its end.
        answer.catch(() => {});
        open.set(place, answer);
      }
      if (open.size === 0) throw new LlmRecoverableError("The script waits for a promise that nothing will settle.");
      const { place, ...answer } = await within({ signal }, () => Promise.race(open.values()));
      open.delete(place);
      message = answer;
    }
  } finally {
    void worker.terminate();
  }
}

async function step(worker: Worker, message: object, signal: AbortSignal) {
  worker.postMessage(JSON.stringify(message));
  const [reply] = (await once(worker, "message", { signal }).catch((error) => [{ error: String(error) }])) as [Reply];
  if ("error" in reply) throw failed(reply.error);
  if (reply.state.length > MAX_STATE_CHARS) {
    throw new LlmRecoverableError("The script returned or passed on more than 1 MB. Return only what you need.");
  }
  const { data } = stateSchema.safeParse(parseJson(reply.state));
  if (!data) throw failed("it broke the objects that it runs on");
  return data;
}

const failed = (reason: string) => new LlmRecoverableError(`The script failed: ${truncate(reason, 500)}`);
