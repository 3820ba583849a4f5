import { millisIn } from "../../analysis/detectors/durations.js";
import type { Citation } from "../../analysis/document.js";
import { eventsOf } from "../../analysis/logs/rates.js";
import type { SystemModel } from "../../analysis/model.js";
import { gistAt, type Log, type Pattern, quoteLine } from "../../analysis/readers/logs.js";
import { brief } from "../../analysis/words.js";
import { clockOf } from "../../evidence/clock.js";
import { countOf } from "../../evidence/text.js";
import { type FollowedAnomaly, fellSilent, followCourse, type Sample, type Sign, SLOW, staysAway } from "./course.js";

interface Cited {
  log: Log;
  pattern: Pattern;
  line: number;
}

/** The pattern whose event holds this line. An event with a stack trace goes on until the next begins. */
export function patternAt({ logs }: SystemModel, { source, line }: Citation): Cited | undefined {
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

export function signInLog(first: Cited, cited: readonly Cited[], followed: FollowedAnomaly): Sign {
  const { component } = first.log;
  const logsOf = ({ logs }: SystemModel) => logs.filter((log) => log.component === component);
  const [then, now] = [logsOf(followed.earlier), logsOf(followed.later)];
  const gist = `"${brief(gistAt(first.log, first.line))}"`;
  if (first.pattern.events.length === 0) return { state: "unknown", why: `the log of ${component} has no times` };

  const isStop = STOPS.includes(followed.anomaly.kind);
  const isSlow = followed.anomaly.kind === "slow";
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
  const resumed = samples.filter(
    ({ time }) => time > Math.max(followed.onset, Math.min(followed.fixedAt, followed.now - followed.quietMs)),
  );
  const course = isStop
    ? { calm: resumed, isOver: resumed.length > 0, goesOn: false, last: undefined }
    : followCourse(samplesOf(then), samples, followed.onset, followed);
  if (!course) return { state: "unknown", why: `${component} logged ${gist} as often before the incident` };
  if (course.goesOn) {
    const why = `${component} still logs ${isSlow ? "slow work" : gist}, last at ${clockOf(course.last?.time ?? 0)}`;
    return { state: "failing", why, quote: course.last?.quote() };
  }

  const since = course.calm[0]?.time;
  // A search for errors shows nothing of the ordinary work.
  const whole = then.filter(({ isPicked }) => !isPicked);
  const away = findAway(whole, now, isSlow ? () => false : isCited, since ?? followed.fixedAt, followed);
  if (away) {
    const why = `${component} no longer logs its usual work, such as "${brief(away.sample.gist)}"`;
    return isStop ? { state: "failing", why, quote: samples.at(-1)?.quote() } : { state: "blind", why };
  }
  if (!course.isOver) return { state: "unknown", why: `${component} has logged too little since ${gist}` };
  if (fellSilent(course.calm, followed.now))
    return { state: "blind", why: `the log of ${component} has fallen silent` };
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
  { onset, now: to }: FollowedAnomaly,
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
