import { groupBy, sumBy } from "../../../util/collections.js";
import type { Labels } from "../../shared/metrics.js";
import type { Queries, Range } from "./budget.js";
import { COUNTER_NAME, familyOf, isWanted, NEVER_READ } from "./names.js";
import { keepingName, NAME, notMatching, OWNER_LABELS, TAG, tagged } from "./promql.js";

/** Metrics that are fetched together, because a series of one of them may have moved. */
export interface Candidate {
  names: string[];
  /** The count of their series. */
  size: number;
  score: number;
  isNative: boolean;
  /** Whose series of them may have moved, likeliest first. Empty when the server cannot tell. */
  owners: Labels[];
}

interface Screening {
  candidates: Candidate[];
  /** Some of the series were there from the start, so one that came later had nothing to count until then. */
  hasPast: boolean;
}

/** Noise and a single spike score 0.5. A step that has lasted for n points scores nearly n. */
export const SCORE = { possible: 0.8, unknown: 1, most: 3 };
const POINTS = 40;
/** A variation of less than this share of a series' level counts as noise. */
const FLOOR = 0.05;
/** A series is new if it was not there after this share of the time. */
const OPENING = 0.1;

/**
 * Has the server name the metrics in which a series may have moved, likeliest first. It sends back one number for each metric and owner.
 * Every series is also tried as a counter, since not all counters have a counter's name.
 */
export async function screen(queries: Queries, matchers: string, range: Range): Promise<Screening> {
  const length = range.end - range.start;
  const step = range.step * Math.max(Math.round(length / POINTS / range.step), 1);
  // A subquery's steps fall on multiples of their length. The offset moves the last one to the end, where the trouble is.
  const time = Math.ceil((range.end + 1) / step) * step;
  const select = (ignored: string, ago = 0) =>
    `{${matchers},${notMatching("__name__", ignored)}} offset ${time - range.end + Math.round(ago)}s`;
  const pick = (ignored: string, ago = 0) => keepingName(select(ignored, ago));
  const lastTwo = (series: string) => `${series}[${2 * step}s:${step}s]`;
  const whole = (series: string) => `${series}[${Math.max(length, step)}s:${step}s]`;
  const byOwner = `by (${NAME},${OWNER_LABELS})`;
  const openedAgo = length * (1 - OPENING);
  // The variance of a series, over that of its steps. This is von Neumann's test, and needs no known onset.
  // Each use of `whole` costs the server a pass over all values, so the floor goes by one early value.
  const score = (at: (ago: number) => string) => {
    const noise = `stdvar_over_time(${whole(`idelta(${lastTwo(at(0))})`)})`;
    const floor = `(${FLOOR}*${at(Math.max(openedAgo - 3 * step, 0))})^2`;
    return `max ${byOwner} (stdvar_over_time(${whole(at(0))})/(${noise}+${floor}) > ${SCORE.possible})`;
  };
  const ask = async (query: string) =>
    (await queries.instant(query, time)).map(({ labels, value = 0 }) => ({ name: labels[NAME] ?? "", labels, value }));

  const [now, opening] = [pick(NEVER_READ), pick(NEVER_READ, openedAgo)];
  const census = await ask(
    tagged({ all: `count by (${NAME}) (${now} or ${opening})`, new: `count ${byOwner} (${now} unless ${opening})` }),
  );
  const [all = [], added = []] = ["all", "new"].map((tag) => census.filter(({ labels }) => labels[TAG] === tag));
  const sizes = new Map(all.map(({ name, value }) => [name, value]));
  const hasPast = sumOf(all) > sumOf(added);
  if (![...sizes.keys()].some(isWanted)) return { candidates: [], hasPast };
  const sums = await queries.instant(`sum by (__name__) (${select(`${NEVER_READ}|${COUNTER_NAME}`)})`, time);
  const natives = sums.flatMap(({ labels, value }) => (value === undefined ? (labels.__name__ ?? []) : []));
  const scores = [
    ...(await ask(score((ago) => `irate(${lastTwo(pick(NEVER_READ, ago))})`))),
    ...(await ask(score((ago) => pick(`${NEVER_READ}|${COUNTER_NAME}`, ago)))),
    // A new series may be the first failure of its kind, a new version, or a new replica whose past is in another series.
    ...added.map((one) => ({ ...one, value: SCORE.unknown })),
    ...natives.map((name) => ({ name, labels: {}, value: SCORE.unknown })),
  ].filter(({ name }) => isWanted(name));
  scores.sort((a, b) => b.value - a.value);

  const families = groupBy(scores, ({ name }) => familyOf(name, sizes).join());
  const candidates = [...families.values()].map((own): Candidate => {
    const names = familyOf(own[0]?.name ?? "", sizes);
    const isNative = natives.includes(names[0] ?? "");
    return {
      names,
      size: sumBy(names, (name) => sizes.get(name) ?? 1),
      score: Math.min(own[0]?.value ?? 0, SCORE.most),
      isNative,
      owners: isNative ? [] : own.flatMap(({ labels, value }) => (value >= SCORE.unknown ? labels : [])),
    };
  });
  return { candidates: candidates.sort((a, b) => b.score - a.score || a.size - b.size), hasPast };
}

const sumOf = (rows: readonly { value: number }[]) => sumBy(rows, ({ value }) => value);
