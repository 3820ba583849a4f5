import { byNovelty } from "../novelty.js";
import { type Severity, troubleIn } from "../severity.js";
import type { LogAnalysis } from "./miner.js";
import type { LogPattern } from "./pattern.js";

const BY_SEVERITY: Readonly<Record<Severity, number>> = { debug: 0.7, info: 1, warning: 3, error: 10, fatal: 16 };
const BY_TROUBLE = [1, 1.3, 2.2, 3];

/** The patterns, most telling first: severe, rare and new ones, and each unlike those before it. */
export function* rankPatterns({ patterns, totalLines }: LogAnalysis): Generator<LogPattern> {
  const candidates = patterns.map((pattern) => {
    const { template, severity, root, count, firstLine, lastLine, sample } = pattern;
    const text = root ? `${root.gist} ${template}` : template;
    const isSevere = BY_SEVERITY[severity] > 1;
    // Trouble that lasts matters more than a hiccup at the start. Among calm lines it is the other way round.
    const frequency = isSevere ? 1 + Math.log10(count) / 2 : count > totalLines / 5 ? 1.2 : 1 + 0.3 / count;
    const recency = 1 + (firstLine + lastLine) / totalLines / (isSevere ? 3 : 8);
    const weight = BY_SEVERITY[severity] * (BY_TROUBLE[troubleIn(text)] ?? 1) * (root ? 2 : 1) * frequency * recency;
    const cost = Math.min(sample.gist.length, isSevere ? 100 : 200) + 15;
    return { pattern, text, weight: weight / cost ** (isSevere ? 0.6 : 0.7) };
  });
  for (const { pattern } of byNovelty(candidates)) yield pattern;
}
