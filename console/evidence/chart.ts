import type { Source } from "../../src/analysis/document.js";
import { gistAt, type Log, type Pattern } from "../../src/analysis/readers/logs.js";
import type { Series } from "../../src/analysis/readers/series.js";
import type { Unit } from "../../src/analysis/series/measures.js";
import { isCalm, rankPatterns } from "../../src/evidence/logs/rank.js";
import type { Samples } from "../../src/evidence/series/series.js";
import { findGaps, findShift, type Shift } from "../../src/evidence/series/shift.js";
import type { Severity } from "../../src/evidence/severity.js";
import { truncate } from "../../src/evidence/text.js";
import { type Range, spanOf } from "../state/axis.js";
import { type Focus, readingsOf } from "./stored.js";

export interface SeriesChart {
  /** It stays the same when more outputs are read. */
  key: string;
  evidenceId: string;
  name: string;
  unit: Unit | undefined;
  /** The values are the rate a second of a running total. */
  isRate: boolean;
  /** The report quotes it, or it is of an entity on the chain and has moved. */
  isTelling: boolean;
  /** What the report says of it, which stands in place of `shift` so that the two cannot differ. */
  said?: string | undefined;
  times: Float64Array;
  /** NaN breaks the line where data is missing. */
  values: Float64Array;
  shift: { at: number; before: number; after: number; backAt: number | undefined } | undefined;
}

export interface PatternChart {
  template: string;
  /** Who wrote it, in a source that holds the lines of several. */
  writer: string;
  severity: Severity;
  count: number;
  firstLine: number;
  /** Of its events, earliest first. Empty when the log has no times. */
  times: Float64Array;
}

export interface LogChart {
  evidenceId: string;
  name: string;
  /** The most telling first. `total` counts those that were left out too. */
  patterns: PatternChart[];
  total: number;
}

export interface Charts {
  /** The most telling first. */
  series: SeriesChart[];
  logs: LogChart[];
  /** From the first to the last time in any of them. */
  span: Range | undefined;
  /** Why a source gave nothing to draw, where its reader said so. */
  problems: string[];
}

const MAX_PATTERNS = 24;
const MAX_NAME_CHARS = 240;
/** The points of one series, and of all together, that the page's thread is asked to take over. */
const MAX_POINTS = 4_000;
const MAX_ALL_POINTS = 1_000_000;
const MIN_POINTS = 60;
const LEAD_MILLIS = 60_000;

/** What there is to draw of these sources. */
export function chartsOf(sources: readonly Source[], focus: Focus): Charts {
  const series: Sampled[] = [];
  const logs: LogChart[] = [];
  const ends: number[] = [];
  const problems: string[] = [];
  for (const source of sources) {
    const { evidenceId, name } = source;
    const readings = readingsOf(source, focus);
    const own = readings
      .flatMap((reading) => reading.series ?? [])
      .map((one, index) => ({ one, evidenceId, key: `${evidenceId}/${index}`, samples: one.samples() }))
      .filter(({ samples }) => samples.times.length > 1);
    const span = spanOf(own.flatMap(({ samples: { times } }) => [times[0], times.at(-1)]));
    for (const one of own) if (span) series.push({ ...one, span });
    const written = readings.flatMap((reading) => reading.logs ?? []).filter(({ patterns }) => patterns.length > 0);
    if (written.length > 0) logs.push({ evidenceId, name, ...chartPatterns(written, focus) });
    for (const time of [span?.from, span?.to, ...written.flatMap((log) => [log.firstTime, log.lastTime])]) {
      if (time !== undefined) ends.push(time);
    }
    if (own.length + written.length === 0) problems.push(...readings.flatMap(({ problem }) => problem ?? []));
  }
  return { series: chartSeries(series, focus), logs, span: spanOf(ends), problems };
}

interface Sampled extends Pick<SeriesChart, "key" | "evidenceId"> {
  one: Series;
  samples: Samples;
  /** That of its source. */
  span: Range;
}

