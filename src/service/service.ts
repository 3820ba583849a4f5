import { sql } from "kysely";
import type { DiagnoserOptions } from "../diagnosis/options.js";
import { Journal } from "../journal/journal.js";
import { migrate } from "../journal/sql/migrate.js";
import type { AgentEvent, AgentLogger } from "../runtime/events.js";
import type { Settings } from "../settings/load.js";
import { serviceSchema } from "../settings/service.js";
import { within } from "../util/deadline.js";
import { messageOf, TransientError } from "../util/errors.js";
import { tokensOf } from "./api/access.js";
import { createApp } from "./api/app.js";
import { ThreadChanges } from "./api/changes.js";
import { createChats } from "./chat/create.js";
import { createEngine } from "./engine.js";
import { watchDisk } from "./full-disk.js";
import { Health, type Trial } from "./health.js";
import { listen } from "./listen.js";
import { ModelHealth } from "./model-health.js";
import { bossQueue } from "./queue/boss.js";
import { localQueue } from "./queue/local.js";
import { MIGRATIONS, type Tables } from "./store/tables.js";
import { createMetrics } from "./telemetry/metrics.js";
import { validateSettings } from "./validate.js";

export interface ServiceOptions {
  settings: Settings;
  /** The caller closes it, after the service. */
  journal: Journal;
  diagnoser: DiagnoserOptions;
  env: NodeJS.ProcessEnv;
  logger: AgentLogger;
  trySources(): Promise<Trial[]>;
}

export interface Service {
  url: string;
  /** Set when no token was given, so that one had to be made. */
  madeToken: string | undefined;
  /** Drains. What it leaves unfinished, the next process on this journal resumes. */
  close(): Promise<void>;
}

const READY_TIMEOUT_MS = 2_000;

/**
 * Resolves once it works. It listens before that, since an MCP server may be slow to start. Throws a UserFixableError for
 * settings that cannot work, and then leaves nothing running.
 */
export async function startService(options: ServiceOptions): Promise<Service> {
  const { journal, env, logger, trySources } = options;
  const { service: settings = serviceSchema.parse({}), webhooks = {}, chat = {}, schedules = {} } = options.settings;
  const { tokens, made: madeToken } = tokensOf(settings, env);
  const validate = await validateSettings(options.settings);
  const chats = await createChats(chat, { env, logger });
  const database = Journal.databaseOf<Tables>(journal);
  await migrate(database, "service", MIGRATIONS);

  /** The steps of closing. They run in reverse order. */
  const undo: (() => unknown)[] = [];
  let closing: Promise<void> | undefined;
  const close = () => {
    closing ??= (async () => {
      for (const step of undo.reverse()) await (async () => step())().catch(onError);
    })();
    return closing;
  };
  const onError = (error: unknown) => logger.error({}, messageOf(error));

  try {
    const queue = database.dialect === "postgres" ? await bossQueue(database.location, onError) : localQueue(onError);
    undo.push(queue.close);
    const stopped = new AbortController();
    let server: Awaited<ReturnType<typeof listen>> | undefined;
    // While runs drain, alerts and decisions are still stored, for the next process.
    undo.push(
      () => server?.close(),
      () => stopped.abort(),
    );

    const listeners: ((event: AgentEvent) => unknown)[] = [];
    const onEvent = (event: AgentEvent) => listeners.map((listener) => listener(event));
    const diagnoser = { ...options.diagnoser, onEvent };
    const engine = await createEngine({ journal, database, queue, chats, diagnoser, schedules, settings, logger });
    undo.push(engine.drain, watchDisk(database, chats, logger).stop);

    const { store, summaries, outbox, uses } = engine;
    const model = diagnoser.model ? new ModelHealth(diagnoser, uses, stopped.signal) : undefined;
    const mcpServers = Object.keys(diagnoser.mcpServers ?? {});
    const health = new Health({ trySources, model, chats, uses, mcpServers, downServers: engine.downServers });
    const metrics = createMetrics({
      running: () => engine.slots.taken,
      queued: () => store.queued(),
      approvals: async () => (await journal.approvals()).length,
      unsent: async () => (await Promise.all(chats.map((one) => outbox.unsent(one)))).flat().length,
    });
    listeners.push(metrics.observe, (event) => model?.observe(event));

    async function assertReady() {
      if (closing) throw new TransientError("The service is stopping.");
      const fault = database.writeFault();
      if (fault) throw fault;
      await within({ timeoutMs: READY_TIMEOUT_MS }, () => database.db.selectNoFrom(sql`1`.as("one")).execute());
    }
    const changes = new ThreadChanges(database, stopped.signal);
    const app = createApp(
      {
        journal,
        summaries,
        store,
        outbox,
        logger,
        validate,
        schedules: engine.schedules,
        resolveModel: diagnoser.resolveModel,
        stopped: stopped.signal,
        health,
      },
      { settings, webhooks, env, tokens, chats, metrics, changes, assertReady },
    );
    server = await listen(app, settings);
    await engine.start();
    return { url: server.url, madeToken, close };
  } catch (error) {
    await close();
    throw error;
  }
}
