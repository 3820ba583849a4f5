import { mean, median } from "../../evidence/numbers.js";
import { stepOf } from "../../evidence/series/shift.js";
import { groupBy, unique } from "../../util/collections.js";
import type { Citation } from "../document.js";
import type { Alert } from "../readers/alerts.js";
import type { Window } from "../readers/index.js";
import type { Series } from "../readers/series.js";
import { formatValue, isHeadroom, isTail, type Measure, MILLIS, measureOf, type Unit } from "./measures.js";
import { type Departure, findClimb, findLevelShift, findStop } from "./shapes.js";

/** A measure of one entity that left its usual level the wrong way, from a series or from the text of an alert. */
export interface Move extends Pick<Departure, "shape" | "before" | "after" | "clarity"> {
  subject: string;
  measure: Measure;
  unit?: Unit | undefined;
  /** Missing when an alert states the move, which has then passed someone's threshold. */
  series?: Series;
  /** For latency, true if it is the median or the mean, so that most requests are affected and not just the slowest. */
  isTypical: boolean;
  /** The value that it cannot pass, where that is known or its values suggest one. */
  limit?: number | undefined;
  onset?: number | undefined;
  /** The time between two values, which is how exact the onset is. */
  step: number;
  /** How many values came before the onset. */
  history: number;
  /** How many values it lasted for. */
  length: number;
  /** Such as "p99 of checkout: 120 ms → 2.4 s at 09:25". */
  account: string;
  quote: Citation;
}

const MIN_PEERS = 4;
/** A series is back when no more than this share of its move is left, or no more than its noise. */
const BACK_SHARE = 0.1;
const RESOURCES: Measure[] = ["cpu", "memory", "disk"];

export function findMove(series: Series, { since = -Infinity, until }: Window): Move | undefined {
  const { times, values, lines } = series.samples();
  const first = times.findIndex((time) => time >= since);
  const departure = first < 0 ? undefined : findDeparture(series, values, first);
  if (!departure) return undefined;
  const { shape, before, after, start, end, clarity } = departure;
  const { subject, measure, unit } = series;
  const [onset = 0, back, last = 0] = [times[start], times[end], times.at(-1)];
  const step = stepOf(times);
  const clock = (time: number) => formatTime(time, until ?? last, step);
  const level = (value: number) => `${formatValue(value, unit)}${series.isCounter ? "/s" : ""}`;
  const when = shape === "climb" ? `from ${clock(onset)} to ${clock(last)}` : `at ${clock(onset)}`;
  // A series that has left its peak may still be far from where it was.
  const rest = mean(values.subarray(end));
  const isBack = (rest - before) / (after - before) <= Math.max(BACK_SHARE, 2 / clarity);
  const sequel = back ? (isBack ? `, back at ${clock(back)}` : `, about ${level(rest)} from ${clock(back)}`) : "";
  const account = `${series.title}: ${level(before)} → ${level(after)} ${when}${sequel}`;
  return {
    ...{ subject, measure, unit, series, shape, before, after, clarity, onset, step, account },
    isTypical: !isTail(series.metric),
    limit: series.limit ?? guessLimit(series, values),
    history: start,
    length: end - start,
    quote: series.quote(account, lines?.[start]),
  };
}

/** The name tells which direction is bad. With no such name both are tried, and the later one is a recovery. */
function findDeparture({ measure, metric, isCounter }: Series, values: Float64Array, first: number) {
  const rise = (of: Float64Array) => findClimb(of, first) ?? findLevelShift(of, first);
  const fall = () => {
    const found = rise(values.map((value) => -value));
    return found && { ...found, before: -found.before, after: -found.after };
  };
  if (measure === "up" || measure === "success" || (measure !== "other" && isHeadroom(metric))) return fall();
  if (measure !== "other" && measure !== "requests") return rise(values);
  const stop = isCounter || measure === "requests" ? findStop(values) : undefined;
  if (stop || measure === "requests") return stop ?? rise(values);
  const [up, down] = [rise(values), fall()];
  return up && down && down.start < up.start ? down : (up ?? down);
}

function guessLimit({ measure, unit, isCounter }: Series, values: Float64Array): number | undefined {
  if (unit === "%") return 100;
  if (unit || isCounter) return undefined;
  const limits = measure === "success" || measure === "other" || RESOURCES.includes(measure) ? [1, 100] : [1];
  return limits.find((limit) => values.every((value) => value <= limit));
}

