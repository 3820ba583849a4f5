import { z } from "zod";
import { formatTime } from "../../evidence/clock.js";
import { countOf } from "../../evidence/text.js";
import { sumBy } from "../../util/collections.js";
import { excerpt, formatTable, maskUnder } from "../shared/format.js";
import { roundStep } from "../shared/metrics.js";
import { describeWindow, type TimeRange } from "../shared/times.js";
import type { Query } from "./client.js";
import { type Field, type Logs, parentOf, queryFor } from "./fields.js";

export interface Group {
  name: string;
  /** Selects its documents. */
  query: Query;
  total: number;
  /** One for each of the steps. */
  counts: number[];
}

export interface Counts {
  total: number;
  /** When each step begins. They lie on round times, so the first and the last are cut by the range. */
  steps: number[];
  stepMillis: number;
  counts: number[];
  /** The largest first. They leave out the documents that have no value, or a rare one. */
  groups: Group[];
}

const MAX_GROUPS = 50;
const STEPS = 60;

const Histogram = z.object({ buckets: z.array(z.object({ key: z.number(), doc_count: z.number() })) });
const Value = z.object({
  key: z.union([z.string(), z.number()]),
  key_as_string: z.string().optional(),
  doc_count: z.number(),
  overTime: Histogram,
});
const Aggregations = z
  .object({ overTime: Histogram.optional() })
  .catchall(z.object({ values: z.object({ buckets: z.array(Value) }) }))
  .default({});

/** Counts documents over time. Each is grouped by the first of `fields` that it has. */
export async function countLines(logs: Logs, range: TimeRange, clauses: Query[], fields: Field[]): Promise<Counts> {
  const stepMillis = 1_000 * roundStep((range.end - range.start) / 1_000 / STEPS);
  const overTime = { date_histogram: { field: logs.layout.time, fixed_interval: `${stepMillis}ms`, min_doc_count: 1 } };
  const keys = fields.flatMap(({ countable }) => countable ?? []);
  const lacksEarlier = (at: number) => keys.slice(0, at).map((field) => ({ exists: { field } }));
  const byKey = keys.map((field, at) => [
    `by${at}`,
    {
      filter: { bool: { must_not: lacksEarlier(at) } },
      aggs: { values: { terms: { field, size: MAX_GROUPS }, aggs: { overTime } } },
    },
  ]);
  const { total, aggregations } = await logs.search({
    size: 0,
    track_total_hits: true,
    query: queryFor(logs, range, clauses),
    aggs: { overTime, ...Object.fromEntries(byKey) },
  });

  const first = Math.floor(range.start / stepMillis);
  const steps = Array.from(
    { length: Math.floor(range.end / stepMillis) - first + 1 },
    (_, at) => (first + at) * stepMillis,
  );
  const inSteps = (histogram?: z.output<typeof Histogram>) =>
    steps.map((time) => histogram?.buckets.find(({ key }) => key === time)?.doc_count ?? 0);
  const found = Aggregations.parse(aggregations);
  const groups = keys.flatMap((field, at) =>
    (found[`by${at}`]?.values.buckets ?? []).map(({ key, key_as_string = String(key), doc_count, overTime }) => ({
      name: maskUnder(parentOf(field), key_as_string),
      query: { bool: { filter: { term: { [field]: key_as_string } }, must_not: lacksEarlier(at) } },
      total: doc_count,
      counts: inSteps(overTime),
    })),
  );
  groups.sort((a, b) => b.total - a.total);
  return { total, steps, stepMillis, counts: inSteps(found.overTime), groups: groups.slice(0, MAX_GROUPS) };
}

export const describeSteps = ({ steps: [first = 0], stepMillis }: Counts) =>
  `in steps of ${stepMillis / 1_000} s from ${formatTime(first)}`;

export function formatCounts(all: Counts, range: TimeRange): string[] {
  const { total, counts, groups } = all;
  const others = total - sumBy(groups, (group) => group.total);
  const rows = [{ name: "(all)", total, counts }, ...groups].map((one) => [
    excerpt(one.name, 100),
    one.total,
    one.counts.join(" "),
  ]);
  return [
    `${countOf(total, "line")} ${describeWindow(range)}, ${describeSteps(all)}. The first and the last step are incomplete.`,
    formatTable(["VALUE", "LINES", "IN EACH STEP"], rows),
    ...(groups.length > 0 && others > 0 ? [`[Lines with a rarer value, or with none: ${others}.]`] : []),
  ];
}