/** Those that the report quotes come first, then those that moved: the suspect's, the chain's, and the others. */
function chartSeries(all: readonly Sampled[], { chain, quotes, window, onset = -Infinity }: Focus): SeriesChart[] {
  const room = Math.max(Math.min(MAX_POINTS, MAX_ALL_POINTS / all.length), MIN_POINTS);
  const ranked = all.map(({ one: { title, subject, unit, isCounter }, samples, span, ...ids }) => {
    const shift = findShift(samples);
    const place = chain.findIndex((name) => subject.toLowerCase().startsWith(name.toLowerCase()));
    const said = quotes.find((text) => text.startsWith(`${title}: `))?.slice(title.length + 2);
    const isQuoted = said !== undefined;
    // A move that was over before the onset, or a caller's that came long before it, is another story.
    const isOfIncident =
      shift && (place === 0 ? (shift.end?.time ?? Infinity) : shift.start.time + LEAD_MILLIS) > onset;
    const rank = isQuoted ? 3 : !isOfIncident || place < 0 ? 0 : place === 0 ? 2 : 1;
    const chart: SeriesChart = {
      ...ids,
      name: truncate(title, MAX_NAME_CHARS),
      unit,
      isRate: isCounter,
      isTelling: rank > 0,
      said,
      ...lineOf(samples, span, window ?? span, room),
      shift: shiftOf(shift),
    };
    return {
      chart,
      order: rank * 2 + Number(isQuoted ? place === 0 : Boolean(isOfIncident)),
      factor: shift?.factor ?? 0,
    };
  });
  return ranked.sort((a, b) => b.order - a.order || b.factor - a.factor).map(({ chart }) => chart);
}

export const shiftOf = (shift: Shift | undefined): SeriesChart["shift"] =>
  shift && { at: shift.start.time, before: shift.before, after: shift.after, backAt: shift.end?.time };

/** The window gets half the room, so that it stays sharp within a month of data. */
function lineOf(samples: Samples, span: Range, window: Range, room: number) {
  const { times, values } = samples;
  const first = times.findLastIndex((time) => time < window.from) + 1;
  const end = times.findLastIndex((time) => time <= window.to) + 1;
  const kept =
    times.length <= room
      ? [...times.keys()]
      : [
          ...thin(values, 0, first, room / 4),
          ...thin(values, first, end, room / 2),
          ...thin(values, end, times.length, room / 4),
        ];
  const points = [
    ...kept.map((at) => ({ time: times[at] ?? 0, value: values[at] ?? 0 })),
    ...findGaps(samples, span)
      .slice(0, room)
      .map(({ from, to }) => ({ time: (from + to) / 2, value: Number.NaN })),
  ].sort((a, b) => a.time - b.time);
  return {
    times: Float64Array.from(points, ({ time }) => time),
    values: Float64Array.from(points, ({ value }) => value),
  };
}

/** The indexes of the lowest and the highest value of each stretch, so that no spike is lost. */
function thin(values: Float64Array, from: number, to: number, room: number): Set<number> {
  const width = Math.ceil((to - from) / (room / 2));
  const kept = new Set<number>();
  for (let start = from; start < to; start += width) {
    let [low, high] = [start, start];
    for (let at = start; at < Math.min(start + width, to); at++) {
      if ((values[at] ?? 0) < (values[low] ?? 0)) low = at;
      if ((values[at] ?? 0) >= (values[high] ?? 0)) high = at;
    }
    kept.add(low).add(high);
  }
  return kept;
}

/** Trouble that began with the incident comes first. The others stand as in the log's digest. */
function chartPatterns(logs: readonly Log[], { onset = Infinity }: Focus): Pick<LogChart, "patterns" | "total"> {
  const owners = new Map(logs.flatMap((log) => log.patterns.map((pattern) => [pattern as object, { log, pattern }])));
  const totalLines = logs.reduce((most, { document }) => Math.max(most, document.lines.length), 0);
  const ranked = [];
  for (const pattern of rankPatterns({ patterns: logs.flatMap((log) => log.patterns), totalLines })) {
    if (ranked.push(owners.get(pattern)) === MAX_PATTERNS) break;
  }
  const isNew = (pattern: Pattern) => !isCalm(pattern) && (pattern.firstTime ?? -Infinity) >= onset - 1_000;
  const patterns = ranked
    .flatMap((one) => one ?? [])
    .sort((a, b) => Number(isNew(b.pattern)) - Number(isNew(a.pattern)))
    .map(({ log, pattern: { template, severity, count, firstLine, events } }) => ({
      // The template of a JSON line is mostly keys, so its first event's message stands for it.
      template: truncate(/^\{?"[^"]*":/.test(template) ? gistAt(log, firstLine) : template, MAX_NAME_CHARS),
      writer: logs.length > 1 ? log.component : "",
      severity,
      count,
      // An export's records are mined as lines, and only a quote knows their place in the output.
      firstLine: log.document.cite(firstLine).line,
      times: Float64Array.from(events, ({ time }) => time),
    }));
  return { patterns, total: owners.size };
}
