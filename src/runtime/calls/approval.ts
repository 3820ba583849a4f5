import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { callAskedFor, EXPIRED, subagentCallId, withdrawal } from "../../journal/approvals.js";
import { decisionSchema } from "../../journal/decision.js";
import type { Approval, ApprovalDecision, Decided } from "../../journal/entries.js";
import { copyOf } from "../../tools/arguments.js";
import { within } from "../../util/deadline.js";
import { messageOf } from "../../util/errors.js";
import type { Approver } from "../params.js";
import type { Run } from "../run.js";
import type { Setup } from "../setup.js";
import { approversOf } from "../subagents/bounds.js";
import type { ReadyCall } from "./gate.js";

export const senderSchema = z.object({ by: z.string() });

/** How often a run that asks in its own process looks for a decision made in another. */
const POLL_MS = 500;

/** For one call: as the model made it, as middleware changed it, and once more. */
const MAX_REQUESTS = 3;

/** The run whose thread keeps `run`'s requests, and what they say there of the call with this id. */
function placeOf(run: Run, callId: string): { keeper: Run; id: string; via?: string | undefined } {
  let [keeper, via] = [run, undefined as string | undefined];
  while (keeper.caller?.keepsApprovals) [keeper, via] = [keeper.caller.run, keeper.caller.callId];
  if (keeper === run) return { keeper, id: callId };
  // Providers reuse call ids, and a sub-agent's requests stay until it has ended.
  const { id: runId, steps } = run.thread.progress.run;
  return { keeper, via, id: `${runId}.${steps}${subagentCallId(run.label, callId)}` };
}

const keeperOf = (run: Run) => placeOf(run, "").keeper;

/** The requests that were made for the call with this id, oldest first. */
export function requestsFor(run: Run, callId: string) {
  const { keeper, id } = placeOf(run, callId);
  return keeper.thread.progress.run.round.approvals.filter(({ call }) => call.id === id);
}

/** The request that was made for exactly this call, if one was. */
export const requestFor = (run: Run, { id, profile, input }: ReadyCall) =>
  requestsFor(run, id).findLast((asked) => asked.call.name === profile.name && isDeepStrictEqual(asked.input, input));

/** A person's decision on exactly this call; undefined when there is nobody to ask. */
export async function seekApproval(run: Run, call: ReadyCall, reason: string): Promise<ApprovalDecision | undefined> {
  const known = requestFor(run, call);
  const isDoubted = run.outerRuns.some(
    ({ run: { thread } }) => thread.unknownWrites.length > 0 || thread.progress.run.guarded,
  );
  const approvers = [...new Set(approversOf(run.setup, { ...call, isDoubted }))];
  if (known) return awaitDecision(run, known, approvers);
  if (!canAsk(run, approvers)) return undefined;
  if (requestsFor(run, call.id).length >= MAX_REQUESTS) return refuseEndlessAsking(run, call);
  return awaitDecision(run, request(run, call, reason), approvers);
}

/** With nobody in this process to ask but a thread to wait on, it throws the interrupt that suspends the run. */
export async function awaitDecision(
  run: Run,
  approval: Approval & { decision?: ApprovalDecision },
  approvers: readonly Setup["approve"][],
): Promise<ApprovalDecision | undefined> {
  const { decision, expiresAt } = approval;
  if (decision?.type === "reject" || decision?.type === "respond") return decision;
  if (Date.now() > expiresAt) {
    if (!decision) await recordDecision(run, approval, EXPIRED);
    return EXPIRED.decision;
  }
  if (decision || !canAsk(run, approvers)) return decision;
  for (const [index, approve] of approvers.entries()) {
    if (!approve) break;
    await keeperOf(run).thread.flush();
    const decided = await askInProcess(run, approve, approval);
    const isLast = index === approvers.length - 1;
    if (!isLast && decided.decision.type === "approve") continue;
    return recordDecision(run, approval, !isLast && decided.decision.type === "edit" ? EDITED_TOO_SOON : decided);
  }
  throw run.host.interruptFor(approval);
}

/** An edit counts as approved, and the others who must approve have not seen it. */
const EDITED_TOO_SOON: Decided = {
  decision: { type: "reject", message: "several must approve this call, and only the last of them may edit it" },
};

const canAsk = (run: Run, approvers: readonly Setup["approve"][]) =>
  !keeperOf(run).isOver &&
  approvers.every((approve) => (approve === undefined ? run.thread.durable && !run.wouldRepeatWrite : approve));

