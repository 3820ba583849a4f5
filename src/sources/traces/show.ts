import { answerTo, isFirstToFail, type LinkedSpan, linkSpans } from "../../analysis/spans/link.js";
import { duration } from "../../analysis/spans/words.js";
import { countOf } from "../../evidence/text.js";
import { excerpt, firstOf } from "../shared/format.js";
import { criticalPath, failureOf, nameOf, type Trace } from "./trace.js";

const MAX_STEPS = 200;
const MAX_FAILURES = 10;
const MAX_INDENT = 20;

/** Similar calls that follow each other, as those of a loop do, are shown as one step. */
interface Step {
  /** The slowest of them. */
  span: LinkedSpan;
  depth: number;
  count: number;
  millis: number;
}

/** One trace as its critical path, and the failures beside that path. */
export function showTrace(trace: Trace): string {
  const { id, root, spans } = trace;
  const path = criticalPath(trace);
  const onPath = new Set(path.map(({ span }) => span.id));
  const failures = linkSpans(spans).filter((span) => isFirstToFail(span) && !onPath.has(span.id));
  const [steps, moreSteps] = firstOf(stepsOf(path), MAX_STEPS, "The path goes on.");
  const [failed, moreFailed] = firstOf(failures, MAX_FAILURES, "More spans failed.");
  return [
    `Trace ${id} began at ${new Date(root.start).toISOString()} and took ${duration(root.millis)}. On its critical path: ${path.length} of ${countOf(spans.length, "span")}.`,
    ...steps.map(formatStep),
    ...moreSteps,
    ...failed.map(
      (span) => `Beside the path, ${nameOf(span)} failed after ${duration(span.millis)}: ${failureOf(span)}`,
    ),
    ...moreFailed,
  ].join("\n");
}

function stepsOf(path: ReturnType<typeof criticalPath>): Step[] {
  const runs: Step[] = [];
  const runOf = new Map<LinkedSpan, Step>();
  const latestAt: Step[] = [];
  for (const { span, depth } of path) {
    const last = latestAt[depth];
    const isRepeat = last && last.span.parent === span.parent && isAlike(last.span, span);
    const run = isRepeat ? last : { span, depth, count: 0, millis: 0 };
    if (!isRepeat) runs.push(run);
    if (span.millis > run.span.millis) run.span = span;
    run.count++;
    run.millis += span.millis;
    latestAt[depth] = run;
    runOf.set(span, run);
  }
  // Beneath a run, only the steps of its slowest span are shown.
  const shown = new Set<Step | undefined>();
  for (const run of runs) {
    const above = run.span.parent && runOf.get(run.span.parent);
    if (!above || (shown.has(above) && above.span === run.span.parent)) shown.add(run);
  }
  return runs.filter((run) => shown.has(run));
}

const isAlike = (a: LinkedSpan, b: LinkedSpan) =>
  a.service === b.service && a.operation === b.operation && a.callee === b.callee && a.error === b.error;

function formatStep({ span, depth, count, millis }: Step): string {
  const own = `${duration(span.ownMillis)} ${answerTo(span) ? "on the way" : "of its own"}`;
  return [
    `${"  ".repeat(Math.min(depth, MAX_INDENT))}${nameOf(span)}${span.callee ? ` → ${excerpt(span.callee, 60)}` : ""}`,
    count > 1 && `${count} in a row, ${duration(millis)} in all; the slowest:`,
    span.children.length > 0 ? `${duration(span.millis)}, ${own}` : duration(span.millis),
    span.error !== undefined && `ERROR ${failureOf(span)}`,
    span.detail && excerpt(span.detail, 300),
  ]
    .filter(Boolean)
    .join("  ");
}
