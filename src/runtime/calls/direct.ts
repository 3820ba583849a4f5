import { randomUUID } from "node:crypto";
import type { Policy } from "../../governance/policy.js";
import type { Call, Patch, ToolResultData } from "../../journal/entries.js";
import { memoryLog } from "../../journal/store.js";
import { resultOf } from "../../journal/writes.js";
import { CodeBugError } from "../../util/errors.js";
import type { AgentEvent } from "../events.js";
import type { Job } from "../execute.js";
import { withRun } from "../execute.js";
import type { Run } from "../run.js";
import type { Setup } from "../setup.js";
import { childSetup } from "../subagents/delegate.js";
import { closeCalls, LIMIT_REASONS, settleCalls } from "./dispatch.js";

export interface Reads {
  /** Stands as `by` on their journal entries, and as `delegate` on their events. */
  name: string;
  calls: readonly Omit<Call, "id">[];
  /** For all of them together. */
  timeoutMs: number;
}

/**
 * Makes read-only calls for a run with no model: in parallel, through its gate and into its journal, never asking, and
 * outside its transcript. For use in middleware. Returns one result a call, in their order.
 */
export async function readTools(parent: Run, reads: Reads): Promise<ToolResultData[]> {
  if (reads.calls.length === 0) return [];
  const hosting = parent.host.nest({ runName: reads.name });
  const setup = { ...readerOf(parent, reads), skipsDigests: true };
  const job = { ...hosting, setup, log: memoryLog(randomUUID()), parent };
  return (await callTools(job, reads.calls)).map((result) => ({ ...result, by: reads.name }));
}

/**
 * As `readTools`, for reads that outlive the run. They have its tools and rules, but a thread of their own, so each result
 * comes with its whole text. `onProgress` gets what the tools report while they run.
 */
export function readToolsDetached(
  parent: Run,
  { signal, onProgress, ...reads }: Reads & { signal: AbortSignal; onProgress?(progress: unknown): void },
): Promise<(ToolResultData & { text: string })[]> {
  return parent.root.outside(async () => {
    const emit = (event: AgentEvent) => event.type === "tool_progress" && onProgress?.(event.progress);
    const reader = readerOf(parent, reads);
    const setup = { ...reader, limits: { ...reader.limits, toolTimeoutMs: reads.timeoutMs }, emit };
    const log = memoryLog(randomUUID());
    const results = await callTools({ ...parent.host.nest({ signal }), setup, log }, reads.calls);
    const textOf = async (result: ToolResultData) =>
      (await log.readEvidence(result.evidence?.id ?? "")) ?? resultOf(result)?.text ?? "";
    return Promise.all(results.map(async (result) => ({ ...result, text: await textOf(result) })));
  });
}

interface ModelsRead extends Pick<Reads, "name"> {
  call: Call;
  /** The names of those of the parent's tools that it may reach, also through a sub-agent. */
  tools: string[];
  signal: AbortSignal;
}

/** As `readTools`, for one call that a model chose by other means than its reply. It meets the `wrapToolCall` hooks too. */
export async function readForModel(parent: Run, { name, call, tools, signal }: ModelsRead): Promise<ToolResultData> {
  // With no model turn, no other hook runs here. A sub-agent that is called inherits them all.
  const { hooks, middleware, policy } = parent.setup;
  const setup = childSetup(parent, { name, hooks, middleware, policy: onlyUnaskedReads(policy) });
  const job = { ...parent.host.nest({ runName: name, signal }), setup, log: memoryLog(randomUUID()), parent };
  const [result] = await callTools(job, [call], { values: parent.thread.values, tools });
  if (!result) throw new CodeBugError(`The call of ${call.name} has no result.`);
  return result;
}

/** Makes calls that no model asked for. They pass the gate as any call does, and each has its result, in their order. */
export async function callTools(
  job: Omit<Job, "input">,
  given: readonly Omit<Call, "id">[],
  start?: { values: Patch["values"]; tools: string[] },
) {
  const calls = given.map((call, position) => ({ id: `${job.setup.name}_${position}`, ...call, position }));
  const { results } = await withRun({ ...job, input: { calls } }, async (run) => {
    const { thread } = run;
    await thread.receive();
    thread.append({ type: "run_started", ...(start && { values: start.values }) });
    if (start) thread.append({ type: "narrowed", tools: start.tools });
    const { length } = thread.entries;
    // Those of an agent inside one of the tools stand here too.
    const resultsSoFar = () =>
      thread.entries.slice(length).flatMap((entry) => (entry.type === "tool_result" && !entry.by ? entry : []));
    const [ending] = await Promise.allSettled([settleCalls(run, calls)]);

    const answered = new Set(resultsSoFar().map(({ position }) => position));
    const hasFailed = ending.status === "rejected";
    const unanswered = calls.filter(({ position }) => !answered.has(position));
    closeCalls(run, unanswered, hasFailed ? "the run was aborted" : LIMIT_REASONS.budget);
    thread.append({ type: "run_ended", stopReason: hasFailed ? "aborted" : "answered" });
    await thread.flush();
    if (hasFailed) throw ending.reason;
    return { results: resultsSoFar().sort((a, b) => a.position - b.position) };
  });
  return results;
}

function readerOf(parent: Run, { name, timeoutMs }: Reads): Setup {
  const { tools, setup } = parent;
  const limits = { maxDurationMs: timeoutMs };
  return childSetup(parent, { name, limits, tools: () => tools, policy: onlyReads(setup.policy) });
}

export function onlyReads(policy: Policy): Policy {
  const refusal = {
    verdict: "deny",
    reason: "A check may only read, and this call is not known to be read-only.",
  } as const;
  return { ...policy, decide: (call) => (call.effect.readOnly ? policy.decide(call) : refusal) };
}

function onlyUnaskedReads(policy: Policy): Policy {
  return {
    ...policy,
    decide(call) {
      const decision = policy.decide(call);
      if (decision.verdict === "deny" || (decision.verdict === "run" && call.effect.readOnly)) return decision;
      const what = call.effect.readOnly ? "needs approval" : "is not known to be read-only";
      return { verdict: "deny", reason: `This call ${what}, so it can only be made directly.` };
    },
  };
}
