import { isDeepStrictEqual } from "node:util";
import type { ClientTool } from "@langchain/core/tools";
import type { Call } from "../../journal/entries.js";
import { copyOf } from "../../tools/arguments.js";
import { profileOf } from "../../tools/profile.js";
import type { RunTool, StepConfig } from "../host.js";
import { type Failure, failureMessage } from "../messages.js";
import { HookError, type HookState, HookTimeout, InvalidCallError, inHookTime, RaisedError } from "../middleware.js";
import type { Run } from "../run.js";
import type { Attempt, Ruling } from "./call.js";
import { authorize, type Clearance, prepare, refuseMissing, validate } from "./gate.js";
import { describeFailure } from "./result.js";

type Request = Parameters<RunTool>[0];

interface Passage {
  /** Missing for a call that could not be prepared. */
  clearance: Clearance | undefined;
  config: StepConfig;
  state: HookState;
  carryOut(ruling: Ruling, state: HookState): Promise<Attempt>;
}

/**
 * Runs the `wrapToolCall` hooks around a call. They may pass it on any number of times, with any tool and arguments. Each
 * time it meets the gate again, and the attempts run one after another.
 */
export async function throughHooks(run: Run, asked: Call, passage: Passage): Promise<Attempt> {
  const { clearance, config, state, carryOut } = passage;
  let latest: Promise<Attempt> | undefined;
  let isOver = false;

  async function tryAfter(earlier: Attempt, request: Request): Promise<Attempt> {
    if (earlier.isFinal) return earlier;
    if (run.signal.aborted) return { ...earlier, error: run.signal.reason };
    if (isOver) return { ...earlier, error: new Error("The call has its result already.") };
    const ruling = await ruleAgain(run, asked.id, request, earlier.clearance).catch(
      (error): Ruling => ({ type: "error", error }),
    );
    return { clearance: earlier.clearance, ...(await carryOut(ruling, request.state)) };
  }

  const { profile = run.tools.profiles.get(asked.name), input = asked.args } = clearance?.call ?? {};
  const toolCall = { name: profile?.name ?? asked.name, args: copyOf(input), id: asked.id, type: "tool_call" as const };
  const output = run.host.throughToolHooks({ toolCall, tool: profile?.tool, state }, config, async (request) => {
    latest = latest ? latest.then((earlier) => tryAfter(earlier, request)) : tryAfter({ clearance }, request);
    const attempt = await latest;
    if ("error" in attempt || !attempt.output) throw attempt.error;
    return attempt.output;
  });
  // A hook may still fail after the run has stopped listening.
  output.catch(() => {});

  const awaitHooks = () => Promise.allSettled([inHookTime(run, "wrapToolCall", () => output)]);
  let [ending] = await awaitHooks();
  if (ending.status === "rejected" && ending.reason instanceof HookTimeout && latest) {
    // The time went to a person or to the tool, so the hooks get theirs anew.
    await latest;
    [ending] = await awaitHooks();
  }
  isOver = true;
  // A hook may have given up on the tool, and the next call must not overlap it.
  const attempt = (await latest) ?? { clearance, isSkipped: true };
  if (ending.status === "fulfilled") return { ...attempt, output: ending.value };

  const raised = ending.reason instanceof RaisedError ? ending.reason : undefined;
  const error = raised ? raised.cause : ending.reason;
  const failure = failureOf(run, attempt, error);
  if (!failure) return { ...attempt, output: undefined, error };
  return { ...attempt, isSkipped: false, failure, output: failureMessage(asked, failure), raised };
}

/** The gate decides again, unless the hooks passed on the very call that it cleared. */
async function ruleAgain(run: Run, id: string, { toolCall, tool }: Request, cleared?: Clearance): Promise<Ruling> {
  // A hook may put in a stub that is no Runnable, and then the real tool must not run.
  const profile = tool && "invoke" in tool ? profileOf(tool as ClientTool) : run.tools.profiles.get(toolCall.name);
  if (!profile) return refuseMissing(run, { ...toolCall, id });
  const isSameTool = cleared?.call.profile === profile;
  if (isSameTool && isDeepStrictEqual(cleared.call.input, toolCall.args)) return cleared;

  // A copy, so that what is checked here is what runs.
  const args = copyOf(toolCall.args);
  const call = await (isSameTool ? validate(profile, id, args) : prepare(profile, { id, args })).catch((cause) => {
    throw new InvalidCallError(cause);
  });
  return authorize(run, call);
}

/** What an error that came out of the hooks means for the call. Undefined if it must leave the call open. */
function failureOf(run: Run, { clearance, failure, isSkipped, error: fromTool }: Attempt, error: unknown) {
  if (error instanceof HookTimeout) {
    run.warn(error.message);
    // What the tool returned is not shown, since the hook may have been there to redact it.
    const afterStart = clearance?.call.effect.readOnly ? "failed" : "unknown";
    const reason = "middleware still had the call when the time was up";
    return failure ?? ({ outcome: isSkipped ? "not_executed" : afterStart, reason } satisfies Failure);
  }
  if (run.host.controlFlowOf(error) || (error instanceof HookError && error !== fromTool)) return undefined;
  // After an abort, a tool that was running has noted how that found it. The other calls are closed with the run.
  return failure ?? (run.signal.aborted ? undefined : describeFailure(run, error));
}
