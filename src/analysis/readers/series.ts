import { parseCloudWatch } from "../../evidence/series/cloudwatch.js";
import { parseCsv } from "../../evidence/series/csv.js";
import { type PrometheusReply, parsePrometheus } from "../../evidence/series/prometheus.js";
import { splitQuantity } from "../../evidence/series/quantities.js";
import { type SampledSeries, type Samples, sampled, upTo } from "../../evidence/series/series.js";
import { severityOfLevel } from "../../evidence/severity.js";
import { firstOfEach, groupBy, unique } from "../../util/collections.js";
import type { Change } from "../changes.js";
import { type Citation, citeSeries, type Document } from "../document.js";
import { isRatio, type Measure, measureOf, type Unit, unitOf } from "../series/measures.js";
import { readDiskSeries } from "./hosts.js";
import type { Reading, Window } from "./index.js";
import { findLongDown, readExporters } from "./probes.js";
import { findEdge, nameSeries } from "./series-names.js";

/** The values of one metric of one entity, up to the end of the window. */
export interface Series {
  subject: string;
  /** Its name without the entity, which its peers share. */
  metric: string;
  /** For people: "p99 of checkout". */
  title: string;
  measure: Measure;
  unit: Unit | undefined;
  /** The source holds a running total, and the samples are its rate a second. */
  isCounter: boolean;
  /** The limit that another series gives, such as `memory_max_bytes` for `memory_used_bytes`. */
  limit: number | undefined;
  /** The samples are computed at each call, so that a dense CSV is held in memory only once. */
  samples(): Samples;
  quote(text: string, line?: number): Citation;
}

export const COUNTER = /_(?:total|count|sum)$/;
const LIMIT = /(?<=^|[_ ])(?:max|limit|capacity)(?=$|[_ ])/;
/** Durations that are not latencies. Any other duration in a table is taken for one. */
const NO_DELAY = /(?<![a-z])age(?![a-z])|up.?time|since|ttl|expir|interval|timeout|timestamp/i;
const STATUS_LABEL = /(?:status|code|outcome|result)$/;
const WORDS_OF_TIME = /\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|[AP]M)\b,? ?|\([\p{L} ]+ Time\)/gu;
const FIGURE_LINES = 100;
const MAX_ROW_CHARS = 500;
const VERSION_LABELS = ["version", "revision", "commit", "git_commit"];

/** Reads a reply of Prometheus or CloudWatch, or a CSV. What came before the window stays, as the level to compare with. */
export function readSeries(document: Document, { since = -Infinity, until = Infinity }: Window): Reading | undefined {
  const reply = parsePrometheus(document.text);
  if (reply) return readReply(reply, document, until);
  const sheet = parseCloudWatch(document.text) ?? parseCsv(document.text, document.timeZone);
  if (!sheet?.series) return sheet && { problem: sheet.problem };
  const reading = toReading(sheet.series, document, { until });
  return { ...reading, problem: sheet.problem ?? reading.problem ?? findGap(sheet.series, { since, until }) };
}

/** A table with no value in the window must not pass for a healthy one. */
function findGap(all: readonly SampledSeries[], { since, until }: Required<Window>): string | undefined {
  if (all.some(({ samples }) => samples.times.some((time) => time >= since && time <= until))) return undefined;
  return "It has no value in the window. Check the window and the time zone, or export the incident's time.";
}

function readReply(reply: PrometheusReply, document: Document, until: number): Reading {
  const series = reply.series.map((one) => ({ ...one, points: one.points.filter(({ time }) => time <= until) }));
  const reading = readLabelled(reply.series, document, { until, query: reply.query });
  const [disks, probes] = [readDiskSeries(reply, document), readExporters(series, document)];
  return { ...reading, disks, probes, longDown: findLongDown(series) };
}

interface Options {
  until: number;
  query?: string | undefined;
  /** The line that shows each series, where that is known and need not be searched for. */
  lines?: readonly number[];
}

/** Reads series that are named and labelled as in Prometheus. */
export function readLabelled(all: PrometheusReply["series"], document: Document, options: Options): Reading {
  return toReading(withMeans(withLeadingZeros(all).map(sampled)), document, options);
}

