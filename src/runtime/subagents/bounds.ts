import { isDeepStrictEqual } from "node:util";
import { redact } from "../../evidence/redact.js";
import { checkLimits, type Limits, lowered } from "../../governance/limits.js";
import { bothPolicies, createPolicy, type Policy, type PolicyCall } from "../../governance/policy.js";
import type { Bounds } from "../params.js";
import type { Run } from "../run.js";
import type { Setup } from "../setup.js";
import { profilesBelow } from "./tools.js";

/** Bounds as a thread stores them, for its resume. */
export interface KeptBounds extends Bounds {
  /** They had an `approve` function, which cannot be stored. */
  hadApprover?: boolean;
  /** They are the rules of the run that this one began in. */
  isInherited?: boolean;
}

/** The agent under what one request adds. Throws for a rule or a limit that cannot work. */
export function withBounds(setup: Setup, { limits, permissions, isInherited }: KeptBounds): Setup {
  const { approve, ...rules } = permissions ?? {};
  const policy = createPolicy(rules);
  // A caller's rules also name tools that this agent lacks.
  for (const warning of isInherited ? [] : policy.check(profilesBelow(setup.tools()))) setup.warnOnce(warning);
  const kept = {
    limits: checkLimits(limits, setup.prices),
    permissions: approve === false ? { ...rules, approve } : rules,
    ...(approve && { hadApprover: true }),
    ...(isInherited && { isInherited }),
  };
  const { bounds = [] } = setup;
  return {
    ...setup,
    bounds: bounds.some((known) => isDeepStrictEqual(known, kept)) ? bounds : [...bounds, kept],
    ceiling: lowered(setup.ceiling, kept.limits),
    policy: bothPolicies(setup.policy, policy),
    ...(approve !== undefined && {
      approve: setup.approve === false ? false : approve,
      approversOf: (call) => [approve, ...approversOf(setup, call).filter((approver) => approver !== undefined)],
    }),
  };
}

const partsOf = new WeakMap<Policy, readonly Policy[]>();

/** An agent that runs inside a tool of `caller`. It keeps its own rules and limits, and the caller's hold too. */
export function underCaller(own: Setup, { setup: outer }: Run): Setup {
  const inherited = withoutBudgets(outer.limits);
  const limited = {
    ...own,
    limits: { ...inherited, ...own.limits },
    ceiling: lowered(own.ceiling, lowered(inherited, withoutBudgets(outer.ceiling))),
    prices: own.prices ?? outer.prices,
    mask: outer.mask === redact ? redact : own.mask,
  };
  const parts = partsOf.get(outer.policy) ?? [outer.policy];
  // An agent that starts itself again and again from a tool must not pile up copies of its rules.
  if (parts.includes(own.policy)) return { ...limited, policy: outer.policy, approversOf: outer.approversOf };
  const policy = bothPolicies(own.policy, outer.policy);
  partsOf.set(policy, [own.policy, ...parts]);
  return {
    ...limited,
    policy,
    approversOf(call) {
      const mine = approversOf(own, call).filter((approver) => approver !== undefined);
      const ownAsks = own.policy.decide(call).verdict === "ask";
      // The caller's question is not the sub-agent's to answer. A tool that always asks is no rule of the caller's.
      const outerAsks =
        call.isDoubted ||
        outer.policy.decide({ ...call, effect: { ...call.effect, needsApproval: false } }).verdict === "ask";
      const theirs = approversOf(outer, call);
      if (mine.includes(false) || (ownAsks && !outerAsks && mine.length > 0 && !theirs.includes(false))) return mine;
      return [...(ownAsks ? mine : []), ...theirs];
    },
  };
}

/** `isDoubted`: a run around this one has an unknown write, or must ask about every write. */
export const approversOf = (setup: Setup, call: PolicyCall & { isDoubted?: boolean }) =>
  setup.approversOf?.(call) ?? [setup.approve];

/** The caller's ledger enforces its budgets. */
export function withoutBudgets({ maxTokens, maxCostUsd, maxDurationMs, ...others }: Limits): Limits {
  return others;
}
