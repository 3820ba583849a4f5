import type { LogPattern } from "../../logs/analyze.js";
import type { Window } from "../read.js";
import type { Log } from "./log.js";

/**
 * When a pattern occurred. `outside`: not in the window. `constant`: as often long before the window as in it.
 * `startUp`: only as the log began. `throughout`: from the start on. `new`: it began after a time without it.
 */
export type Timing = "outside" | "constant" | "startUp" | "throughout" | "new";

export function timePattern(pattern: LogPattern, log: Log, { since, until = Infinity }: Window): Timing {
  const { before = 0, inside = 0, after = 0 } = pattern.window ?? {};
  if (inside === 0 && before + after > 0) return "outside";
  const { firstTime: from = 0, lastTime: to = 0 } = log;
  const placeOf = (time: number | undefined, line: number) =>
    time !== undefined && to > from
      ? (time - from) / (to - from)
      : (line - 1) / Math.max(1, log.document.lines.length - 1);
  const [first, last] = [placeOf(pattern.firstTime, pattern.firstLine), placeOf(pattern.lastTime, pattern.lastLine)];
  // What recurs is expected to take a few of its own intervals to show for the first time.
  const interval = pattern.count > 4 ? (last - first) / (pattern.count - 1) : 0;
  if (first > Math.max(0.1, 3 * interval)) return "new";
  if (last < 0.5) return "startUp";
  if (since === undefined || before < 3) return "throughout";
  const speedUp = inside / (Math.min(until, to) - since) / (before / (since - from));
  return speedUp > 3 ? "new" : "constant";
}
