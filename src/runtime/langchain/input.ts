import { z } from "zod";
import { EXPIRED } from "../../journal/approvals.js";
import { decisionSchema } from "../../journal/decision.js";
import { isFinished, type Patch } from "../../journal/entries.js";
import { isArguments } from "../../tools/arguments.js";
import { UserFixableError } from "../../util/errors.js";
import { recordDecision, senderSchema, takeDecisions } from "../calls/approval.js";
import type { Run } from "../run.js";
import { startTurn, startWaitingTurn } from "../turns.js";
import { isCommand, isResumeMap, namedError, updateOf } from "./langgraph.js";
import type { Graph } from "./node.js";
import { patchOf } from "./patch.js";

type Admission = "started" | "resumed" | "nothing_to_do";

/** Puts the input into the journal. `waited`: another run had the thread when this input arrived. */
export async function admit(graph: Graph, input: unknown, waited: boolean): Promise<Admission> {
  const { run } = graph;
  const { thread } = run;
  if (input != null && !isCommand(input)) return startTurn(run, input).then(() => "started");

  const resume = input?.resume;
  const given = input ? updateOf(input) : {};
  if (resume !== undefined && !thread.durable) {
    throw new UserFixableError("Cannot use Command(resume=...) without checkpointer or journal, and a thread_id.");
  }
  const isIdle = !thread.progress.run.id || isFinished(thread.progress.run.stopReason);
  if (input == null && isIdle && (await startWaitingTurn(run))) return "started";
  if (!thread.progress.run.id) {
    if (thread.messages.length === 0 && input?.update === undefined) {
      const fix = "Pass { messages }; null and Command only continue a thread that has begun.";
      throw namedError("EmptyInputError", `Received no input writes for "__start__". ${fix}`);
    }
    return adoptThread(run, given, resume);
  }

  const unfinished = !isFinished(thread.progress.run.stopReason);
  const answers = resume === undefined ? new Map<string, unknown>() : matchAnswers(run, resume, waited);
  // A repeated or late decision finds its question gone.
  if (resume !== undefined && answers.size === 0 && thread.interrupts.length > 0) return "nothing_to_do";
  const decisions = decideApprovals(run, answers, isResumeMap(resume));
  const update = input?.update === undefined ? undefined : await patchOf(graph, given);
  if (unfinished) thread.append({ type: "run_resumed", ...(run.setup.bounds && { bounds: run.setup.bounds }) });
  if (update) thread.append({ type: "update", by: "command", ...update });
  await decisions.record();
  for (const [id, answer] of decisions.others) graph.answers.set(id, answer);
  return unfinished ? "resumed" : "nothing_to_do";
}

export async function readInput(graph: Graph, input: unknown): Promise<Patch> {
  const { state, run } = graph;
  if (!isArguments(input)) {
    const received = Array.isArray(input) ? "an array" : typeof input;
    throw namedError("InvalidUpdateError", `The input must be an object such as { messages }, received ${received}.`);
  }
  const { messages, values, transient } = await patchOf(graph, await state.accept(input));
  const initial = await state.initial({ ...run.thread.values, ...values, ...transient });
  const stale = "structuredResponse" in run.thread.values && { structuredResponse: undefined };
  return { messages, ...state.split({ ...initial, ...values, ...transient, ...stale }) };
}

/** Continues a thread that another agent wrote. Where that one stood, we cannot know. */
async function adoptThread(run: Run, update: Record<string, unknown>, resume: unknown): Promise<Admission> {
  const { messages, transcript } = run.thread;
  if (messages.at(-1)?.type === "ai" && transcript.openCalls().length === 0 && !("messages" in update)) {
    run.thread.progress.run.stopReason = "answered";
    return "nothing_to_do";
  }
  if (resume !== undefined) {
    run.warn("The thread was suspended by another agent. Its open calls are closed, and the model may ask again.");
  }
  await startTurn(run, update);
  return "started";
}

/** By interrupt id, the answers to questions that still wait. */
function matchAnswers(run: Run, resume: unknown, waited: boolean): Map<string, unknown> {
  const ids = run.thread.interrupts.map(({ id }) => id);
  if (isResumeMap(resume)) return new Map(ids.filter((id) => id in resume).map((id) => [id, resume[id]]));
  // An answer that names no question was meant for one that was open when it was sent, not for any asked since.
  return new Map(waited ? [] : ids.map((id) => [id, resume]));
}

/**
 * Splits the answers of a resume into decisions on our approvals and the others. It throws on a decision that it
 * cannot use, before `record` has changed anything.
 */
function decideApprovals(run: Run, answers: ReadonlyMap<string, unknown>, byId: boolean) {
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
        await recordDecision(run, approval, Date.now() > approval.expiresAt ? EXPIRED : proposal);
      }
      await takeDecisions(run);
    },
  };
}
