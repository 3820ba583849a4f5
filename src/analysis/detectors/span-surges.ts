import { median, quantile, round } from "../../evidence/numbers.js";
import { groupBy } from "../../util/collections.js";
import { type Anomaly, Weight } from "../anomaly.js";
import { findStep } from "../logs/rates.js";
import type { SystemModel } from "../model.js";
import type { LinkedSpan } from "../spans/link.js";
import { citeSpan, clock } from "../spans/words.js";

/** A surge has `times` the former rate and at least `calls` calls. It lasts `slots` time slots, after as many calm ones. */
const SURGE = { times: 4, calls: 100, slots: 3 };
const SLOT = { minMillis: 10_000, maxCount: 200 };
/** Each side of the onset needs this many gaps, or the gaps between the sample's runs would skew the median. */
const MIN_GAPS = 25;

interface Surge {
  onset: number;
  /** In calls a second. */
  was: number;
  is: number;
}

type SurgeFinder = (calls: readonly LinkedSpan[], times?: number, minCalls?: number) => Surge | undefined;

/** Finds a caller that sends far more calls than before, and more than the calls to it account for. */
export function detectSpanSurges(model: SystemModel): Anomaly[] {
  const { since = -Infinity, until = Infinity } = model.window;
  const spans = model.spans.filter(({ start }) => start <= until);
  const whole = spans.filter(({ isSampled }) => !isSampled);
  const consecutive = spans.filter(({ isConsecutive }) => isConsecutive);
  return [...findSurges(whole, byCounts(whole, since), model), ...findSurges(consecutive, byGaps(since), model)];
}

function findSurges(spans: readonly LinkedSpan[], findSurge: SurgeFinder, model: SystemModel): Anomaly[] {
  const served = spans.filter(({ parent, service }) => parent && parent.service !== service);
  const received = groupBy(served, ({ service }) => service);
  const sent = groupBy(
    spans.flatMap((span) => {
      const { parent, service, callee, children } = span;
      if (callee && children.length === 0) return { caller: service, callee, span };
      return parent && parent.service !== service ? { caller: parent.service, callee: service, span } : [];
    }),
    ({ caller }) => caller,
  );

  return [...sent].flatMap(([caller, all]) =>
    [...groupBy(all, ({ callee }) => callee)].flatMap(([callee, own]): Anomaly[] => {
      const calls = own.map(({ span }) => span);
      const surge = findSurge(calls);
      if (!surge || findSurge(received.get(caller) ?? [], SURGE.times / 2, 0)) return [];
      const [before, after] = [
        calls.filter(({ start }) => start < surge.onset),
        calls.filter(({ start }) => start >= surge.onset),
      ];
      const hurts = medianMillis(after) > 2 * medianMillis(before) || failedShare(after) > failedShare(before) + 0.1;
      const isRepeated = callsPerTrace(after) >= (SURGE.times / 2) * callsPerTrace(before);
      // More requests that are served as well as ever are no fault.
      if (!after[0] || !(hurts || isRepeated)) return [];
      const isRetrying = isRepeated && failedShare(after) > 0.5;
      const [name, target] = [model.resolve(caller), model.resolve(callee)];
      const detail = `it sends ${target} ${round(surge.is)} calls a second, up from ${round(surge.was)}`;
      const rates = `calls a second from ${caller} to ${callee}: ${round(surge.was)} → ${round(surge.is)}`;
      return [
        {
          name,
          weight: hurts && !isRetrying ? Weight.likely + 0.05 : Weight.possible,
          kind: "surge",
          why: `${name} has surged since ${clock(surge.onset)}: ${detail}${hurts ? `, and ${target} does not keep up` : ""}.`,
          cause: { kind: "overload", detail },
          onset: surge.onset,
          size: surge.is - surge.was,
          evidence: citeSpan(after[0], `${rates} at ${clock(surge.onset)}`),
          blames: isRetrying ? [target] : [],
          overloads: hurts && !isRetrying ? target : undefined,
        },
      ];
    }),
  );
}

/** Counts calls in slots of time. A slot with no span at all was not captured, and is left out. */
function byCounts(spans: readonly LinkedSpan[], since: number): SurgeFinder {
  const first = spans[0]?.start ?? 0;
  const width = Math.max(SLOT.minMillis, ((spans.at(-1)?.start ?? 0) - first) / SLOT.maxCount);
  const slotOf = ({ start }: LinkedSpan) => Math.floor((start - first) / width);
  const slots = [...new Set(spans.map(slotOf))];
  const earliest = Math.max(
    slots.findIndex((slot) => first + (slot + 1) * width > since),
    SURGE.slots,
  );

  return (calls, times = SURGE.times, minCalls = SURGE.calls) => {
    if (calls.length < minCalls || !((spans.at(-1)?.start ?? 0) >= since)) return undefined;
    const bySlot = groupBy(calls, slotOf);
    const counts = slots.map((slot) => bySlot.get(slot)?.length ?? 0);
    for (let at = earliest; at + SURGE.slots <= counts.length; at++) {
      const [before, after] = [counts.slice(0, at), counts.slice(at, at + SURGE.slots)];
      const busy = Math.max(quantile(before, 0.9), 1);
      // A caller that only now appears in the capture has no former rate.
      if (before.filter(Boolean).length < SURGE.slots || after.some((count) => count < times * busy)) continue;
      const surging = counts.slice(at).filter((count) => count >= times * busy);
      if (surging.reduce((sum, count) => sum + count) < minCalls) continue;
      const onset = Math.floor(Math.max(bySlot.get(slots[at] ?? 0)?.[0]?.start ?? 0, since));
      return { onset, was: (1_000 * median(before)) / width, is: (1_000 * median(surging)) / width };
    }
    return undefined;
  };
}

/** In a sample of runs of consecutive traces, most neighbours are true ones, so their median gap gives the rate. */
function byGaps(since: number): SurgeFinder {
  return (calls, times = SURGE.times) => {
    const traces = [...groupBy(calls, ({ traceId }) => traceId).values()];
    const starts = traces.map(([first]) => first?.start ?? 0);
    // In calls a second, from each trace to the next.
    const rates = traces.slice(1).map(({ length }, at) => {
      return (1_000 * length) / Math.max((starts[at + 1] ?? 0) - (starts[at] ?? 0), 0.01);
    });
    const step = findStep(rates.map(Math.log));
    if (Math.min(step, rates.length - step) < MIN_GAPS || (starts.at(-1) ?? 0) < since) return undefined;
    const [was, is] = [median(rates.slice(0, step)), median(rates.slice(step))];
    return is >= times * was ? { onset: Math.floor(Math.max(starts[step] ?? 0, since)), was, is } : undefined;
  };
}

const medianMillis = (spans: readonly LinkedSpan[]) => median(spans.map(({ millis }) => millis));
const failedShare = (spans: readonly LinkedSpan[]) =>
  spans.filter(({ error }) => error !== undefined).length / spans.length;
const callsPerTrace = (spans: readonly LinkedSpan[]) =>
  spans.length / new Set(spans.map(({ traceId }) => traceId)).size;
