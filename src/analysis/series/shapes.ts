import { mean, median } from "../../evidence/numbers.js";
import { sumBy } from "../../util/collections.js";

/** How a row of values left its usual level. */
export interface Departure {
  shape: "shift" | "climb" | "stop";
  before: number;
  after: number;
  /** The index of the first value that had moved. */
  start: number;
  /** The index of the first value that was back, or the length. */
  end: number;
  /** The distance, in standard deviations of the time before. Infinite when that was flat. */
  clarity: number;
}

const MIN_BASELINE = 3;
const MIN_CLARITY = 4;
/** A move that lasts this many values is not chance, even if the series has been at that level before. */
const LONG_RUN = 8;
/** A series whose noise is this share of its level reaches several times that level by chance, though not for long. */
const WILD_NOISE = 0.4;
/** A climb is judged at this many even steps, which hides the jitter of a dense series. */
const CLIMB_STEPS = 10;

/** The highest level that the values from index `first` on hold for a while, if it is beyond their earlier noise. */
export function findLevelShift(values: Float64Array, first: number): Departure | undefined {
  const peak = findPeak(values, first);
  if (!peak) return undefined;
  const usual = median(values.subarray(0, first >= MIN_BASELINE ? first : peak.at));
  // After an early step, most of the series is at the new level, and only its opening shows the old one.
  const opening = median(values.subarray(0, MIN_BASELINE));
  return measureRise(values, first, peak, usual) ?? measureRise(values, first, peak, opening);
}

interface Peak {
  at: number;
  level: number;
}

/** The highest rolling median, so that a single spike does not count. */
function findPeak(values: Float64Array, first: number): Peak | undefined {
  const reach = Math.min(4, 1 + Math.floor((values.length - first) / 40));
  let peak: Peak | undefined;
  for (let from = Math.max(first - 1, 1); from + 2 * reach < values.length; from++) {
    // The median is higher only if most of the values are, and counting them needs no sorted copy.
    let higher = 0;
    for (let at = from; at <= from + 2 * reach; at++) if ((values[at] ?? 0) > (peak?.level ?? -Infinity)) higher++;
    if (higher <= reach) continue;
    const level = median(values.subarray(from, from + 2 * reach + 1));
    peak = { at: values.indexOf(level, from), level };
  }
  return peak;
}

function measureRise(values: Float64Array, first: number, peak: Peak, usual: number): Departure | undefined {
  if (peak.level <= usual) return undefined;
  const isMoved = (at: number) => (values[at] ?? -Infinity) > usual + (peak.level - usual) / 4;
  let [start, end] = [peak.at, peak.at];
  // One value that dips does not end the run.
  while (isMoved(start - 1) || (isMoved(start - 2) && isMoved(start - 3))) start--;
  while (isMoved(end) || isMoved(end + 1)) end++;
  const baseline = values.subarray(0, first >= MIN_BASELINE ? Math.min(start, first) : start).toSorted();
  if (baseline.length < Math.min(MIN_BASELINE, values.length / 3) || end - first < 2) return undefined;

  const before = median(baseline);
  const distance = peak.level - before;
  const later = values.subarray(end).toSorted();
  // A short baseline may be calm by luck, which the values after a recovery reveal.
  const noise = Math.max(
    noiseOf(baseline),
    baseline.length < LONG_RUN * 2 && later.length >= LONG_RUN ? noiseOf(later) : 0,
  );
  const countHigh = (some: Float64Array) => some.filter((value) => value > before + distance / 2).length;
  const held = countHigh(values.subarray(start, end));
  const isWild = noise > Math.abs(before) * WILD_NOISE && held < LONG_RUN;
  // A few values say little about the noise, so they must be left further behind.
  if (distance <= noise * MIN_CLARITY * (1 + 4 / baseline.length) * (isWild ? 3 : 1)) return undefined;
  if (held < LONG_RUN && held <= 2 * countHigh(baseline)) return undefined;
  return { shape: "shift", before, after: peak.level, start, end, clarity: distance / noise };
}

/** A standard deviation that a spike does not sway, and that allows for a long upper tail. */
function noiseOf(sorted: Float64Array): number {
  const middle = median(sorted);
  const upper = sorted[Math.floor(sorted.length * 0.8)] ?? middle;
  return Math.max(1.48 * median(sorted.map((value) => Math.abs(value - middle))), upper - middle);
}

/** A steady rise that lasts to the end, and goes on after index `first`. It has no level, and may have no time before. */
export function findClimb(values: Float64Array, first: number): Departure | undefined {
  const [end, after = 0] = [values.length, values.at(-1)];
  const low = values.reduce((least, value) => Math.min(least, value), after);
  let start = values.findLastIndex((value) => value <= low + (after - low) / 50);
  while ((values[start - 1] ?? Infinity) < (values[start] ?? 0)) start--;
  const steps = Math.min(CLIMB_STEPS, end - 1 - start);
  if (steps < 6 || after - (values[first] ?? after) < (after - low) / 10) return undefined;
  const stepAt = (step: number) => values[start + Math.round((step * (end - 1 - start)) / steps)] ?? 0;
  const gains = Array.from({ length: steps }, (_, step) => stepAt(step + 1) - stepAt(step));
  const before = stepAt(0);
  const travelled = sumBy(gains, (gain) => Math.abs(gain));
  const rises = gains.filter((gain) => gain > travelled / 1e5).length;
  // A rate over a sliding range turns a step into a short slope, which then levels off.
  const isSteady = after - before >= 0.9 * travelled && rises >= 0.8 * steps && median(gains) > 0;
  const isStep = (gains[0] ?? 0) + (gains[1] ?? 0) > 0.7 * travelled || Math.max(...gains) > 0.8 * travelled;
  const high = values.subarray(0, start).reduce((most, value) => Math.max(most, value), before);
  if (!isSteady || isStep || high - before > (after - before) / 2) return undefined;
  return { shape: "climb", before, after, start: start + 1, end, clarity: (after - before) / (high - before) };
}

/** A rate that ends in zeros, for far longer than it ever paused. */
export function findStop(rates: Float64Array): Departure | undefined {
  const start = rates.findLastIndex((rate) => rate !== 0) + 1;
  const working = rates.subarray(Math.max(0, rates.findIndex(Boolean)), start);
  let [pause, longestPause] = [0, 0];
  for (const rate of working) {
    pause = rate === 0 ? pause + 1 : 0;
    longestPause = Math.max(longestPause, pause);
  }
  if (working.filter(Boolean).length < 5 || rates.length - start < 3 * (longestPause + 1)) return undefined;

  return { shape: "stop", before: mean(working), after: 0, start, end: rates.length, clarity: Infinity };
}
