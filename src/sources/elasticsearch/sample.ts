import type { Records } from "../../analysis/records.js";
import type { SeriesRecord } from "../../analysis/series/records.js";
import { formatTime, UNIT_MS } from "../../evidence/clock.js";
import { countOf, fairShare } from "../../evidence/text.js";
import { sumBy } from "../../util/collections.js";
import { excerpt } from "../shared/format.js";
import { describeWindow, type TimeRange } from "../shared/times.js";
import type { Query } from "./client.js";
import { type Counts, countLines, describeSteps, type Group } from "./counts.js";
import { type Logs, noteUntimed, queryFor } from "./fields.js";
import { type Lines, MAX_LINES, nameOf, readLines, servicesIn } from "./lines.js";
import { withTrouble } from "./trouble.js";

/** These add up to less than `MAX_LINES`, because a random sample may come out large, and lines arrive after they were counted. */
const BUDGET = { whole: 6_000, trouble: 3_000 };
/** Shippers send in batches, and an index shows a line only after its next refresh. */
const ARRIVAL_MILLIS = UNIT_MS.m;
const MIN_SILENCE_MILLIS = 3 * UNIT_MS.m;

/** Reads all lines of that time. If there are too many, the loudest services give only their counts and their lines of trouble. */
export async function sampleLogs(logs: Logs, range: TimeRange): Promise<{ text: string[]; records: Records }> {
  const { problems, layout, config } = logs;
  const [volume] = await Promise.all([countLines(logs, range, [], layout.services), noteUntimed(logs)]);
  if (volume.total === 0) {
    problems.add(`${config.index} has no line ${describeWindow(range)}. Run oncall doctor.`);
    return { text: [], records: {} };
  }
  const arrivedUntil = Math.min(range.end, Date.now() - ARRIVAL_MILLIS);
  const end = findEnd(volume, arrivedUntil);
  if (end) problems.add(`${config.index} has no line after ${formatTime(end)}. Check what ships the logs.`);

  if (volume.total <= BUDGET.whole + BUDGET.trouble) {
    const lines = await read(logs, range, []);
    return { text: lines.text, records: { logs: lines.logs } };
  }

  const { quiet, loud } = splitByVolume(volume);
  problems.add(
    `Of ${listGroups(loud)}, only the lines that report trouble were read. To read all, ask for a shorter time or set elasticsearch.filter.`,
  );
  const lines = await withTrouble(logs, async (trouble) => {
    const picked = await thinOut(logs, range, [trouble, noneOf(quiet)]);
    return read(logs, range, [
      { bool: { should: [...quiet.map(({ query }) => query), { bool: { filter: picked } }] } },
    ]);
  });
  const [quietNames, loudNames] = [namesOf(quiet), namesOf(loud)];
  const pickedLogs = servicesIn(lines).filter((name) => loudNames.includes(name) || !quietNames.includes(name));

  const counted = { ...volume, groups: volume.groups.filter((group) => loud.includes(group)) };
  const rows = counted.groups.map(
    (group) => `[Lines of ${nameOf(group.name)}, ${describeSteps(volume)}: ${group.counts.join(" ")}]`,
  );
  const arrived = { start: range.start, end: Math.min(arrivedUntil, end ?? Infinity) };
  const series = toSeries(counted, arrived, lines.text.length + 1);
  return { text: [...lines.text, ...rows], records: { logs: lines.logs, pickedLogs, series } };
}

async function read(logs: Logs, range: TimeRange, clauses: Query[]): Promise<Lines> {
  const lines = await readLines(logs, { query: queryFor(logs, range, clauses), limit: MAX_LINES, keep: "newest" });
  if (lines.count < lines.total) logs.problems.add(`Only the newest ${countOf(lines.count, "line")} could be read.`);
  return lines;
}

type Part = Omit<Group, "counts">;

const noneOf = (parts: readonly Part[]): Query => ({ bool: { must_not: parts.map(({ query }) => query) } });
const namesOf = (parts: readonly Part[]) => parts.map(({ name }) => nameOf(name));
const listGroups = (parts: readonly Part[]) =>
  excerpt(parts.map(({ name, total }) => `${name} (${total.toLocaleString("en-US")})`).join(", "), 300);

/** The groups, and one more for the lines that are in none. */
function partsOf({ total, groups }: Counts): Part[] {
  const rest = total - sumBy(groups, (group) => group.total);
  const name = groups.length > 0 ? "other services" : "all services";
  return rest > 0 ? [...groups, { name, query: noneOf(groups), total: rest }] : groups;
}

/** The quiet services are those that write the least, as many as can be read whole. */
function splitByVolume(volume: Counts): { quiet: Part[]; loud: Part[] } {
  const [quiet, loud]: [Part[], Part[]] = [[], []];
  let room = BUDGET.whole;
  for (const part of partsOf(volume).toSorted((a, b) => a.total - b.total)) {
    room -= part.total;
    (room >= 0 ? quiet : loud).unshift(part);
  }
  return { quiet, loud };
}

/**
 * Adds to `clauses` what thins out, at random, the services that match the most. Their newest lines alone would hide when
 * the trouble began, and would crowd out the few lines of the service that caused it.
 */
async function thinOut(logs: Logs, range: TimeRange, clauses: Query[]): Promise<Query[]> {
  const parts = partsOf(await countLines(logs, range, clauses, logs.layout.services));
  const share = fairShare(
    parts.map(({ total }) => total),
    BUDGET.trouble,
  );
  const floods = parts.filter(({ total }) => total > share);
  if (floods.length === 0) return clauses;
  logs.problems.add(
    `About ${share} each were picked at random from those of ${listGroups(floods)}, so their counts are too low and a rare error may be missing.`,
  );
  // With a seed, so that every page is of the same sample.
  const random = { random_score: { seed: 1, field: "_seq_no" }, boost_mode: "replace" };
  const dropped = floods.map(({ query, total }) => ({
    function_score: { query, ...random, min_score: share / total },
  }));
  return [...clauses, { bool: { must_not: dropped } }];
}

/** When lines that had come steadily stopped coming, which says more about their shipper than about their writers. */
function findEnd({ steps, stepMillis, counts }: Counts, until: number): number | undefined {
  const busy = steps.filter((_, at) => counts[at]);
  const end = (busy.at(-1) ?? until) + stepMillis;
  const longestPause = Math.max(...busy.map((time, at) => time - (busy[at - 1] ?? steps[0] ?? time)));
  return until - end >= Math.max(MIN_SILENCE_MILLIS, 3 * longestPause) ? end : undefined;
}

/** The running total of each service's lines over the whole steps, by which one that falls silent is found. */
function toSeries({ steps, stepMillis, groups }: Counts, { start, end }: TimeRange, firstLine: number): SeriesRecord[] {
  const whole = [...steps.entries()].filter(([, time]) => time >= start && time + stepMillis <= end);
  return groups.flatMap(({ name, counts }, row): SeriesRecord | [] => {
    // A pod that was replaced falls silent too, and a job that runs now and then has no usual level.
    const isSteady = whole.slice(0, whole.length / 3).every(([at]) => counts[at]);
    if (!isSteady || groups.filter((other) => nameOf(other.name) === nameOf(name)).length > 1) return [];
    let sum = 0;
    const points = whole.map(([at, time]): [number, number] => {
      sum += counts[at] ?? 0;
      return [(time + stepMillis) / 1_000, sum];
    });
    return {
      line: firstLine + row,
      subject: nameOf(name),
      labels: { __name__: "log_lines", service: nameOf(name) },
      isCounter: true,
      points,
    };
  });
}
