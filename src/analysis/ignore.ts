import { z } from "zod";
import { UNIT_MS } from "../evidence/clock.js";
import { eventAt } from "../evidence/logs/traces.js";
import { countOf } from "../evidence/text.js";
import type { Anomaly } from "./anomaly.js";
import { gistAt, type Log, type Pattern } from "./readers/logs.js";

const text = z.string().trim().min(1);

const ruleSchema = z
  .strictObject({
    /** With no `text`, the rule hides everything from this entity. */
    service: text,
    /** Plain text, in any letter case. */
    text,
    reason: text,
    /** The last day on which it holds, in UTC. */
    until: z.iso.date("must be a date such as 2027-06-01"),
  })
  .partial()
  .refine(({ service, text }) => service ?? text, "must have a service, a text, or both");

/** Noise that the operator knows of, and that must make no suspect. */
export const ignoreSchema = z.array(ruleSchema).max(200);

export type IgnoreRule = z.output<typeof ruleSchema>;

export const hasExpired = ({ until }: IgnoreRule): boolean => Date.now() >= Date.parse(until ?? "") + UNIT_MS.d;

export const describeRule = ({ service, text }: IgnoreRule): string =>
  [text && `with "${text}"`, service && `of ${service}`].filter(Boolean).join(" ");

/** Applies the rules, and counts what each hides. */
export class Ignorer {
  readonly #hidden = new Map<IgnoreRule, { lines: number; findings: number }>();

  constructor(private readonly rules: readonly IgnoreRule[]) {}

  /** The log without the events that a rule hides. `names` are those that its writer goes by. */
  filterLog(log: Log, names: readonly string[]): Log {
    const rules = this.#rulesFor(names);
    if (rules.length === 0) return log;
    const { lines } = log.document;
    const isShown = (line: number) => {
      const said = eventAt(lines, line).map(({ body }) => body);
      return !this.#hides(rules, said, "lines");
    };
    return { ...log, patterns: log.patterns.flatMap((one) => keepOnly(one.lines?.filter(isShown) ?? [], one, log)) };
  }

  /** Whether no rule hides this anomaly. This covers evidence other than logs, such as series, events and alerts. */
  isShown({ why, evidence, weight }: Anomaly, names: readonly string[]): boolean {
    return weight === 0 || !this.#hides(this.#rulesFor(names), [why, evidence[0]?.text ?? ""], "findings");
  }

  /** A sentence for each rule that hid something. */
  describe(): string[] {
    return [...this.#hidden].map(([rule, { lines, findings }]) => {
      const counts = [lines && countOf(lines, "log line"), findings && countOf(findings, "finding")].filter(Boolean);
      const why = [rule.reason, rule.until && `until ${rule.until}`].filter(Boolean).join(", ");
      return `The config's ignore hid ${counts.join(" and ")} ${describeRule(rule)}${why && ` (${why})`}.`;
    });
  }

  #rulesFor(names: readonly string[]): IgnoreRule[] {
    const own = names.map((name) => name.toLowerCase());
    return this.rules.filter(({ service }) => !service || own.includes(service.toLowerCase()));
  }

  #hides(rules: readonly IgnoreRule[], texts: readonly string[], unit: "lines" | "findings"): boolean {
    const said = texts.join("\n").toLowerCase();
    const rule = rules.find(({ text = "" }) => said.includes(text.toLowerCase()));
    if (!rule) return false;
    const counts = this.#hidden.get(rule) ?? { lines: 0, findings: 0 };
    counts[unit]++;
    this.#hidden.set(rule, counts);
    return true;
  }
}

/** Cuts a pattern down to the lines that are shown. It can hold hidden lines too, as when only a path tells them apart. */
function keepOnly(shown: number[], pattern: Pattern, log: Log): Pattern | [] {
  if (shown.length === pattern.lines?.length) return pattern;
  const [firstLine, lastLine] = [shown.sort((a, b) => a - b)[0], shown.at(-1)];
  if (firstLine === undefined || lastLine === undefined) return [];
  const kept = new Set(shown);
  const events = pattern.events.filter(({ line }) => kept.has(line));
  const sample = { line: firstLine, text: log.document.lines[firstLine - 1] ?? "", gist: gistAt(log, firstLine) };
  const times = { firstTime: events[0]?.time, lastTime: events.at(-1)?.time };
  return { ...pattern, ...times, count: shown.length, lines: shown, events, firstLine, lastLine, sample, variants: [] };
}
