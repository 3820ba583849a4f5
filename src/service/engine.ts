import { createBackground } from "../diagnosis/background/background.js";
import type { DiagnoserOptions } from "../diagnosis/options.js";
import type { Journal } from "../journal/journal.js";
import type { Database } from "../journal/sql/database.js";
import type { ThreadStore } from "../journal/store.js";
import type { AgentLogger } from "../runtime/events.js";
import type { ScheduleSettings } from "../settings/schedules.js";
import type { ServiceSettings } from "../settings/service.js";
import { CodeBugError, messageOf } from "../util/errors.js";
import { expireGroups } from "./alerts/groups.js";
import { bridge } from "./chat/bridge.js";
import type { Chat } from "./chat/chat.js";
import { Outbox } from "./chat/outbox.js";
import { RecoveryChecks } from "./incidents/recovery.js";
import type { Queue } from "./queue/queue.js";
import { repeat } from "./repeat.js";
import type { HeldThread } from "./runs/held.js";
import { Runner } from "./runs/runner.js";
import { Slots } from "./runs/slots.js";
import { Schedules } from "./schedules/schedules.js";
import { LastUses } from "./store/last-uses.js";
import { summariesOf } from "./store/summaries.js";
import type { Tables } from "./store/tables.js";
import { WorkStore } from "./store/work-store.js";
import { createServiceDiagnoser } from "./uploads/diagnoser.js";
import { removeLeftovers } from "./uploads/unpack.js";

interface Parts {
  journal: Journal;
  database: Database<Tables>;
  queue: Queue;
  chats: readonly Chat[];
  diagnoser: DiagnoserOptions;
  schedules: Record<string, ScheduleSettings>;
  settings: ServiceSettings;
  logger: AgentLogger;
}

const THREADS = "threads";
/** Workers beyond `maxRuns`, so that first looks, notes and cancels never wait for a run that calls the model. */
const SPARE_WORKERS = 2;
const CHAT_WORKERS = 2;
const SCHEDULES_MS = 1_000;
const RECOVERIES_MS = 500;
const SWEEP_MS = 2_000;
const EXPIRE_ALERTS_MS = 600_000;
const LEFTOVERS_MS = 600_000;
const POLL_MS = 250;

/** All of the service but HTTP. It does nothing until it is started. */
export async function createEngine(parts: Parts) {
  const { journal, database, queue, chats, settings, logger } = parts;
  let isStarted = false;
  // A failed push is only logged: the work is stored, and the sweep finds it.
  const push = (name: string, key: string) =>
    void (isStarted && queue.push(name, [key]).catch((error) => logger.warn({ threadId: key }, messageOf(error))));

  const uses = new LastUses(database.db);
  const outbox = new Outbox({
    uses,
    database,
    chats,
    logger,
    publicUrl: settings.publicUrl,
    push: ({ name }, id) => push(name, id),
  });
  const store = new WorkStore(database.db, {
    maxQueued: settings.maxQueued,
    announce(threadId) {
      push(THREADS, threadId);
      outbox.announce(threadId);
    },
  });
  const slots = new Slots(parts.diagnoser.model ? settings.maxRuns : Infinity, (threadId) => push(THREADS, threadId));
  const summaries = await summariesOf(journal);
  const schedules = new Schedules(parts.schedules, { store, summaries, outbox, logger });
  let workers: Awaited<ReturnType<typeof createWorkers>> | undefined;
  return {
    ...{ store, summaries, outbox, slots, schedules, uses },

    /** Undefined until the MCP servers are up or known to be down. */
    downServers: () => workers?.downServers(),

    /** Work can be stored before this resolves, and is taken up then. */
    async start() {
      workers = await createWorkers(parts, { store, outbox, slots, schedules });
      await workers.subscribe();
      isStarted = true;
      await workers.start();
    },

    drain: async () => workers?.drain(),
  };
}

/** What runs the stored work. It waits for the MCP servers, so that a resumed run finds their tools. */
async function createWorkers(
  parts: Parts,
  { store, outbox, slots, schedules }: { store: WorkStore; outbox: Outbox; slots: Slots; schedules: Schedules },
) {
  const { journal, database, queue, chats, settings, logger } = parts;
  const background = createBackground(async ({ threadId, text }) => {
    await store
      .change(threadId, async (thread) => {
        await thread.open();
        await outbox.notify(thread, text);
      })
      .finally(() => runner.wake(threadId));
  });
  const held = new Map<string, HeldThread>();
  const diagnoser = await createServiceDiagnoser(journal, {
    ...parts.diagnoser,
    middleware: [...(parts.diagnoser.middleware ?? []), background.middleware],
    journal: heldThreadStore(journal, held),
    logger,
  });
  const runner = new Runner({ journal, store, outbox, diagnoser, background, slots, settings, logger, held });
  const waitsMs = settings.recoveryWaitsMs;
  const recoveries = new RecoveryChecks({ journal, store, outbox, diagnoser, waitsMs, logger });

  /** Finds what a crash, a lost job or the passing of time has left to do. */
  async function sweep() {
    const due: string[] = [];
    for (const { id, state } of await store.due()) {
      if (held.has(id) || (state !== "waiting" && slots.keepsOut(id))) continue;
      if (state !== "running" || !(await database.isLocked(id))) due.push(id);
    }
    await queue.push(THREADS, due);
    for (const chat of chats) await queue.push(chat.name, await outbox.unsent(chat));
  }

  const loops: { stop(): Promise<void> }[] = [];
  return {
    downServers: diagnoser.downServers,

    async subscribe() {
      await queue.work(THREADS, settings.maxRuns + SPARE_WORKERS, (threadId) => runner.work(threadId));
      for (const chat of chats) await queue.work(chat.name, CHAT_WORKERS, (threadId) => outbox.deliver(chat, threadId));
    },

    async start() {
      await schedules.fireDue();
      for (const chat of chats) chat.start(bridge(chat, { store, journal, outbox }));
      loops.push(
        repeat(SCHEDULES_MS, () => schedules.fireDue(), logger),
        repeat(RECOVERIES_MS, () => recoveries.lookAtDue(), logger),
        repeat(SWEEP_MS, sweep, logger),
        repeat(EXPIRE_ALERTS_MS, () => expireGroups(store, outbox), logger),
        repeat(LEFTOVERS_MS, removeLeftovers, logger),
        repeat(POLL_MS, () => runner.poll(), logger),
      );
    },

    async drain() {
      recoveries.stop();
      await runner.drain(settings.drainMs);
      await Promise.all([queue.pause(), ...loops.map((loop) => loop.stop())]);
      await Promise.allSettled([background.close(), ...chats.map((chat) => chat.stop())]);
      await Promise.allSettled([outbox.finish(), diagnoser.close()]);
    },
  };
}

/** The journal as the diagnoser sees it: the worker has taken each thread's lock already. */
function heldThreadStore(journal: Journal, held: ReadonlyMap<string, HeldThread>): ThreadStore {
  async function logOf(threadId: string) {
    const thread = held.get(threadId);
    if (!thread) throw new CodeBugError(`No worker holds thread ${threadId}.`);
    return thread.log();
  }
  return {
    hold: logOf,
    peek: logOf,
    writesStopped: () => journal.writesStopped(),
    changeEvents: (query) => journal.changeEvents(query),
    pastIncidents: (key) => journal.pastIncidents(key),
    threads: (query) => journal.threads(query),
  };
}
