import { useState } from "preact/hooks";
import { countOf } from "../../src/evidence/text.js";
import type { LogChart, PatternChart } from "../evidence/chart.js";
import { countsIn } from "../state/axis.js";
import { spellNumber } from "../state/format.js";
import { type Axis, Lane } from "./axis.js";

interface Props {
  axis: Axis;
  log: LogChart;
  /** How many patterns it shows until it is asked for more. */
  limit: number;
  linkTo(line?: number): string;
}

const TONES = { debug: "plain", info: "plain", warning: "warn", error: "bad", fatal: "bad" };
const BUCKETS = 72;

export function LogLanes({ axis, log: { name, patterns, total }, limit, linkTo }: Props) {
  const [isUnfolded, setUnfolded] = useState(false);
  const shown = isUnfolded ? patterns : patterns.slice(0, limit);
  return (
    <div class="patterns">
      <div class="chart-title">
        <h3>
          <a class="log-name" href={linkTo()}>
            {name}
          </a>
        </h3>
        {total > shown.length && <span class="muted">{`${shown.length} of ${countOf(total, "pattern")}`}</span>}
        {patterns.length > limit && (
          <button type="button" class="quiet" aria-expanded={isUnfolded} onClick={() => setUnfolded(!isUnfolded)}>
            {isUnfolded ? "Fewer" : "More"}
          </button>
        )}
      </div>
      {shown.map((pattern, index) => (
        <PatternLane key={index} axis={axis} pattern={pattern} href={linkTo(pattern.firstLine)} />
      ))}
    </div>
  );
}

function PatternLane({ axis, pattern, href }: { axis: Axis; pattern: PatternChart; href: string }) {
  const { template, writer, severity, count, times } = pattern;
  const counts = countsIn(times, axis.view, BUCKETS);
  const [most, inView] = [Math.max(...counts), counts.reduce((sum, one) => sum + one)];
  const bars = counts.map((own, x) => (own > 0 ? `M${x + 0.1} 1h.8v-${Math.max(own / most, 0.1)}h-.8z` : ""));
  const label = (
    <a class="pattern-link" href={href} title={template}>
      <span class="level">{[severity, writer].filter(Boolean).join(" · ")}</span>
      <span class="count">
        ×{times.length > 0 && inView < count && `${spellNumber(inView)} of `}
        {spellNumber(count)}
      </span>
      <code>{template}</code>
    </a>
  );
  return (
    <Lane axis={axis} class={`pattern ${TONES[severity]}`} label={label}>
      <svg class="counts" viewBox={`0 0 ${BUCKETS} 1`} preserveAspectRatio="none" aria-hidden="true">
        <path d={bars.join("")} />
      </svg>
      {times.length === 0 && <span class="reading">Its lines have no time</span>}
    </Lane>
  );
}
