import { median } from "../numbers.js";
import { type Point, pointAt, type Samples } from "./series.js";

/** How a series left the level it began at. */
export interface Shift {
  before: number;
  /** The sustained level farthest from `before`. */
  after: number;
  start: Point;
  /** A point at about the level `after`. */
  peak: Point;
  /** When it came back, if it did. */
  end?: Point;
  /** How many times larger or smaller it became. */
  factor: number;
}

/** A move from or to zero counts as this factor, so that it does not drown every other. */
const FACTOR_OF_ZERO = 10;

/** Finds the largest move that lasts and stands clear of the series' own jitter. Single spikes do not count. */
export function findShift(samples: Samples): Shift | undefined {
  const { values } = samples;
  if (values.length < 4) return undefined;
  const opening = values.subarray(0, Math.max(2, Math.floor(values.length / 4)));
  const before = median(opening);
  const jitter = median(opening.map((value) => Math.abs(value - before)));
  const width = Math.min(
    9,
    2 * Math.floor(values.length / 12) + 1 + (values.length >= 8 && values.length < 12 ? 2 : 0),
  );
  let from = opening.length;
  let after = before;
  for (let at = opening.length; at + width <= values.length; at++) {
    // The median is farther away only if most of the values are, and counting them needs no sorted copy.
    let farther = 0;
    for (let next = at; next < at + width; next++) {
      if (Math.abs((values[next] ?? before) - before) > Math.abs(after - before)) farther++;
    }
    if (farther <= width / 2) continue;
    const level = median(values.subarray(at, at + width));
    if (Math.abs(level - before) > Math.abs(after - before)) [from, after] = [at, level];
  }
  const distance = Math.abs(after - before);
  if (distance <= 6 * jitter || distance <= 0.15 * Math.abs(before)) return undefined;

  const isMoved = (value: number) => (value - before) / (after - before) > 0.25;
  const peakAt = values.indexOf(after, from);
  const start = pointAt(samples, values.findLastIndex((value, at) => at < peakAt && !isMoved(value)) + 1);
  const peak = pointAt(samples, peakAt);
  if (!start || !peak) return undefined;
  const [low = 0, high = 0] = [Math.abs(before), Math.abs(after)].sort((a, b) => a - b);
  const end = pointAt(samples, values.findLastIndex(isMoved) + 1);
  return { before, after, start, peak, end, factor: low === 0 ? FACTOR_OF_ZERO : high / low };
}

/** Stretches of more than two usual steps without a value, up to the first and last time of all series. */
export function findGaps({ times }: Samples, span: { from: number; to: number }): { from: number; to: number }[] {
  if (times.length < 2) return [];
  const step = stepOf(times);
  const gaps = [];
  for (let at = 0; step > 0 && at <= times.length; at++) {
    const [from, to] = [times[at - 1] ?? span.from, times[at] ?? span.to];
    if (to - from > 2.5 * step) gaps.push({ from, to });
  }
  return gaps;
}

/** The usual time between two values. */
export const stepOf = (times: Float64Array): number =>
  median(times.subarray(1).map((time, at) => time - (times[at] ?? time)));
