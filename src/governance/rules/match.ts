import { posix } from "node:path";
import type { Arguments } from "../../tools/meta.js";
import type { ToolProfile } from "../../tools/profile.js";
import { matchesGlob } from "../../util/glob.js";
import { ENVIRONMENT_PREFIX, type Rule } from "./parse.js";
import { mayMatch, surelyMatches } from "./shell-glob.js";
import { HIDDEN, readShellLine, type SimpleCommand } from "./shell-line.js";

/** A term of a rule, read for one tool. */
export interface Condition {
  /** Undefined when the rule is about the main argument and the tool has none. */
  argument: string | undefined;
  glob: string;
}

/** The names that say which server the tool is of. */
const fullNamesOf = ({ name, origin }: ToolProfile): string[] =>
  origin ? [name, `${origin.server}__${origin.name}`] : [name];

export function namesOf(profile: ToolProfile): string[] {
  const { name, origin, isAdapted } = profile;
  if (origin) return [...fullNamesOf(profile), origin.name];
  // LangChain's adapter puts the server's name in front, and does not say where that ends.
  return isAdapted ? [name, ...[...name.matchAll(/_+/g)].map((gap) => name.slice(gap.index + gap[0].length))] : [name];
}

/** A bare name is not enough to skip approval: any server could offer a tool of that name. */
export const namesTool = (rule: Rule, profile: ToolProfile): boolean =>
  (rule.list === "preapproved" ? fullNamesOf : namesOf)(profile).some((name) => matchesGlob(rule.tool, name));

export function conditionsOf({ terms }: Rule, profile: ToolProfile): Condition[] {
  return terms.map(({ argument, value, quoted }) => {
    if (argument) return { argument, glob: value };
    // `NAME=a b` starts a shell line only if the tool takes one and has no argument of that name.
    const name = quoted ? undefined : ENVIRONMENT_PREFIX.exec(value)?.[1];
    const isArgument = profile.argumentNames.some((known) => known.toUpperCase() === name);
    if (name && (isArgument || profile.mainArgument !== profile.shellArgument)) {
      return { argument: name, glob: value.slice(name.length + 1) };
    }
    return { argument: profile.mainArgument, glob: value };
  });
}

/** Matches a `deny` or `ask` rule. `doubt` tells the model what to change when the match may be for lack of facts. */
export function matchWidely(rule: Rule, profile: ToolProfile, args: Arguments): { doubt?: string } | undefined {
  let doubt: string | undefined;
  for (const { argument, glob } of conditionsOf(rule, profile)) {
    const value = own(args, argument);
    // `*(namespace=prod)` is not about the tools that know no namespace.
    if (rule.tool.includes("*") && value === undefined && !profile.argumentNames.includes(argument ?? "")) return;
    if (argument !== undefined && argument === profile.shellArgument && value !== undefined) {
      const line = typeof value === "string" ? readShellLine(value) : undefined;
      if (line && !mayMatch(glob, line)) return;
      if (!line) doubt ??= `${argument} does not parse as a shell line, so write it more simply`;
      else if (line.commands.some(({ words }) => words.join("").includes(HIDDEN))) {
        doubt ??= "an expansion counts as anything it could stand for, so spell it out if you meant something else";
      }
      continue;
    }
    const texts = textsOf(value);
    if (texts.some((text) => text !== undefined && spellingsOf(text).some((one) => matchesGlob(glob, one)))) continue;
    if (!texts.includes(undefined)) return;
    doubt ??= `${argument ?? "its argument"} is absent or cannot be compared, so state it as a plain value`;
  }
  return { doubt };
}

/**
 * Matches `allow` or `preapproved` rules together: every element of an array, and every command of a shell line, in
 * every combination, must match one of them. Returns the rules that it took, or none.
 */
export function matchNarrowly(rules: readonly Rule[], profile: ToolProfile, args: Arguments): Rule[] {
  if (rules.length === 0) return [];
  const conditions = new Map(rules.map((rule) => [rule, conditionsOf(rule, profile)]));
  const names = [...new Set([...conditions.values()].flat().map(({ argument }) => argument))];
  const parts = names.map((name) => partsOf(own(args, name), name === profile.shellArgument));

  const cover = (candidates: readonly Rule[], level: number): Rule[] => {
    if (level === names.length || candidates.length === 0) return candidates.slice(0, 1);
    // Parts that match the same rules fare alike from here on, so each such group is followed once.
    const groups = new Map<string, Rule[]>();
    for (const part of parts[level] ?? []) {
      const fits = ({ argument, glob }: Condition) => argument !== names[level] || admits(glob, part);
      const matching = candidates.filter((rule) => conditions.get(rule)?.every(fits));
      groups.set(matching.map((rule) => rules.indexOf(rule)).join(), matching);
    }
    const used = [...groups.values()].map((group) => cover(group, level + 1));
    return used.some((group) => group.length === 0) ? [] : [...new Set(used.flat())];
  };
  return cover(rules, 0);
}

/** What keeps the call's shell line from matching any glob, whatever its commands are. */
export function shellObstacle(profile: ToolProfile, args: Arguments): string | undefined {
  const value = own(args, profile.shellArgument);
  if (typeof value !== "string") return undefined;
  const line = readShellLine(value);
  return line ? line.sideEffect : "a syntax error";
}

/** Undefined stands for what cannot be compared. */
type Part = string | SimpleCommand | undefined;

function partsOf(value: unknown, isShell: boolean): Part[] {
  if (!isShell) return textsOf(value);
  const line = typeof value === "string" ? readShellLine(value) : undefined;
  return line && !line.sideEffect && line.commands.length > 0 ? line.commands : [undefined];
}

function admits(glob: string, part: Part): boolean {
  if (typeof part !== "string") return part !== undefined && surelyMatches(glob, part);
  const climbs = /(^|\/)\.\.(\/|$)/.test(part);
  return matchesGlob(glob, part) && (!climbs || matchesGlob(glob, posix.normalize(part)));
}

const spellingsOf = (text: string) => (text.includes("/") ? [text, posix.normalize(text)] : [text]);

/** An empty list counts as absent, since to many tools it means "all". */
function textsOf(value: unknown): (string | undefined)[] {
  const items: unknown[] = Array.isArray(value) && value.length > 0 ? Array.from(value) : [value];
  return items.map((item) => (/^(string|number|boolean|bigint)$/.test(typeof item) ? String(item) : undefined));
}

const own = (args: Arguments, name: string | undefined) =>
  name !== undefined && Object.hasOwn(args, name) ? args[name] : undefined;
