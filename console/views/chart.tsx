import type { Chart, PatternChart } from "../evidence/chart.js";
import { spellNumber, spellTick } from "../state/format.js";
import type { Change } from "../state/outputs.js";
import { spellZone } from "../state/zone.js";
import { SeriesFigure } from "./series-chart.js";

interface Props {
  chart: Chart;
  changes: readonly Change[];
  /** How many series or patterns to draw. */
  limit: number;
  linkTo(line: number): string;
}

const TONES = { debug: "plain", info: "plain", warning: "warn", error: "bad", fatal: "bad" };

export function ChartView({ chart, limit, linkTo, ...all }: Props) {
  const { from, to } = chart;
  const changes = all.changes.filter(({ at }) => at >= from && at <= to && to > from);
  const tick = (at: number) => spellTick(at, to - from);
  return (
    <div class="chart">
      {chart.kind === "series" ? (
        <div class="figures">
          {chart.items.slice(0, limit).map((series) => (
            <SeriesFigure key={series.name} series={series} from={from} to={to} changes={changes} />
          ))}
        </div>
      ) : (
        <ul class="patterns">
          {chart.items.slice(0, limit).map((pattern) => (
            <li key={pattern.firstLine}>
              <a class={TONES[pattern.severity]} href={linkTo(pattern.firstLine)} title={pattern.template}>
                <span class="level">{pattern.severity}</span>
                <code>{pattern.template}</code>
                <span class="count">×{spellNumber(pattern.count)}</span>
                {to > from && <Counts pattern={pattern} marks={changes.map(({ at }) => (at - from) / (to - from))} />}
              </a>
            </li>
          ))}
        </ul>
      )}
      <div class="legend">
        <ul>
          {changes.map(({ at, what }) => (
            <li key={what} class="change">
              {what} at {tick(at)}
            </li>
          ))}
        </ul>
        {chart.kind === "log" && to > from && (
          <p class="axis">
            <span>{tick(from)}</span>{" "}
            <span>
              {tick(to)} {spellZone(to)}
            </span>
          </p>
        )}
      </div>
    </div>
  );
}

/** `marks` are shares of the width. */
function Counts({ pattern: { counts }, marks }: { pattern: PatternChart; marks: number[] }) {
  const most = Math.max(...counts);
  const bars = counts.map((count, x) => (count > 0 ? `M${x + 0.1} 1h.8v-${Math.max(count / most, 0.08)}h-.8z` : ""));
  return (
    <svg class="counts" viewBox={`0 0 ${counts.length} 1`} preserveAspectRatio="none" aria-hidden="true">
      <path d={bars.join("")} />
      <path class="mark" d={marks.map((share) => `M${share * counts.length} 0v1`).join("")} />
    </svg>
  );
}
