import type { Focus } from "../evidence/stored.js";
import { offsetAt, spellZone, wallClock } from "./zone.js";

/** In epoch milliseconds. */
export interface Range {
  from: number;
  to: number;
}

const [SECOND, MINUTE, HOUR, DAY] = [1_000, 60_000, 3_600_000, 86_400_000];
const MIN_WIDTH = 10;
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 28].map((count) => count * DAY),
];

const widthOf = ({ from, to }: Range) => to - from;

/** Where a time lies in a range, from 0 to 1. */
export const shareOf = (range: Range, at: number): number => (at - range.from) / widthOf(range);

export const timeAt = (range: Range, share: number): number => range.from + share * widthOf(range);

export const holds = ({ from, to }: Range, at: number): boolean => at >= from && at <= to;

/** From the earliest to the latest of these times. */
export function spanOf(times: readonly (number | undefined)[]): Range | undefined {
  const known = times.filter((time): time is number => Number.isFinite(time));
  if (known.length === 0) return undefined;
  return { from: known.reduce((a, b) => Math.min(a, b)), to: known.reduce((a, b) => Math.max(a, b)) };
}

function padded(range: Range): Range {
  const margin = widthOf(range) * 0.02 || MINUTE;
  return { from: range.from - margin, to: range.to + margin };
}

/** With no window, hours of quiet before the onset would squeeze the incident against the edge. */
function lastOf(data: Range, onset: number | undefined): Range {
  if (onset === undefined || !holds(data, onset)) return data;
  return { from: Math.max(data.from, onset - Math.max(3 * (data.to - onset), 5 * MINUTE)), to: data.to };
}

interface Extents extends Pick<Focus, "window" | "onset" | "near"> {
  data: Range | undefined;
  moments: number[];
}

/**
 * `home` is what the charts open on: the part of the window that has data, with the moments near it, and with some time
 * before the onset to compare with. `whole` holds everything.
 */
export function rangesOf({ window, onset, near, data, moments }: Extents): { home: Range; whole: Range } {
  const overlap = window && data && { from: Math.max(window.from, data.from), to: Math.min(window.to, data.to) };
  const core =
    overlap && widthOf(overlap) > 0
      ? overlap
      : ((data && lastOf(data, onset)) ?? window ?? spanOf(moments) ?? { from: near, to: near });
  const reach = widthOf(core);
  const close = moments.filter((at) => at >= core.from - reach && at <= core.to + reach);
  const before =
    onset !== undefined && data && close.includes(onset) ? Math.max(onset - reach / 2, data.from) : undefined;
  const home = spanOf([core.from, core.to, before, ...close]) ?? core;
  const whole = spanOf([home.from, home.to, data?.from, data?.to, window?.from, window?.to, ...moments]) ?? home;
  return { home: padded(home), whole: padded(whole) };
}

/** The range, moved and cut to lie within `whole`. */
export function within(whole: Range, range: Range): Range {
  const width = Math.min(Math.max(widthOf(range), MIN_WIDTH), widthOf(whole));
  const from = Math.min(Math.max(timeAt(range, 0.5) - width / 2, whole.from), whole.to - width);
  return { from, to: from + width };
}

/** `factor` times as wide, with the time at `share` staying where it is. */
export function zoomed(range: Range, factor: number, share = 0.5): Range {
  const [at, width] = [timeAt(range, share), Math.max(widthOf(range) * factor, MIN_WIDTH)];
  return { from: at - width * share, to: at + width * (1 - share) };
}

/** Later by this share of its width. */
export const panned = (range: Range, share: number): Range => ({
  from: timeAt(range, share),
  to: timeAt(range, 1 + share),
});

/** At most so many round times of the shown zone, each spelt as exactly as their distance needs. */
export function ticksOf(range: Range, most: number): { at: number; label: string }[] {
  const least = widthOf(range) / Math.max(most, 1);
  const step = STEPS.find((one) => one >= least) ?? Math.ceil(least / DAY) * DAY;
  const offset = offsetAt(range.from);
  const ticks = [];
  for (let at = Math.ceil((range.from + offset) / step) * step - offset; at <= range.to; at += step) {
    const time = wallClock(at);
    const isDate = step >= DAY || time.endsWith("00:00:00.000");
    ticks.push({
      at,
      label: isDate ? time.slice(5, 10) : time.slice(11, step < SECOND ? 23 : step < MINUTE ? 19 : 16),
    });
  }
  return ticks;
}

/** "2026-03-01 09:20:00 to 09:50:00 UTC". The end has a date, and the start a zone, only where they differ. */
export function spellRange({ from, to }: Range): string {
  const [start = "", end = ""] = [from, to].map((at) => wallClock(at).slice(0, 19));
  const zone = spellZone(from) === spellZone(to) ? "" : ` ${spellZone(from)}`;
  return `${start}${zone} to ${end.startsWith(start.slice(0, 10)) ? end.slice(11) : end} ${spellZone(to)}`;
}

/** How many of these sorted times lie before `at`. */
export function countBefore(times: ArrayLike<number>, at: number): number {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((times[middle] ?? at) < at) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** How many of these sorted times lie in each of so many equal parts of the range. */
export function countsIn(times: ArrayLike<number>, range: Range, parts: number): number[] {
  const edges = Array.from({ length: parts + 1 }, (_, at) => countBefore(times, timeAt(range, at / parts)));
  return edges.slice(1).map((count, at) => count - (edges[at] ?? 0));
}
