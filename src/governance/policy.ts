import { z } from "zod";
import type { Arguments } from "../tools/meta.js";
import { nearest } from "../tools/nearest.js";
import type { Effect, ToolProfile } from "../tools/profile.js";
import { UserFixableError } from "../util/errors.js";
import { checkMetadata, checkRule } from "./rules/check.js";
import { matchNarrowly, matchWidely, namesTool, shellObstacle } from "./rules/match.js";
import { parseRule, RULE_LISTS, type Rule, type RuleList } from "./rules/parse.js";

export type PermissionMode = "normal" | "ask_destructive" | "read_only" | "bypass";

export interface PermissionRules {
  mode?: PermissionMode;
  /** Refused in every mode. */
  deny?: readonly string[];
  /** Run only after approval. */
  ask?: readonly string[];
  /** A whitelist: a tool that has one of these rules is refused every call that matches none. */
  allow?: readonly string[];
  /** Run without the approval that mode `ask_destructive` would ask for. */
  preapproved?: readonly string[];
}

const MODES = ["normal", "ask_destructive", "read_only", "bypass"] as const;
const ruleList = z.array(z.string()).optional();

export const permissionsSchema = z.strictObject({
  mode: z.enum(MODES).optional(),
  deny: ruleList,
  ask: ruleList,
  allow: ruleList,
  preapproved: ruleList,
});

export interface Decision {
  verdict: "run" | "ask" | "deny";
  /** One sentence, for the model and for `oncall explain`. */
  reason: string;
  /** The text of the deciding rule. */
  rule?: string;
}

export interface PolicyCall {
  profile: ToolProfile;
  /** Validated, with the schema's defaults applied. */
  args: Arguments;
  effect: Effect;
}

export interface Policy {
  readonly mode: PermissionMode;
  /** It has a rule or a mode that can hold a call back. */
  readonly restricts: boolean;
  /** What it was made of, in a form that can be stored. */
  readonly rules: readonly PermissionRules[];
  /** Throws UserFixableError for a rule that cannot work with these tools; returns warnings for rules whose tool is absent. */
  check(tools: readonly ToolProfile[], options?: { downServers?: readonly string[] }): string[];
  decide(call: PolicyCall): Decision;
  /** The mode and rules in a few plain lines, for the system prompt of `oncall`. */
  describe(): string;
}

/** Throws UserFixableError for an unknown key or mode, a rule that cannot be parsed, or `bypass` outside development. */
export function createPolicy(rules: PermissionRules = {}, env: NodeJS.ProcessEnv = process.env): Policy {
  const { mode, rules: parsed } = parsePermissions(rules);
  if (mode === "bypass" && env.NODE_ENV !== "development") {
    throw new UserFixableError(
      'Permission mode "bypass" is for development only. Choose another mode, or set NODE_ENV=development.',
    );
  }
  return {
    mode,
    restricts: mode === "read_only" || mode === "ask_destructive" || parsed.some(({ list }) => list !== "preapproved"),
    rules: [rules],
    check(tools, { downServers = [] } = {}) {
      tools.forEach(checkMetadata);
      return parsed.flatMap((rule) => checkRule(rule, tools, downServers));
    },
    decide: (call) => decide(mode, parsed, call),
    describe: () => describe(mode, parsed),
  };
}

const MODES_BY_STRICTNESS: readonly PermissionMode[] = ["read_only", "ask_destructive", "normal", "bypass"];
const STRICTNESS = { run: 0, ask: 1, deny: 2 };

/** A call must pass both policies, so neither can let through what the other holds back. */
export function bothPolicies(own: Policy, added: Policy): Policy {
  return {
    mode: MODES_BY_STRICTNESS.find((mode) => mode === own.mode || mode === added.mode) ?? own.mode,
    restricts: own.restricts || added.restricts,
    rules: [...own.rules, ...added.rules],
    check: own.check,
    decide(call) {
      const [first, second] = [own.decide(call), added.decide(call)];
      return STRICTNESS[second.verdict] > STRICTNESS[first.verdict] ? second : first;
    },
    describe: () =>
      added.restricts ? `${own.describe()}\nThe caller's rules hold too. ${added.describe()}` : own.describe(),
  };
}

export function parsePermissions(permissions: PermissionRules): { mode: PermissionMode; rules: Rule[] } {
  const { mode = "normal", ...lists } = validate(permissions);
  return { mode, rules: RULE_LISTS.flatMap((list) => (lists[list] ?? []).map((text) => parseRule(list, text))) };
}

