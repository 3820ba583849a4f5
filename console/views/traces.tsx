import { useState } from "preact/hooks";
import { countOf } from "../../src/evidence/text.js";
import type { Reader } from "../client/reader.js";
import { offload } from "../evidence/offload.js";
import type { Focus } from "../evidence/stored.js";
import { spellMillis } from "../state/format.js";
import type { Output } from "../state/outputs.js";
import type { Route } from "../state/route.js";
import { Problem, Section } from "./parts.js";
import { useStudied } from "./studied.js";
import { WaterfallView } from "./waterfall.js";

/** A new `attempt` makes it ask again, after a failure. */
export const useTraces = (reader: Reader, outputs: readonly Output[], focus: Focus, attempt: unknown) =>
  useStudied(reader, outputs, (stored, signal) => offload(signal, "compareTraces", stored, focus), [
    JSON.stringify(focus),
    attempt,
  ]);

/** The traces that show the trouble, one at a time. */
export function TracesSection({ traces, route }: { traces: ReturnType<typeof useTraces>; route: Route }) {
  const { value, error, isLoading, offer } = traces;
  const [chosen, setChosen] = useState<string>();
  const { waterfalls = [], total = 0, problems = [] } = value ?? {};
  const waterfall = waterfalls.find(({ trace }) => trace.traceId === chosen) ?? waterfalls[0];
  return (
    <Section id="traces" title="Traces">
      <Problem text={error && `The traces could not be read: ${error}`} />
      <div class="card flush">
        {waterfall && (
          <div class="zoom">
            <select
              aria-label="Trace"
              value={waterfall.trace.traceId}
              onChange={({ currentTarget }) => setChosen(currentTarget.value)}
            >
              {waterfalls.map(({ service, operation, trace, isQuoted }) => (
                <option key={trace.traceId} value={trace.traceId}>
                  {`${operation} of ${service}, ${spellMillis(trace.millis)}${isQuoted ? " (quoted)" : ""}`}
                </option>
              ))}
            </select>
            <span class="muted">Picked from {countOf(total, "trace")}</span>
          </div>
        )}
        {waterfall && <WaterfallView key={waterfall.trace.traceId} waterfall={waterfall} route={route} />}
        {isLoading && <p class="muted pending">Reading the traces…</p>}
        {value && !waterfall && <p class="muted pending">{problems[0] ?? "The evidence holds no trace."}</p>}
        {offer}
      </div>
    </Section>
  );
}
