import { useRef } from "preact/hooks";
import { holds, type Range, shareOf, spanOf, spellRange, ticksOf, zoomed } from "../state/axis.js";
import { capitalize, spellTick, spellTime } from "../state/format.js";
import type { Moment } from "../state/moments.js";
import { type Axis, Lane, percent } from "./axis.js";
import { useMedia, useSize } from "./hooks.js";

const TICK_PIXELS = 84;

/** The buttons that move the axis, its times, and a lane for each moment. */
export function Ruler({ axis }: { axis: Axis }) {
  const { view, whole, cursor, isHome, show } = axis;
  const ref = useRef<HTMLDivElement>(null);
  const { width } = useSize(ref);
  const gesture = useMedia("(pointer: coarse)") ? "Pinch" : "Drag";
  const hint = `${gesture} to zoom.${axis.window ? " Shaded time is outside the window." : ""}`;
  const button = (name: string, text: string, range: Range | undefined) => (
    <button type="button" aria-label={name} title={name} onClick={() => show(range)}>
      {text}
    </button>
  );
  return (
    <>
      <div class="zoom">
        <p class="range" aria-live="polite">
          {spellRange(view)}
        </p>
        <div>
          {button("Zoom in (+)", "+", zoomed(view, 0.5))}
          {button("Zoom out (-)", "−", zoomed(view, 2))}
          {button("All the time that has data", "All", whole)}
          <button type="button" title="Back to the window (0)" aria-disabled={isHome} onClick={() => show()}>
            Reset
          </button>
        </div>
      </div>
      <Lane axis={axis} class="ticks" label={cursor === undefined ? hint : spellTime(cursor)}>
        <div ref={ref} aria-hidden="true">
          {ticksOf(view, width / TICK_PIXELS).map(({ at, label }) => (
            <span key={at} style={{ left: percent(shareOf(view, at)), translate: `-${percent(shareOf(view, at))}` }}>
              {label}
            </span>
          ))}
        </div>
      </Lane>
      {axis.moments.map((moment, index) => (
        <MomentLane key={index} axis={axis} moment={moment} />
      ))}
    </>
  );
}

function MomentLane({ axis, moment: { kind, at, what } }: { axis: Axis; moment: Moment }) {
  const { view, show } = axis;
  const share = shareOf(view, at);
  const label = (
    <button
      type="button"
      title={`${what}, ${spellTime(at)}`}
      onClick={() => {
        const all = spanOf([view.from, view.to, at]) ?? view;
        const half = (view.to - view.from) / 4;
        show(holds(view, at) ? { from: at - half, to: at + half } : zoomed(all, 1.1));
      }}
    >
      <strong>{capitalize(kind)}</strong> <span>{what}</span>
    </button>
  );
  const time = holds(view, at) ? spellTick(at, Math.min(view.to - view.from, 60_000)) : spellTime(at);
  return (
    <Lane axis={axis} class={`event is-${kind}`} label={label}>
      <time
        class={holds(view, at) ? (share > 0.7 ? "pin flipped" : "pin") : "away"}
        dateTime={new Date(at).toISOString()}
        style={share > 0.7 ? { right: percent(1 - share) } : { left: percent(share) }}
      >
        {share < 0 ? `← ${time}` : share > 1 ? `${time} →` : time}
      </time>
    </Lane>
  );
}
