import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import type { SeriesChart } from "../evidence/chart.js";
import { spellNumber, spellTick } from "../state/format.js";
import type { Change } from "../state/outputs.js";
import { useMedia, useSize } from "./hooks.js";

interface Props {
  series: SeriesChart;
  from: number;
  to: number;
  changes: readonly Change[];
}

const HEIGHT = 132;

export function SeriesFigure({ series, from, to, changes }: Props) {
  const ref = useRef<HTMLDivElement>(null);
  const { width } = useSize(ref);
  const isDark = useMedia("(prefers-color-scheme: dark)");
  const [pointed, setPointed] = useState<number>();
  const { name, times, values, shift } = series;
  const tick = (at: number) => spellTick(at, to - from);

  useEffect(() => {
    if (!ref.current || width === 0) return;
    const plot = draw(ref.current, width, { series, from, to, changes }, setPointed);
    return () => plot.destroy();
  }, [series, width, isDark, changes.length]);

  const back = shift?.backAt ? `, back at ${tick(shift.backAt)}` : "";
  const account = shift
    ? `${spellNumber(shift.before)} → ${spellNumber(shift.after)} at ${tick(shift.at)}${back}`
    : "No lasting change";
  const value = values[pointed ?? -1];
  return (
    <figure class="series">
      <figcaption>
        <code title={name}>{name}</code>
        <span class={shift ? "shift" : "muted"}>{account}</span>
        <span class="muted pointed">
          {value != null && `${spellNumber(value)} at ${tick(times[pointed ?? 0] ?? 0)}`}
        </span>
      </figcaption>
      <div ref={ref} role="img" aria-label={`Chart of ${name}: ${account}`} style={{ height: `${HEIGHT}px` }} />
    </figure>
  );
}

function draw(element: HTMLElement, width: number, props: Props, onPoint: (index: number | undefined) => void): uPlot {
  const { series, from, to, changes } = props;
  const style = getComputedStyle(element);
  const colour = (name: string) => style.getPropertyValue(`--${name}`);
  const axis = { stroke: colour("muted"), font: `11px ${style.fontFamily}`, ticks: { show: false } };

  function mark(plot: uPlot, at: number, stroke: string, dashes: number[]): void {
    const { ctx, bbox } = plot;
    const x = Math.round(plot.valToPos(at, "x", true));
    ctx.save();
    Object.assign(ctx, { strokeStyle: stroke, lineWidth: 1.5 * devicePixelRatio });
    ctx.setLineDash(dashes.map((dash) => dash * devicePixelRatio));
    ctx.stroke(new Path2D(`M${x} ${bbox.top}v${bbox.height}`));
    ctx.restore();
  }

  function markAll(plot: uPlot): void {
    for (const { at } of changes) mark(plot, at, colour("muted"), [3, 3]);
    if (series.shift) mark(plot, series.shift.at, colour("bad"), []);
  }

  const options: uPlot.Options = {
    width,
    height: HEIGHT,
    ms: 1,
    tzDate: (at) => uPlot.tzDate(new Date(at), "Etc/UTC"),
    padding: [8, 28, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    // From zero, or the jitter of a flat series would fill the chart and look like trouble.
    scales: {
      x: { range: [from, to] },
      y: { range: (_, low, high) => uPlot.rangeNum(Math.min(low, 0), Math.max(high, 0), 0.1, true) },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 90,
        grid: { show: false },
        values: (_, at) => at.map((own) => spellTick(own, to - from)),
      },
      { ...axis, size: 48, grid: { stroke: colour("line"), width: 1 }, values: (_, levels) => levels.map(spellNumber) },
    ],
    series: [{}, { stroke: colour("accent"), width: 1.5, points: { show: series.times.length < 12 } }],
    hooks: { draw: [markAll], setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
  };
  return new uPlot(options, [series.times, series.values], element);
}
