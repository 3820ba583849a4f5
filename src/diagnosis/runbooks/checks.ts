import { z } from "zod";
import { namesOf } from "../../governance/rules/match.js";
import type { Arguments } from "../../tools/meta.js";
import type { ToolProfile } from "../../tools/profile.js";
import { messageOf } from "../../util/errors.js";
import { matchesGlob } from "../../util/glob.js";
import { type Alert, labelOf } from "../alert.js";
import { fillLabels } from "./labels.js";

export interface Check {
  tool: string;
  args: Arguments;
}

const MAX_CHECKS = 20;

const argumentsSchema = z.record(z.string(), z.unknown()).superRefine((args, context) => {
  for (const [name, value] of Object.entries(args)) {
    try {
      fillLabels("args", { [name]: value }, () => "");
    } catch (error) {
      context.addIssue({ code: "custom", path: [name], message: messageOf(error) });
    }
  }
});

const SHAPE = {
  error: ({ code }: { code?: string }) =>
    code === "invalid_type" ? "expected a list such as [{ tool: search_files, args: { text: timeout } }]" : undefined,
};

export const checksSchema = z
  .array(z.strictObject({ tool: z.string(SHAPE).min(1), args: argumentsSchema.default({}) }, SHAPE), SHAPE)
  .max(MAX_CHECKS);

/**
 * The runbook's checks as calls of the run's `tools`, with the alert's labels filled in, and those that cannot be
 * made. The caller must still pass each call through the permission gate, and refuse any that is not read-only.
 */
export function checksFor(
  runbook: { checks: readonly Check[] },
  alert: Alert | undefined,
  tools: readonly ToolProfile[],
): { calls: Check[]; skipped: { tool: string; reason: string }[] } {
  const outcomes = runbook.checks.map((check) => fill(check, alert, tools));
  return { calls: outcomes.filter((one) => "args" in one), skipped: outcomes.filter((one) => "reason" in one) };
}

/** The tools that the runbook's `tools` key names, or all when it has no such key. A runbook can never add a tool. */
export function narrowTools(
  runbook: { tools: readonly string[] | undefined },
  tools: readonly ToolProfile[],
): ToolProfile[] {
  const isNamed = (tool: ToolProfile) => (glob: string) => namesOf(tool).some((name) => matchesGlob(glob, name));
  return tools.filter((tool) => runbook.tools?.some(isNamed(tool)) ?? true);
}

function fill({ tool, args }: Check, alert: Alert | undefined, tools: readonly ToolProfile[]) {
  const skip = (reason: string) => ({ tool, reason });
  const exact = tools.filter(({ name }) => name === tool);
  const [profile, rival] = exact.length > 0 ? exact : tools.filter((one) => namesOf(one).includes(tool));
  if (!profile) return skip(`This run has no tool ${tool}.`);
  if (rival) return skip(`${tool} could be ${profile.name} or ${rival.name}. Write the full name.`);

  const problems = new Set<string>();
  const entries = Object.entries(args).map(([name, value]) => {
    const lookUp = (label: string) => {
      const found = alert && labelOf(alert, label);
      // Only now is it known which argument the tool's metadata calls a shell line.
      if (name === profile.shellArgument) problems.add(`A label cannot go into the shell command ${name}.`);
      else if (found === undefined) problems.add(`It needs an alert with the label ${label}.`);
      return found ?? "";
    };
    return [name, fillLabels(name, value, lookUp)] as const;
  });
  if (problems.size > 0) return skip([...problems].join(" "));
  return { tool: profile.name, args: Object.fromEntries(entries) } satisfies Check;
}
