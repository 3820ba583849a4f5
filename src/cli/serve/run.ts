import { type Logger, pino } from "pino";
import { Tinypool } from "tinypool";
import { optionsOf } from "../../diagnosis/configured.js";
import { redact } from "../../evidence/redact.js";
import { type Service, startService } from "../../service/service.js";
import type { Settings } from "../../settings/load.js";
import { serviceSchema } from "../../settings/service.js";
import { messageOf } from "../../util/errors.js";
import { offloadTo } from "../../util/offload.js";
import { loadUndici } from "../../util/proxy.js";
import { EXIT } from "../exit-codes.js";
import { settingsOf, withStore } from "../setup.js";
import { trySources } from "./sources.js";

export interface ServeFlags {
  port?: number;
  host?: string;
  model?: string;
  config?: string;
}

const WORKER_IDLE_MS = 60_000;
/** After the runs' time to drain, for the chats, the MCP servers and the database to close. */
const CLOSING_MS = 8_000;

export function runServe({ config, model, ...address }: ServeFlags): Promise<void> {
  const loaded = settingsOf({ config, model });
  const service = serviceSchema.parse({ ...loaded.service, ...address });
  return serveUntilStopped({ ...loaded, service }, ({ url, madeToken }) => {
    const made = madeToken
      ? `Token: ${madeToken}\nIt holds until this process ends. Set ONCALL_TOKEN to keep one.\n`
      : "";
    process.stdout.write(`Listening on ${url}\n${made}`);
  });
}

/** Runs the service until SIGTERM or SIGINT, and drains it. A second signal ends the process at once, which loses nothing. */
export async function serveUntilStopped(settings: Settings, onListening: (service: Service) => unknown): Promise<void> {
  const logger = pino({ level: settings.service?.logLevel ?? "info" }, process.stderr);
  const diagnoser = optionsOf(settings);
  const filename = new URL("./offload-worker.js", import.meta.url).href;
  const pool = new Tinypool({ filename, minThreads: 0, maxThreads: 2, idleTimeout: WORKER_IDLE_MS });
  offloadTo((task) => pool.run(task));
  // pg-boss does not await its own bookkeeping, which fails while the database restarts.
  process.on("unhandledRejection", (error) => logger.error({}, redact(messageOf(error))));
  // Otherwise the first request to a model would load it, and hold up every other request for a tenth of a second.
  await loadUndici();

  await withStore(settings, async (journal) => {
    const { env } = process;
    const service = await startService({
      settings,
      journal,
      diagnoser,
      env,
      logger,
      trySources: () => trySources(settings),
    });
    try {
      const signal = nextSignal();
      await onListening(service);
      logger.info({ signal: await signal }, "Draining.");
      exitAfter((settings.service ?? serviceSchema.parse({})).drainMs + CLOSING_MS, logger);
    } finally {
      await service.close();
    }
  }).finally(() => pool.destroy());
}

/** Any step of closing can hang on a database that does not answer. What was acknowledged is stored, so leaving is safe. */
function exitAfter(ms: number, logger: Logger): void {
  setTimeout(() => {
    const why = "Check whether its database answers. The next start resumes what is unfinished.";
    logger.error({}, `The service has not closed within ${ms / 1000} seconds, and ends now. ${why}`);
    process.exit(EXIT.failure);
  }, ms).unref();
}

function nextSignal(): Promise<string> {
  return new Promise((resolve) => {
    const stop = (signal: string) => {
      process.off("SIGTERM", stop).off("SIGINT", stop);
      resolve(signal);
    };
    process.on("SIGTERM", stop).on("SIGINT", stop);
  });
}
