import { z } from "zod";
import { redact } from "../../evidence/redact.js";
import { oneLine } from "../../tools/display.js";
import { parseDuration } from "../../tools/durations.js";
import { LlmRecoverableError } from "../../util/errors.js";
import { firstOf, jsonLines, maskUnder } from "./format.js";
import { describeWindow, type TimeRange, timeInput } from "./times.js";

export const MAX_SERIES = 1_000;
const MAX_POINTS = 11_000;
const FITTING_POINTS = 240;
const ROUND_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600, 43_200, 86_400];

/** It is sent in a URL, which proxies cut off at about 8 KB. */
export const MAX_QUERY_CHARS = 4_000;
export const queryInput = z.string().min(1).max(MAX_QUERY_CHARS);

export const Labels = z.record(z.string(), z.string());
export type Labels = z.output<typeof Labels>;
export const Warnings = z.array(z.string()).catch([]);

/** The reply to a metric query, from Prometheus or from Loki. */
export const MetricReply = z.object({
  data: z.object({ resultType: z.enum(["matrix", "vector", "scalar", "string"]), result: z.array(z.unknown()) }),
  warnings: Warnings,
  infos: Warnings,
});

/** The next round number of seconds. */
export const roundStep = (least: number) => ROUND_STEPS.find((step) => step >= least) ?? Math.ceil(least);

/** In whole seconds, as the APIs take them. The last point falls on the end, where an incident usually is. */
export function fitRange({ start, end }: TimeRange, wanted?: string) {
  const last = Math.floor(end / 1000);
  const length = last - Math.floor(start / 1000);
  const asked = wanted ? parseStep(wanted) : roundStep(length / FITTING_POINTS);
  const step = Math.max(asked, Math.ceil(length / MAX_POINTS));
  const warnings =
    step > asked ? [`The step was raised to ${step}s, since a series may have at most 11,000 points.`] : [];
  return { range: { start: last - length + (length % step), end: last, step }, warnings };
}

function parseStep(text: string): number {
  const ms = parseDuration(/^\d+$/.test(text) ? `${text}s` : text);
  if (ms) return Math.ceil(ms / 1000);
  throw new LlmRecoverableError(`step cannot be ${JSON.stringify(text)}. Write it as 30s or 5m, or leave it out.`);
}

interface Asked {
  query: string;
  /** Such as "at 2031-05-06T07:08:09Z". */
  when: string;
  step?: number;
  warnings?: readonly string[];
}

/** The backend's own envelope with the query beside it. What the model must know is a warning, which digests keep. */
export function formatMetrics({ data, warnings, infos }: z.output<typeof MetricReply>, asked: Asked): string {
  const { resultType } = data;
  const result = data.result.flatMap(withoutBuckets);
  const all = [...warnings, ...(asked.warnings ?? [])];
  if (data.result.some(isNative)) {
    all.push(
      "A native histogram is given by its sum and count, or else its mean. For a percentile, use histogram_quantile().",
    );
  }
  if (result.length === 0) {
    all.push(
      `No series match ${asked.when}. That is not zero: a name or label may be wrong, or the data may be missing.`,
    );
  }
  if (result.length > MAX_SERIES) {
    all.push("Only the first 1,000 series are here. Add label filters, or use topk or sum by.");
  }
  const head = JSON.stringify({
    query: asked.query,
    step: asked.step && `${asked.step}s`,
    status: "success",
    warnings: all.length > 0 ? all : undefined,
    infos: infos.length > 0 ? infos : undefined,
  });
  const isList = resultType === "matrix" || resultType === "vector";
  const values = isList ? jsonLines(result.slice(0, MAX_SERIES)) : JSON.stringify(result);
  return `${head.slice(0, -1)},"data":{"resultType":"${resultType}","result":${values}}}`;
}

const Histogram = z.tuple([z.number(), z.object({ count: z.string(), sum: z.string() })]);
const NativeSeries = z.object({
  metric: Labels,
  histogram: Histogram.optional(),
  histograms: z.array(Histogram).optional(),
});

const isNative = (series: unknown) => "histogram" in Object(series) || "histograms" in Object(series);

/** Nothing that reads a reply knows native histograms. One with a name becomes two counters, and a rate of one its mean. */
function withoutBuckets(series: unknown): unknown[] {
  const native = isNative(series) && NativeSeries.safeParse(series).data;
  if (!native) return [series];
  const { metric, histogram, histograms = [] } = native;
  const as = (suffix: string, pick: (sample: { count: string; sum: string }) => string) => {
    const values = (histogram ? [histogram] : histograms).map(([time, sample]) => [time, pick(sample)]);
    const labels = { ...metric, ...(suffix && { __name__: metric.__name__ + suffix }) };
    return { metric: labels, ...(histogram ? { value: values[0] } : { values }) };
  };
  if (!metric.__name__) return [as("", ({ sum, count }) => String(Number(sum) / Number(count)))];
  return [as("_sum", ({ sum }) => sum), as("_count", ({ count }) => count)];
}

const MAX_NAMES = 1_000;

export const labelsInput = {
  // It becomes part of a path.
  label: z
    .string()
    .regex(/^[A-Za-z_][\w.]*$/)
    .optional(),
  selector: queryInput.optional().describe('Such as {job="api"}.'),
  since: timeInput.describe("Default: 1h."),
  until: timeInput,
};

/** Loki leaves `data` out when there is none. */
export const NamesReply = z.object({
  status: z.literal("success"),
  data: z.array(z.string()).nullish(),
  warnings: Warnings,
});

export const warningNotes = (warnings: Iterable<string>) =>
  [...warnings].map((text) => `[Warning: ${oneLine(redact(text))}]`);

/** The names of labels, or the values of `label`, one a line. */
export function formatNames(
  { data, warnings }: z.output<typeof NamesReply>,
  window: TimeRange,
  label?: string,
): string {
  const [names, more] = firstOf(data ?? [], MAX_NAMES, "Narrow it with selector.");
  const none = `There are no ${label ? `values of ${label}` : "labels"} ${describeWindow(window)}.`;
  return [
    ...(names.length > 0 ? names.map((name) => oneLine(maskUnder(label ?? "", name))) : [none]),
    ...more,
    ...warningNotes(warnings),
  ].join("\n");
}
