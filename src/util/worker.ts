import { Worker } from "node:worker_threads";

/**
 * Starts the module `name` that stands beside the module at `beside`. `heapMb` caps its JavaScript heap: past that it ends
 * with an error, and the process goes on.
 */
export function startWorker(name: string, beside: string, heapMb: number): Worker {
  // Benchmarks run from the source, and a worker does not inherit their loader.
  const isSource = beside.endsWith(".ts");
  return new Worker(new URL(`./${name}.${isSource ? "ts" : "js"}`, beside), {
    execArgv: isSource ? ["--import", "jiti/register"] : [],
    resourceLimits: { maxOldGenerationSizeMb: heapMb },
  });
}

export const ranOutOfMemory = (error: unknown): boolean => Object(error).code === "ERR_WORKER_OUT_OF_MEMORY";
