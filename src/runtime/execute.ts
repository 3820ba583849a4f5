import { meterModelCalls } from "../governance/meter.js";
import { isFinished, type StopReason } from "../journal/entries.js";
import type { ThreadLog } from "../journal/store.js";
import { Thread } from "../journal/thread.js";
import { Ambient } from "../util/ambient.js";
import { messageOf } from "../util/errors.js";
import { closeOpenCalls } from "./calls/dispatch.js";
import type { RunInfo } from "./events.js";
import type { Hosting } from "./host.js";
import { loop } from "./loop.js";
import { Run } from "./run.js";
import type { Setup } from "./setup.js";
import { isTracing, Tracing } from "./telemetry/tracing.js";
import { startWaitingTurn } from "./turns.js";

export interface Job extends Hosting {
  setup: Setup;
  /** Held by the caller, and released here. */
  log: ThreadLog;
  /** The fold of `log`, if the caller has made it already. */
  thread?: Thread;
  /** For the run's span. */
  input: unknown;
  /** The run that this one works for, as a sub-agent does. */
  parent?: Run;
}

/** The run whose work this is. A program may call a delegate from a tool of its own, with a config that lacks the run. */
export const activeRun = new Ambient<Run>();

/** Does `work` as one run: under its span, its ledger and its hold on the thread. */
export async function withRun<Result extends object>(job: Job, work: (run: Run) => Promise<Result>): Promise<Result> {
  let run: Run | undefined;
  try {
    const started = new Run(job.setup, job.thread ?? new Thread(job.log), job, job.parent);
    run = started;
    if (isTracing()) run.tracing = await Tracing.of(run);
    return await started.host.trace(job.input, () => {
      meterModelCalls();
      return activeRun.run(started, () => started.ledger.track(() => work(started)));
    });
  } finally {
    run?.close();
    await job.log.release();
  }
}

/** Runs the turn that has begun, and after it those of the messages that wait. */
export async function runTurns(run: Run, { resumed }: { resumed: boolean }): Promise<RunInfo> {
  let info = await runTurn(run, resumed);
  while (isFinished(info.stopReason) && !run.hasHandedOver && (await startWaitingTurn(run)))
    info = await runTurn(run, false);
  return info;
}

async function runTurn(run: Run, resumed: boolean): Promise<RunInfo> {
  run.emit({ type: "run_start", resumed });
  try {
    const stopReason = await loop(run);
    await end(run, { stopReason });
    return announceEnd(run, stopReason);
  } catch (error) {
    throw await fail(run, error);
  }
}

async function end({ ledger, thread, setup }: Run, ending: { stopReason: StopReason; error?: string }): Promise<void> {
  // A second end only says that the first could not be stored.
  const isFirst = thread.entries.at(-1)?.type !== "run_ended";
  ledger.settle();
  await thread.endRun(ending, isFirst ? setup.report : undefined);
}

const claimed = new WeakSet<Error>();

/** Leaves the thread whole, and returns the error to reject with. */
async function fail(run: Run, thrown: unknown): Promise<Error> {
  const stopReason = run.signal.aborted ? "aborted" : "model_error";
  const cause = run.signal.aborted ? run.signal.reason : thrown;
  const own = cause instanceof Error ? cause : new Error(messageOf(cause), { cause });
  // One signal can end many runs, and none may be shown another's transcript.
  const isTaken = stopReason === "aborted" && claimed.has(own);
  const error = isTaken ? Object.assign(new Error(own.message, { cause }), { name: own.name }) : own;
  if (!run.parent) claimed.add(error);
  run.abort(error);
  // A question that got an unusable answer is still open, and so are the calls behind it.
  if (run.thread.interrupts.length === 0)
    closeOpenCalls(run, `the run ${stopReason === "aborted" ? "was aborted" : "failed"}`);
  // If the store is what failed, `error` says so already.
  await end(run, { stopReason, error: run.setup.mask(messageOf(error)) }).catch(() => {});
  const info = announceEnd(run, stopReason);
  if (!run.parent) Reflect.defineProperty(error, "run", { value: info, configurable: true });
  return error;
}

function announceEnd(run: Run, stopReason: StopReason): RunInfo {
  const info = run.info(stopReason);
  run.emit({ type: "run_end", run: info });
  return info;
}

/**
 * The run that code inside a tool works for. A shared queue or timer runs it in the async context of whichever run came
 * first, so the run in the config that the tool passed on counts, unless the context's run lies within that one.
 */
export function runAround(ofConfig: Run | undefined): Run | undefined {
  const ambient = activeRun.getStore();
  if (!ofConfig || ofConfig.isOver) return ambient ?? ofConfig;
  for (let run = ambient; run; run = run.caller?.run) if (run === ofConfig) return ambient;
  return ofConfig;
}
