import { isError } from "../../evidence/severity.js";
import type { Window } from "../readers/index.js";
import type { Log, LogEvent, Pattern } from "../readers/logs.js";
import { findRateRise, inWindow, type RateRise, type Stretch } from "./rates.js";

/**
 * When a pattern occurred. `outside`: not in the window. `constant`: as often before the window as in it.
 * `startUp`: only as the log began. `stopped`: for a while, and no longer. `throughout`: from the start on.
 * `new`: it began, or surged, after a time without that. `routine`: a harmless part of its work, as far as all sources show.
 * `visitors`: whenever somebody from outside did something wrong.
 */
export type Timing = "outside" | "constant" | "startUp" | "stopped" | "throughout" | "new" | "routine" | "visitors";

interface Timed {
  timing: Timing;
  rise?: RateRise | undefined;
  /** There is no window, and it has come at one rate for an hour or more. */
  isSteady?: boolean;
}

const START_UP_MILLIS = 180_000;
/** A log must go on for this many lines to show that something has ended. */
const SEQUEL_LINES = 15;
/**
 * A baseline before the window must be a tenth as long as the log's time in it, but no less than `least` and no more than
 * `enough`.
 */
const BASELINE_MILLIS = { least: 2_000, enough: 300_000 };

/** A rise of this score is no chance. */
const SURE_RISE = 8;
/** With no window, a pattern that has come at one rate for this long and this often is background noise. */
const BACKGROUND = { millis: 3_600_000, count: 30 };

/** `stretch` holds the pattern's events in all logs that show what is usual for this one. */
export function timePattern(
  pattern: Pattern,
  log: Log,
  stretch: Stretch & { events: LogEvent[] },
  window: Window,
): Timed {
  if (pattern.events.length > 0 && inWindow(pattern.events, window).length === 0) return { timing: "outside" };
  const found = findRateRise(stretch.events, stretch);
  const rise = found && found.score >= SURE_RISE ? found : undefined;
  const place = placeInLog(pattern, log);
  const { since } = window;
  if (since === undefined) {
    if (place !== "throughout") return { timing: place, rise };
    const isSteady = pattern.count >= BACKGROUND.count && stretch.to - stretch.from >= BACKGROUND.millis;
    return { timing: rise ? "new" : place, rise, isSteady };
  }
  const before = stretch.events.filter(({ time }) => time < since).length;
  const inside = inWindow(stretch.events, window).length;
  const [earlier, later] = [since - stretch.from, stretch.to - since];
  // A log may begin with the incident, and nobody knows that moment to the second.
  const hasBaseline = earlier >= Math.max(BASELINE_MILLIS.least, Math.min(BASELINE_MILLIS.enough, later / 10));
  if (!hasBaseline || pattern.events.length === 0) return { timing: place, rise };
  if (before === 0) return { timing: place === "stopped" ? place : "new", rise };
  const rate = (60_000 * inside) / Math.max(later, 1_000);
  if (rise && rate >= 2 * rise.before && rate >= rise.after / 10)
    return { timing: place === "stopped" ? place : "new", rise };
  // A few errors just before the window are the start of the same trouble.
  const isRecent = since - (stretch.events[0]?.time ?? since) <= Math.min(later, earlier / 4);
  const expected = (before * later) / earlier;
  const hasGrown = inside >= 3 * expected && inside >= expected + 4 * Math.sqrt(expected) + 3;
  return { timing: isRecent || hasGrown ? "new" : "constant" };
}

/** Where in its log a pattern lies, by time or else by line. */
function placeInLog(pattern: Pattern, log: Log): Timing {
  const { firstTime: from = 0, lastTime: to = 0 } = log;
  // The frames of a last stack trace are no sign that the program went on.
  const lines = Math.max(...log.patterns.map(({ lastLine }) => lastLine));
  const placeOf = (time: number | undefined, line: number) =>
    time !== undefined && to - from > 1_000 ? (time - from) / (to - from) : (line - 1) / lines;
  const [first, last] = [placeOf(pattern.firstTime, pattern.firstLine), placeOf(pattern.lastTime, pattern.lastLine)];
  // A recurring pattern may first appear a few of its intervals into the log, and may pause for a few without having ended.
  const recurs = pattern.count > 4;
  const interval = recurs ? (last - first) / (pattern.count - 1) : 0;
  // When traffic stops, its errors stop too: only other lines show that the fault is gone.
  const lineInterval = recurs ? (pattern.lastLine - pattern.firstLine) / (pattern.count - 1) : 0;
  const hasEnded =
    lines - pattern.lastLine >= Math.max(SEQUEL_LINES, 8 * lineInterval) && 1 - last > Math.max(0.15, 8 * interval);
  // A server may idle between its start and its first request, so for a burst the lines count too.
  const isEarly =
    recurs && hasEnded ? Math.min(first, pattern.firstLine / lines) <= 0.2 : first <= Math.max(0.1, 3 * interval);

  if (hasEnded && isEarly && (pattern.lastTime ?? from) - from <= START_UP_MILLIS) return "startUp";
  if (hasEnded && recurs) return "stopped";
  return isEarly ? "throughout" : "new";
}

/** Whether it began about when the log's ordinary work did, and that work went on beside it. */
export function accompaniesWork({ firstLine, lastLine, count }: Pattern, { patterns }: Log): boolean {
  const interval = (lastLine - firstLine) / count;
  const work = patterns.filter(
    (other) => other.count >= count / 2 && other.lastLine >= lastLine - 3 * interval && !isError(other.severity),
  );
  return work.length > 0 && work.every((other) => other.firstLine >= firstLine - 3 * interval);
}
