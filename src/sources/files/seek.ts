import { UNIT_MS } from "../../evidence/clock.js";
import { sumBy } from "../../util/collections.js";
import { SAMPLE_BYTES, type Sample, type Survey } from "./samples.js";
import type { ByteRange } from "./text.js";

/** Epoch milliseconds. Either end may be infinite. */
export interface Span {
  since: number;
  until: number;
}

export interface Request extends Span {
  maxBytes: number;
  /** Also read some of what came before, which shows what is usual. */
  baseline: boolean;
}

export interface Part extends ByteRange {
  /** Why it may lack lines of the span that was asked for. */
  lacks?: "room" | "order" | "times" | undefined;
  /** It stops before the span does. */
  endsEarly?: boolean;
}

export const BASELINE = { millis: 15 * UNIT_MS.m, leastBytes: 2 ** 19, leastShare: 1 / 8 };
/** Lines may be written this much out of order, as by requests that log when they began. */
const DISORDER_MS = 5 * UNIT_MS.m;
const RISE_SAMPLES = 128;

/** The bytes from one sample to the next, and the times between which their lines lie. */
interface Step extends ByteRange, Span {
  /** Time runs the wrong way here, so any time may lie inside. */
  isJump: boolean;
}

/** Finds the bytes of a log that hold a span of time, by bisection. With no span, or no times, they are its last. */
export async function seek(log: Survey, { since, until, maxBytes, baseline }: Request): Promise<Part> {
  const isTimed = log.samples.filter(({ time }) => time !== undefined).length >= log.samples.length / 2;
  const hasSpan = Number.isFinite(since) || Number.isFinite(until);
  if (!isTimed || !hasSpan) {
    const isNewestFirst = isTimed && directionOf(log) < 0;
    const start = isNewestFirst ? 0 : Math.max(log.bytes - maxBytes, 0);
    return { start, end: start + maxBytes, lacks: log.bytes <= maxBytes ? undefined : hasSpan ? "times" : "room" };
  }

  const wanted = await rangeOf(log, { since, until });
  const isReversed = directionOf(log) < 0;
  const size = wanted.end - wanted.start;
  if (size > maxBytes * (baseline ? 1 - BASELINE.leastShare : 1)) {
    await log.refine(wanted, RISE_SAMPLES);
    const inside = log.samples.filter(({ offset }) => offset >= wanted.start && offset < wanted.end);
    const rise = findTroubleStart(isReversed ? inside.reverse() : inside)?.offset;
    const latest = isReversed ? wanted.start : wanted.end - maxBytes;
    const around = rise === undefined ? latest : rise - maxBytes / 2;
    const start = Math.round(Math.max(isReversed ? Math.max(around, latest) : Math.min(around, latest), 0));
    const end = start + maxBytes;
    const isWhole = start <= wanted.start && end >= wanted.end;
    return {
      start,
      end,
      lacks: isWhole ? lacksOrder(log, { start, end }) : "room",
      endsEarly: isReversed ? start > wanted.start : end < wanted.end,
    };
  }

  const range = { ...wanted };
  if (baseline) {
    const earlier = await rangeOf(log, { since: since - BASELINE.millis, until });
    const extra = Math.min(Math.max(earlier.end - earlier.start - size, BASELINE.leastBytes), maxBytes - size);
    if (isReversed) range.end += extra;
    else range.start = Math.max(range.start - extra, 0);
  }
  return { ...range, lacks: lacksOrder(log, range) };
}

const lacksOrder = (log: Survey, { start, end }: ByteRange) =>
  stepsOf(log).some((step) => step.isJump && (step.start < start || step.end > end)) ? "order" : undefined;

async function rangeOf(log: Survey, { since, until }: Span): Promise<ByteRange> {
  const tried = new Set<string>();
  for (;;) {
    const steps = stepsOf(log).filter((step) => !step.isJump && step.since <= until && step.until >= since);
    const [first, last] = [steps[0], steps.at(-1)];
    if (!first || !last) return { start: 0, end: log.bytes };
    // A step is split in four, so that one sample with no time in it does not end the search.
    const coarse = [first, last].find(({ start, end }) => end - start > SAMPLE_BYTES && !tried.has(`${start} ${end}`));
    if (!coarse) return { start: first.start, end: last.end + SAMPLE_BYTES };
    tried.add(`${coarse.start} ${coarse.end}`);
    await log.refine(coarse, 3);
  }
}

const timedIn = ({ samples }: Survey) =>
  samples.flatMap(({ offset, time }) => (time === undefined ? [] : { offset, time }));

/** 1 for a log that has its oldest line first, and -1 for an export that has it last. */
function directionOf(log: Survey): 1 | -1 {
  const timed = timedIn(log);
  const votes = timed.reduce((sum, { time }, at) => sum + Math.sign(time - (timed[at - 1]?.time ?? time)), 0);
  return votes < 0 ? -1 : 1;
}

function stepsOf(log: Survey): Step[] {
  const direction = directionOf(log);
  let from = { offset: 0, time: -direction * Infinity };
  return [...timedIn(log), { offset: log.bytes, time: direction * Infinity }].map((to) => {
    const [since, until] = [Math.min(from.time, to.time), Math.max(from.time, to.time)];
    const step = {
      start: from.offset,
      end: to.offset,
      since,
      until,
      isJump: direction * (from.time - to.time) > DISORDER_MS,
    };
    from = to;
    return step;
  });
}

/** The first sample of the run that lies furthest above the mean in words of trouble, unless chance explains that. */
function findTroubleStart(samples: readonly Sample[]): Sample | undefined {
  const total = sumBy(samples, ({ troubles }) => troubles);
  let best: { first?: Sample | undefined; excess: number } = { excess: 2 * Math.sqrt(total) };
  let run: typeof best = { excess: 0 };
  for (const sample of samples) {
    const excess = sample.troubles - total / samples.length;
    run = run.excess > 0 ? { first: run.first, excess: run.excess + excess } : { first: sample, excess };
    if (run.excess > best.excess) best = run;
  }
  return best.first;
}
