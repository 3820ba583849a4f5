import { useMemo, useState } from "preact/hooks";
import { stripControls } from "../../src/evidence/text.js";
import { spellDuration } from "../state/format.js";
import { budgetsOf, spanOf, wordRow } from "../state/rows.js";
import { flatten, type Row, type Run, type Timeline } from "../state/timeline.js";
import { useMedia, useNow } from "./hooks.js";
import { Badge, Icon } from "./parts.js";
import { Windowed } from "./windowed.js";

interface Props {
  timeline: Timeline;
  /** A process is running it now. */
  isLive: boolean;
  onOpen(row: Row): void;
}

/** A row with more steps than this starts folded. */
const MAX_UNFOLDED = 12;
const MAX_ROW_CHARS = 300;

export function TimelineView({ timeline, isLive, onOpen }: Props) {
  const now = useNow(isLive ? 250 : undefined);
  const rowHeight = useMedia("(max-width: 700px)") ? 52 : 34;
  const [toggled, setToggled] = useState<Record<string, boolean>>({});
  const [active, setActive] = useState<{ index: number }>();
  const isOpen = ({ id, children }: Row) => toggled[id] ?? children.length <= MAX_UNFOLDED;
  const rows = useMemo(() => flatten(timeline.rows, isOpen), [timeline, toggled]);
  const toggle = (row: Row, open = !isOpen(row)) => setToggled({ ...toggled, [row.id]: open });
  const choose = (row: Row) => (row.kind === "group" ? toggle(row) : onOpen(row));
  const runs = (run: Run) => isLive && run === timeline.run;
  const clockOf = (run: Run) => run.elapsedMs + (runs(run) ? Math.max(0, now - (run.clockAt ?? now)) : 0);

  function onKeyDown(event: KeyboardEvent): void {
    const index = active?.index ?? -1;
    const row = rows[index];
    const moves = { ArrowDown: index + 1, ArrowUp: index - 1, PageDown: index + 10, PageUp: index - 10 };
    const to = new Map(Object.entries({ ...moves, Home: 0, End: Infinity })).get(event.key);
    if (to !== undefined) setActive({ index: Math.max(0, Math.min(to, rows.length - 1)) });
    else if (row && (event.key === "Enter" || event.key === " ")) choose(row);
    else if (row && (event.key === "ArrowRight" || event.key === "ArrowLeft")) toggle(row, event.key === "ArrowRight");
    else return;
    event.preventDefault();
  }

  function renderRow(index: number) {
    const row = rows[index];
    if (!row) return null;
    const { label, detail, status, tone } = wordRow(row, runs(row.run));
    const hasSteps = row.children.length > 0;
    function onClick({ target }: MouseEvent): void {
      setActive({ index });
      if (row) (hasSteps && (target as Element).closest(".fold") ? toggle : choose)(row);
    }
    return (
      // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the tree has the focus and the keys
      <div
        key={row.id}
        id={`step-${index}`}
        role="treeitem"
        class={`step ${row.kind} ${tone}`}
        style={{ height: `${rowHeight}px`, "--depth": row.depth }}
        aria-level={row.depth + 1}
        aria-expanded={hasSteps ? isOpen(row) : undefined}
        aria-selected={index === active?.index}
        onClick={onClick}
      >
        <span class="what">
          <span class="fold">{hasSteps && <Icon name="right" />}</span>
          <span class="label">{label}</span>
          {status && <Badge tone={tone}>{status}</Badge>}
          <span class="detail">{stripControls(detail.slice(0, MAX_ROW_CHARS))}</span>
        </span>
        <Bar row={row} clock={clockOf(row.run)} />
      </div>
    );
  }

  return (
    <div class="card timeline">
      {timeline.run.hasBegun && <Budgets run={timeline.run} clock={clockOf(timeline.run)} />}
      <Windowed
        role="tree"
        aria-label="Steps"
        aria-activedescendant={active && `step-${active.index}`}
        count={rows.length}
        rowHeight={rowHeight}
        row={renderRow}
        target={active}
        follows={isLive}
        onKeyDown={onKeyDown}
      />
    </div>
  );
}

function Bar({ row, clock }: { row: Row; clock: number }) {
  const span = spanOf(row);
  if (!span) return null;
  const { from, to = clock } = span;
  const share = (ms: number) => `${(100 * ms) / Math.max(clock, 1)}%`;
  return (
    <>
      <span class="track">
        <span class="bar" style={{ left: share(from), width: share(to - from) }} />
      </span>
      <span class="took">{spellDuration(to - from)}</span>
    </>
  );
}

const Budgets = ({ run, clock }: { run: Run; clock: number }) => (
  <ul class="budgets">
    {budgetsOf(run, clock).map(({ name, text, share }) => (
      <li key={name} class={share === 1 ? "bad" : (share ?? 0) >= 0.8 ? "warn" : "busy"}>
        <span class="muted">{name}</span> <span>{text}</span>
        {share !== undefined && <progress aria-label={`${name} used`} value={share} />}
      </li>
    ))}
    {run.openBreakers.length > 0 && (
      <li class="breakers">
        <Badge tone="bad">Breaker open: {run.openBreakers.join(", ")}</Badge>
      </li>
    )}
  </ul>
);
