import type { Reader } from "../client/reader.js";
import { offload } from "../evidence/offload.js";
import type { Change, Output } from "../state/outputs.js";
import { hashOf, type Route } from "../state/route.js";
import { ChartView } from "./chart.js";
import { useLoaded } from "./hooks.js";
import { Problem, Section } from "./parts.js";

interface Props {
  reader: Reader;
  outputs: readonly Output[];
  changes: readonly Change[];
  suspect: string | undefined;
  route: Route;
  /** A new value makes it ask again, after a failure. */
  attempt: unknown;
}

const MAX_CHARTS = 4;
/** What is fetched unasked, perhaps by a phone. Any other output has its chart where it is opened. */
const MAX_CHARS = 10_000_000;

/** Charts of the evidence that the report rests on. */
export function Signals({ reader, outputs, changes, suspect, route, attempt }: Props) {
  const { value: charts = [], error } = useLoaded(
    (signal) => chartFirst(reader, outputs, suspect, signal),
    [outputs.map(({ id }) => id).join(), suspect, attempt],
  );
  if (charts.length === 0 && !error) return null;
  return (
    <Section id="signals" title="Over time">
      <Problem text={error && `The charts could not be made: ${error}`} />
      <div class="card divided" hidden={charts.length === 0}>
        {charts.map(({ output: { id: evidenceId, label }, chart }) => {
          const limit = chart.kind === "log" ? 4 : 2;
          const linkTo = (line?: number) => hashOf({ ...route, place: { evidenceId, line } });
          return (
            <div key={evidenceId}>
              <h3 class="chart-title">
                <a href={linkTo()}>{label}</a>
                {chart.total > limit && (
                  <span class="muted">
                    {limit} of {chart.total.toLocaleString("en-US")} {chart.kind === "log" ? "patterns" : "series"}
                  </span>
                )}
              </h3>
              <ChartView chart={chart} changes={changes} limit={limit} linkTo={linkTo} />
            </div>
          );
        })}
      </div>
    </Section>
  );
}

async function chartFirst(
  reader: Reader,
  outputs: readonly Output[],
  suspect: string | undefined,
  signal: AbortSignal,
) {
  const charts = [];
  let room = MAX_CHARS;
  for (const output of outputs.slice(0, 3 * MAX_CHARTS)) {
    if (output.chars > room || charts.length === MAX_CHARTS) continue;
    room -= output.chars;
    const chart = await offload(signal, "chartOf", await reader.evidence(output.id, signal), output.at, suspect);
    if (typeof chart === "object") charts.push({ output, chart });
  }
  return charts;
}
