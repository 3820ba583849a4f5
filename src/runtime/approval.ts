import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { within } from "../deadline.js";
import { messageOf, UserFixableError } from "../errors.js";
import type { Approval, ApprovalDecision, Interrupt } from "../journal/entries.js";
import type { ReadyCall } from "./gate.js";
import { GraphInterrupt } from "./langchain/langgraph.js";
import type { Approver } from "./params.js";
import type { Run } from "./run.js";

const decisionSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("approve") }),
  z.object({
    type: z.literal("edit"),
    editedAction: z.object({ name: z.string(), args: z.record(z.string(), z.unknown()) }),
  }),
  z.object({ type: z.literal("reject"), message: z.string().optional() }),
  z.object({ type: z.literal("respond"), message: z.string() }),
]) satisfies z.ZodType<ApprovalDecision>;

const EXPIRED = { type: "reject", message: "the request for approval expired" } as const;

/**
 * A person's decision on exactly this call; undefined when there is nobody to ask. With nobody in this process but a
 * thread to wait on, it throws the interrupt that suspends the run.
 */
export async function seekApproval(run: Run, call: ReadyCall, reason: string): Promise<ApprovalDecision | undefined> {
  const { approve } = run.setup;
  const known = run.thread.progress.run.round.approvals.findLast(
    ({ call: { id, name }, input }) =>
      id === call.id && name === call.profile.name && isDeepStrictEqual(input, call.input),
  );
  if (known?.decision?.type === "reject" || known?.decision?.type === "respond") return known.decision;
  if (known && Date.now() > known.expiresAt) {
    if (!known.decision) recordDecision(run, known, EXPIRED);
    return EXPIRED;
  }
  if (known?.decision) return known.decision;
  if (approve === false || (!approve && !run.thread.durable)) return undefined;

  const approval = known ?? request(run, call, reason);
  if (!approve) throw new GraphInterrupt([interruptOf(approval)]);
  await run.thread.flush();
  const decision = await askInProcess(run, approve, approval);
  recordDecision(run, approval, decision);
  return decision;
}

function request(run: Run, { id, profile, args, input }: ReadyCall, reason: string): Approval {
  const approval = {
    // The form of LangGraph's interrupt ids, which is how a resume by id is told from a plain value.
    id: randomBytes(16).toString("hex"),
    call: { id, name: profile.name, args: JSON.parse(JSON.stringify(args)) },
    input: structuredClone(input),
    reason,
    expiresAt: Math.min(Date.now() + run.limits.approvalTimeoutMs, Number.MAX_SAFE_INTEGER),
  };
  run.thread.append({ type: "approval_requested", approval });
  run.emit({ type: "approval_requested", ...factsOf(approval), reason, expiresAt: approval.expiresAt });
  return approval;
}

async function askInProcess(
  run: Run,
  approve: Approver,
  { call, reason, expiresAt }: Approval,
): Promise<ApprovalDecision> {
  const expired = new Error(EXPIRED.message);
  const bounds = { signal: run.signal, timeoutMs: expiresAt - Date.now(), timeoutError: () => expired };
  try {
    const answer = await within(bounds, async (signal) =>
      approve({ tool: call.name, args: structuredClone(call.args), reason, signal }),
    );
    return answer === true ? { type: "approve" } : (decisionSchema.safeParse(answer).data ?? { type: "reject" });
  } catch (error) {
    run.signal.throwIfAborted();
    if (error === expired) return EXPIRED;
    run.warn(`permissions.approve failed, so ${call.name} was refused: ${messageOf(error)}`);
    return { type: "reject", message: "the request for approval failed" };
  }
}

function recordDecision(run: Run, approval: Approval, decision: ApprovalDecision): void {
  run.thread.append({ type: "approval_decided", approvalId: approval.id, decision });
  run.emit({ type: "approval_decided", ...factsOf(approval), decision: decision.type });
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
    if (decision) return { approval, decision };
    throw new UserFixableError(`Give one decision a request (approve, edit, reject or respond), as in: ${example}`);
  });
  return {
    others: [...answers].filter(([id]) => !approvals.some((approval) => approval.id === id)),
    record() {
      for (const { approval, decision } of decided) {
        recordDecision(run, approval, Date.now() > approval.expiresAt ? EXPIRED : decision);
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
