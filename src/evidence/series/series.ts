import type { CellUnit } from "./quantities.js";

export interface Point {
  /** Epoch milliseconds. */
  time: number;
  value: number;
  /** The 1-based line of a CSV row. */
  line?: number | undefined;
}

export interface Series {
  /** A column's heading, or `metric{label="value"}`. */
  name: string;
  labels: Record<string, string>;
  /** In order of time. A missing or non-finite value has no point. */
  points: Point[];
}

/** Points by column. As objects, those of a dense CSV would take forty times its size. */
export interface Samples {
  times: Float64Array;
  values: Float64Array;
  lines?: Uint32Array | undefined;
}

/** A series in the form that is searched for shifts and gaps. */
export interface SampledSeries extends Omit<Series, "points"> {
  /** For a CSV, this getter copies them out of the columns at each access. */
  readonly samples: Samples;
  /** The 1-based line that names it, in a CSV. */
  line?: number;
  /** What its values are in, where the cells of a CSV say so. */
  unit?: CellUnit | undefined;
}

export function sampled({ points, ...heading }: Series): SampledSeries {
  const columnOf = (key: "time" | "value") => Float64Array.from(points, (point) => point[key]);
  return { ...heading, samples: { times: columnOf("time"), values: columnOf("value") } };
}

/** The series without what came after `until`. */
export function upTo({ samples: { times, values, lines }, ...heading }: SampledSeries, until: number): SampledSeries {
  const count = times.findLastIndex((time) => time <= until) + 1;
  return { ...heading, samples: { times: times.subarray(0, count), values: values.subarray(0, count), lines } };
}

export function pointAt({ times, values, lines }: Samples, index: number): Point | undefined {
  const [time, value] = [times[index], values[index]];
  return time === undefined || value === undefined ? undefined : { time, value, line: lines?.[index] };
}