function toReading(all: readonly SampledSeries[], document: Document, { until, query, lines }: Options): Reading {
  const named = nameSeries(all, document.name, query);
  const limits = groupBy(
    named.filter(({ metric }) => LIMIT.test(metric)),
    ({ title }) => title.replace(LIMIT, "used"),
  );
  const records = named.map(({ source, subject, metric, title, context }, index) => {
    const { values } = source.samples;
    const isCounter = COUNTER.test(metric) && isRunningTotal(values);
    const measure = classify(metric, context, source);
    const limit = limits.get(title.replace("usage", "used"))?.[0]?.source.samples.values.at(-1) || undefined;
    // A share is judged and shown alike, whether it was exported as a ratio or as a percentage.
    const isShare = !source.unit && !limit && !isCounter && isRatio(metric) && values.every((value) => value <= 1);
    const unit = isShare ? "%" : (source.unit ?? unitOf(metric) ?? unitOf(context));
    const adjust = isCounter ? ratesOf : isShare ? inPercent : (samples: Samples) => samples;
    const lineOf = () => source.line ?? lines?.[index] ?? citeSeries(document, index, subject).line;
    const series: Series = {
      ...{ subject, metric, title, measure, isCounter, limit },
      // Prometheus measures time in seconds. The rate of a total of seconds has no unit.
      unit: isCounter && unit !== "B" ? undefined : (unit ?? (measure === "latency" && !source.line ? "s" : undefined)),
      samples: () => adjust(upTo(source, until).samples),
      quote: (text, line = lineOf()) => document.derive(line, text),
    };
    return { series, labels: source.labels };
  });
  const series = records.flatMap(({ series }) => (/_(?:info|bucket)$/.test(series.metric) ? [] : series));
  const edges = all.flatMap(({ labels }) => findEdge(labels) ?? []);
  const hasOnlyBuckets = series.length + edges.length === 0 && named.some(({ metric }) => metric.endsWith("_bucket"));
  const builds = records.filter(({ series }) => series.metric.endsWith("build_info"));
  return {
    series,
    edges,
    entities: unique(series.map(({ subject }) => subject)),
    // An empty list would say that changes were looked for.
    ...(builds.length > 0 && { changes: findNewVersions(builds) }),
    ...(hasOnlyBuckets && { problem: "It holds only the buckets of a histogram. Query histogram_quantile() of them." }),
  };
}

/** A status label or a suffix can overrule the name: `request_duration_seconds_count` counts requests. */
function classify(metric: string, context: string, { labels, unit }: SampledSeries): Measure {
  const isDelay = (unit ?? unitOf(metric)) === "ms" && !NO_DELAY.test(`${metric} ${context}`) && !COUNTER.test(metric);
  const named = [metric, context].map(measureOf).find((measure) => measure !== "other");
  const measure = named ?? (isDelay ? "latency" : "other");
  const isCount = measure === "requests" || measure === "other" || (measure === "latency" && COUNTER.test(metric));
  if (!isCount) return labels.mode === "idle" ? "other" : measure;
  if (countsFailures(labels)) return "errors";
  return measure === "latency" ? "requests" : measure;
}

function countsFailures(labels: Record<string, string>): boolean {
  return Object.entries(labels).some(
    ([key, value]) => STATUS_LABEL.test(key) && /^(?:5..|429)$|error|fail/i.test(value),
  );
}

/** The series of a status begins with its first request. Until then it was zero, wherever another status has values. */
function withLeadingZeros(all: PrometheusReply["series"]): PrometheusReply["series"] {
  const keyOf = (labels: object) => JSON.stringify(Object.entries(labels).filter(([key]) => !STATUS_LABEL.test(key)));
  const statuses = groupBy(all, ({ labels }) => keyOf(labels));
  return all.map((one) => {
    if (!countsFailures(one.labels) || measureOf(one.labels.__name__ ?? "") === "latency") return one;
    const others = statuses.get(keyOf(one.labels)) ?? [];
    const longest = others.reduce((a, b) => (b.points.length > a.points.length ? b : a), one);
    const earlier = longest.points.filter(({ time }) => time < (one.points[0]?.time ?? 0));
    return { ...one, points: [...earlier.map(({ time }) => ({ time, value: 0 })), ...one.points] };
  });
}

