import { groupBy } from "../../util/collections.js";
import { byNovelty } from "../novelty.js";
import { namesCause, type Severity, troubleIn } from "../severity.js";
import { messageIn, withoutIds } from "./brief.js";
import type { LogAnalysis } from "./miner.js";
import type { LogPattern } from "./pattern.js";

const BY_SEVERITY: Readonly<Record<Severity, number>> = { debug: 0.7, info: 1, warning: 3, error: 10, fatal: 16 };
const BY_TROUBLE = [1, 1.3, 2.2, 3];
/** The weight that a log's new patterns share. A single new pattern weighs as much as a grave error. */
const NOVELTY_WEIGHT = 100;

const LEADING = 8;
/** When this many calm patterns start with the same word, as in a dump of settings, each counts half. */
const CROWD = 30;

/**
 * The patterns, most telling first, and each unlike those before it. The leading ones are the worst, whatever
 * their length. After them short ones gain, so that as many kinds of message as possible fit.
 */
export function* rankPatterns({
  patterns,
  totalLines,
}: Pick<LogAnalysis, "patterns" | "totalLines">): Generator<LogPattern> {
  const newcomers = new Set(patterns.filter((pattern) => isNew(pattern, totalLines)));
  const candidates = patterns.map((pattern) => {
    const text = pattern.root ? `${pattern.root.gist} ${pattern.template}` : pattern.template;
    const news = newcomers.has(pattern) ? NOVELTY_WEIGHT / newcomers.size ** 1.5 : 0;
    return { pattern, text: pattern.root ? text : messageIn(text), weight: weightOf(pattern, text, totalLines) + news };
  });
  const shown = new Set<string>();
  const leading = new Set<LogPattern>();
  for (const { pattern } of byNovelty(candidates, shown)) {
    yield pattern;
    if (leading.add(pattern).size === LEADING) break;
  }
  const cost = ({ sample }: LogPattern) => Math.min(withoutIds(messageIn(sample.gist)).length, 200) + 10;
  const others = candidates.filter(({ pattern }) => !leading.has(pattern));
  const rest = [...groupBy(others, ({ text }) => /\p{L}+/u.exec(text)?.[0]).values()].flatMap((family) =>
    family.map(({ pattern, text, weight }) => {
      const crowding = isCalm(pattern) ? 1 + family.length / CROWD : 1;
      return { pattern, text, weight: weight ** 0.35 / cost(pattern) / crowding };
    }),
  );
  for (const { pattern } of byNovelty(rest, shown)) yield pattern;
}

export function isCalm({ severity }: LogPattern): boolean {
  return severity === "debug" || severity === "info";
}

/** Whether it came after the start-up, and is rare or, at its rate since, should have come long before. */
function isNew({ firstLine, count }: LogPattern, totalLines: number): boolean {
  return firstLine > Math.max(20, totalLines / 10) && (count <= 2 || count * firstLine > 5 * (totalLines - firstLine));
}

function weightOf(pattern: LogPattern, text: string, totalLines: number): number {
  const { severity, root, count, firstLine, lastLine } = pattern;
  const trouble = troubleIn(text);
  // A crash counts as an error at any level, because programs often report another's crash as mere information.
  const level = Math.max(BY_SEVERITY[severity], trouble === 3 ? BY_SEVERITY.error : 0);
  const gravity = level * (BY_TROUBLE[trouble] ?? 1) * (root || (trouble > 1 && namesCause(text)) ? 2 : 1);
  // Trouble that lasts, or came late, matters more than a hiccup at the start.
  if (!isCalm(pattern)) return gravity * (1 + Math.log10(count) / 2) * (1 + (firstLine + lastLine) / totalLines / 3);
  // A calm line matters when it is rare or late. So does the one that most of the log consists of.
  const rarity = count > totalLines / 5 ? 1.2 : 1 + 0.5 / count;
  return gravity * rarity * (firstLine > totalLines / 10 ? 1.5 + firstLine / totalLines / 2 : 1);
}
