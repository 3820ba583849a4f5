import type { Severity } from "../severity.js";

/** A real line of the log. */
export interface LogLine {
  /** Counted from 1. */
  line: number;
  /** The line without colour codes. One of over 8,000 characters is cut, with "…" at each cut. */
  text: string;
  /** `text` without prefix, header and bookkeeping fields. Each part between two "…" is verbatim. */
  gist: string;
}

/** The span of one number in the lines of a pattern. */
export interface NumberRange {
  /** The key or word before the number, such as "took". May be empty when there is a unit. */
  name: string;
  /** Empty when there is none. A duration written like 1.5s or 80µs is converted to "ms". */
  unit: string;
  min: number;
  max: number;
  /** The line that holds `max`. */
  maxLine: number;
}

/** Events that differ only in their values. An event is a line, with its stack trace if it has one. */
export interface LogPattern {
  /** The gist, with `<*>` for what varies. A failed HTTP status adds " (4xx)" or " (5xx)". */
  template: string;
  /** The level that the line states, or else what its words suggest. An HTTP status 5xx is at least an error. */
  severity: Severity;
  count: number;
  /** The earliest and latest time, in epoch milliseconds. A line with no time has that of the line before. */
  firstTime?: number;
  lastTime?: number;
  /** Where the first event starts, and where the last does. */
  firstLine: number;
  lastLine: number;
  /** The first event's line. */
  sample: LogLine;
  /** The root exception of the first event's stack trace, when it is on a line of its own. */
  root?: LogLine;
  /** The outermost exception of that stack trace that says something, besides the root and the event's own line. */
  outer?: Omit<LogLine, "text">;
  /** Up to 12 short lines whose words or version differ from the sample's where the template has `<*>`. */
  variants: Omit<LogLine, "text">[];
  /** The numbers that vary. Ids, ports and times are left out. */
  ranges: NumberRange[];
  /** The container prefix: "pod/api-0/server" from `kubectl logs --prefix`, "api-1" from `docker compose logs`. */
  prefix?: string;
  /** The logger or program that the line's header names. */
  component?: string;
  /** Counts of events, if the miner was given a window. Both ends count as inside, and events with no time count nowhere. */
  window?: { before: number; inside: number; after: number };
  /** The time of each event, or NaN, in no order. Only a miner with `keepsTimes` fills it in. */
  times?: number[];
  /** The line of each of `times`. */
  lines?: number[];
}

const MAX_VARIANTS = 12;
const MAX_VARIANT_CHARS = 200;

export function addVariant({ variants }: LogPattern, { line, gist }: Omit<LogLine, "text">): void {
  if (variants.length < MAX_VARIANTS && gist.length <= MAX_VARIANT_CHARS) variants.push({ line, gist });
}

/** Adds the events of `other` to `pattern`, which was counted first. */
export function absorb(pattern: LogPattern, other: LogPattern): void {
  addVariant(pattern, other.sample);
  pattern.count += other.count;
  pattern.lastLine = Math.max(pattern.lastLine, other.lastLine);
  for (const time of [other.firstTime, other.lastTime]) if (time !== undefined) widenTimes(pattern, time);
  for (const { name, unit, min, max, maxLine } of other.ranges) {
    const range = pattern.ranges.find((own) => own.name === name && own.unit === unit);
    if (range) for (const value of [min, max]) widenRange(range, value, maxLine);
  }
  for (const time of other.times ?? []) pattern.times?.push(time);
  for (const line of other.lines ?? []) pattern.lines?.push(line);
  if (pattern.window && other.window) {
    for (const part of ["before", "inside", "after"] as const) pattern.window[part] += other.window[part];
  }
}

export function widenTimes(span: { firstTime?: number; lastTime?: number }, time: number): void {
  if (span.firstTime === undefined || time < span.firstTime) span.firstTime = time;
  if (span.lastTime === undefined || time > span.lastTime) span.lastTime = time;
}

/** One value that is no number turns `min` to NaN for good: the field is an id that is sometimes all digits. */
export function widenRange(range: NumberRange, value: number, line: number): void {
  range.min = Math.min(range.min, value);
  if (value > range.max) {
    range.max = value;
    range.maxLine = line;
  }
}
