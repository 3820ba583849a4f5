import { useState } from "preact/hooks";
import type { SeriesChart } from "../evidence/chart.js";
import { describeShift } from "./series-chart.js";

interface Props {
  all: readonly SeriesChart[];
  shown: readonly string[];
  onToggle(key: string): void;
}

const MAX_LISTED = 40;

/** Finds any series by words of its name. */
export function SeriesPicker({ all, shown, onToggle }: Props) {
  const [query, setQuery] = useState("");
  const [isOpen, setOpen] = useState(false);
  const words = query.toLowerCase().split(/\s+/);
  const found = isOpen ? all.filter(({ name }) => words.every((word) => name.toLowerCase().includes(word))) : [];
  const count = (some: readonly unknown[]) => some.length.toLocaleString("en-US");
  return (
    <details class="picker" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        Choose series ({shown.length} of {count(all)} shown)
      </summary>
      {isOpen && (
        <div class="stack">
          <input
            type="search"
            aria-label="Search the series"
            placeholder="Search by service, metric or label"
            value={query}
            onInput={({ currentTarget }) => setQuery(currentTarget.value)}
          />
          <ul>
            {found.slice(0, MAX_LISTED).map((series) => (
              <li key={series.key}>
                <label>
                  <input type="checkbox" checked={shown.includes(series.key)} onChange={() => onToggle(series.key)} />
                  <span>{series.name}</span>
                  {(series.said || series.shift) && <span class="muted">{describeShift(series)}</span>}
                </label>
              </li>
            ))}
          </ul>
          <p class="muted" aria-live="polite">
            {found.length === 0 && "No series has all these words."}
            {found.length > MAX_LISTED &&
              `These are the first ${MAX_LISTED} of ${count(found)}. Search for the others.`}
          </p>
        </div>
      )}
    </details>
  );
}
