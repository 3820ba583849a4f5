import type { SpanData } from "../../analysis/readers/traces/span.js";
import { answerTo, isFirstToFail, type LinkedSpan, linkSpans } from "../../analysis/spans/link.js";
import { duration } from "../../analysis/spans/words.js";
import { groupBy, unique } from "../../util/collections.js";
import { excerpt, formatTable } from "../shared/format.js";

export interface Trace {
  id: string;
  /** Each once, in order of their start. */
  spans: SpanData[];
  /** The first span that has no parent in the trace. */
  root: SpanData;
  /** Some spans between the others are missing. A root may well name a parent, such as a browser's, that was never sent. */
  isBroken: boolean;
}

/** Clocks round, so a span may seem to end this long after the one that followed it began. */
const OVERLAP_MILLIS = 0.5;

/** The traces that these spans make up, oldest first. */
export function tracesOf(all: readonly SpanData[]): Trace[] {
  const ordered = all.toSorted((a, b) => a.start - b.start);
  return [...groupBy(ordered, ({ traceId }) => traceId)].flatMap(([id, own]) => {
    const spans = [...new Map(own.map((span) => [`${span.id} ${span.parentId}`, span])).values()];
    const ids = new Set(spans.map((span) => span.id));
    const tops = spans.filter(({ parentId = "" }) => !ids.has(parentId));
    const root = tops.find(({ parentId }) => !parentId) ?? tops[0] ?? spans[0];
    return root ? { id, spans, root, isBroken: unique(tops.map(({ parentId }) => parentId)).length !== 1 } : [];
  });
}

/** The spans that the root waited for, from the top down, each with its depth. */
export function criticalPath({ spans, root }: Trace): { span: LinkedSpan; depth: number }[] {
  const top = linkSpans(spans).find(({ id, parent }) => id === root.id && !parent);
  const path = [];
  const open = top ? [{ span: top, depth: 0 }] : [];
  for (let step = open.pop(); step; step = open.pop()) {
    path.push(step);
    for (const span of awaitedBy(step.span)) open.push({ span, depth: step.depth + 1 });
  }
  return path;
}

/** The child that ended last, then the one that ended last before that began, and so on. */
function awaitedBy(span: LinkedSpan): LinkedSpan[] {
  const endOf = ({ start, millis }: SpanData) => start + millis;
  // Work that outlives its parent was not waited for, unless the parent gave up on it. Another service has its own clock.
  const outlives = (child: SpanData) =>
    (child.service === span.service ? endOf(child) - endOf(span) : child.millis - span.millis) > OVERLAP_MILLIS;
  const candidates = span.children.filter(
    (child) => child.kind !== "consumer" && (span.error !== undefined || !outlives(child)),
  );
  const awaited: LinkedSpan[] = [];
  for (const child of candidates.sort((a, b) => endOf(b) - endOf(a))) {
    if (endOf(child) <= (awaited.at(-1)?.start ?? Infinity) + OVERLAP_MILLIS) awaited.push(child);
  }
  return awaited;
}

export const nameOf = ({ service, operation }: SpanData) => excerpt(`${service}: ${operation}`, 120);
export const failureOf = ({ error }: SpanData) => (error === undefined ? "" : excerpt(error, 200) || "failed");

/** Where the own time of a span goes. That of a call which was answered is spent on the way. */
function placeOf(span: LinkedSpan): string {
  const callee = answerTo(span)?.service;
  return callee ? excerpt(`on the way from ${span.service} to ${callee}`, 120) : nameOf(span);
}

/** A heading, and a line for each trace. */
export function formatTraces(traces: readonly Trace[]): string {
  const rows = traces.map((trace) => {
    const { id, root, spans } = trace;
    const [longest] = criticalPath(trace).sort((a, b) => b.span.ownMillis - a.span.ownMillis);
    const failed = spans.some(({ error }) => error !== undefined) && linkSpans(spans).find(isFirstToFail);
    return [
      new Date(root.start).toISOString(),
      id,
      nameOf(root),
      duration(root.millis),
      spans.length,
      longest ? `${duration(longest.span.ownMillis)} ${placeOf(longest.span)}` : "",
      failed ? `${nameOf(failed)}: ${failureOf(failed)}` : "",
    ];
  });
  return formatTable(["START", "TRACE", "REQUEST", "TOOK", "SPANS", "LONGEST STEP", "FIRST FAILURE"], rows);
}
