import { randomUUID } from "node:crypto";
import { AIMessage } from "@langchain/core/messages";
import type { Policy } from "../governance/policy.js";
import type { Call, Entry, ToolResultData } from "../journal/entries.js";
import { resultOf } from "../journal/progress.js";
import { type Batch, temporaryLog } from "../journal/store.js";
import { currentRun } from "./current-run.js";
import { childSetup, runChild } from "./delegate.js";
import type { AgentEvent } from "./events.js";
import { execute } from "./execute.js";
import { resolveConfig } from "./langchain/config.js";
import { hooksOf } from "./langchain/middleware.js";
import type { Run } from "./run.js";
import type { Setup } from "./setup.js";

export interface Checks {
  /** Stands as `by` on their journal entries, and as `delegate` on their events. */
  name: string;
  calls: readonly Omit<Call, "id">[];
  /** For all of them together. */
  timeoutMs: number;
}

/**
 * Makes read-only calls for the current run with no model: in parallel, through its gate and into its journal, never
 * asking, and outside its transcript. For use in middleware. Returns one result a call, in their order.
 */
export async function runChecks(checks: Checks): Promise<ToolResultData[]> {
  if (checks.calls.length === 0) return [];
  const parent = currentRun();
  const { entries } = parent.root.thread;
  const known = entries.length;
  await runChild(parent, checkerOf(parent, checks), { messages: [] });
  return resultsIn(entries.slice(known)).filter(({ by }) => by === checks.name);
}

export interface DetachedChecks extends Checks {
  signal: AbortSignal;
  /** Gets what the tools report while they run. */
  onProgress?(progress: unknown): void;
}

/**
 * For reads that outlive the current run: returns a function that makes calls as `runChecks` does, with the run's
 * tools and rules, but on a thread of their own. Each result comes with its whole text.
 */
export function detachChecks(): (checks: DetachedChecks) => Promise<(ToolResultData & { text: string })[]> {
  const parent = currentRun();
  return ({ signal, onProgress, ...checks }) =>
    parent.root.outside(async () => {
      const emit = (event: AgentEvent) => event.type === "tool_progress" && onProgress?.(event.progress);
      const checker = checkerOf(parent, checks);
      const setup = childSetup(parent, {
        ...checker,
        limits: { ...checker.limits, toolTimeoutMs: checks.timeoutMs },
        emit,
      });
      const log = temporaryLog(randomUUID());
      const written: Entry[] = [];
      const write = (batch: Batch) => {
        written.push(...batch.entries);
        return log.write(batch);
      };
      await execute({ setup, log: { ...log, write }, input: { messages: [] }, config: resolveConfig({ signal }) });
      const textOf = async (result: ToolResultData) =>
        (await log.readEvidence(result.evidence?.id ?? "")) ?? resultOf(result)?.text ?? "";
      return Promise.all(resultsIn(written).map(async (result) => ({ ...result, text: await textOf(result) })));
    });
}

const resultsIn = (entries: readonly Entry[]) =>
  entries.flatMap((entry) => (entry.type === "tool_result" ? entry : [])).sort((a, b) => a.position - b.position);

/** A sub-agent whose one reply is given, and which ends before its first model call. */
function checkerOf({ tools, setup }: Run, { name, calls, timeoutMs }: Checks): Partial<Setup> {
  const request = new AIMessage({
    content: "",
    tool_calls: calls.map((call, index) => ({ ...call, id: `${name}_${index}` })),
  });
  const hooks = hooksOf([
    {
      name,
      beforeAgent: { canJumpTo: ["tools"], hook: () => ({ messages: [request], jumpTo: "tools" }) },
      beforeModel: { canJumpTo: ["end"], hook: () => ({ jumpTo: "end" }) },
    },
  ]);
  const limits = { maxSteps: Number.POSITIVE_INFINITY, maxDurationMs: timeoutMs };
  return { name, hooks, limits, tools: () => tools, policy: onlyReads(setup.policy) };
}

function onlyReads(policy: Policy): Policy {
  const refusal = {
    verdict: "deny",
    reason: "A check may only read, and this call is not known to be read-only.",
  } as const;
  return { ...policy, decide: (call) => (call.effect.readOnly ? policy.decide(call) : refusal) };
}
