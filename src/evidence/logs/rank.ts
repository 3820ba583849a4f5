import { byNovelty } from "../novelty.js";
import { namesCause, type Severity, troubleIn } from "../severity.js";
import type { LogAnalysis } from "./miner.js";
import type { LogPattern } from "./pattern.js";

const BY_SEVERITY: Readonly<Record<Severity, number>> = { debug: 0.7, info: 1, warning: 3, error: 10, fatal: 16 };
const BY_TROUBLE = [1, 1.3, 2.2, 3];

const LEADING = 8;

/**
 * The patterns, most telling first, and each unlike those before it. The leading ones are the worst, whatever
 * their length. After them short ones gain, so that as many kinds of message as possible fit.
 */
export function* rankPatterns({ patterns, totalLines }: LogAnalysis): Generator<LogPattern> {
  const candidates = patterns.map((pattern) => {
    const text = pattern.root ? `${pattern.root.gist} ${pattern.template}` : pattern.template;
    return { pattern, text, weight: weightOf(pattern, text, totalLines) };
  });
  const shown = new Set<string>();
  const leading = new Set<LogPattern>();
  for (const { pattern } of byNovelty(candidates, shown)) {
    yield pattern;
    if (leading.add(pattern).size === LEADING) break;
  }
  const rest = candidates
    .filter(({ pattern }) => !leading.has(pattern))
    .map((own) => ({ ...own, weight: own.weight ** 0.35 / (Math.min(own.pattern.sample.gist.length, 200) + 10) }));
  for (const { pattern } of byNovelty(rest, shown)) yield pattern;
}

export function isCalm({ severity }: LogPattern): boolean {
  return severity === "debug" || severity === "info";
}

function weightOf(pattern: LogPattern, text: string, totalLines: number): number {
  const { severity, root, count, firstLine, lastLine } = pattern;
  const gravity = BY_SEVERITY[severity] * (BY_TROUBLE[troubleIn(text)] ?? 1) * (root || namesCause(text) ? 2 : 1);
  // Trouble that lasts, or came late, matters more than a hiccup at the start.
  if (!isCalm(pattern)) return gravity * (1 + Math.log10(count) / 2) * (1 + (firstLine + lastLine) / totalLines / 3);
  // A calm line matters when it is rare or new. So does the one that most of the log consists of.
  const rarity = count > totalLines / 5 ? 1.2 : 1 + 0.5 / count;
  return gravity * rarity * (firstLine > totalLines / 10 ? 1.5 + firstLine / totalLines / 2 : 1);
}
