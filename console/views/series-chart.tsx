import { useEffect, useMemo, useRef } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import type { SeriesChart } from "../evidence/chart.js";
import { countBefore, type Range } from "../state/axis.js";
import { spellTick, spellValue } from "../state/format.js";
import { inShownZone } from "../state/zone.js";
import { type Axis, Lane } from "./axis.js";
import { useMedia, useSize } from "./hooks.js";
import { Icon } from "./parts.js";

interface Props {
  axis: Axis;
  series: SeriesChart;
  /** The address of its output. */
  href: string;
  onRemove(): void;
}

const HEIGHT = 84;
/** The room for the labels of the levels, left of the track. The style sheet has it as --gutter. */
const GUTTER = 60;
const BINARY_STEPS = Array.from({ length: 60 }, (_, power) => 2 ** power);

export function describeShift(series: SeriesChart): string {
  const { said, shift, times } = series;
  if (said) return inShownZone(said, times.at(-1) ?? 0, true);
  if (!shift) return "No lasting change";
  const tick = (at: number) => spellTick(at, (times.at(-1) ?? 0) - (times[0] ?? 0));
  const back = shift.backAt ? `, back at ${tick(shift.backAt)}` : "";
  return `${spellValue(shift.before, series)} → ${spellValue(shift.after, series)} at ${tick(shift.at)}${back}`;
}

export function SeriesLane({ axis, series, href, onRemove }: Props) {
  const { view, cursor } = axis;
  const { name, times, values, said, shift } = series;
  const ref = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(undefined);
  const { width } = useSize(ref);
  const isDark = useMedia("(prefers-color-scheme: dark)");
  const data = useMemo(
    (): uPlot.AlignedData => [times, Array.from(values, (value) => (Number.isNaN(value) ? null : value))],
    [series],
  );

  useEffect(() => {
    if (!ref.current || width === 0) return;
    const own = new uPlot(optionsOf(ref.current, width, series, view), data, ref.current);
    plot.current = own;
    return () => own.destroy();
  }, [data, width, isDark]);
  useEffect(() => plot.current?.setScale("x", { min: view.from, max: view.to }), [view.from, view.to]);

  const account = describeShift(series);
  const value = cursor === undefined ? undefined : valueNear(series, cursor);
  const isAway = (times[0] ?? 0) > view.to || (times.at(-1) ?? 0) < view.from;
  const label = (
    <>
      <a href={href} title={name}>
        {name}
      </a>
      <button type="button" class="quiet" aria-label={`Remove ${name}`} onClick={onRemove}>
        <Icon name="close" />
      </button>
      <p class={said || shift ? "shift" : "muted"}>{account}</p>
    </>
  );
  return (
    <Lane axis={axis} class="series" label={label}>
      <div ref={ref} class="plot" role="img" aria-label={`Chart of ${name}: ${account}`} />
      {isAway && <span class="reading">No data in this time</span>}
      {value !== undefined && <span class="reading">{spellValue(value, series)}</span>}
    </Lane>
  );
}

function valueNear({ times, values }: SeriesChart, at: number): number | undefined {
  const next = countBefore(times, at);
  const [earlier, later] = [times[next - 1], times[next]];
  if (earlier === undefined || later === undefined) return undefined;
  const value = values[at - earlier < later - at ? next - 1 : next];
  return Number.isNaN(value) ? undefined : value;
}

function optionsOf(element: HTMLElement, width: number, series: SeriesChart, view: Range): uPlot.Options {
  const style = getComputedStyle(element);
  const colour = (name: string) => style.getPropertyValue(`--${name}`);
  return {
    width,
    height: HEIGHT,
    padding: [8, 0, 8, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { time: false, min: view.from, max: view.to },
      // From zero, or the jitter of a flat series would fill the chart and look like trouble.
      y: { range: (_, low, high) => [Math.min(low, 0) * 1.1, Math.max(high, 0) * 1.1 || (low < 0 ? 0 : 1)] },
    },
    axes: [
      { show: false },
      {
        stroke: colour("muted"),
        font: `11px ${style.fontFamily}`,
        size: GUTTER,
        gap: 4,
        space: 20,
        ticks: { show: false },
        grid: { stroke: colour("line"), width: 1 },
        ...(series.unit === "B" && { incrs: BINARY_STEPS }),
        values: (_, levels) => levels.map((level) => spellValue(level, series)),
      },
    ],
    series: [
      {},
      { stroke: colour("accent"), fill: `${colour("accent")}1a`, width: 1.5, points: { size: 4, space: 24 } },
    ],
  };
}
