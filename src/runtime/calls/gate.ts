import type { ApprovalDecision, Call } from "../../journal/entries.js";
import {
  isArguments,
  type PreparedArguments,
  repairArguments,
  restoreArguments,
  validateArguments,
} from "../../tools/arguments.js";
import { type Effect, effectOf, type ToolProfile } from "../../tools/profile.js";
import { LlmRecoverableError } from "../../util/errors.js";
import type { Failure } from "../messages.js";
import type { Run } from "../run.js";
import { isDelegate } from "../subagents/tools.js";
import { awaitDecision, requestFor, requestsFor, seekApproval } from "./approval.js";

/** A call whose tool is known and whose arguments are valid. */
export interface ReadyCall extends PreparedArguments {
  id: string;
  profile: ToolProfile;
  effect: Effect;
}

/** `call` is the one that was asked for, or a person's edit of it. */
export type Clearance = { type: "run"; call: ReadyCall; approved: boolean; edited: boolean };

export type Verdict =
  | Clearance
  | { type: "refuse"; failure: Failure }
  /** A person answered in the tool's place. */
  | { type: "respond"; message: string };

/** Throws an LlmRecoverableError when the arguments do not fit. */
export async function prepare(profile: ToolProfile, { id, args }: Omit<Call, "name">): Promise<ReadyCall> {
  if (!isArguments(args)) throw new LlmRecoverableError("The arguments must be a JSON object.");
  return readyCall(profile, id, await validateArguments(profile, repairArguments(profile, args)));
}

/** As `prepare`, for arguments that were repaired before. */
export async function validate(profile: ToolProfile, id: string, input: Call["args"]): Promise<ReadyCall> {
  return readyCall(profile, id, await validateArguments(profile, input));
}

function readyCall(profile: ToolProfile, id: string, { input, args, parsed }: PreparedArguments): ReadyCall {
  return { id, profile, input, args, parsed, effect: effectOf(profile, args) };
}

/** Permission, then the breaker, then a person. The order is fixed, and nothing can be put between. */
export async function authorize(run: Run, given: ReadyCall, edited = false): Promise<Verdict> {
  const request = requestFor(run, given);
  const call = request ? asShown(given, request.call.args) : given;
  const { name } = call.profile;
  const asked = { id: call.id, name, args: call.input };
  if (run.thread.progress.run.onlyTools && !run.tools.profiles.has(name)) return refuseUnknown(run, asked);

  const { verdict, reason, rule } = run.setup.policy.decide(call);
  if (verdict === "deny") return deny(run, asked, { outcome: "denied", reason }, rule);
  if (isBreakerOpen(run, name)) {
    const failures = Math.max(...run.governors.map((governor) => failuresOf(governor, name)));
    const why = `${name} failed ${failures} times in a row, so it is not called again in this run`;
    return { type: "refuse", failure: { outcome: "unavailable", reason: why } };
  }
  // Once a person has been asked, their answer counts, even if the reason for asking has gone.
  const doubt = request?.reason ?? doubtAbout(run, call);
  // Whoever edits a call has approved what they wrote.
  if (edited || (verdict === "run" && !doubt)) return { type: "run", call, approved: edited, edited };

  // Nobody should be asked about a write that could not start anyway.
  const held = call.effect.readOnly ? undefined : await refuseIfHeld(run, call);
  if (held) return { type: "refuse", failure: held };
  const why = doubt ?? reason;
  const decision = await seekApproval(run, call, why);
  switch (decision?.type) {
    case undefined:
      return deny(run, asked, { outcome: "proposed", reason: `${why} There is nobody to ask.` }, rule);
    case "approve":
      return { type: "run", call, approved: true, edited };
    case "reject":
      return deny(run, asked, rejection(decision), rule);
    case "respond":
      return decision;
    case "edit": {
      const edit = { id: call.id, ...decision.editedAction };
      const profile = edit.name === name ? call.profile : run.tools.profiles.get(edit.name);
      return profile ? authorize(run, await prepare(profile, edit), true) : refuseUnknown(run, edit);
    }
  }
}

/** A resumed call is parsed again, and a computed default may then differ from the one that the person saw. */
function asShown(call: ReadyCall, shown: Call["args"]): ReadyCall {
  return readyCall(call.profile, call.id, restoreArguments(call, shown));
}

const rejection = ({ message }: Extract<ApprovalDecision, { type: "reject" }>): Failure => ({
  outcome: "denied",
  reason: `not approved${message ? `: ${message}` : ""}`,
});

