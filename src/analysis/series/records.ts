import { seriesOf } from "../../evidence/series/prometheus.js";
import type { Document } from "../document.js";
import type { Reading, Window } from "../readers/index.js";
import { COUNTER, readLabelled } from "../readers/series.js";

/** The values of one metric, as a tool hands them over. */
export interface SeriesRecord {
  line: number;
  subject: string;
  /** With the metric's name in `__name__`. */
  labels: Record<string, string>;
  /** Its values are a running total, whatever its name. */
  isCounter: boolean;
  points: [seconds: number, value: number][];
}

/** Reads the records as the same series would be read in a reply of Prometheus. */
export function readSeriesRecords(
  document: Document,
  records: readonly SeriesRecord[],
  { until = Infinity }: Window,
): Reading {
  // The reader knows a counter by its suffix, so one without gets it for the reading.
  const realNames = new Map<string, string>();
  const all = records.map(({ labels, isCounter, points }) => {
    const { __name__: real = "" } = labels;
    const name = isCounter && !COUNTER.test(real) ? `${real}_total` : real;
    realNames.set(name, real);
    return seriesOf({ ...labels, __name__: name }, points);
  });
  const lines = records.map(({ line }) => line);
  const { series = [], entities, changes = [] } = readLabelled(all, document, { until, lines });
  return {
    series: series.map((one) => ({ ...one, title: one.title.replace(one.metric, realNames.get(one.metric) ?? "$&") })),
    entities,
    // No new version among a few series does not show that nothing changed.
    ...(changes.length > 0 && { changes }),
  };
}
