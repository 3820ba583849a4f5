import type { ComponentChildren, HTMLAttributes } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useSize } from "./hooks.js";

/** Browsers cap the height of an element. Past this, a pixel of scrolling moves the rows by more than a pixel. */
const MAX_HEIGHT = 8_000_000;
const SPARE_ROWS = 6;

interface Props extends HTMLAttributes<HTMLDivElement> {
  count: number;
  rowHeight: number;
  row(index: number): ComponentChildren;
  /** Each new object brings its row into view. */
  target?: { index: number; centred?: boolean } | undefined;
  /** Keeps the last row in view as rows are added, until the reader scrolls away from it. */
  follows?: boolean;
}

/** A scrolling list of any length that renders only the rows in view. */
export function Windowed({ count, rowHeight, row, target, follows, ...rest }: Props) {
  const ref = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  const [scrollTop, setScrollTop] = useState(0);
  const view = useSize(ref).height;
  const height = Math.min(count * rowHeight, MAX_HEIGHT);
  const scale = height > view ? (count * rowHeight - view) / (height - view) : 1;
  const scrolled = Math.min(scrollTop, Math.max(0, height - view));
  const top = scrolled * scale;

  function scrollTo(position: number): void {
    if (!ref.current) return;
    ref.current.scrollTop = position / scale;
    setScrollTop(ref.current.scrollTop);
  }

  useLayoutEffect(() => {
    if (!target || view === 0) return;
    const at = target.index * rowHeight;
    scrollTo(target.centred ? at - view / 3 : Math.min(at, Math.max(top, at + rowHeight - view)));
  }, [target, view > 0]);

  useLayoutEffect(() => {
    if (follows && isAtEnd.current) scrollTo(count * rowHeight);
  }, [follows, count, view]);

  function onScroll({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: { currentTarget: HTMLElement }) {
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < rowHeight;
    setScrollTop(scrollTop);
  }

  const first = Math.max(0, Math.floor(top / rowHeight) - SPARE_ROWS);
  const end = Math.min(count, Math.ceil((top + view) / rowHeight) + SPARE_ROWS);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
    <div {...rest} ref={ref} tabIndex={0} onScroll={onScroll}>
      <div class="windowed" style={{ height: `${height}px` }}>
        <div style={{ transform: `translateY(${scrolled - top + first * rowHeight}px)` }}>
          {Array.from({ length: Math.max(0, end - first) }, (_, index) => row(first + index))}
        </div>
      </div>
    </div>
  );
}
