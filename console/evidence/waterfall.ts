import { isFirstToFail, type LinkedSpan } from "../../src/analysis/spans/link.js";
import { truncate } from "../../src/evidence/text.js";
import { groupBy } from "../../src/util/collections.js";

export interface Trace {
  root: LinkedSpan;
  roots: LinkedSpan[];
  spans: LinkedSpan[];
}

/** One span. Times are in milliseconds, and `offset` counts from the start of its trace. */
export interface Bar extends Pick<LinkedSpan, "millis" | "ownMillis" | "error" | "instance" | "detail"> {
  offset: number;
}

/** A step, as the trace and the normal one took it. One of them may lack it. */
export interface StepRow {
  depth: number;
  service: string;
  operation: string;
  bar: Bar | undefined;
  normal: Bar | undefined;
  /** Its own time grew by a good part of the whole trace. */
  isSlower: boolean;
}

export interface TraceHead {
  traceId: string;
  /** NaN when the source gives durations alone. */
  start: number;
  millis: number;
  place: { evidenceId: string; line: number } | undefined;
}

export interface Waterfall {
  service: string;
  operation: string;
  trace: TraceHead;
  normal: TraceHead | undefined;
  rows: StepRow[];
  /** The rows that were left out at the end. */
  more: number;
  /** The index of the row that tells most. */
  telling: number;
  /** The time that both traces fit into. */
  extent: number;
  isQuoted: boolean;
}

const MAX_ROWS = 2_000;
const MAX_CHARS = 400;
const SLOWER_SHARE = 0.1;

export const stepOf = ({ service, operation }: LinkedSpan): string => `${service}\t${operation}`;

interface Placed {
  span: LinkedSpan;
  offset: number;
}

interface Pair {
  depth: number;
  own: Placed | undefined;
  other: Placed | undefined;
}

/** Lays two traces over each other, so that a step has one row for both. */
export function waterfallOf(
  trace: Trace,
  normal: Trace | undefined,
  isSuspect: (span: LinkedSpan) => boolean,
): Omit<Waterfall, "isQuoted"> {
  const pairs: Pair[] = [];
  // With a stack, since a trace may be deeper than the call stack.
  const stack = pair(place(trace.roots), place(normal?.roots ?? []), 0).reverse();
  for (let next = stack.pop(); next; next = stack.pop()) {
    pairs.push(next);
    const [own = [], other = []] = [next.own, next.other].map((one) => place(one?.span.children ?? [], one));
    for (const child of pair(own, other, next.depth + 1).reverse()) stack.push(child);
  }

  const shown = pairs.slice(0, MAX_ROWS);
  const growthOf = ({ own, other }: Pair) => (own?.span.ownMillis ?? 0) - (other?.span.ownMillis ?? 0);
  const isSlower = (one: Pair) =>
    !!normal && growthOf(one) > Math.max(trace.root.millis * SLOWER_SHARE, one.other?.span.ownMillis ?? 0);
  // A step that the trace takes fewer times is often only a shorter loop.
  const taken = new Set(trace.spans.map(stepOf));
  const isDropped = ({ own, other }: Pair) => !own && other && !taken.has(stepOf(other.span));
  const weigh = (one: Pair) => {
    const { own, other } = one;
    const kind = own && isFirstToFail(own.span) ? 3 : isSlower(one) ? 2 : isDropped(one) ? 1 : 0;
    const span = (own ?? other)?.span;
    const isOfSuspect = span && (isSuspect(span) || (!own && span.parent && isSuspect(span.parent)));
    return { rank: kind + (isOfSuspect ? (kind > 0 ? 4 : 0.5) : 0), growth: own ? growthOf(one) : 0 };
  };
  const weights = shown.map((one, index) => ({ index, ...weigh(one) }));
  const endOf = (one: Placed | undefined) => (one ? one.offset + one.span.millis : 0);
  return {
    ...namesOf(trace.root),
    trace: headOf(trace),
    normal: normal && headOf(normal),
    rows: shown.flatMap((one) => {
      const { depth, own, other } = one;
      const span = (own ?? other)?.span;
      return span ? { depth, ...namesOf(span), bar: barOf(own), normal: barOf(other), isSlower: isSlower(one) } : [];
    }),
    more: pairs.length - shown.length,
    telling: weights.sort((a, b) => b.rank - a.rank || b.growth - a.growth)[0]?.index ?? 0,
    extent: shown.reduce((most, { own, other }) => Math.max(most, endOf(own), endOf(other)), 0),
  };
}

/** Spans with no time of their own follow each other. None begins before its parent, whatever its machine's clock says. */
function place(spans: readonly LinkedSpan[], parent?: Placed): Placed[] {
  const [base, origin] = [parent?.offset ?? 0, (parent?.span ?? spans[0])?.start ?? 0];
  let reached = 0;
  return spans.map((span) => {
    const delay = Number.isNaN(span.start - origin) ? reached : Math.max(span.start - origin, 0);
    reached = delay + span.millis;
    return { span, offset: base + delay };
  });
}

/** The nth call of a step goes with the normal trace's nth. A step that only the normal one has follows its forerunner. */
function pair(own: readonly Placed[], others: readonly Placed[], depth: number): Pair[] {
  const waiting = groupBy(others.toReversed(), ({ span }) => stepOf(span));
  const pairs = own.map((one): Pair => ({ depth, own: one, other: waiting.get(stepOf(one.span))?.pop() }));
  const matched = new Set(pairs.map(({ other }) => other));
  const followers = new Map<Placed | undefined, Pair[]>([[undefined, []]]);
  let forerunner: Placed | undefined;
  for (const other of others) {
    if (matched.has(other)) {
      forerunner = other;
      followers.set(other, []);
    } else followers.get(forerunner)?.push({ depth, own: undefined, other });
  }
  const after = (other: Placed | undefined) => followers.get(other) ?? [];
  return [...after(undefined), ...pairs.flatMap((one) => [one, ...(one.other ? after(one.other) : [])])];
}

const brief = (text: string) => truncate(text, MAX_CHARS);

const namesOf = ({ service, operation }: LinkedSpan) => ({ service: brief(service), operation: brief(operation) });

function barOf(placed: Placed | undefined): Bar | undefined {
  if (!placed) return undefined;
  const { millis, ownMillis, error, instance, detail } = placed.span;
  return {
    offset: placed.offset,
    millis,
    ownMillis,
    instance,
    error: error && brief(error),
    detail: detail && brief(detail),
  };
}

const headOf = ({ root: { traceId, start, millis, place } }: Trace): TraceHead => ({
  traceId,
  start,
  millis,
  place: place && { evidenceId: place.document.evidenceId, line: place.line },
});
