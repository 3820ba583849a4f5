import type { ComponentChild } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { countOf } from "../../src/evidence/text.js";
import { indexLines, type Lines, lastUpTo, locate, Wrapped } from "../evidence/lines.js";
import { offload } from "../evidence/offload.js";
import { useDebounced, useLoaded, useSize } from "./hooks.js";
import { Icon, Problem } from "./parts.js";
import { Windowed } from "./windowed.js";

interface Props {
  text: string;
  /** The line to highlight: its number, or its first words. */
  line?: number | string | undefined;
  quote: string | undefined;
  query: string;
  onQuery(query: string): void;
}

/** Stretches of one length, by where they start. */
interface Marks {
  starts: ArrayLike<number>;
  length: number;
}

const ROW_HEIGHT = 20;
/** Even unwrapped, a line of megabytes must be cut somewhere. */
const UNWRAPPED_COLUMNS = 2_000;
/** The space around the line numbers, a scroll bar, and half of a wide character. */
const MARGIN_COLUMNS = 7;
const RULER = "0".repeat(100);
const SMALL_CHARS = 100_000;

export function TextView({ text, ...rest }: Props) {
  const small = useMemo(() => (text.length <= SMALL_CHARS ? indexLines(text) : undefined), [text]);
  const large = useLoaded((signal) => (small ? undefined : offload(signal, "indexLines", text)), [text]);
  const lines = small ?? large.value;
  if (large.error) return <Problem text={large.error} />;
  if (!lines?.text) return <p class="empty">{lines ? "The output is empty." : "Loading…"}</p>;
  return <LinesView lines={lines} {...rest} />;
}

function LinesView({ lines, line, quote, query, onQuery }: Omit<Props, "text"> & { lines: Lines }) {
  const [frame, ruler] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  const [width, charWidth] = [useSize(frame).width, useSize(ruler).width / RULER.length];
  const [wraps, setWraps] = useState(true);
  const digits = String(lines.starts.length).length;
  const fitting = charWidth > 0 ? Math.max(20, Math.floor(width / charWidth) - digits - MARGIN_COLUMNS) : 0;
  const columns = wraps ? fitting : UNWRAPPED_COLUMNS;
  const wrapped = useMemo(() => (columns > 0 ? new Wrapped(lines, columns) : undefined), [lines, columns]);
  const quoted = useMemo(() => locate(lines, line, quote), [lines, line, quote]);

  const { hits, step, current, error } = useSearch(lines.text, query);
  const offset = hits?.starts[current] ?? quoted?.from;
  const target = useMemo(
    () => (wrapped && offset !== undefined ? { index: wrapped.rowAt(offset), centred: true } : undefined),
    [wrapped, offset],
  );
  // After the paint, since only then is the target's row in the page.
  useEffect(() => scrollAcross(frame.current), [target]);
  const marks = hits ?? { starts: quoted?.length ? [quoted.from] : [], length: quoted?.length ?? 0 };
  const found = hits?.starts.length ?? 0;

  function row(index: number) {
    if (!wrapped) return null;
    const { line, from, to, isFirst, isLast } = wrapped.row(index);
    return (
      <span key={index} class={line === quoted?.line ? "row quoted" : "row"} data-line={isFirst ? line + 1 : undefined}>
        {highlight(lines.text, from, to, marks, hits?.starts[current])}
        {isLast && "\n"}
      </span>
    );
  }

  return (
    <>
      <search class="find">
        <input
          type="search"
          aria-label="Search this output"
          placeholder="Search"
          maxLength={500}
          value={query}
          onInput={({ currentTarget }) => onQuery(currentTarget.value)}
          onKeyDown={({ key, shiftKey }) => key === "Enter" && step(shiftKey ? -1 : 1)}
        />
        <output class="muted">
          {!hits && countOf(lines.starts.length - 1, "line")}
          {hits && (found > 0 ? `${current + 1} of ${found.toLocaleString("en-US")}` : "No match")}
        </output>
        <button type="button" class="square" aria-label="Previous match" disabled={!found} onClick={() => step(-1)}>
          <Icon name="up" />
        </button>
        <button type="button" class="square" aria-label="Next match" disabled={!found} onClick={() => step(1)}>
          <Icon name="down" />
        </button>
        <label>
          <input type="checkbox" checked={wraps} onChange={() => setWraps(!wraps)} /> Wrap
        </label>
      </search>
      <Problem text={error ?? (line !== undefined && !quoted ? "This output has no such line." : undefined)} />
      <div class="text" ref={frame} style={{ "--digits": `${digits}ch` }}>
        <div class="ruler" ref={ruler} aria-hidden="true">
          {RULER}
        </div>
        <Windowed
          role="region"
          aria-label="Output"
          count={wrapped?.rows ?? 0}
          rowHeight={ROW_HEIGHT}
          row={row}
          target={target}
        />
      </div>
    </>
  );
}

/** In lines that are not wrapped, the match or the quote may lie far to the right. */
function scrollAcross(frame: HTMLElement | null): void {
  const mark = frame?.querySelector("mark.current") ?? frame?.querySelector(".quoted mark");
  const list = mark?.closest("[role=region]");
  if (!mark || !list) return;
  const [seen, { left, right }] = [list.getBoundingClientRect(), mark.getBoundingClientRect()];
  if (left < seen.left || right > seen.left + list.clientWidth) list.scrollLeft += left - seen.left - seen.width / 4;
}

function useSearch(text: string, typed: string) {
  const query = useDebounced(typed, 150);
  const [position, setPosition] = useState<{ hits?: Marks; index: number }>({ index: 0 });
  const { value: hits, error } = useLoaded(
    async (signal) =>
      query ? { starts: await offload(signal, "search", text, query), length: query.length } : undefined,
    [text, query],
  );
  const current = position.hits === hits ? position.index : 0;
  const count = hits?.starts.length || 1;
  return { hits, error, current, step: (by: number) => setPosition({ hits, index: (current + by + count) % count }) };
}

/** The text from `from` to `to` with its marks, also one that began on the row above. */
function highlight(text: string, from: number, to: number, { starts, length }: Marks, current: number | undefined) {
  const parts: ComponentChild[] = [];
  let at = from;
  for (let index = lastUpTo(starts, from - length) + 1; (starts[index] ?? to) < to; index++) {
    const start = starts[index] ?? to;
    const [begin, end] = [Math.max(start, at), Math.min(start + length, to)];
    parts.push(text.slice(at, begin), <mark class={start === current ? "current" : ""}>{text.slice(begin, end)}</mark>);
    at = end;
  }
  return [...parts, text.slice(at, to)];
}
