import type { SystemModel } from "../../analysis/model.js";
import { formatValue } from "../../analysis/series/measures.js";
import type { LinkedSpan } from "../../analysis/spans/link.js";
import { findLoggedSteps, workOf } from "../../analysis/spans/steps.js";
import { citeSpan } from "../../analysis/spans/words.js";
import { clockOf } from "../../evidence/clock.js";
import { quantile } from "../../evidence/numbers.js";
import { groupBy, unique } from "../../util/collections.js";
import {
  type FollowedAnomaly,
  FRESH_MS,
  fellSilent,
  followCourse,
  type Sample,
  type Sign,
  SLOW,
  staysAway,
} from "./course.js";

/** A span with the keys of its steps. */
type Run = LinkedSpan & { steps: string[] };

/** One way in which the runs of one operation can go wrong. */
interface Symptom {
  operation: string;
  /** Follows the operation's name. */
  words: string;
  shows(run: Run): boolean;
}

/** A symptom counts when this many runs show it, and that is this many standard deviations more than before the onset. */
const CLEAR = { runs: 4, deviations: 4 };
const MAX_STEPS = 50;

const operationOf = ({ service, operation }: LinkedSpan) => `${operation} of ${service}`;

/** Follows the symptom that tells the entity's spans since the onset best from those before it. */
export function signInSpans(followed: FollowedAnomaly): Sign {
  const { name } = followed.anomaly;
  const all = runsOf(name, followed.earlier);
  const symptom = findSymptom(all, followed.onset);
  if (!symptom) return { state: "unknown", why: `the spans of ${name} show its trouble too faintly to follow it` };
  const { operation, words, shows } = symptom;
  const samplesOf = (runs: readonly Run[]) =>
    runs
      .filter((run) => operationOf(run) === operation)
      .map((run): Sample => {
        const text = `${operation} took ${formatValue(run.millis, "ms")} at ${clockOf(run.start)}`;
        const isBad = shows(run);
        return { time: run.start, isBad, quote: () => citeSpan(run, isBad ? `${text}, and ${words}` : text)[0] };
      });
  const [then, now] = [samplesOf(all), samplesOf(runsOf(name, followed.later))];
  const course = followCourse(then, now, followed.onset, followed);
  if (course?.goesOn) return { state: "failing", why: `${operation} still ${words}`, quote: course.last?.quote() };

  const [first, latest] = [course?.calm[0], course?.calm.at(-1)];
  if (!course?.isOver || !first || !latest) return { state: "unknown", why: `${operation} has too few spans since` };
  const timesOf = (samples: readonly Sample[]) => samples.map(({ time }) => time);
  const isAway = all.some(({ isSampled }) => isSampled)
    ? followed.now - latest.time > Math.max(FRESH_MS, (followed.now - first.time) / 2)
    : fellSilent(course.calm, followed.now) ||
      staysAway(timesOf(then), timesOf(now), followed.onset, first.time, followed.now);
  if (isAway) return { state: "blind", why: `${operation} has hardly any spans any more` };
  return { state: "well", since: first.time, why: `${operation} no longer ${words}`, quote: latest.quote() };
}

/** The entity's own spans, and the calls to it. */
function runsOf(name: string, { spans, logs, resolve }: SystemModel): Run[] {
  const logged = findLoggedSteps(spans, logs, resolve);
  return spans
    .filter(({ service, callee, start }) => (service === name || callee === name) && !Number.isNaN(start))
    .map((span) => ({ ...span, steps: workOf(span, logged.get(span)).map(({ key }) => key) }));
}

function findSymptom(runs: readonly Run[], onset: number): Symptom | undefined {
  const rated = [...groupBy(runs, operationOf)].flatMap(([operation, own]) => {
    const [before, after] = [own.filter(({ start }) => start < onset), own.filter(({ start }) => start >= onset)];
    const usualMillis = before.map(({ millis }) => millis);
    const slow = SLOW * quantile(usualMillis, 0.9) || Infinity;
    const steps = unique(before.flatMap((run) => run.steps)).slice(0, MAX_STEPS);
    const symptoms: Omit<Symptom, "operation">[] = [
      { words: "fails", shows: ({ error }) => error !== undefined },
      { words: "lags", shows: ({ millis }) => millis > slow },
      ...steps.map((step) => ({ words: "ends early", shows: (run: Run) => !run.steps.includes(step) })),
    ];
    return symptoms.flatMap((symptom) => {
      const count = after.filter(symptom.shows).length;
      const due = (after.length * (before.filter(symptom.shows).length + 0.5)) / (before.length + 1);
      const deviations = (count - due) / Math.sqrt(due);
      return count >= CLEAR.runs && deviations >= CLEAR.deviations ? { ...symptom, operation, deviations } : [];
    });
  });
  return rated.sort((a, b) => b.deviations - a.deviations)[0];
}
