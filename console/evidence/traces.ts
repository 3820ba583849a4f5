import type { Source } from "../../src/analysis/document.js";
import { isFirstToFail, type LinkedSpan, linkSpans } from "../../src/analysis/spans/link.js";
import { median } from "../../src/evidence/numbers.js";
import { findShift } from "../../src/evidence/series/shift.js";
import { firstOfEach, groupBy, unique } from "../../src/util/collections.js";
import { type SeriesChart, shiftOf } from "./chart.js";
import { type Focus, readingsOf } from "./stored.js";
import { stepOf, type Trace, type Waterfall, waterfallOf } from "./waterfall.js";

export interface Traces {
  /** The most telling first. */
  waterfalls: Waterfall[];
  /** How long the first one's telling step took over time. */
  durations: SeriesChart | undefined;
  /** How many traces the sources hold. */
  total: number;
  problems: string[];
}

const MAX_WATERFALLS = 5;
const BUCKETS = 60;
const SPANS_A_BUCKET = 3;

/** Picks the traces that show the trouble, each with a normal one: those that the report quotes, then the suspect's worst. */
export function compareTraces(sources: readonly Source[], focus: Focus): Traces {
  const readings = sources.flatMap((source) => readingsOf(source, focus));
  const spans = linkSpans(readings.flatMap((reading) => reading.spans ?? []));
  const traces = tracesOf(spans);
  const onset = focus.onset ?? focus.window?.from;
  const isBefore = ({ root }: Trace) => onset !== undefined && root.start + root.millis < onset;
  const isAfter = ({ root }: Trace) => root.start > (focus.window?.to ?? Infinity);
  const normal = groupBy(
    traces.filter((trace) => isBefore(trace) && !fails(trace)),
    ({ root }) => stepOf(root),
  );

  const suspect = focus.chain[0]?.toLowerCase();
  const isSuspect = ({ service, callee }: LinkedSpan) =>
    [service, callee].some((one) => one?.toLowerCase() === suspect);
  const words = unique(focus.quotes.flatMap((text) => text.toLowerCase().match(/\b[\da-f]{16,32}\b/g) ?? []));
  const quoted = words.flatMap((word) => traces.find(({ root }) => root.traceId === word) ?? []);
  const during = traces.filter((trace) => !isBefore(trace) && !isAfter(trace));
  const through = suspect ? during.filter(({ spans }) => spans.some(isSuspect)) : [];
  const worst = worstOfEach([through, during, traces].find(({ length }) => length > 0) ?? [], normal);

  const waterfalls = unique([...quoted, ...worst])
    .slice(0, MAX_WATERFALLS)
    .map((trace) => ({
      ...waterfallOf(
        trace,
        likeOf(trace, normal.get(stepOf(trace.root)) ?? []),
        (span) => !!suspect && isSuspect(span),
      ),
      isQuoted: quoted.includes(trace),
    }));
  return {
    waterfalls,
    durations: waterfalls[0] && durationsOf(waterfalls[0], spans),
    total: traces.length,
    problems: readings.flatMap(({ problem }) => problem ?? []),
  };
}

/** The median of each stretch of time. */
function durationsOf({ rows, telling, trace }: Waterfall, spans: readonly LinkedSpan[]): SeriesChart | undefined {
  const { service, operation, bar } = rows[telling] ?? {};
  const alike = spans.filter((span) => span.service === service && span.operation === operation && span.start >= 0);
  const [from = 0, to = 0] = [alike[0]?.start, alike.at(-1)?.start];
  const width = (to - from + 1) / Math.min(BUCKETS, alike.length / SPANS_A_BUCKET);
  const buckets = [...groupBy(alike, ({ start }) => Math.floor((start - from) / width)).values()];
  // A step that is no longer called has no time to show.
  if (!bar || !trace.place || buckets.length < 4) return undefined;
  const times = Float64Array.from(buckets, (own) => median(own.map(({ start }) => start)));
  const values = Float64Array.from(buckets, (own) => median(own.map(({ millis }) => millis)));
  const shift = shiftOf(findShift({ times, values }));
  const name = `median time of ${operation} in ${service}`;
  const { evidenceId } = trace.place;
  return { key: "durations", evidenceId, name, unit: "ms", isRate: false, isTelling: !!shift, times, values, shift };
}

/** A span whose parent was lost is a root too. The longest names the trace. */
function tracesOf(spans: readonly LinkedSpan[]): Trace[] {
  return [...groupBy(spans, ({ traceId }) => traceId).values()].flatMap((own) => {
    const roots = own.filter(({ parent }) => !parent);
    const [root] = roots.toSorted((a, b) => b.millis - a.millis);
    return root ? { root, roots, spans: own } : [];
  });
}

const fails = ({ spans }: Trace) => spans.some(isFirstToFail);

const middleOf = (traces: readonly Trace[]) =>
  traces.toSorted((a, b) => a.root.millis - b.root.millis)[traces.length >> 1];

/** One trace of each operation: a failed one before a slow one, and the one that lost most time first. */
function worstOfEach(traces: readonly Trace[], normal: ReadonlyMap<string, Trace[]>): Trace[] {
  const scored = [...groupBy(traces, ({ root }) => stepOf(root))].flatMap(([step, alike]) => {
    const usual = middleOf(normal.get(step) ?? [])?.root.millis ?? 0;
    return alike.map((trace) => ({ trace, step, failed: Number(fails(trace)), lost: trace.root.millis - usual }));
  });
  scored.sort((a, b) => b.failed - a.failed || b.lost - a.lost);
  return firstOfEach(scored, ({ step }) => step).map(({ trace }) => trace);
}

/**
 * A typical trace of the same request. One operation may serve several kinds of request, so it must have as many of the
 * trace's steps as any. It may have more, since work that now ends early is what the comparison should show.
 */
function likeOf(trace: Trace, candidates: readonly Trace[]): Trace | undefined {
  const stepsOf = ({ spans }: Trace) => unique(spans.map(stepOf)).sort();
  const own = new Set(stepsOf(trace));
  const shapes = [...groupBy(candidates, (one) => stepsOf(one).join("\n")).values()].map((alike) => {
    const steps = alike[0] ? stepsOf(alike[0]) : [];
    const shared = steps.filter((step) => own.has(step)).length;
    return { alike, shared, weight: alike.length * (shared / steps.length) ** 2 };
  });
  const alike = shapes.sort((a, b) => b.shared - a.shared || b.weight - a.weight)[0]?.alike ?? [];
  // Loops run more or less often, so the nearest number of spans leaves the fewest rows without a partner.
  const bySize = groupBy(alike, ({ spans }) => Math.abs(spans.length - trace.spans.length));
  return middleOf(bySize.get(Math.min(...bySize.keys())) ?? []);
}
