import { clockOf } from "../../evidence/clock.js";
import { quantile, round } from "../../evidence/numbers.js";
import { type Anomaly, Weight } from "../anomaly.js";
import { findStep, inWindow } from "../logs/rates.js";
import type { SystemModel } from "../model.js";
import { type Log, type LogEvent, type Pattern, quoteLine } from "../readers/logs.js";

const WITH_UNIT = /(?<![\w.])(\d+(?:\.\d+)?) ?(ms|millis\w*|s|secs?|seconds)\b/;
const NAMED =
  /((?:duration|latency|elapsed|took|(?:response|request).?time|\brt)\w{0,12})"?[=:] ?"?(\d+(?:\.\d+)?) ?(ms|[µun]?s\b)?/i;
const MILLIS_IN: Record<string, number> = {
  ns: 1e-6,
  µs: 1e-3,
  us: 1e-3,
  s: 1_000,
  sec: 1_000,
  secs: 1_000,
  seconds: 1_000,
};
const TAKES_TIME = /took|(?:completed|finished|done) in|duration|latency|elapsed|response.?time/i;
const MIN_SAMPLES = 5;
const MAX_SAMPLES = 2_000;
/** The median must grow by this factor, and also by this many milliseconds. */
const GROWTH = { factor: 3, millis: 100 };
/** With nothing to compare with, work that takes this long is worth a mention. */
const SLOW_MILLIS = 3_000;

type Sample = LogEvent & { millis: number };

/** Work that takes longer than it did, by the durations that a log itself reports. */
export function detectDurations(model: SystemModel): Anomaly[] {
  return model.logs.flatMap((log) =>
    log.patterns
      .flatMap((pattern) => checkPattern(pattern, log, model))
      .sort((a, b) => (b.size ?? 0) - (a.size ?? 0))
      .slice(0, 2),
  );
}

function checkPattern({ sample, events, template }: Pattern, log: Log, model: SystemModel): Anomaly | [] {
  if (events.length < 3 || millisIn(sample.gist) === undefined) return [];
  const { since = -Infinity, until } = model.window;
  const step = Math.ceil(events.length / MAX_SAMPLES);
  const samples = inWindow(events, { until }).flatMap((event, at) => {
    const millis = at % step === 0 ? millisIn(log.document.lines[event.line - 1] ?? "") : undefined;
    return millis === undefined ? [] : { ...event, millis };
  });
  const split = findStep(samples.map(({ millis }) => Math.log1p(millis)));
  const valuesOf = (some: readonly Sample[]) => some.map(({ millis }) => millis);
  const [before, after] = [valuesOf(samples.slice(0, split)), inWindow(samples.slice(split), { since })];
  const [usual, now] = [quantile(before, 0.5, Math.floor), quantile(valuesOf(after), 0.5, Math.floor)];
  const name = log.component;
  const common = { name, kind: "slow", blames: model.calleesOf(name), nextStep: `Find out what ${name} waits for.` };
  const typical = after.find(({ millis }) => millis === now);
  const onset = samples[split]?.time;

  const hasGrown =
    now >= Math.max(GROWTH.factor * usual, usual + GROWTH.millis, 1.5 * quantile(before, 0.9, Math.floor));
  if (typical && onset && hasGrown && before.length >= MIN_SAMPLES && after.length >= MIN_SAMPLES) {
    const why = `${name} has logged work that takes ${spell(now)} since ${clockOf(onset)}, against ${spell(usual)} before.`;
    const weight = model.isWell(name) ? Weight.weak + 0.1 : Weight.possible - 0.04;
    return { ...common, weight, why, onset, size: now - usual, evidence: [quoteLine(log, typical.line)] };
  }
  const hasBaseline = samples.filter(({ time }) => time < since).length >= MIN_SAMPLES;
  // One slow request early on is a warm-up.
  const recent = inWindow(samples.slice(samples.length / 2), { since });
  const [slowest] = recent.sort((a, b) => b.millis - a.millis);
  if (hasBaseline || !slowest || slowest.millis < SLOW_MILLIS || !TAKES_TIME.test(template)) return [];
  const why = `${name} logs work that takes up to ${spell(slowest.millis)}.`;
  return { ...common, weight: Weight.weak, why, evidence: [quoteLine(log, slowest.line)] };
}

/** The duration that a line reports. */
export function millisIn(text: string): number | undefined {
  const [, name = "", value, unit] = NAMED.exec(text) ?? [];
  // nginx and many others give seconds, with a fraction and no unit.
  const implied =
    /_(ns|us|s|seconds)$/.exec(name)?.[1] ?? (/^(?:rt|\w+_time)$/.test(name) && value?.includes(".") ? "s" : "ms");
  if (value) return Number(value) * (MILLIS_IN[unit ?? implied] ?? 1);
  const [, digits, own = ""] = WITH_UNIT.exec(text) ?? [];
  return digits ? Number(digits) * (MILLIS_IN[own] ?? 1) : undefined;
}

const spell = (millis: number) => (millis < 1_000 ? `${round(millis, 2)} ms` : `${round(millis / 1_000, 2)} seconds`);