/** The time of day in UTC, with the date if that is not the date of `today`. */
function formatTime(time: number, today: number, step: number): string {
  const [date, clock = ""] = new Date(time).toISOString().split("T");
  const isToday = new Date(today).toISOString().startsWith(`${date}T`);
  return `${isToday ? "" : `${date} `}${clock.slice(0, step < 60_000 ? 8 : 5)}`;
}

const FROM_TO =
  /(?<![\w.])(\d+(?:\.\d+)?) ?([a-z%/]{0,10}) ?(?:->|→|\bto\b) ?(?:\w{1,12}=)?(\d+(?:\.\d+)?) ?([a-z%/]{0,10})/i;

/** Reads statements such as "p90 latency: 5ms -> 200ms". */
export function findMovesInAlerts(alerts: readonly Alert[]): Move[] {
  return alerts.flatMap(({ subject, statements }) =>
    statements.flatMap(({ text, quote }) =>
      text.split(" | ").flatMap((clause, _, [topic = ""]): Move | [] => {
        const [, from, fromUnit, to, toUnit] = FROM_TO.exec(clause) ?? [];
        const measure = measureOf(`${topic} ${clause}`.replaceAll(subject, ""));
        if (!from || !to || measure === "other") return [];
        const [unit, earlierUnit] = [toUnit, fromUnit].map((one) => (["s", "ms", "%"] as const).find((u) => u === one));
        const scale = ((earlierUnit && MILLIS[earlierUnit]) ?? Number.NaN) / ((unit && MILLIS[unit]) ?? Number.NaN);
        const [before, after] = [Number(from) * (scale || 1), Number(to)];
        const label = /p\d\d/i.exec(clause)?.[0] ?? "";
        const levels = `${formatValue(before, unit)} → ${formatValue(after, unit)}`;
        return {
          ...{ subject, measure, unit, before, after, quote },
          ...{ shape: "shift", clarity: Infinity, step: 0, history: Infinity, length: Infinity },
          isTypical: !isTail(label),
          limit: unit === "%" ? 100 : undefined,
          account: `${label} ${measure} of ${subject}: ${levels}`.trim(),
        };
      }),
    ),
  );
}

/** How many times larger it became. A move from zero counts as tenfold, so that it does not drown every other. */
export function factorOf({ before, after }: Pick<Move, "before" | "after">): number {
  return before > 0 ? after / before : after > 0 ? 10 : 1;
}

/** The level that it moved to, with a percentage as a share of 1. */
export const levelOf = ({ after, unit }: Move): number => (unit === "%" ? after / 100 : after);

/** Whether two moves began at the same time, as far as their series can tell. */
export function beganTogether(a: Move, b: Move): boolean {
  if (a.onset === undefined || b.onset === undefined) return true;
  return Math.abs(a.onset - b.onset) <= Math.max(1.5 * a.step, 1.5 * b.step, 120_000);
}

/** Whether it was already under way when the window began. It may then be another, older matter. */
export function isOlder({ onset = Infinity }: Move, { since = -Infinity }: Window): boolean {
  return onset < since;
}

/** The fields of an anomaly that follow from a move. `words` go after the entity's name. */
export function describeMove({ subject: name, account, onset, quote }: Move, words: string) {
  return { name, why: `${name} ${words} (${account}).`, onset, evidence: [quote] };
}

/** Whether it rose by a tenth of its limit or more, to within a tenth of it. */
export function isNearLimit({ before, after, limit = Infinity }: Move): boolean {
  return after >= 0.9 * limit && after - before >= 0.1 * limit;
}

/** The moves that most peers made too, and by about as much, as when all get busier in the morning. */
export function findShared({ moves, series }: { moves: readonly Move[]; series: readonly Series[] }): Set<Move> {
  const peers = groupBy(series, ({ metric }) => metric);
  const shared = [...groupBy(moves, (move) => move.series?.metric ?? "")].flatMap(([metric, alike]) => {
    const isCommon = unique(alike.map(({ subject }) => subject)).length >= MIN_PEERS;
    if (!isCommon || alike.length <= (peers.get(metric)?.length ?? Infinity) / 2) return [];
    const usual = median(alike.map(factorOf));
    return alike.filter((move) => factorOf(move) < 2 * usual && factorOf(move) > usual / 2);
  });
  return new Set(shared);
}
