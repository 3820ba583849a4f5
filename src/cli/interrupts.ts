import { EXIT } from "./exit-codes.js";

/** A supervisor sends one signal only, and ending in good order can hang on a database that does not answer. */
const ENDING_MS = 20_000;

/**
 * The first Ctrl-C or SIGTERM aborts the signal, so that `work` can end with what it has. A second ends the process, and so
 * does taking too long.
 */
export async function withInterrupts<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const controller = new AbortController();
  function interrupt() {
    if (controller.signal.aborted) process.exit(EXIT.interrupted);
    controller.abort(new Error("Interrupted."));
    setTimeout(() => process.exit(EXIT.interrupted), ENDING_MS).unref();
  }
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  try {
    return await work(controller.signal);
  } finally {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  }
}
