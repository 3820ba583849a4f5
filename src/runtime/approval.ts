import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { within } from "../deadline.js";
import { messageOf, UserFixableError } from "../errors.js";
import { decisionSchema } from "../journal/decision.js";
import type { Approval, ApprovalDecision, Decided, Interrupt } from "../journal/entries.js";
import { copyOf } from "../tools/arguments.js";
import type { ReadyCall } from "./gate.js";
import { GraphInterrupt } from "./langchain/langgraph.js";
import type { Approver } from "./params.js";
import type { Run } from "./run.js";

const senderSchema = z.object({ by: z.string() });

/** How often a run that asks in its own process looks for a decision made in another. */
const POLL_MS = 500;

/** For one call: as the model made it, as middleware changed it, and once more. */
const MAX_REQUESTS = 3;

const EXPIRED = { type: "reject", message: "the request for approval expired" } as const;

/**
 * A person's decision on exactly this call; undefined when there is nobody to ask. With nobody in this process but a
 * thread to wait on, it throws the interrupt that suspends the run.
 */
export async function seekApproval(run: Run, call: ReadyCall, reason: string): Promise<ApprovalDecision | undefined> {
  const { approve } = run.setup;
  const earlier = run.thread.progress.run.round.approvals.filter((approval) => approval.call.id === call.id);
  const known = earlier.findLast(
    ({ call: { name }, input }) => name === call.profile.name && isDeepStrictEqual(input, call.input),
  );
  const elsewhere = known && !known.decision && (await run.thread.decide(known.id));
  if (elsewhere) await recordDecision(run, known, elsewhere);
  if (known?.decision?.type === "reject" || known?.decision?.type === "respond") return known.decision;
  if (known && Date.now() > known.expiresAt) {
    if (!known.decision) await recordDecision(run, known, { decision: EXPIRED });
    return EXPIRED;
  }
  if (known?.decision) return known.decision;
  if (approve === false || (!approve && !run.thread.durable)) return undefined;
  if (!known && earlier.length >= MAX_REQUESTS) return refuseUnsettled(run, call);

  const approval = known ?? request(run, call, reason);
  if (!approve) throw new GraphInterrupt([interruptOf(approval)]);
  await run.thread.flush();
  return recordDecision(run, approval, await askInProcess(run, approve, approval));
}

/** Hooks run again on every resume. One that adds a fresh value each time would have a person asked for ever. */
function refuseUnsettled(run: Run, { profile: { name } }: ReadyCall): ApprovalDecision {
  run.warn(
    `A wrapToolCall hook changed the arguments of ${name} after each decision, so the call was refused. ` +
      "Derive what the hook adds from toolCall.id, or add it inside the tool.",
  );
  return { type: "reject", message: "middleware changed its arguments after each decision" };
}

function request(run: Run, { id, profile, args, input }: ReadyCall, reason: string): Approval {
  const approval = {
    // The form of LangGraph's interrupt ids, which is how a resume by id is told from a plain value.
    id: randomBytes(16).toString("hex"),
    call: { id, name: profile.name, args: JSON.parse(JSON.stringify(args)) },
    input: copyOf(input),
    reason,
    expiresAt: Math.min(Date.now() + run.limits.approvalTimeoutMs, Number.MAX_SAFE_INTEGER),
  };
  run.thread.append({ type: "approval_requested", approval });
  run.emit({ type: "approval_requested", ...factsOf(approval), reason, expiresAt: approval.expiresAt });
  return approval;
}

async function askInProcess(run: Run, approve: Approver, { id, call, reason, expiresAt }: Approval): Promise<Decided> {
  const expired = new Error(EXPIRED.message);
  const bounds = { signal: run.signal, timeoutMs: expiresAt - Date.now(), timeoutError: () => expired };
  const done = new AbortController();
  try {
    return await within(bounds, (outer) => {
      const signal = AbortSignal.any([outer, done.signal]);
      const here = async () => decidedOf(await approve({ tool: call.name, args: copyOf(call.args), reason, signal }));
      return run.thread.shared ? Promise.race([here(), decisionElsewhere(run, id, signal)]) : here();
    });
  } catch (error) {
    run.signal.throwIfAborted();
    if (error === expired) return { decision: EXPIRED };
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
async function recordDecision(run: Run, approval: Approval, proposal: Decided): Promise<ApprovalDecision> {
  const { decision, by } = await run.thread.decide(approval.id, proposal);
  run.thread.append({ type: "approval_decided", approvalId: approval.id, decision, ...(by && { by }) });
  run.emit({ type: "approval_decided", ...factsOf(approval), decision: decision.type, ...(by && { by }) });
  return decision;
}

/**
 * Splits the answers of a resume into decisions on our approvals and the others. It throws on a decision that it
 * cannot use, before `record` has changed anything.
 */
export function decideApprovals(run: Run, answers: ReadonlyMap<string, unknown>, byId: boolean) {
  const { round, approvalsDecided } = run.thread.progress.run;
  const approvals = round.approvals.filter(({ id, decision }) => !decision && answers.has(id));
  const example = `new Command({ resume: { "${approvals[0]?.id}": { decisions: [{ type: "approve" }] } } })`;
  if (!byId && approvals.length > 0 && approvalsDecided > 0) {
    const danger = "This run has had a decision before, so one that names no request could be a repeat of it.";
    throw new UserFixableError(`${danger} Name the request by its interrupt's id: ${example}`);
  }
  const count = byId ? 1 : approvals.length;
  const decided = approvals.map((approval, index) => {
    const { data } = z.object({ decisions: z.array(decisionSchema).length(count) }).safeParse(answers.get(approval.id));
    const decision = data?.decisions[byId ? 0 : index];
    if (decision) return { approval, decision, by: senderSchema.safeParse(answers.get(approval.id)).data?.by };
    throw new UserFixableError(`Give one decision a request (approve, edit, reject or respond), as in: ${example}`);
  });
  return {
    others: [...answers].filter(([id]) => !approvals.some((approval) => approval.id === id)),
    async record() {
      for (const { approval, ...proposal } of decided) {
        await recordDecision(run, approval, Date.now() > approval.expiresAt ? { decision: EXPIRED } : proposal);
      }
    },
  };
}

/** The shape that LangChain's human-in-the-loop middleware suspends with, so that its screens work. */
function interruptOf({ id, call: { name, args }, reason }: Approval): Interrupt {
  const description = `${reason}\n\nTool: ${name}\nArgs: ${JSON.stringify(args, null, 2)}`;
  const reviewConfig = { actionName: name, allowedDecisions: ["approve", "edit", "reject", "respond"] };
  return { id, value: { actionRequests: [{ name, args, description }], reviewConfigs: [reviewConfig] } };
}

const factsOf = ({ id, call }: Approval) => ({ approvalId: id, callId: call.id, tool: call.name, args: call.args });
