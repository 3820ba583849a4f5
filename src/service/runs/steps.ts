import type { Background } from "../../diagnosis/background/background.js";
import type { InternalDiagnoser, InternalRunOptions } from "../../diagnosis/internal.js";
import { lastRunOf } from "../../diagnosis/state.js";
import { countOf } from "../../evidence/text.js";
import { Journal } from "../../journal/journal.js";
import { DamagedThreadError } from "../../journal/sql/checksums.js";
import type { AgentLogger } from "../../runtime/events.js";
import type { ServiceSettings } from "../../settings/service.js";
import { CodeBugError, classifyError, messageOf } from "../../util/errors.js";
import type { Outbox } from "../chat/outbox.js";
import { linkRun } from "../incidents/links.js";
import { splitOffNewCause } from "../incidents/split.js";
import { whyUnchanged } from "../schedules/changes.js";
import { describeAsk, LockedThread, type StoredRequest } from "../store/locked-thread.js";
import { whySpent } from "../store/spend.js";
import { continueLongThread } from "../store/successor.js";
import type { WorkStore } from "../store/work-store.js";
import type { HeldThread } from "./held.js";
import { completeAsk, drop, nextStep, type Step, take } from "./next.js";
import type { Publisher } from "./publisher.js";
import type { Slots } from "./slots.js";

export interface StepParts {
  journal: Journal;
  store: WorkStore;
  outbox: Outbox;
  diagnoser: InternalDiagnoser;
  background: Background;
  slots: Slots;
  settings: ServiceSettings;
  logger: AgentLogger;
  isDraining(): boolean;
  /** Whether the thread's background work has reported since the last call. */
  takeNews(threadId: string): boolean;
}

/** Runs the steps of a held thread, until it needs nothing more or must wait. */
export async function runSteps(parts: StepParts, held: HeldThread, publisher: Publisher): Promise<void> {
  const { journal, store, slots } = parts;
  for (;;) {
    if (held.cutOffBy) throw held.cutOffBy;
    await held.thread().receive();
    await publisher.catchUp();
    if (parts.isDraining()) return;
    const step = await nextStep(store.db, held, Journal.databaseOf(journal).writeFault());
    if (step.type === "idle" && (await requestNews(parts, held))) continue;
    if (step.type === "idle" || parts.isDraining()) return;
    if (step.type === "continue") {
      await store.transact(async (_trx, lock) => continueLongThread(await lock(held.id), lock));
      continue;
    }

    const isNewAlert = step.type === "begin" && step.request.kind === "alert" && step.request.takenAfter === null;
    if (isNewAlert && (await splitOffNewCause(parts, held, step.request))) continue;

    const slot = slots.take(held.id, { force: step.type === "end" || (step.type === "resume" && step.urgent) });
    // An alert does not wait for the model: its first look is worth more now than its diagnosis later.
    if (!slot && !(step.type === "begin" && step.request.kind === "alert")) return slots.remember(held.id);
    const options = runOptionsOf(parts, held, { hasSlot: Boolean(slot), publisher, signal: held.beginRun() });
    const { length } = held.entries;
    await runStep(parts, held, step, options).finally(slot?.release);
    const isStuck = step.type !== "begin" && held.entries.length === length;
    if (isStuck) throw held.cutOffBy ?? new CodeBugError(`Resuming thread ${held.id} has changed nothing.`);
  }
}

/** Stores a turn for what the thread's background work has found, and says whether there was any. */
async function requestNews(parts: StepParts, { id }: HeldThread): Promise<boolean> {
  const { background, store } = parts;
  const wake = parts.takeNews(id) && background.wake(id);
  if (!wake) return false;
  await store.db.transaction().execute(async (trx) => {
    const thread = await LockedThread.lock(trx, id);
    await thread.open();
    await thread.request("person", { question: wake.question });
  });
  return true;
}

function runOptionsOf(
  parts: StepParts,
  held: HeldThread,
  run: { hasSlot: boolean; publisher: Publisher; signal: AbortSignal },
): InternalRunOptions {
  const { store, outbox, settings, logger } = parts;
  const busy = `it was busy with ${countOf(settings.maxRuns, "other run")} (service.maxRuns). A reply in this thread asks it`;
  return {
    signal: run.signal,
    async skipModel(report, findings) {
      const record = { ...lastRunOf(held.thread()), isFirstRun: held.isFirstRun };
      const leadId = await linkRun(store.db, outbox, held.id, { ...record, firstLook: { findings } });
      if (leadId) return `thread ${leadId} has the same cause`;
      const unchanged = held.isFirstRun ? await whyUnchanged(store.db, report, findings) : undefined;
      return unchanged ?? (await whySpent(store.db, settings)) ?? (run.hasSlot ? undefined : busy);
    },
    onReport(report) {
      if (report.stopReason !== "running") return;
      run.publisher.firstLook(report).catch((error) => logger.warn({ threadId: report.threadId }, messageOf(error)));
    },
  };
}

async function runStep(
  parts: StepParts,
  held: HeldThread,
  step: Exclude<Step, { type: "idle" | "continue" }>,
  options: InternalRunOptions,
) {
  if (step.type === "begin") return beginTurn(parts, held, step.request, options);
  // The run itself closes its open calls, when it finds that it has been aborted.
  if (step.type === "end") held.run.abort(new Error(step.why));
  return parts.diagnoser.resume({ threadId: held.id, ...options });
}

async function beginTurn(
  parts: StepParts,
  held: HeldThread,
  request: StoredRequest,
  options: InternalRunOptions,
): Promise<void> {
  const { store, diagnoser, outbox } = parts;
  if (!(await take(store.db, held, request))) return;
  const { by, ...asked } = request.ask;
  const ask = await completeAsk(store.db, held, { ...request, ask: asked });
  held.asker = by;
  try {
    const { length } = held.entries;
    await (request.kind === "resume"
      ? diagnoser.resume({ threadId: held.id, ...options })
      : diagnoser.diagnose({ ...ask, threadId: held.id, ...options }));
    // A request that led to a run is kept until that has ended, so that a notice can name it if it never does.
    if (!held.cutOffBy && held.entries.length === length) await drop(store.db, request);
  } catch (error) {
    if (held.cutOffBy || error instanceof DamagedThreadError || classifyError(error) === "transient") throw error;
    await store.change(held.id, async (thread) => {
      await drop(thread.trx, request);
      await outbox.notify(
        thread,
        `The diagnosis could not begin: ${messageOf(error)}\nNot diagnosed: ${describeAsk(ask)}`,
      );
    });
  }
}
