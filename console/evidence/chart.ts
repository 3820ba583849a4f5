import { isLog } from "../../src/evidence/logs/is-log.js";
import { LogMiner } from "../../src/evidence/logs/miner.js";
import { rankPatterns } from "../../src/evidence/logs/rank.js";
import { parseCsv } from "../../src/evidence/series/csv.js";
import { parsePrometheus } from "../../src/evidence/series/prometheus.js";
import { type Point, type SampledSeries, type Series, sampled } from "../../src/evidence/series/series.js";
import { findGaps, findShift } from "../../src/evidence/series/shift.js";
import type { Severity } from "../../src/evidence/severity.js";
import { splitLines, truncate } from "../../src/evidence/text.js";

export interface SeriesChart {
  name: string;
  times: number[];
  /** `null` breaks the line where data is missing. */
  values: (number | null)[];
  shift: { at: number; before: number; after: number; backAt: number | undefined } | undefined;
}

export interface PatternChart {
  template: string;
  severity: Severity;
  count: number;
  firstLine: number;
  firstTime: number | undefined;
  /** Events in each of the equal parts of the log's time. Empty when it has no times. */
  counts: number[];
}

/** The most telling items first. `total` counts those that were left out too. */
export type Chart = { total: number; from: number; to: number } & (
  | { kind: "series"; items: SeriesChart[] }
  | { kind: "log"; items: PatternChart[] }
);

const MAX_ITEMS = 24;
const MAX_POINTS = 1_200;
const MAX_NAME_CHARS = 400;
const BUCKETS = 48;

/** What there is to draw of an output, or why there is nothing. Times with no year take that of `readAt`. */
export function chartOf(text: string, readAt: number, suspect?: string): Chart | string {
  const sheet = parsePrometheus(text) ?? parseCsv(text);
  if (sheet) return sheet.series ? chartSeries(sheet.series, suspect) : sheet.problem;
  return isLog(text) ? chartLog(text, readAt) : "This is neither a log nor a metric over time.";
}

/** Those that moved come first, and among them those that name the suspect. */
function chartSeries(all: readonly (Series | SampledSeries)[], suspect: string | undefined): Chart | string {
  // Each reading of a CSV's samples makes them anew.
  const series = all
    .map((one) => ({
      name: "unit" in one && one.unit ? `${one.name} (${one.unit})` : one.name,
      samples: ("points" in one ? sampled(one) : one).samples,
    }))
    .filter(({ samples }) => samples.times.length > 1);
  if (series.length === 0) return "No series here has more than one value.";
  const span = {
    from: series.reduce((first, { samples }) => Math.min(first, samples.times[0] ?? first), Infinity),
    to: series.reduce((last, { samples }) => Math.max(last, samples.times.at(-1) ?? last), -Infinity),
  };
  const ranked = series
    .map((one) => ({ ...one, shift: findShift(one.samples) }))
    .map((one) => ({
      ...one,
      tells: one.shift && suspect && one.name.toLowerCase().includes(suspect.toLowerCase()) ? 1 : 0,
    }))
    .sort((a, b) => b.tells - a.tells || (b.shift?.factor ?? 0) - (a.shift?.factor ?? 0));
  const items = ranked.slice(0, MAX_ITEMS).map(({ name, samples, shift }): SeriesChart => {
    const points = Array.from(samples.times, (time, index) => ({ time, value: samples.values[index] ?? 0 }));
    const breaks = findGaps(samples, span).map(({ from, to }) => ({ time: (from + to) / 2, value: null }));
    const drawn = [...thin(points), ...breaks.slice(0, MAX_POINTS)].sort((a, b) => a.time - b.time);
    return {
      name: truncate(name, MAX_NAME_CHARS),
      times: drawn.map(({ time }) => time),
      values: drawn.map(({ value }) => value),
      shift: shift && { at: shift.start.time, before: shift.before, after: shift.after, backAt: shift.end?.time },
    };
  });
  return { kind: "series", total: series.length, ...span, items };
}

/** Keeps the lowest and the highest of each stretch, so that no spike is lost. */
function thin(points: readonly Point[]): readonly Point[] {
  if (points.length <= MAX_POINTS) return points;
  const width = Math.ceil(points.length / (MAX_POINTS / 2));
  const kept = new Set<Point>();
  for (let at = 0; at < points.length; at += width) {
    const stretch = points.slice(at, at + width);
    kept.add(stretch.reduce((low, point) => (point.value < low.value ? point : low)));
    kept.add(stretch.reduce((high, point) => (point.value > high.value ? point : high)));
  }
  return [...kept];
}

function chartLog(text: string, readAt: number): Chart {
  const miner = new LogMiner(undefined, readAt, { keepsTimes: true });
  for (const line of splitLines(text)) miner.add(line);
  const log = miner.finish();
  const { firstTime: from = 0, lastTime: to = 0 } = log;

  const items: PatternChart[] = [];
  for (const { template, severity, count, firstLine, firstTime, times = [] } of rankPatterns(log)) {
    const counts = new Array<number>(to > from ? BUCKETS : 0).fill(0);
    for (const time of to > from ? times : []) {
      const bucket = Math.min(Math.floor(((time - from) / (to - from)) * BUCKETS), BUCKETS - 1);
      counts[bucket] = (counts[bucket] ?? 0) + 1;
    }
    items.push({ template: truncate(template, MAX_NAME_CHARS), severity, count, firstLine, firstTime, counts });
    if (items.length === MAX_ITEMS) break;
  }
  return { kind: "log", total: log.patterns.length, from, to, items };
}