function decide(mode: PermissionMode, rules: readonly Rule[], { profile, args, effect }: PolicyCall): Decision {
  const rulesIn = (list: RuleList) => rules.filter((rule) => rule.list === list && namesTool(rule, profile));
  const restrict = (list: "deny" | "ask"): Decision | undefined => {
    const matches = rulesIn(list).flatMap((rule) => {
      const match = matchWidely(rule, profile, args);
      return match ? [{ rule: rule.text, ...match }] : [];
    });
    // A sure match first, or the model would be told to restate a call that stays refused.
    const match = matches.find(({ doubt }) => !doubt) ?? matches[0];
    if (!match) return undefined;
    const reason = `The ${list} rule ${match.rule} matches this call${match.doubt ? `: ${match.doubt}` : ""}.`;
    return { verdict: list, reason, rule: match.rule };
  };

  const denied = restrict("deny");
  if (denied) return denied;
  if (mode === "bypass") return { verdict: "run", reason: "Mode bypass runs every call that no deny rule matches." };

  const whitelist = rulesIn("allow");
  const allowed = matchNarrowly(whitelist, profile, args);
  if (whitelist.length > 0 && allowed.length === 0) {
    const obstacle = shellObstacle(profile, args);
    const why = obstacle ? `a line with ${obstacle} is not covered` : "this call is not covered";
    const reason = `${profile.name} is limited by allow rules to ${textOf(whitelist)}, and ${why}.`;
    return { verdict: "deny", reason, rule: textOf(whitelist) };
  }
  if (mode === "read_only" && !effect.readOnly) {
    return { verdict: "deny", reason: `Mode read_only refuses this call, because it ${whyNotRead(profile, effect)}.` };
  }

  const asked = restrict("ask");
  if (asked) return asked;
  if (effect.needsApproval) return { verdict: "ask", reason: `${profile.name} always asks before such a call.` };
  const preapproved = textOf(matchNarrowly(rulesIn("preapproved"), profile, args));
  if (preapproved) return { verdict: "run", reason: `This call is preapproved by ${preapproved}.`, rule: preapproved };

  if (mode === "ask_destructive" && !effect.readOnly && effect.destructive) {
    return { verdict: "ask", reason: `Mode ask_destructive asks first, because it ${whyNotRead(profile, effect)}.` };
  }
  const kind = mode === "normal" ? "" : effect.readOnly ? " read-only" : " non-destructive";
  const reason = `Mode ${mode} runs a${kind} call that no rule holds back.`;
  return allowed.length > 0 ? { verdict: "run", reason, rule: textOf(allowed) } : { verdict: "run", reason };
}

export const textOf = (rules: readonly Rule[]) => rules.map((rule) => rule.text).join(", ");

function whyNotRead({ origin, hints }: ToolProfile, effect: Effect): string {
  if (effect.declaredWrite) return "is a write";
  if (origin?.hints.readOnlyHint)
    return `is read-only only by the word of ${origin.server}, a server not marked trusted`;
  if (hints?.readOnlyHint)
    return "is read-only only by its server's word, which counts after withMeta(tool, { trusted: true })";
  return "is not known to be read-only";
}

const MODE_TEXTS: Readonly<Record<PermissionMode, string>> = {
  normal: "calls run unless a rule holds them back",
  ask_destructive: "reads run, and a destructive call needs a person's approval",
  read_only: "only read-only calls run, so propose any change instead of making it",
  bypass: "every call runs unless a deny rule matches",
};

const LIST_TEXTS: Readonly<Record<RuleList, string>> = {
  deny: "Always refused",
  ask: "Need approval",
  allow: "The only calls allowed of these tools",
  preapproved: "Need no approval",
};

function describe(mode: PermissionMode, rules: readonly Rule[]): string {
  const lines = (mode === "bypass" ? (["deny"] as const) : RULE_LISTS).flatMap((list) => {
    const texts = textOf(rules.filter((rule) => rule.list === list));
    return texts ? `${LIST_TEXTS[list]}: ${texts}` : [];
  });
  return [`Permission mode ${mode}: ${MODE_TEXTS[mode]}.`, ...lines].join("\n");
}

function validate(rules: PermissionRules): PermissionRules {
  const { data, error } = permissionsSchema.safeParse(rules);
  if (data) return data;
  const [issue] = error.issues;
  const [key] = issue?.path ?? [];
  const choose = (given: string, known: readonly string[]) => {
    const meant = nearest(given, known);
    return `"${given}". ${meant ? `Did you mean ${meant}? ` : ""}Use one of: ${known.join(", ")}.`;
  };
  if (issue?.code === "unrecognized_keys") {
    throw new UserFixableError(
      `permissions has an unknown key ${choose(issue.keys[0] ?? "", ["mode", ...RULE_LISTS])}`,
    );
  }
  if (key === "mode") throw new UserFixableError(`Unknown permission mode ${choose(String(rules.mode), MODES)}`);
  throw new UserFixableError(
    key
      ? `permissions.${String(key)} must be a list of rules, such as ["restart(service=prod-*)"].`
      : 'permissions must be an object, such as { mode: "read_only" }.',
  );
}
