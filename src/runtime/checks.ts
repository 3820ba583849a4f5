import { AIMessage } from "@langchain/core/messages";
import type { Policy } from "../governance/policy.js";
import type { Call, ToolResultData } from "../journal/entries.js";
import { currentRun } from "./current-run.js";
import { runChild } from "./delegate.js";
import { hooksOf } from "./langchain/middleware.js";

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
export async function runChecks({ name, calls, timeoutMs }: Checks): Promise<ToolResultData[]> {
  if (calls.length === 0) return [];
  const parent = currentRun();
  const { entries } = parent.root.thread;
  const known = entries.length;
  const request = new AIMessage({
    content: "",
    tool_calls: calls.map((call, index) => ({ ...call, id: `${name}_${index}` })),
  });
  // A sub-agent whose one reply is given, and which ends before its first model call.
  const hooks = hooksOf([
    {
      name,
      beforeAgent: { canJumpTo: ["tools"], hook: () => ({ messages: [request], jumpTo: "tools" }) },
      beforeModel: { canJumpTo: ["end"], hook: () => ({ jumpTo: "end" }) },
    },
  ]);
  const limits = { maxSteps: Number.POSITIVE_INFINITY, maxDurationMs: timeoutMs };
  const { tools } = parent;
  await runChild(
    parent,
    { name, hooks, limits, tools: () => tools, policy: onlyReads(parent.setup.policy) },
    { messages: [] },
  );
  const results = entries
    .slice(known)
    .flatMap((entry) => (entry.type === "tool_result" && entry.by === name ? entry : []));
  return results.sort((a, b) => a.position - b.position);
}

function onlyReads(policy: Policy): Policy {
  const refusal = {
    verdict: "deny",
    reason: "A check may only read, and this call is not known to be read-only.",
  } as const;
  return { ...policy, decide: (call) => (call.effect.readOnly ? policy.decide(call) : refusal) };
}
