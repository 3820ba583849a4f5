import { type Anomaly, Weight } from "../anomaly.js";
import type { SystemModel } from "../model.js";
import type { LinkedSpan } from "./link.js";
import { citeSpan, clip, duration } from "./words.js";

/** A span and those that wait for it, upwards. Ids in a broken export may form a circle. */
export function awaiting(from: LinkedSpan | undefined): LinkedSpan[] {
  const path = new Set<LinkedSpan>();
  for (let span = from; span && !path.has(span); span = span.kind === "consumer" ? undefined : span.parent) {
    path.add(span);
  }
  return [...path];
}

/** The services above a span in trouble, each of which waits for the next. They give the chain to the symptom. */
export function describeWaiting(from: LinkedSpan | undefined, culprit: string, model: SystemModel): Anomaly[] {
  const callers = new Map<string, Anomaly>();
  let below = culprit;
  for (const span of awaiting(from)) {
    const name = model.resolve(span.service);
    if (name === culprit || callers.has(name)) continue;
    const [operation, hasFailed] = [clip(span.operation), span.error !== undefined];
    const outcome = `${hasFailed ? "failed after" : "took"} ${duration(span.millis)}`;
    callers.set(name, {
      name,
      weight: Weight.weak,
      kind: hasFailed ? "failing calls" : "waiting",
      why: `${name} ${hasFailed ? "gets errors from" : "waits for"} ${below} in ${operation}.`,
      evidence: citeSpan(span, `${operation} in ${span.service} ${outcome}`),
      blames: [below],
    });
    below = name;
  }
  return [...callers.values()];
}
