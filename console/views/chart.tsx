import { useState } from "preact/hooks";
import type { Charts } from "../evidence/chart.js";
import type { Focus } from "../evidence/stored.js";
import { rangesOf } from "../state/axis.js";
import type { Moment } from "../state/moments.js";
import { hashOf, type Route } from "../state/route.js";
import { useAxis } from "./axis.js";
import { LogLanes } from "./log-chart.js";
import { Ruler } from "./ruler.js";
import { SeriesLane } from "./series-chart.js";
import { SeriesPicker } from "./series-picker.js";

interface Props {
  charts: Charts | undefined;
  focus: Focus;
  moments: readonly Moment[];
  route: Route;
  /** How many series, and how many patterns of each log, it opens with. */
  limit: number;
}

const MAX_LOGS = 3;

/** The moments, series and log patterns on one axis. */
export function ChartsView({ charts, focus: { window, onset, near }, moments, route, limit }: Props) {
  const { series = [], logs = [], span } = charts ?? {};
  const ranges = rangesOf({ window, onset, near, data: span, moments: moments.map(({ at }) => at) });
  const { axis, handlers } = useAxis(ranges, { window, moments });
  const [picked, setPicked] = useState<string[]>();
  // Among hundreds of series some always move, so those stand in only where none is known to tell.
  const telling = series.filter(({ isTelling }) => isTelling);
  const shown = picked ?? (telling.length > 0 ? telling : series).slice(0, limit).map(({ key }) => key);
  const toggle = (key: string) => setPicked(shown.includes(key) ? shown.filter((one) => one !== key) : [...shown, key]);
  const linkTo = (evidenceId: string, line?: number) => hashOf({ ...route, place: { evidenceId, line } });
  return (
    // biome-ignore lint/a11y/useSemanticElements: a fieldset is for a form
    <div
      class="chart"
      role="group"
      aria-label="Time axis. Plus and minus zoom, arrows pan, 0 resets."
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it takes the keys that zoom and pan
      tabIndex={0}
      {...handlers}
    >
      {(span || moments.length > 0) && <Ruler axis={axis} />}
      {shown.flatMap((key) =>
        series
          .filter((one) => one.key === key)
          .map((one) => (
            <SeriesLane key={key} axis={axis} series={one} href={linkTo(one.evidenceId)} onRemove={() => toggle(key)} />
          )),
      )}
      {series.length > 0 && <SeriesPicker all={series} shown={shown} onToggle={toggle} />}
      {logs.slice(0, MAX_LOGS).map((log) => (
        <LogLanes key={log.evidenceId} {...{ axis, log, limit }} linkTo={(line) => linkTo(log.evidenceId, line)} />
      ))}
    </div>
  );
}
