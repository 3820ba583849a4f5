import type { BaseMessage } from "@langchain/core/messages";
import pLimit from "p-limit";
import type { Limit } from "../../journal/entries.js";
import type { OpenCall } from "../../journal/transcript.js";
import { effectOf } from "../../tools/profile.js";
import { within } from "../../util/deadline.js";
import { LlmRecoverableError } from "../../util/errors.js";
import { ReadWriteLock } from "../../util/read-write-lock.js";
import { type Failure, failureMessage } from "../messages.js";
import type { Run } from "../run.js";
import { requestsFor } from "./approval.js";
import type { PreparedCall } from "./call.js";
import { settleCall } from "./call.js";
import { prepare } from "./gate.js";
import { recordResult } from "./result.js";

export const LIMIT_REASONS: Record<Limit, string> = {
  max_steps: "the step limit was reached",
  budget: "the budget was spent",
};

/** Settles the open calls, group by group, until all have a result or one waits for a person. */
export async function dispatch(run: Run): Promise<void> {
  if (run.thread.progress.run.round.abandoned) return closeOpenCalls(run, "the thread was forked here");
  await settleCalls(run, run.thread.transcript.openCalls());
  if (run.hasHandedOver && !run.suspended) return closeOpenCalls(run, "another agent took over");
  const limit = !run.suspended && run.limitReached();
  if (limit) closeOpenCalls(run, LIMIT_REASONS[limit]);
}

/** Takes the calls through the gate and their tools. At a limit, or once one is suspended, it starts no more of them. */
export async function settleCalls(run: Run, open: readonly OpenCall[]): Promise<void> {
  const calls = await within({ signal: run.signal }, () => Promise.all(open.map((call) => prepareCall(run, call))));
  const before = run.thread.messages.slice();
  let copies: BaseMessage[] | undefined;
  const messages = () => (copies ??= run.copies.of(before));
  const { maxParallel } = run.limits;
  const pool = calls.length > maxParallel ? pLimit(maxParallel) : undefined;
  // Middleware may still make a write of a call that could not be prepared.
  const overlaps = ({ ready }: PreparedCall) =>
    ready?.effect.concurrencySafe ?? run.setup.hooks.wrapToolCall.length === 0;

  for (const group of partition(calls, overlaps)) {
    const batch = { lock: new ReadWriteLock(), messages };
    const start = (call: PreparedCall) => (run.limitReached() ? undefined : settleCall(run, call, batch));
    // Every call of the group ends before an error gets out, so that none is left without its result.
    const endings = await Promise.allSettled(group.map((call) => (pool ? pool(start, call) : start(call))));
    for (const ending of endings) if (ending.status === "rejected") throw ending.reason;
    // Early calls all stand in the first group.
    run.earlyCalls?.cancel();
    if (run.suspended || run.hasHandedOver) return;
  }
}

/** Splits calls into groups that may overlap. A write is a group of its own, so reads never cross it. */
function partition<Call>(calls: readonly Call[], overlaps: (call: Call) => boolean): Call[][] {
  const groups: Call[][] = [];
  let open: Call[] | undefined;
  for (const call of calls) {
    if (open && overlaps(call)) open.push(call);
    else {
      groups.push([call]);
      open = overlaps(call) ? groups.at(-1) : undefined;
    }
  }
  return groups;
}

export async function prepareCall(run: Run, call: OpenCall): Promise<PreparedCall> {
  const problem = run.thread.progress.run.round.malformed.get(call.id);
  // Arguments that are no longer empty were put in by middleware or a person.
  if (problem && Object.keys(call.args).length === 0) {
    return { ...call, error: new LlmRecoverableError(problem), malformed: true };
  }
  const profile = run.tools.profiles.get(call.name);
  if (!profile) return call;
  const { id, name, args, position, evidenceId } = call;
  try {
    return { id, name, args, position, evidenceId, ready: await prepare(profile, call) };
  } catch (error) {
    return { ...call, error };
  }
}

/** Answers every open call without running it, but for those whose result the caller `has`. */
export function closeOpenCalls(run: Run, reason: string, has?: ReadonlySet<string>): void {
  run.earlyCalls?.cancel();
  closeCalls(
    run,
    run.thread.transcript.openCalls().filter(({ id }) => !has?.has(id)),
    reason,
  );
}

export function closeCalls(run: Run, calls: readonly OpenCall[], reason: string): void {
  for (const call of calls) {
    const started = run.thread.progress.run.round.started.has(call.id);
    const failure: Failure = started
      ? { outcome: "unknown", reason: `the call had started when ${reason}` }
      : { outcome: "not_executed", reason };
    const messages = [failureMessage(call, failure)];
    recordResult(run, {
      call,
      position: call.position,
      write: started || isWrite(run, call),
      failure,
      patch: { messages },
      durationMs: 0,
    });
    run.host.stream(messages);
  }
}

function isWrite(run: Run, { id, name, args }: OpenCall): boolean {
  const profile = run.tools.profiles.get(name);
  if (!profile) return requestsFor(run, id).length > 0;
  try {
    return !effectOf(profile, args).readOnly;
  } catch {
    // The tool's metadata met arguments that were never validated.
    return true;
  }
}
