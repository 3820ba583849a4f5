import { z } from "zod";
import { parseJson } from "../../util/json.js";
import type { Series } from "./series.js";

const Sample = z.tuple([z.number(), z.coerce.string()]);
const Result = z.array(
  z.object({ metric: z.record(z.string(), z.string()), values: z.array(Sample).optional(), value: Sample.optional() }),
);
const Data = z.object({ resultType: z.enum(["matrix", "vector"]), result: Result });
const Envelope = z.looseObject({
  query: z.string().optional().catch(undefined),
  warnings: z.array(z.string()).catch([]),
});

export interface PrometheusReply {
  series: Series[];
  /** Tools often put the query beside the data. */
  query?: string;
  warnings: string[];
}

/** Reads the reply to an instant or range query, with or without its envelope. */
export function parsePrometheus(text: string): PrometheusReply | undefined {
  if (!/^\s*\{/.test(text) || !text.includes('"resultType"')) return undefined;
  const envelope = Envelope.safeParse(parseJson(text)).data;
  const data = Data.safeParse(envelope?.data ?? envelope).data;
  if (!envelope || !data) return undefined;
  const series = data.result.map(({ metric, values, value }) => seriesOf(metric, values ?? (value ? [value] : [])));
  return { series, query: envelope.query, warnings: envelope.warnings };
}

/** A series from Prometheus's labels and samples. A sample that is no finite number at a valid time is dropped. */
export function seriesOf(
  metric: Series["labels"],
  samples: readonly [seconds: number, value: string | number][],
): Series {
  const { __name__ = "", ...labels } = metric;
  const pairs = Object.entries(labels).map(([key, text]) => `${key}=${text}`);
  return {
    name: `${__name__}{${pairs.join(",")}}`,
    labels: metric,
    // JSON stores NaN as null, which `Number` would read as 0.
    points: samples
      .map(([seconds, value]) => ({ time: seconds * 1_000, value: Number(value ?? Number.NaN) }))
      .filter((point) => Number.isFinite(point.value) && !Number.isNaN(new Date(point.time).getTime())),
  };
}
