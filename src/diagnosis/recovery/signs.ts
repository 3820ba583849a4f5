import type { observe } from "../../analysis/analyse.js";
import type { Anomaly } from "../../analysis/anomaly.js";
import { millisIn } from "../../analysis/detectors/durations.js";
import { brief } from "../../analysis/detectors/recency.js";
import type { Citation } from "../../analysis/document.js";
import { clockOf, eventsOf, quantile } from "../../analysis/logs/rates.js";
import type { SystemModel } from "../../analysis/model.js";
import { gistAt, type Log, type Pattern, quoteLine } from "../../analysis/readers/logs.js";
import type { Series } from "../../analysis/readers/series.js";
import { formatValue } from "../../analysis/series/measures.js";
import type { Move } from "../../analysis/series/moves.js";
import type { LinkedSpan } from "../../analysis/spans/link.js";
import { citeSpan } from "../../analysis/spans/words.js";
import { groupBy } from "../../evidence/tables/collections.js";
import { countOf } from "../../evidence/text.js";
import { followCourse, type Sample, type Sign, staysAway, type Times } from "./course.js";

export type Observation = ReturnType<typeof observe>;

interface Case extends Times {
  anomaly: Anomaly;
  /** The anomaly's own, or else the incident's. */
  onset: number;
  /** The look that found it, and the new one. */
  earlier: SystemModel;
  later: SystemModel;
}

/**
 * What has become of an anomaly that a log, a series or spans showed. Those keep their past, so the detectors would find it
 * again however well all is now. Undefined for an anomaly of present state, such as a pod's.
 */
export function signInHistory(seen: Observation, it: Omit<Case, "earlier">): Sign | undefined {
  const [quote] = it.anomaly.evidence;
  if (!quote) return undefined;
  const given = { ...it, earlier: seen.model };
  const move = seen.model.moves.find((one) => one.quote === quote);
  if (move?.series) return signInSeries(move, move.series, given);
  if (seen.readings.some(({ source, spans }) => source === quote.source && spans)) return signInSpans(given);
  const cited = it.anomaly.evidence.flatMap((one) => patternAt(seen.model, one) ?? []);
  return cited[0] && patternAt(seen.model, quote) ? signInLog(cited[0], cited, given) : undefined;
}

/** A series is read as fresh while its last value is no older than so many steps, or two minutes. */
const FRESH = { steps: 3, millis: 120_000 };

function signInSeries({ before, after, shape, step }: Move, then: Series, it: Case): Sign {
  const { title, subject, metric } = then;
  const now = it.later.series.find((one) => one.title === title && one.subject === subject && one.metric === metric);
  if (!now) return { state: "unknown", why: `${title} was not among the series that were read` };
  // What has climbed, such as a disk's use, need not fall all the way back.
  const limit = shape === "climb" ? 0.5 : 0.25;
  const samplesOf = (series: Series): Sample[] => {
    const { times, values, lines } = series.samples();
    return Array.from(values, (value, at) => {
      const time = times[at] ?? 0;
      const text = () => `${title}: ${formatValue(value, series.unit)} at ${clockOf(time)}`;
      return {
        time,
        isBad: (value - before) / (after - before) > limit,
        quote: () => series.quote(text(), lines?.[at]),
      };
    });
  };
  const samples = samplesOf(now);
  const latest = samples.at(-1);
  if (!latest || it.now - latest.time > Math.max(FRESH.steps * step, FRESH.millis)) {
    return { state: "blind", why: `${title} has no recent value` };
  }
  if (latest.isBad && latest.time > it.fixedAt) {
    return {
      state: "failing",
      why: `${title} is not back at ${formatValue(before, then.unit)}`,
      quote: latest.quote(),
    };
  }
  if (lacksTraffic(subject, it)) return { state: "blind", why: `${subject} gets hardly any requests` };
  const course = followCourse(samplesOf(then), samples, it.onset, it);
  const since = course?.calm[0]?.time;
  if (!course?.isOver) return { state: "unknown", why: `${title} has too few values since` };
  return { state: "well", since, why: `${title} is back at its usual level`, quote: latest.quote() };
}

