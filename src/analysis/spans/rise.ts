import { mean } from "../../evidence/numbers.js";
import { groupBy } from "../../util/collections.js";
import type { Window } from "../readers/index.js";
import type { LinkedSpan } from "./link.js";

/** Comparable spans from before and after an onset, one from each trace. */
interface Split {
  before: LinkedSpan[];
  after: LinkedSpan[];
}

export interface Rise extends Split {
  /** The spans in `after` that show the trouble. */
  hits: LinkedSpan[];
  /** How many of `before` show it too. */
  hitsBefore: number;
  /** The log-likelihood ratio of two rates against one, less the cost of having searched for the onset. */
  surprise: number;
  /** It lasted for moments only, as a pause for garbage collection or a run of like requests does. */
  isBrief: boolean;
  /** The one replica that has the trouble, where its peers do not. */
  instance?: string | undefined;
}

export interface Test {
  /** A number that the trouble raises. The onset is where its mean rises most. */
  measure(span: LinkedSpan): number;
  /** Given the spans before the onset, says which spans show the trouble. */
  criterion(before: readonly LinkedSpan[]): (span: LinkedSpan) => boolean;
  accepts(rise: Rise): boolean;
}

/**
 * The surprise that counts as certain. Chance reaches it once in about 30,000 tests, and a system has some hundreds of
 * operations.
 */
export const SURE = 8;
const MIN_AFTER = 3;
/** An onset that is searched for needs this many spans before it. */
const MIN_BEFORE = 8;
const LASTING_MILLIS = 30_000;
/** A new replica has no past of its own, and is compared with up to this many of the others' last spans. */
const MAX_BORROWED = 200;

/** The test for a trouble that a span has or has not. */
export function testOf(isHit: (span: LinkedSpan) => boolean, accepts: Test["accepts"]): Test {
  return { measure: (span) => Number(isHit(span)), criterion: () => isHit, accepts };
}

/** Finds whether trouble has begun among comparable spans, or among one replica's alone. The spans are in order of their start. */
export function findRise(
  spans: readonly LinkedSpan[],
  window: Window,
  test: Test,
  instanceOf = (span: LinkedSpan) => span.instance,
): Rise | undefined {
  const { since = -Infinity, until = Infinity } = window;
  const samples = onePerTrace(spans.filter(({ start }) => start <= until));
  const whole = judge(samples, since, test);
  const replicas = groupBy(samples.entries(), ([, span]) => instanceOf(span));
  if (replicas.size < 2) return whole;

  const [only, other] = [...replicas].flatMap(([instance, own]) => {
    const first = own[0]?.[0] ?? 0;
    const isNew = first >= MIN_BEFORE * replicas.size;
    const borrowed = isNew ? samples.slice(Math.max(first - MAX_BORROWED, 0), first) : [];
    const rise = judge([...borrowed, ...own.map(([, span]) => span)], since, test, Math.log(replicas.size));
    return rise ? [{ ...rise, instance }] : [];
  });
  if (!only || other) return whole ?? (only && { ...only, instance: undefined });
  const isAlone =
    !whole || whole.hits.filter((span) => instanceOf(span) === only.instance).length >= 0.8 * whole.hits.length;
  const hasPeers = samples.some(
    (span) => span.start >= (only.hits[0]?.start ?? 0) && instanceOf(span) !== only.instance,
  );
  return isAlone && hasPeers ? only : (whole ?? { ...only, instance: undefined });
}

/** Keeps the first span of each trace, because the spans of one trace are not independent observations. */
function onePerTrace(spans: readonly LinkedSpan[]): LinkedSpan[] {
  const seen = new Set<string>();
  return spans.filter(({ traceId }) => !seen.has(traceId) && seen.add(traceId));
}

function judge(samples: readonly LinkedSpan[], since: number, test: Test, cost = 0): Rise | undefined {
  const windowStart = samples.findIndex(({ start }) => start >= since);
  if (windowStart < 0) return undefined;
  const attempt = (from: number, to: number, searchCost: number) => {
    const [before, after] = [samples.slice(0, from), samples.slice(from, to)];
    if (before.length === 0 || after.length < MIN_AFTER) return [];
    const isHit = test.criterion(before);
    const [hits, hitsBefore] = [after.filter(isHit), before.filter(isHit).length];
    const surprise = surpriseOf(hitsBefore, before.length, hits.length, after.length) - cost - searchCost;
    const isBrief = lengthOf(hits) < Math.min(LASTING_MILLIS, lengthOf(samples.slice(windowStart)) / 3);
    const rise = { before, after, hits, hitsBefore, surprise, isBrief };
    return hits.length > 0 && test.accepts(rise) ? [rise] : [];
  };
  // Trouble may begin well inside the window, and end before the window does.
  const { from, to } = findStretch(samples.map(test.measure), Math.max(windowStart, MIN_BEFORE));
  const searched = attempt(from, to, Math.log(samples.length)).filter(({ surprise }) => surprise >= SURE);
  return [...attempt(windowStart, samples.length, 0), ...searched].sort((a, b) => b.surprise - a.surprise)[0];
}

const lengthOf = (spans: readonly LinkedSpan[]) => (spans.at(-1)?.start ?? 0) - (spans[0]?.start ?? 0);

/** The stretch, from `earliest` on, in which the values add up to the most above the middle of their two levels. */
function findStretch(values: readonly number[], earliest: number): { from: number; to: number } {
  const above = (level: number) => {
    let best = { from: 0, to: 0, sum: 0 };
    for (let at = earliest, from = at, sum = 0; at < values.length; at++) {
      if (sum <= 0) [from, sum] = [at, 0];
      sum += (values[at] ?? 0) - level;
      if (sum > best.sum) best = { from, to: at + 1, sum };
    }
    return best;
  };
  const { from, to } = above(mean(values));
  return above((mean(values.slice(0, from)) + mean(values.slice(from, to))) / 2);
}

/** Zero unless the second rate is the higher. */
function surpriseOf(hitsBefore: number, before: number, hitsAfter: number, after: number): number {
  if (hitsAfter / after <= hitsBefore / before) return 0;
  const term = (count: number, total: number) => (count > 0 ? count * Math.log(count / total) : 0);
  const fit = (hits: number, total: number) => term(hits, total) + term(total - hits, total);
  return fit(hitsBefore, before) + fit(hitsAfter, after) - fit(hitsBefore + hitsAfter, before + after);
}

export const byOperation = (spans: readonly LinkedSpan[]): LinkedSpan[][] =>
  [...groupBy(spans, ({ service }) => service).values()].flatMap((own) => [
    ...groupBy(own, ({ operation }) => operation).values(),
  ]);
