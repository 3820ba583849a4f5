import { groupBy } from "../../util/collections.js";
import { type Anomaly, Weight } from "../anomaly.js";
import type { SystemModel } from "../model.js";
import { answerTo, isFirstToFail, type LinkedSpan, ownerOf } from "../spans/link.js";
import { byOperation } from "../spans/rise.js";
import { awaiting, describeWaiting } from "../spans/waiting.js";
import { citeSpan, clip, duration } from "../spans/words.js";

const SLOW_MILLIS = 1_000;
/** Up to this many traces were probably picked by hand, and are too few to compare. */
const HANDFUL = 10;
/** These are low, because with no earlier traces to compare with, the system may always have behaved so. */
const WEIGHT = { failed: Weight.weak + 0.1, slow: Weight.weak + 0.08 };

/** Where traces have no earlier time to be compared with, says where their errors start and where their time goes. */
export function detectTraces(model: SystemModel): Anomaly[] {
  const { since = -Infinity, until = Infinity } = model.window;
  const isHandful = new Set(model.spans.map(({ traceId }) => traceId)).size <= HANDFUL;
  if (!isHandful && model.spans.some(({ start }) => start < since)) return [];
  const spans = model.spans.filter(({ start, millis }) => !(start + millis < since || start > until));

  const failed = byOperation(spans).flatMap((alike) => {
    const failures = alike.filter(isFirstToFail);
    return isHandful || failures.length >= Math.max(alike.length / 2, 3) ? failures : [];
  });
  const slow = isHandful
    ? spans.filter((span) => span.ownMillis >= SLOW_MILLIS && span.ownMillis >= totalOf(span) / 2)
    : [];
  slow.sort((a, b) => b.ownMillis - a.ownMillis);
  return [
    ...[...groupBy(failed, ownerOf)].flatMap(([service, [span, ...more]]) =>
      span ? describeFailure(model.resolve(service), span, more.length + 1, model) : [],
    ),
    ...[...groupBy(slow, (span) => span.callee ?? span.service)].flatMap(([service, [span]]) =>
      span ? describeTime(model.resolve(service), span, model) : [],
    ),
  ];
}

const totalOf = (span: LinkedSpan) => awaiting(span).at(-1)?.millis ?? span.millis;

function describeFailure(name: string, span: LinkedSpan, size: number, model: SystemModel): Anomaly[] {
  const failure = `${clip(span.operation)} failed${span.error ? ` with ${clip(span.error)}` : ""}`;
  const anomaly: Anomaly = {
    name,
    weight: WEIGHT.failed,
    kind: "failing spans",
    why: `${name} is where a request's error starts: ${failure}.`,
    size,
    evidence: citeSpan(span, `In ${span.service}, ${failure} after ${duration(span.millis)}`),
    blames: model.calleesOf(name),
  };
  return [anomaly, ...describeWaiting(span, name, model)];
}

function describeTime(name: string, span: LinkedSpan, model: SystemModel): Anomaly[] {
  const operation = clip(span.operation);
  const time = `${duration(span.ownMillis)} of a request of ${duration(totalOf(span))}`;
  const anomaly: Anomaly = {
    name,
    weight: WEIGHT.slow,
    kind: "slow",
    why: answerTo(span) ? `${name} takes ${time} to reach, in ${operation}.` : `${name} takes ${time} in ${operation}.`,
    size: span.ownMillis,
    evidence: citeSpan(span, `${operation} in ${span.service} took ${time}`),
    nextStep: `Find out why ${operation} in ${name} is slow.`,
  };
  return [anomaly, ...describeWaiting(span, name, model)];
}
