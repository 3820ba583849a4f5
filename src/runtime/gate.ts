import { LlmRecoverableError } from "../errors.js";
import type { Call } from "../journal/entries.js";
import { isArguments, type PreparedArguments, repairArguments, validateArguments } from "../tools/arguments.js";
import { type Effect, effectOf, type ToolProfile } from "../tools/profile.js";
import { seekApproval } from "./approval.js";
import { isDelegate } from "./delegate-tools.js";
import type { Failure } from "./messages.js";
import type { Run } from "./run.js";
import { holdOnWrites } from "./steering.js";

/** A call whose tool is known and whose arguments are valid. */
export interface ReadyCall extends PreparedArguments {
  id: string;
  profile: ToolProfile;
  effect: Effect;
}

export type Verdict =
  /** `call` is the one that was asked for, or a person's edit of it. */
  | { type: "run"; call: ReadyCall; approved: boolean; edited: boolean }
  | { type: "refuse"; failure: Failure }
  /** A person answered in the tool's place. */
  | { type: "respond"; message: string };

/** Throws an LlmRecoverableError when the arguments do not fit. */
export async function prepare(profile: ToolProfile, { id, args }: Omit<Call, "name">): Promise<ReadyCall> {
  if (!isArguments(args)) throw new LlmRecoverableError("The arguments must be a JSON object.");
  return check(profile, id, repairArguments(profile, args));
}

/** As `prepare`, for arguments that were repaired before. */
export async function check(profile: ToolProfile, id: string, input: Call["args"]): Promise<ReadyCall> {
  const prepared = await validateArguments(profile, input);
  return { id, profile, ...prepared, effect: effectOf(profile, prepared.args) };
}

/** Permission, then the breaker, then a person. The order is fixed, and nothing can be put between. */
export async function authorize(run: Run, call: ReadyCall, edited = false): Promise<Verdict> {
  const { name } = call.profile;
  const shared = run.root.thread.progress.run;
  const asked = { id: call.id, name, args: call.input };
  if (run.thread.progress.run.onlyTools && !run.tools.profiles.has(name)) return refuseUnknown(run, asked);

  const { verdict, reason, rule } = run.setup.policy.decide(call);
  if (verdict === "deny") return deny(run, asked, { outcome: "denied", reason }, rule);
  if (isBreakerOpen(run, name)) {
    const why = `${name} failed ${shared.failures.get(name)} times in a row, so it is not called again in this run`;
    return { type: "refuse", failure: { outcome: "unavailable", reason: why } };
  }
  const doubt = doubtAbout(run, call);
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
      return deny(
        run,
        asked,
        { outcome: "denied", reason: `not approved${decision.message ? `: ${decision.message}` : ""}` },
        rule,
      );
    case "respond":
      return decision;
    case "edit": {
      const edit = { id: call.id, ...decision.editedAction };
      const profile = edit.name === name ? call.profile : run.tools.profiles.get(edit.name);
      return profile ? authorize(run, await prepare(profile, edit), true) : refuseUnknown(run, edit);
    }
  }
}

/** Whether `authorize` would let the call run at once. It tells nobody. */
export const runsUnasked = (run: Run, call: ReadyCall): boolean =>
  run.setup.policy.decide(call).verdict === "run" && !isBreakerOpen(run, call.profile.name) && !doubtAbout(run, call);

/** Why a person is asked even when the rules would let the call run. */
function doubtAbout({ root }: Run, { profile, effect }: ReadyCall): string | undefined {
  const { uncertainTools, guarded } = root.thread.progress.run;
  if (uncertainTools.has(profile.name)) return `The outcome of an earlier call of ${profile.name} is unknown.`;
  // A sub-agent's own calls come here too.
  const writes = !effect.readOnly && !isDelegate(profile.tool);
  return guarded && writes ? "Someone who may not approve writes has had a say in this run." : undefined;
}

export async function refuseIfHeld(run: Run, { id, profile, input }: ReadyCall): Promise<Failure | undefined> {
  const failure = await holdOnWrites(run);
  if (failure?.outcome === "denied") deny(run, { id, name: profile.name, args: input }, failure);
  return failure;
}

export function refuseUnknown(run: Run, call: Call): Verdict {
  const advice = `Try one of [${[...run.tools.profiles.keys()].join(", ")}].`;
  return deny(run, call, { outcome: "denied", reason: `${call.name} is not a valid tool in this run`, advice });
}

/** The count of failures in a row is a fold of the journal, shared by the run and its sub-agents. */
export function isBreakerOpen({ root }: Run, tool: string): boolean {
  const { breakerThreshold } = root.limits;
  return breakerThreshold > 0 && (root.thread.progress.run.failures.get(tool) ?? 0) >= breakerThreshold;
}

function deny(run: Run, { id, name, args }: Call, failure: Failure, rule?: string): Verdict {
  run.emit({ type: "permission_denied", callId: id, tool: name, args, reason: failure.reason, ...(rule && { rule }) });
  return { type: "refuse", failure: { ...failure, rule } };
}
