import type { Anomaly } from "../../analysis/anomaly.js";
import type { Citation } from "../../analysis/document.js";
import type { SystemModel } from "../../analysis/model.js";
import { quantile } from "../../evidence/numbers.js";

/** One observation in which an anomaly may show: a line of a log, a span, or a value of a series. */
export interface Sample {
  time: number;
  isBad: boolean;
  quote(): Citation | undefined;
}

/** What has become of one anomaly. `why` is a clause with no full stop. */
export type Sign =
  | { state: "failing"; why: string; quote: Citation | undefined }
  | { state: "well"; why: string; quote: Citation | undefined; since?: number | undefined }
  /** `blind`: what should have shown it could not be read, or has fallen silent. `unknown`: there is too little to go by. */
  | { state: "blind" | "unknown"; why: string };

export interface Times {
  /** When the fix was made, or the alert resolved. */
  fixedAt: number;
  now: number;
  /** An anomaly is over only when it has stayed away for at least this long. */
  quietMs: number;
}

/** An anomaly of the diagnosis, with all that it takes to say whether it is over. */
export interface FollowedAnomaly extends Times {
  anomaly: Anomaly;
  /** The onset of the anomaly, or else that of the incident. */
  onset: number;
  /** The system as the diagnosis saw it, and as the new look sees it. */
  earlier: SystemModel;
  later: SystemModel;
}

/** A source whose newest record is older than this no longer shows the present. */
export const FRESH_MS = 120_000;
/** Work is slow when it takes this many times its usual time. */
export const SLOW = 2;
/** At the incident's rate, this many bad samples must have been due before their absence counts as more than chance. */
const MISSED = 4;
/** An anomaly that recurs is over after a pause this many times as long as its usual long gaps. */
const GAPS = 4;

/**
 * Where the bad samples end. `then` are those that showed the anomaly, and `now` those of the new look, both in order of time.
 * Undefined when the samples do not tell the incident from the time before it.
 */
export function followCourse(then: readonly Sample[], now: readonly Sample[], onset: number, times: Times) {
  const firstBad = then.find(({ isBad, time }) => isBad && time >= onset)?.time ?? Infinity;
  const lastBad = then.findLast(({ isBad }) => isBad)?.time ?? -Infinity;
  const usual = shareOf(then.filter(({ time }) => time < onset));
  const during = then.filter(({ time }) => time >= firstBad && time <= lastBad);
  const share = shareOf(during);
  if (share <= 1.5 * usual) return undefined;

  const later = now.filter(({ time }) => time >= onset);
  // What was bad now and then before the incident may be so again.
  const calm = later.slice(findCalm(later, Math.min(2.5 * usual, (usual + share) / 2)));
  const last = later.slice(0, later.length - calm.length).findLast(({ isBad }) => isBad);
  const bad = during.filter(({ isBad }) => isBad);
  const gaps = bad.slice(1).map(({ time }, at) => time - (bad[at]?.time ?? time));
  const hasHeld = times.now - (last?.time ?? lastBad) >= Math.max(times.quietMs, GAPS * quantile(gaps, 0.9));
  return {
    last,
    calm,
    goesOn: last !== undefined && last.time > times.fixedAt && !hasHeld,
    isOver: hasHeld && calm.length * (share - usual) >= MISSED,
  };
}

const shareOf = (samples: readonly Sample[]) => samples.filter(({ isBad }) => isBad).length / (samples.length || 1);

/** The index from which the share of bad samples lies furthest below `allowed`. */
function findCalm(samples: readonly Sample[], allowed: number): number {
  let [sum, best, start] = [0, 0, samples.length];
  for (let at = samples.length - 1; at >= 0; at--) {
    sum += allowed - Number(samples[at]?.isBad);
    if (sum >= best) [best, start] = [sum, at];
  }
  return start;
}

/** Whether the samples stopped in the first half of the calm. This works even if a look holds nothing from before the onset. */
export function fellSilent(calm: readonly Sample[], now: number): boolean {
  const [first, latest] = [calm[0], calm.at(-1)];
  return first !== undefined && latest !== undefined && latest.time < (first.time + now) / 2;
}

/** Fewer events than this before the onset show no rhythm. */
const MIN_USUAL = 10;
/** Work that has fallen below this share of its usual rate has not come back. */
const LEAST_RATE = 0.2;

/**
 * Whether steady work has stayed away since `from`. Errors also end when nobody calls any more, so this is what tells a
 * recovery from an outage. `then` and `now` are the times of the work in the two looks, in order.
 */
export function staysAway(then: readonly number[], now: readonly number[], onset: number, from: number, to: number) {
  const usual = then.filter((time) => time < onset);
  const [first = 0, last = 0] = [usual[0], usual.at(-1)];
  if (usual.length < MIN_USUAL || onset - last > last - first) return false;
  const isThin = (since: number) => {
    const due = (usual.length * (to - since)) / (onset - first);
    return due >= MISSED && now.filter((time) => time >= since).length < LEAST_RATE * due;
  };
  // Work that came back for a moment and then stopped is still away.
  return isThin(from) || isThin((from + to) / 2);
}
