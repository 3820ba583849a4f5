import { kindOf } from "../../evidence/logs/generalise.js";
import { mean, round } from "../../evidence/numbers.js";
import { isError } from "../../evidence/severity.js";
import { groupBy } from "../../util/collections.js";
import type { Window } from "../readers/index.js";
import type { Log, LogEvent, Pattern } from "../readers/logs.js";

/** A stretch of time, in epoch milliseconds. */
export interface Stretch {
  from: number;
  to: number;
}

/** The moment from which events came faster. */
export interface RateRise {
  first: LogEvent;
  /** Events a minute before that moment, and from it on. */
  before: number;
  after: number;
  /** The log of how much likelier the events are with two rates than with one. Chance rarely passes 8. */
  score: number;
}

/** A baseline needs this many lines. With fewer, a rise is only the start of the work. */
export const MIN_USUAL_LINES = 20;
const MIN_FACTOR = 3;
/** Rates are measured over at least this long, because lines that are written together are one burst. */
const MIN_MILLIS = 5_000;

/** The split that best fits a Poisson process whose rate at least triples. `events` are in order of time. */
export function findRateRise(events: readonly LogEvent[], { from, to }: Stretch): RateRise | undefined {
  const seen = events.filter(({ time }) => time >= from && time <= to);
  const fit = (count: number, millis: number) => (count === 0 ? 0 : count * Math.log(count / millis));
  let best: RateRise | undefined;
  for (const [count, first] of seen.entries()) {
    const [earlier, later] = [first.time - from, Math.max(to - first.time, MIN_MILLIS)];
    if (earlier < MIN_MILLIS || first.time === seen[count - 1]?.time) continue;
    const rest = seen.length - count;
    const score = fit(count, earlier) + fit(rest, later) - fit(seen.length, earlier + later);
    const [before, after] = [(60_000 * count) / earlier, (60_000 * rest) / later];
    if (after >= MIN_FACTOR * before && score > (best?.score ?? 0)) best = { first, before, after, score };
  }
  return best;
}

/** A pause needs this many events on each side, and lasts at least this many of their usual intervals. */
const PAUSE = { events: 5, intervals: 20 };

/** The last stretch in which events that came steadily stayed away, and after which they came again. */
export function findPause(events: readonly LogEvent[]): Stretch | undefined {
  const timeAt = (at: number) => events[at]?.time ?? Number.NaN;
  for (let at = events.length - PAUSE.events; at >= PAUSE.events; at--) {
    const [from, to] = [timeAt(at - 1), timeAt(at)];
    const around = from - timeAt(at - PAUSE.events) + timeAt(at + PAUSE.events - 1) - to;
    if (to - from >= Math.max(MIN_MILLIS, (PAUSE.intervals * around) / (2 * PAUSE.events - 2))) return { from, to };
  }
}

export function inWindow<Event extends LogEvent>(events: readonly Event[], window: Window): Event[] {
  const { since = -Infinity, until = Infinity } = window;
  return events.filter(({ time }) => time >= since && time <= until);
}

/** The time that these logs cover, up to the end of the window. */
export function stretchOf(logs: readonly Log[], { until = Infinity }: Window): Stretch {
  const from = Math.min(...logs.map(({ firstTime = Infinity }) => firstTime));
  return { from, to: Math.min(until, Math.max(...logs.map(({ lastTime = -Infinity }) => lastTime))) };
}

/**
 * A writer's logs that show what is usual for `log`: those with the same commonest line, as rotated files have. A log
 * of nothing but errors is empty while all is well, so for it all of them count.
 */
export function streamOf(log: Log, ofWriter: readonly Log[]): readonly Log[] {
  const [commonest] = log.patterns.filter(({ severity }) => !isError(severity)).sort((a, b) => b.count - a.count);
  if (!commonest || commonest.count < MIN_USUAL_LINES) return ofWriter;
  return ofWriter.filter(({ patterns }) => patterns.some(({ template }) => template === commonest.template));
}

/** Returns the events of a pattern in all of these logs. Lines are those of each event's own log. */
export function indexEvents(logs: readonly Log[]): (pattern: Pattern) => LogEvent[] {
  const alike = groupBy(
    logs.flatMap(({ patterns }) => patterns),
    keyOf,
  );
  return (pattern) => (alike.get(keyOf(pattern)) ?? []).flatMap(({ events }) => events).sort((a, b) => a.time - b.time);
}

const keyOf = (pattern: Pattern) => kindOf(pattern) + pattern.template;

export const eventsOf = (logs: readonly Log[], { until }: Window): LogEvent[] =>
  inWindow(
    logs.flatMap(({ patterns }) => patterns.flatMap(({ events }) => events)),
    { until },
  ).sort((a, b) => a.time - b.time);

export const describeRise = ({ before, after }: RateRise) =>
  `${round(after, 2)} a minute, against ${before === 0 ? "none" : round(before, 2)} before`;

/** The index from which `values` step up: where their running sum lies furthest below its mean line. */
export function findStep(values: readonly number[]): number {
  const middle = mean(values);
  let [sum, lowest, step] = [0, 0, 0];
  for (const [at, value] of values.entries()) {
    sum += value - middle;
    if (sum < lowest) [lowest, step] = [sum, at + 1];
  }
  return step;
}