/** A counter falls only when its process starts again, and then to about zero. */
export function isRunningTotal(values: Float64Array): boolean {
  const falls = values.filter((value, at) => value < (values[at - 1] ?? value));
  const isReset = (value: number, at: number) => value >= (values[at - 1] ?? 0) || value < (values[at - 1] ?? 0) / 2;
  return falls.length <= 1 + values.length / 20 && values.every(isReset);
}

const inPercent = (samples: Samples): Samples => ({ ...samples, values: samples.values.map((value) => value * 100) });

function ratesOf({ times, values, lines }: Samples): Samples {
  const rates = values.subarray(1).map((value, at) => {
    const [earlier = 0, from = 0, to = 0] = [values[at], times[at], times[at + 1]];
    return (1_000 * (value < earlier ? value : value - earlier)) / (to - from || Infinity);
  });
  return { times: times.subarray(1), values: rates, lines: lines?.subarray(1) };
}

/** Puts the mean of a histogram or a summary in the place of its `_sum`. */
function withMeans(all: readonly SampledSeries[]): SampledSeries[] {
  const byName = new Map(all.map((one) => [one.name, one]));
  return all.map((sum) => {
    const count = byName.get(sum.name.replace("_sum{", "_count{"));
    if (!count || count === sum || count.samples.times.length !== sum.samples.times.length) return sum;
    const [{ times, values }, counts] = [ratesOf(sum.samples), ratesOf(count.samples).values];
    const hasCalls = (_: number, at: number) => Boolean(counts[at]);
    const means = values.map((value, at) => value / (counts[at] ?? 0));
    const labels = { ...sum.labels, __name__: sum.labels.__name__?.replace(/sum$/, "mean") ?? "" };
    return { name: sum.name, labels, samples: { times: times.filter(hasCalls), values: means.filter(hasCalls) } };
  });
}

/** Each version of a program has a `build_info` series of its own, which begins when that version starts. */
function findNewVersions(infos: readonly { series: Series; labels: Record<string, string> }[]): Change[] {
  const builds = infos.flatMap(({ series, labels }) => {
    const { times, values } = series.samples();
    const time = times[values.findIndex(Boolean)];
    const version = VERSION_LABELS.flatMap((key) => labels[key] || []).join(" ");
    return time === undefined || !version ? [] : { series, version, time };
  });
  builds.sort((a, b) => a.time - b.time);
  return [...groupBy(builds, ({ series }) => `${series.subject} ${series.metric}`).values()].flatMap((own) => {
    const firsts = firstOfEach(own, ({ version }) => version);
    return firsts.flatMap(({ series: { subject, metric, quote }, version, time }, at): Change | [] => {
      const earlier = firsts[at - 1];
      if (!earlier || earlier.time === time) return [];
      const flip = `${earlier.version} → ${version}`;
      const evidence = [quote(`${metric} of ${subject}: ${flip} at ${new Date(time).toISOString()}`)];
      return { entity: subject, summary: `version ${flip}`, time, evidence };
    });
  });
}

/** Whether nearly all lines are rows of numbers and single names. Read as a log, they would pass for a healthy one. */
export function isFigures(lines: readonly string[]): boolean {
  const sample = lines.slice(0, FIGURE_LINES).filter((line) => line.trim() !== "");
  const isRow = (line: string) => {
    const cells = line
      .slice(0, MAX_ROW_CHARS)
      .replace(WORDS_OF_TIME, "")
      .split(/[,;|\t]| {2,}/)
      .map((cell) => cell.replaceAll('"', "").trim());
    const isMessage = (cell: string) =>
      /\p{L}{2}\S* \S*\p{L}{2}|[={]/u.test(cell) || cell.split(" ").some(severityOfLevel);
    const last = cells.findLast(Boolean) ?? "";
    return (
      !cells.some(isMessage) &&
      Boolean(splitQuantity(last) ?? (/^[\d\sTZ:.+/%-]+$/.test(line) && / [\d.]+%?$/.test(last)))
    );
  };
  return sample.length >= 5 && sample.filter(isRow).length >= 0.8 * sample.length;
}