function lacksTraffic(subject: string, { later, onset }: Case): boolean {
  const traffic = later.series.filter((one) => one.subject === subject && one.measure === "requests");
  const levels = traffic.map((series) => {
    const { times, values } = series.samples();
    return { usual: quantile([...values.filter((_, at) => (times[at] ?? 0) < onset)], 0.5), now: values.at(-1) ?? 0 };
  });
  const sum = (key: "usual" | "now") => levels.reduce((total, level) => total + level[key], 0);
  return sum("now") < sum("usual") / 10;
}

/** Work that takes so many times its usual time is slow. */
const SLOW = 2;

function signInSpans(it: Case): Sign {
  const { name } = it.anomaly;
  const spansOf = ({ spans }: SystemModel) =>
    spans.filter(({ service, callee, start }) => (service === name || callee === name) && !Number.isNaN(start));
  const [then, now] = [spansOf(it.earlier), spansOf(it.later)];
  const keyOf = ({ service, operation }: LinkedSpan) => `${service} ${operation}`;
  const usual = new Map(
    [...groupBy(then, keyOf)].map(([key, all]) => {
      const spans = all.filter(({ start }) => start < it.onset);
      const [millis, steps] = [spans.map((span) => span.millis), spans.map((span) => span.children.length)];
      return [key, { millis: SLOW * quantile(millis, 0.9) || Infinity, steps: quantile(steps, 0.1) }];
    }),
  );
  const toSample = (span: LinkedSpan): Sample => {
    const { start: time, error, millis, children } = span;
    const { millis: slow = Infinity, steps = 0 } = usual.get(keyOf(span)) ?? {};
    const text = `${keyOf(span)} ${error === undefined ? `took ${formatValue(millis, "ms")}` : "failed"} at ${clockOf(time)}`;
    const isBad = error !== undefined || millis > slow || children.length < steps;
    return { time, isBad, quote: () => citeSpan(span, text)[0] };
  };
  const course = followCourse(then.map(toSample), now.map(toSample), it.onset, it);
  if (course?.goesOn) {
    return { state: "failing", why: `spans of ${name} still fail, lag or end early`, quote: course.last?.quote() };
  }
  const [first, latest] = [course?.calm[0], course?.calm.at(-1)];
  if (!course?.isOver || !first || !latest) return { state: "unknown", why: `${name} has too few spans since` };
  const startsOf = (spans: readonly LinkedSpan[]) => spans.map(({ start }) => start);
  const isAway = now[0]?.isSampled
    ? it.now - latest.time > Math.max(FRESH.millis, (it.now - first.time) / 2)
    : staysAway(startsOf(then), startsOf(now), it.onset, first.time, it.now);
  if (isAway) return { state: "blind", why: `${name} has hardly any spans any more` };
  return {
    state: "well",
    since: first.time,
    why: `the spans of ${name} are as they were before`,
    quote: latest.quote(),
  };
}

interface Cited {
  log: Log;
  pattern: Pattern;
  line: number;
}

/** The pattern whose event holds this line. An event with a stack trace goes on until the next begins. */
function patternAt({ logs }: SystemModel, { source, line }: Citation): Cited | undefined {
  let found: Cited | undefined;
  for (const log of logs.filter(({ document }) => document.name === source)) {
    for (const pattern of log.patterns) {
      for (const start of pattern.lines ?? [pattern.firstLine]) {
        if (start <= line && start > (found?.line ?? 0)) found = { log, pattern, line: start };
      }
    }
  }
  return found;
}

/** These anomalies quote the work that has stopped, and not what is wrong. */
const STOPS = ["silent", "unfinished work"];

