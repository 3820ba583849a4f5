import { nearest } from "../../tools/nearest.js";
import type { JsonSchema, ToolProfile } from "../../tools/profile.js";
import { UserFixableError } from "../../util/errors.js";
import { matchesGlob } from "../../util/glob.js";
import { type Condition, conditionsOf, namesOf, namesTool } from "./match.js";
import { type Rule, restricts } from "./parse.js";
import { shellGlobProblem } from "./shell-glob.js";

/** Throws for metadata that names no argument: the rules that lean on it would look active and do something else. */
export function checkMetadata(profile: ToolProfile): void {
  for (const key of ["mainArgument", "shell"] as const) {
    const name = profile.meta[key];
    if (typeof name !== "string" || profile.argumentNames.includes(name)) continue;
    throw new UserFixableError(`The metadata ${key}: "${name}" ${namesNoArgument(name, profile)}`);
  }
}

/** Throws for a rule that cannot work with these tools. Returns its warnings. */
export function checkRule(rule: Rule, tools: readonly ToolProfile[], downServers: readonly string[]): string[] {
  const subject = `Rule "${rule.text}" in ${rule.list}`;
  const named = tools.filter((tool) => namesTool(rule, tool));
  const down = downServers.filter((server) => mayBelongTo(rule, server));
  const unchecked = `${subject} cannot be checked while ${down.join(", ")} is down.`;

  if (named.length === 0) {
    const slip =
      bareName(rule, tools) ?? (down.length === 0 ? (nearMiss(rule, tools) ?? missedPrefix(rule, tools)) : undefined);
    if (slip) throw new UserFixableError(`${subject} ${slip}`);
    return [
      down.length > 0 ? unchecked : `${subject} names no tool of this agent, so it has no effect outside sub-agents.`,
    ];
  }

  const faults = named.flatMap((tool) => {
    const problem = conditionsOf(rule, tool)
      .map((condition) => problemOf(condition, tool))
      .find(Boolean);
    return problem ? [{ tool, problem }] : [];
  });
  const [fault] = faults;
  if (!fault) return [];
  const fitting = named.find((tool) => faults.every((other) => other.tool !== tool));
  if (!rule.tool.includes("*")) {
    const fix = fitting ? ` To mean only ${fitting.name}, write that name.` : "";
    throw new UserFixableError(`${subject} ${fault.problem}${fix}`);
  }
  if (!fitting && down.length > 0) return [unchecked];
  if (!fitting) throw new UserFixableError(`${subject} ${fault.problem}`);
  const verb = restricts(rule) ? "does not cover" : "admits no call of";
  return [`${subject} ${verb} ${faults.map(({ tool }) => tool.name).join(", ")}: the arguments do not fit.`];
}

function mayBelongTo({ tool }: Rule, server: string): boolean {
  const [prefix = "", name] = tool.split("__");
  return name === undefined || tool.startsWith(`${server}__`) || matchesGlob(prefix, server);
}

function bareName(rule: Rule, tools: readonly ToolProfile[]): string | undefined {
  const meant = tools.filter(({ origin }) => origin && matchesGlob(rule.tool, origin.name));
  const fullNames = new Set(meant.map(({ origin }) => `${origin?.server}__${rule.tool}`));
  return meant.length > 0 ? `needs the tool's full name. Write ${[...fullNames].join(" or ")}.` : undefined;
}

function missedPrefix(rule: Rule, tools: readonly ToolProfile[]): string | undefined {
  const fits = (tool: ToolProfile) => !conditionsOf(rule, tool).some((condition) => problemOf(condition, tool));
  const meant = tools.find((tool) => !tool.origin && tool.name.endsWith(`_${rule.tool}`) && fits(tool));
  return meant && `names no tool. Did you mean ${meant.name}?`;
}

function nearMiss({ tool }: Rule, tools: readonly ToolProfile[]): string | undefined {
  const names = tools.flatMap(namesOf);
  const written = tool.replace(/^mcp__/, "");
  // A glob is compared with globs of its own shape: `k8z__*` with each name cut off after one of its words.
  const star = written.indexOf("*");
  const globsFor = (name: string) =>
    [...name.matchAll(/[_.-]+|$/g)]
      .map((end) => name.slice(0, end.index + end[0].length) + written.slice(star))
      .filter((glob) => matchesGlob(glob, name));
  const candidates = star < 0 ? names : names.flatMap(globsFor);
  const meant = nearest(written, candidates);
  return meant && `names no tool. Did you mean ${meant}?`;
}

function problemOf({ argument, glob }: Condition, tool: ToolProfile): string | undefined {
  if (argument === undefined) return `has a value, but ${tool.name} takes no arguments. Write the name alone.`;
  if (!tool.argumentNames.includes(argument)) {
    const main = tool.mainArgument ? ` If "${argument}=" is part of a value, put the value in quotes.` : "";
    return namesNoArgument(argument, tool) + main;
  }
  const [, name = "", operator] = /^(\w+)\s*(:|!=)/.exec(glob) ?? [];
  if (tool.argumentNames.includes(name)) return `has "${name}${operator}", but rules only know "${name}=".`;
  if (argument === tool.shellArgument) return shellGlobProblem(glob);
  const values = valuesOf(tool.schema.properties?.[argument]);
  if (!values || values.some((value) => matchesGlob(glob, value))) return undefined;
  return `matches no value of ${argument} in ${tool.name}. It can be: ${values.join(", ")}.`;
}

function namesNoArgument(name: string, tool: ToolProfile): string {
  const meant = nearest(name, tool.argumentNames);
  const known = `It has: ${tool.argumentNames.join(", ") || "none"}.`;
  return `names no argument of ${tool.name}. ${meant ? `Did you mean ${meant}? ` : ""}${known}`;
}

/** All that an argument can be, where its schema says so. */
function valuesOf(schema: JsonSchema | undefined): string[] | undefined {
  if (Array.isArray(schema?.enum)) return schema.enum.map(String);
  if (schema?.type === "array" && !Array.isArray(schema.items)) return valuesOf(schema.items);
  return schema?.type === "boolean" ? ["true", "false"] : undefined;
}