/** Makes entries of the decisions that were made while the run was suspended, whatever becomes of their calls. */
export async function takeDecisions(run: Run): Promise<void> {
  for (const approval of run.thread.pendingApprovals) await recordDecision(run, approval);
}

/** Ends the requests that are open. A decision that came first is recorded in the withdrawal's place. */
export async function withdrawApprovals(run: Run, reason: string): Promise<void> {
  for (const approval of run.thread.pendingApprovals) {
    await recordDecision(run, approval, Date.now() > approval.expiresAt ? EXPIRED : withdrawal(reason));
  }
}

/** Hooks run again on every resume. One that adds a fresh value each time would have a person asked for ever. */
function refuseEndlessAsking(run: Run, { profile: { name } }: ReadyCall): ApprovalDecision {
  run.warn(
    `A wrapToolCall hook changed the arguments of ${name} after each decision, so the call was refused. ` +
      "Derive what the hook adds from toolCall.id, or add it inside the tool.",
  );
  return { type: "reject", message: "middleware changed its arguments after each decision" };
}

function request(run: Run, { id: callId, profile, args, input }: ReadyCall, reason: string): Approval {
  const { keeper, via, id } = placeOf(run, callId);
  const approval = {
    // The form of LangGraph's interrupt ids, which is how a resume by id is told from a plain value.
    id: randomBytes(16).toString("hex"),
    call: { id, name: profile.name, args: JSON.parse(JSON.stringify(args)) },
    input: copyOf(input),
    reason,
    expiresAt: Math.min(Date.now() + run.limits.approvalTimeoutMs, Number.MAX_SAFE_INTEGER),
    ...(via && { via }),
  };
  keeper.thread.append({ type: "approval_requested", approval });
  run.emit({ type: "approval_requested", ...factsOf(approval), reason, expiresAt: approval.expiresAt });
  return approval;
}

async function askInProcess(run: Run, approve: Approver, approval: Approval): Promise<Decided> {
  const { id, call, reason, expiresAt } = approval;
  const expired = new Error(EXPIRED.decision.message);
  const bounds = { signal: run.signal, timeoutMs: expiresAt - Date.now(), timeoutError: () => expired };
  const keeper = keeperOf(run);
  const done = new AbortController();
  try {
    return await within(bounds, (outer) => {
      const signal = AbortSignal.any([outer, done.signal]);
      const facts = { tool: call.name, args: copyOf(call.args), callId: factsOf(approval).callId, reason, signal };
      const here = async () =>
        decidedOf(await approve({ ...facts, ...keeper.identity, ...(run.caller && { delegate: run.label }) }));
      return keeper.thread.shared ? Promise.race([here(), decisionElsewhere(keeper, id, signal)]) : here();
    });
  } catch (error) {
    run.signal.throwIfAborted();
    if (error === expired) return EXPIRED;
    if (run.host.controlFlowOf(error)) throw error;
    run.warn(`permissions.approve failed, so ${call.name} was refused: ${messageOf(error)}`);
    return { decision: { type: "reject", message: "the request for approval failed" } };
  } finally {
    done.abort();
  }
}

function decidedOf(answer: unknown): Decided {
  if (answer === true) return { decision: { type: "approve" } };
  return {
    decision: decisionSchema.safeParse(answer).data ?? { type: "reject" },
    by: senderSchema.safeParse(answer).data?.by,
  };
}

async function decisionElsewhere({ thread }: Run, approvalId: string, signal: AbortSignal): Promise<Decided> {
  for (;;) {
    await sleep(POLL_MS, undefined, { signal });
    const decided = await thread.decide(approvalId);
    if (decided) return decided;
  }
}

/** The first decision wins, wherever it was made. Returns that one. */
export async function recordDecision(
  run: Run,
  approval: Approval,
  proposal?: Decided,
): Promise<ApprovalDecision | undefined> {
  const decided = await keeperOf(run).thread.conclude(approval.id, proposal);
  if (!decided) return undefined;
  const { decision, by, lapse } = decided;
  const who = { ...(by && { by }), ...(lapse && { lapse }) };
  run.emit({ type: "approval_decided", ...factsOf(approval), decision: decision.type, ...who });
  return decision;
}

function factsOf(approval: Approval) {
  const { id: callId, name: tool, args } = callAskedFor(approval).call;
  return { approvalId: approval.id, callId, tool, args };
}