/** For a call whose tool the run does not have. If a person was asked about it, the tool has gone since. */
export async function refuseMissing(run: Run, call: Call): Promise<Verdict> {
  const request = requestsFor(run, call.id).at(-1);
  const decision = request && (await awaitDecision(run, request, [run.setup.approve]));
  if (!decision) return refuseUnknown(run, call);
  if (decision.type === "respond") return decision;
  if (decision.type === "reject") return deny(run, call, rejection(decision));
  const reason = `the call was approved and did not run, because ${call.name} is not offered now. Its server may be down`;
  return { type: "refuse", failure: { outcome: "unavailable", reason } };
}

/** Whether `authorize` would let the call run at once. It tells nobody. */
export const runsUnasked = (run: Run, call: ReadyCall): boolean =>
  run.setup.policy.decide(call).verdict === "run" && !isBreakerOpen(run, call.profile.name) && !doubtAbout(run, call);

/**
 * Whether something says that the call writes: its metadata, a person's approval, or a mode that asks about writes.
 * Otherwise it is only presumed to, like every tool of a program that has just changed its import from LangChain.
 */
export const isKnownWrite = ({ setup }: Run, call: ReadyCall, approved = false): boolean =>
  writes(call) && (call.effect.declaredWrite || approved || setup.policy.mode !== "normal");

/** A sub-agent's own calls come to the gate too, so its call as a whole is no write. */
const writes = ({ effect, profile }: ReadyCall) => !effect.readOnly && !isDelegate(profile.tool);

/** Why a person is asked even when the rules would let the call run. */
function doubtAbout(run: Run, call: ReadyCall): string | undefined {
  if (call.effect.readOnly) return undefined;
  const threads = run.governors.map(({ thread }) => thread);
  const unknownWrites = threads.flatMap((thread) => thread.unknownWrites);
  // A write that gave no result may still be running, so it holds up the writes of other tools too.
  const unknown = unknownWrites.find(
    (earlier) => earlier.call.name === call.profile.name || (earlier.known ? writes(call) : isKnownWrite(run, call)),
  );
  if (unknown) return `The outcome of an earlier call of ${unknown.call.name} is unknown.`;
  return threads.some(({ progress }) => progress.run.guarded) && writes(call)
    ? "This run has read past incidents, news of background work, or a message from someone who may not approve writes."
    : undefined;
}

/** Why no write may start now, whatever the rules say. Both reasons come from outside, so this is asked at the last moment. */
async function holdOnWrites({ thread, setup }: Run): Promise<Failure | undefined> {
  const stop = await setup.journal?.writesStopped();
  if (stop) {
    const reason = `all writes are stopped${stop.by ? ` by ${stop.by}` : ""}${stop.reason ? `: ${stop.reason}` : ""}`;
    return { outcome: "denied", reason: setup.mask(reason), writesStopped: true };
  }
  if (!(await thread.receive()).some(({ type }) => type === "steering")) return undefined;
  const advice = "Read that message first, and call again only if it still makes sense.";
  return { outcome: "not_executed", reason: "a message from the user arrived first", advice };
}

export async function refuseIfHeld(run: Run, { id, profile, input }: ReadyCall): Promise<Failure | undefined> {
  let failure: Failure | undefined;
  for (const governor of run.governors) failure ??= await holdOnWrites(governor);
  if (failure?.outcome === "denied") deny(run, { id, name: profile.name, args: input }, failure);
  return failure;
}

function refuseUnknown(run: Run, call: Call): Verdict {
  const advice = `Try one of [${[...run.tools.profiles.keys()].join(", ")}].`;
  return deny(run, call, { outcome: "denied", reason: `${call.name} is not a valid tool in this run`, advice });
}

/** The count of failures in a row is a fold of the journal, shared by the run and its sub-agents. */
const failuresOf = ({ thread }: Run, tool: string) => thread.progress.run.failures.get(tool) ?? 0;

export const isBreakerOpen = (run: Run, tool: string): boolean =>
  run.governors.some((governor) => {
    const { breakerThreshold } = governor.limits;
    return breakerThreshold > 0 && failuresOf(governor, tool) >= breakerThreshold;
  });

function deny(run: Run, { id, name, args }: Call, failure: Failure, rule?: string): Verdict {
  run.emit({ type: "permission_denied", callId: id, tool: name, args, reason: failure.reason, ...(rule && { rule }) });
  return { type: "refuse", failure: { ...failure, rule } };
}