function signInLog(first: Cited, cited: readonly Cited[], it: Case): Sign {
  const { component } = first.log;
  const logsOf = ({ logs }: SystemModel) => logs.filter((log) => log.component === component);
  const [then, now] = [logsOf(it.earlier), logsOf(it.later)];
  const gist = `"${brief(gistAt(first.log, first.line))}"`;
  if (first.pattern.events.length === 0) return { state: "unknown", why: `the log of ${component} has no times` };

  const isStop = STOPS.includes(it.anomaly.kind);
  const isSlow = it.anomaly.kind === "slow";
  const isCited = (pattern: Pattern) => !isStop && cited.some((one) => areAlike(one.pattern, pattern));
  const millisAt = ({ document }: Log, line: number) => millisIn(document.lines[line - 1] ?? "") ?? 0;
  const slowMillis = millisAt(first.log, first.line) / SLOW;
  const samplesOf = (logs: readonly Log[]) =>
    logs
      .flatMap((log) =>
        log.patterns.flatMap((pattern) => {
          const isOwn = isCited(pattern);
          return pattern.events.map(({ time, line }): Sample => {
            const isBad = isOwn && (!isSlow || millisAt(log, line) > slowMillis);
            return { time, isBad, quote: () => quoteLine(log, line) };
          });
        }),
      )
      .sort((a, b) => a.time - b.time);

  const samples = samplesOf(now);
  const resumed = samples.filter(({ time }) => time > Math.max(it.onset, Math.min(it.fixedAt, it.now - it.quietMs)));
  const course = isStop
    ? { calm: resumed, isOver: resumed.length > 0, goesOn: false, last: undefined }
    : followCourse(samplesOf(then), samples, it.onset, it);
  if (!course) return { state: "unknown", why: `${component} logged ${gist} as often before the incident` };
  if (course.goesOn) {
    const why = `${component} still logs ${isSlow ? "slow work" : gist}, last at ${clockOf(course.last?.time ?? 0)}`;
    return { state: "failing", why, quote: course.last?.quote() };
  }

  const since = course.calm[0]?.time;
  // A search for errors shows nothing of the ordinary work.
  const whole = then.filter(({ isPicked }) => !isPicked);
  const away = findAway(whole, now, isSlow ? () => false : isCited, since ?? it.fixedAt, it);
  if (away) {
    const why = `${component} no longer logs its usual work, such as "${brief(away.sample.gist)}"`;
    return isStop ? { state: "failing", why, quote: samples.at(-1)?.quote() } : { state: "blind", why };
  }
  if (!course.isOver) return { state: "unknown", why: `${component} has logged too little since ${gist}` };
  const what = isStop ? "at its usual pace" : isSlow ? "at its usual speed" : `in which ${gist} has ceased`;
  const why = `${component} has logged ${countOf(course.calm.length, "line")} ${what}`;
  return { state: "well", since, why, quote: course.calm.at(-1)?.quote() };
}

/** Only the commonest kinds of line count as a log's usual work, since a fix may well do away with a rare one. */
const MAX_USUAL = 3;

/** A kind of line that came steadily before the onset, and has not come back since `from`. */
function findAway(
  then: readonly Log[],
  now: readonly Log[],
  isBad: (pattern: Pattern) => boolean,
  from: number,
  { onset, now: to }: Case,
): Pattern | undefined {
  const timesOf = (logs: readonly Log[], like: Pattern) => {
    const alike = logs.map((log) => ({ ...log, patterns: log.patterns.filter((one) => areAlike(one, like)) }));
    return eventsOf(alike, {}).map(({ time }) => time);
  };
  return then
    .flatMap(({ patterns }) => patterns.filter((one) => !isBad(one) && !/warning|error|fatal/.test(one.severity)))
    .map((pattern) => ({ pattern, count: pattern.events.filter(({ time }) => time < onset).length }))
    .sort((a, b) => b.count - a.count)
    .slice(0, MAX_USUAL)
    .find(({ pattern }) => staysAway(timesOf(then, pattern), timesOf(now, pattern), onset, from, to))?.pattern;
}

/** Two readings of one log may put their wildcards in different places. */
function areAlike(a: Pattern, b: Pattern): boolean {
  if (a.severity !== b.severity) return false;
  const [these, those] = [a.template.split(" "), b.template.split(" ")];
  const fits = (word: string, other = "") => word === other || word.includes("<*>") || other.includes("<*>");
  return these.length === those.length && these.every((word, at) => fits(word, those[at]));
}
