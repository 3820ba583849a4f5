import { isTree } from "../../src/analysis/readers/traces/tree.js";
import type { Report } from "../../src/diagnosis/report/report.js";
import { firstOfEach, unique } from "../../src/util/collections.js";
import type { Charts, SeriesChart } from "../evidence/chart.js";
import { spanOf } from "./axis.js";
import type { Output } from "./outputs.js";

// An output is known here by its result, which is its digest if it is large. The worker's readers have the last word.

/** A reply of Prometheus or CloudWatch, or the digest of one or of a CSV. */
const SERIES = /"resultType":\s*"matrix"|"MetricDataResults"|"Datapoints"|\d series from \d{4}-/;
/** OTLP and Zipkin. */
const SPANS = /"(?:(?:resource|scope|instrumentationLibrary)Spans|localEndpoint)"/;
const MAX_QUOTED = 6;

const holdsSeries = ({ call, label, result }: Output) =>
  call.name === "prometheus_moved" || /\.[ct]sv$/i.test(label) || SERIES.test(result);

const holdsSpans = ({ call, result }: Output) =>
  /^traces_(?:sample|search|get)$/.test(call.name) ||
  SPANS.test(result) ||
  (result.includes('"spanID"') && result.includes('"operationName"')) ||
  isTree({ lines: result.split("\n", 10) });

/** The outputs to draw beside the report. For charts: those that its first suspect or its answer quotes, then other metrics. */
export function drawnOutputs({ suspects, answer }: Report, outputs: ReadonlyMap<string, Output>) {
  const quotes = [...suspects.slice(0, 1), ...(answer ? [answer] : [])].flatMap(({ evidence }) => evidence);
  const outputsOf = (some: typeof quotes) => unique(some.flatMap(({ evidenceId }) => outputs.get(evidenceId) ?? []));
  const newestFirst = [...outputs.values()].reverse();
  const ofSpans = outputsOf(quotes.filter(({ derived, text }) => derived && /\(trace \w+\)$/.test(text)));
  const traced = unique([...ofSpans, ...newestFirst.filter(holdsSpans)]);
  const quoted = outputsOf(quotes).filter((output) => !traced.includes(output));
  // A follow-up may read a source again.
  const distinct = (some: Output[]) => firstOfEach(some, ({ label }) => label);
  return {
    charted: distinct([...quoted.slice(0, MAX_QUOTED), ...newestFirst.filter(holdsSeries)]),
    traced: distinct(traced),
  };
}

/** The charts with one more series, which leads if it is telling. */
export function withSeries(charts: Charts | undefined, one: SeriesChart): Charts {
  const { series = [], logs = [], problems = [], span } = charts ?? {};
  return {
    series: one.isTelling ? [one, ...series] : [...series, one],
    span: spanOf([span?.from, span?.to, one.times[0], one.times.at(-1)]),
    logs,
    problems,
  };
}
