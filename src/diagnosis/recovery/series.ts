import type { Series } from "../../analysis/readers/series.js";
import { formatValue } from "../../analysis/series/measures.js";
import type { Move } from "../../analysis/series/moves.js";
import { clockOf } from "../../evidence/clock.js";
import { median } from "../../evidence/numbers.js";
import { sumBy } from "../../util/collections.js";
import { type FollowedAnomaly, FRESH_MS, followCourse, type Sample, type Sign } from "./course.js";

/** A series with long steps is still fresh when this many values are missing. */
const FRESH_STEPS = 3;

export function signInSeries({ before, after, shape, step }: Move, then: Series, followed: FollowedAnomaly): Sign {
  const { title, subject, metric } = then;
  const now = followed.later.series.find(
    (one) => one.title === title && one.subject === subject && one.metric === metric,
  );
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
  if (!latest || followed.now - latest.time > Math.max(FRESH_STEPS * step, FRESH_MS)) {
    return { state: "blind", why: `${title} has no recent value` };
  }
  if (latest.isBad && latest.time > followed.fixedAt) {
    return {
      state: "failing",
      why: `${title} is not back at ${formatValue(before, then.unit)}`,
      quote: latest.quote(),
    };
  }
  if (lacksTraffic(subject, followed)) return { state: "blind", why: `${subject} gets hardly any requests` };
  const course = followCourse(samplesOf(then), samples, followed.onset, followed);
  const since = course?.calm[0]?.time;
  if (!course?.isOver) return { state: "unknown", why: `${title} has too few values since` };
  return { state: "well", since, why: `${title} is back at its usual level`, quote: latest.quote() };
}

function lacksTraffic(subject: string, { later, onset }: FollowedAnomaly): boolean {
  const traffic = later.series.filter((one) => one.subject === subject && one.measure === "requests");
  const levels = traffic.map((series) => {
    const { times, values } = series.samples();
    return { usual: median(values.filter((_, at) => (times[at] ?? 0) < onset)), now: values.at(-1) ?? 0 };
  });
  const sum = (key: "usual" | "now") => sumBy(levels, (level) => level[key]);
  return sum("now") < sum("usual") / 10;
}
