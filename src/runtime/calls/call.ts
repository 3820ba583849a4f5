import { type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { Call } from "../../journal/entries.js";
import type { OpenCall } from "../../journal/transcript.js";
import type { ReadWriteLock } from "../../util/read-write-lock.js";
import { lazyState } from "../context/message-copies.js";
import type { Ending, StepConfig } from "../host.js";
import { type Failure, failureMessage } from "../messages.js";
import type { HookState, ToolOutput } from "../middleware.js";
import type { Run } from "../run.js";
import { requestsFor } from "./approval.js";
import type { EarlyCall } from "./early.js";
import { authorize, type Clearance, type ReadyCall, refuseIfHeld, refuseMissing, type Verdict } from "./gate.js";
import { throughHooks } from "./hooks.js";
import { noteRead, OutcomeUnknown, runTool, storeWriteStart } from "./invoke.js";
import { describeFailure, presentOutput, recordResult } from "./result.js";

/** An open call and what preparing it gave. With neither `ready` nor `error`, no tool has its name. */
export interface PreparedCall extends OpenCall {
  ready?: ReadyCall;
  error?: unknown;
  /** Its arguments could not be read, so not even middleware sees it. */
  malformed?: true;
}

/** What the calls that were started side by side share. */
export interface Batch {
  lock: ReadWriteLock;
  /** Copies of the transcript as it stood before the first call of their reply. */
  messages(): BaseMessage[];
  /** One of them was a write that gave no result, and may still be running. */
  hasLostWrite?: true;
}

/** The gate's verdict, or the error that kept it from giving one. */
export type Ruling = Verdict | { type: "error"; error: unknown };

/** What came of a ruling. */
export interface Attempt {
  /** The call as the gate last let it through. */
  clearance?: Clearance | undefined;
  /** What the model is to see. Without it, `error` leaves the call open: an interrupt, an abort or a hook's own error. */
  output?: ToolOutput | undefined;
  /** What was thrown. Hooks get this, and not the result that was made of it. */
  error?: unknown;
  failure?: Failure | undefined;
  /** It may have written, so it must not be made again, whatever a hook asks. */
  isFinal?: boolean;
  /** A hook answered in the tool's place, so nothing has changed. */
  isSkipped?: boolean;
  early?: EarlyCall | undefined;
  /** The run is to end with this error's cause, once the result is recorded. */
  raised?: Error | undefined;
}

/** Takes one call to exactly one result: the gate rules, the tool runs inside the user's hooks, the result is recorded. */
export function settleCall(run: Run, call: PreparedCall, batch: Batch): Promise<void> {
  if (run.signal.aborted) return Promise.reject(run.signal.reason);
  return run.host.runToolCall(call, async (config) => {
    const startedAt = Date.now();
    const state = lazyState(run.thread.values, batch.messages);
    const carryOut = (ruling: Ruling, state: HookState) => execute(run, call, ruling, { config, state, batch });

    const ruling = await rule(run, call);
    const attempt =
      ruling.type === "for_hooks"
        ? await throughHooks(run, call, { clearance: ruling.clearance, config, state, carryOut })
        : await carryOut(ruling, state);
    return await finish(run, call, attempt, startedAt);
  });
}

/** Phase 1. Hooks get a call that is cleared, and one whose tool they may supply or whose arguments they may mend. */
async function rule(run: Run, call: PreparedCall): Promise<Ruling | { type: "for_hooks"; clearance?: Clearance }> {
  const { id, name, args, ready, error, malformed } = call;
  if (run.thread.progress.run.round.started.has(id)) {
    return { type: "refuse", failure: { outcome: "unknown", reason: "the call had started when its run was cut off" } };
  }
  const hasHooks = run.setup.hooks.wrapToolCall.length > 0;
  if (!ready && hasHooks && !malformed) return { type: "for_hooks" };
  if (error) return { type: "error", error };
  try {
    const verdict = await (ready ? authorize(run, ready) : refuseMissing(run, { id, name, args }));
    return hasHooks && verdict.type === "run" ? { type: "for_hooks", clearance: verdict } : verdict;
  } catch (error) {
    return { type: "error", error };
  }
}

/** Phase 2. It never rejects: whatever the tool does is in the attempt. */
async function execute(
  run: Run,
  asked: Call,
  ruling: Ruling,
  { config, state, batch }: { config: StepConfig; state: HookState; batch: Batch },
): Promise<Attempt> {
  if (ruling.type === "error") return failed(run, asked, ruling.error);
  if (ruling.type === "refuse") return refused(asked, ruling.failure);
  if (ruling.type === "respond") {
    return {
      failure: { outcome: "not_executed", reason: "a person answered in the tool's place" },
      output: new ToolMessage({ status: "success", name: asked.name, tool_call_id: asked.id, content: ruling.message }),
    };
  }

  const { call, approved } = ruling;
  const invocation = { call, approved, config, state };
  const attempt: Attempt = { clearance: ruling, isFinal: approved || call.effect.declaredWrite };
  const turn = batch.lock.acquire(!call.effect.concurrencySafe);
  try {
    if (turn) await turn;
    run.signal.throwIfAborted();
    // The gate has ruled on this call without knowing of that write.
    if (batch.hasLostWrite && !call.effect.readOnly && !call.effect.concurrencySafe)
      return { ...attempt, ...refused(asked, AFTER_LOST_WRITE) };
    const held = call.effect.readOnly ? undefined : await refuseIfHeld(run, call);
    if (held) return { ...attempt, ...refused(asked, held) };
    if (call.effect.readOnly) noteRead(run, call);
    else await storeWriteStart(run, invocation);
    attempt.early = run.earlyCalls?.claim(call);
    attempt.output = (attempt.early && (await attempt.early.output)) ?? (await runTool(run, invocation));
  } catch (error) {
    // Hooks get a result and not an error, so that none takes it for a reason to try again.
    if (error instanceof OutcomeUnknown) {
      batch.hasLostWrite = true;
      return { ...attempt, ...refused(asked, error.failure), isFinal: true };
    }
    // A tool that asks a question starts again with the answer, as in LangChain.
    if (run.host.controlFlowOf(error) === "interrupt") return { ...attempt, error, isFinal: false };
    Object.assign(attempt, failed(run, asked, error));
  } finally {
    batch.lock.release();
  }
  attempt.isFinal ||= run.hasWrittenIn(call.id);
  return attempt;
}

const AFTER_LOST_WRITE: Failure = { outcome: "not_executed", reason: "the outcome of the write before it is unknown" };

const refused = (call: Call, failure: Failure): Attempt => ({ failure, output: failureMessage(call, failure) });

const failed = (run: Run, call: Call, error: unknown): Attempt =>
  run.host.controlFlowOf(error) ? { error } : { ...refused(call, describeFailure(run, error)), error };

/** Phase 3. The output is masked, stored whole and cut to size, and the result is on disk. */
async function finish(run: Run, asked: PreparedCall, attempt: Attempt, startedAt: number): Promise<Ending> {
  const { clearance, output, error, isFinal, isSkipped, early } = attempt;
  if (!output) return { error, mayRestart: !isFinal };
  const cleared = clearance?.call;
  const call = cleared ? { id: asked.id, name: cleared.profile.name, args: cleared.input } : asked;
  const { profile, effect } = cleared ?? asked.ready ?? {};
  const note = clearance?.edited
    ? `[A person changed this call to ${call.name} ${JSON.stringify(call.args)}]`
    : undefined;

  const { update, patch, evidence, failure } = await presentOutput(run, asked, output, profile, note);
  recordResult(run, {
    call,
    position: asked.position,
    effect,
    write: !isSkipped && (effect ? !effect.readOnly : requestsFor(run, asked.id).length > 0),
    patch,
    evidence,
    failure: attempt.failure ?? failure,
    durationMs: (early?.endedAt ?? Date.now()) - (early?.startedAt ?? startedAt),
  });
  await run.thread.flush();
  return attempt.raised ? { error: attempt.raised.cause, mayRestart: false } : { update };
}
