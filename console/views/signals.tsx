import type { Reader } from "../client/reader.js";
import type { SeriesChart } from "../evidence/chart.js";
import { offload } from "../evidence/offload.js";
import type { Focus } from "../evidence/stored.js";
import { withSeries } from "../state/charted.js";
import type { Moment } from "../state/moments.js";
import type { Output } from "../state/outputs.js";
import type { Route } from "../state/route.js";
import { ChartsView } from "./chart.js";
import { Problem, Section } from "./parts.js";
import { useStudied } from "./studied.js";

interface Props {
  reader: Reader;
  outputs: readonly Output[];
  focus: Focus;
  moments: readonly Moment[];
  route: Route;
  /** A new value makes it ask again, after a failure. */
  attempt: unknown;
}

const useCharts = ({ reader, outputs, focus, attempt }: Props, maxChars?: number) =>
  useStudied(
    reader,
    outputs,
    (stored, signal) => offload(signal, "chartsOf", stored, focus),
    [JSON.stringify(focus), attempt],
    maxChars,
  );

/** The incident's moments, with charts of the evidence that the report rests on. */
export function Signals({ durations, ...props }: Props & { durations: SeriesChart | undefined }) {
  const { value: read, error, isLoading, offer } = useCharts(props);
  const value = durations ? withSeries(read, durations) : read;
  // Logs with no times, and one moment alone, show nothing over time.
  const hasAxis = value?.span !== undefined || props.moments.length > 1;
  if (!hasAxis && !error && !isLoading && !offer) return null;
  return (
    <Section id="signals" title="Over time">
      <Problem text={error && `The charts could not be made: ${error}`} />
      <div class="card flush">
        {hasAxis && <ChartsView {...props} charts={value} limit={3} />}
        {isLoading && <p class="muted pending">Reading the evidence…</p>}
        {offer}
      </div>
    </Section>
  );
}

/** The charts of an output that the reader has opened, whatever its size. */
export function OutputCharts(props: Props) {
  const { value, error } = useCharts(props, Infinity);
  if (error) return <Problem text={error} />;
  if (!value) return <p class="empty">Reading…</p>;
  if (value.series.length + value.logs.length === 0) {
    return <p class="empty">{value.problems[0] ?? "This is neither a log nor a metric over time."}</p>;
  }
  return (
    <div class="whole-chart">
      <ChartsView {...props} charts={value} limit={8} />
    </div>
  );
}
