import { useState } from "preact/hooks";
import { countOf } from "../../src/evidence/text.js";
import type { Bar, StepRow, TraceHead, Waterfall } from "../evidence/waterfall.js";
import { spellMillis, spellTime } from "../state/format.js";
import { hashOf, type Route } from "../state/route.js";
import { percent } from "./axis.js";
import { useMedia } from "./hooks.js";
import { Windowed } from "./windowed.js";

const MAX_INDENT = 12;
const ROWS_IN_VIEW = 14;

/** A trace beside a normal one, step by step and on one scale. */
export function WaterfallView({ waterfall, route }: { waterfall: Waterfall; route: Route }) {
  const { trace, normal, rows, more, telling, extent } = waterfall;
  const [target, setTarget] = useState({ index: telling, centred: true });
  const rowHeight = useMedia("(max-width: 700px)") ? 46 : 28;
  const chosen = rows[target.index];

  function onKeyDown(event: KeyboardEvent): void {
    const steps: Record<string, number> = { ArrowDown: 1, ArrowUp: -1, End: rows.length, Home: -rows.length };
    const step = steps[event.key];
    if (!step) return;
    event.preventDefault();
    setTarget({ index: Math.min(Math.max(target.index + step, 0), rows.length - 1), centred: false });
  }

  function row(index: number) {
    const step = rows[index];
    if (!step) return null;
    return (
      // biome-ignore lint/a11y/useKeyWithClickEvents: the list takes the keys
      // biome-ignore lint/a11y/useFocusableInteractive: the list keeps the focus
      <div
        key={index}
        class="span-row"
        role="option"
        aria-selected={index === target.index}
        aria-posinset={index + 1}
        aria-setsize={rows.length}
        style={{ height: `${rowHeight}px`, "--depth": Math.min(step.depth, MAX_INDENT) }}
        onClick={() => setTarget({ index, centred: false })}
      >
        <span class="span-name" title={`${step.service}: ${step.operation}`}>
          <strong>{step.service}</strong> {step.operation}
        </span>
        <BarView bar={step.bar} extent={extent} tone={toneOf(step)} />
        {normal && <BarView bar={step.normal} extent={extent} tone="plain" />}
      </div>
    );
  }

  return (
    <div class={normal ? "waterfall paired" : "waterfall"}>
      <div class="span-row span-head">
        <span class="muted">
          {normal ? "Both on one scale" : "No normal trace of this operation from before the onset"}
        </span>
        <Head title="This trace" head={trace} route={route} />
        {normal && <Head title="Normal, before the onset" head={normal} route={route} />}
      </div>
      <Windowed
        role="listbox"
        aria-label="Spans"
        style={{ height: `${Math.min(rows.length, ROWS_IN_VIEW) * rowHeight}px` }}
        count={rows.length}
        {...{ rowHeight, row, target, onKeyDown }}
      />
      {more > 0 && <p class="muted pending">The last {countOf(more, "span")} are not shown.</p>}
      {chosen && <StepFacts step={chosen} isPaired={normal !== undefined} />}
    </div>
  );
}

const toneOf = ({ bar, isSlower }: StepRow) => (bar?.error !== undefined ? "bad" : isSlower || !bar ? "warn" : "busy");

function Head({ title, head, route }: { title: string; head: TraceHead; route: Route }) {
  const { traceId, start, millis, place } = head;
  return (
    <div>
      <h3>
        {title}: {spellMillis(millis)}
      </h3>
      <p class="muted">
        {!Number.isNaN(start) && `${spellTime(start)} `}
        <a href={hashOf({ ...route, place })}>{traceId}</a>
      </p>
    </div>
  );
}

function BarView({ bar, extent, tone }: { bar: Bar | undefined; extent: number; tone: string }) {
  if (!bar) return <span class={`span-time ${tone}`}>not called</span>;
  const [left, width] = [bar.offset, bar.millis].map((millis) => percent(millis / (extent || 1)));
  return (
    <span class={`span-time ${tone}`}>
      <span>
        <i style={{ left, width }} />
      </span>
      {bar.error === undefined ? spellMillis(bar.millis) : `✕ ${spellMillis(bar.millis)}`}
    </span>
  );
}

function StepFacts({ step: { service, operation, bar, normal }, isPaired }: { step: StepRow; isPaired: boolean }) {
  const { instance, detail } = bar ?? normal ?? {};
  const spell = ({ millis, ownMillis }: Bar) =>
    `${spellMillis(millis)}, of which ${spellMillis(ownMillis)} in no other span`;
  return (
    <div class="span-facts" aria-live="polite">
      <p>
        <strong>{service}</strong> {operation} {instance && <span class="muted">on {instance}</span>}
      </p>
      <p>
        {bar ? `It took ${spell(bar)}.` : "This trace lacks the step."}{" "}
        {isPaired && (normal ? `Normal: ${spell(normal)}.` : "The normal trace lacks it.")}
      </p>
      {bar?.error !== undefined && <p class="problem">Failed{bar.error && `: ${bar.error}`}</p>}
      {detail && <code>{detail}</code>}
    </div>
  );
}
