import type { ComponentChildren, HTMLAttributes } from "preact";
import { useRef, useState } from "preact/hooks";
import { holds, panned, type Range, shareOf, timeAt, within, zoomed } from "../state/axis.js";
import type { Moment } from "../state/moments.js";

/** The stretch of time that all lanes show together. */
export interface Axis {
  view: Range;
  whole: Range;
  isHome: boolean;
  /** With no range, it goes back to what it opened on. */
  show(range?: Range): void;
  /** The time under the pointer, and the time at which a drag began. */
  cursor: number | undefined;
  anchor: number | undefined;
  window: Range | undefined;
  moments: readonly Moment[];
}

const MIN_DRAG_PIXELS = 6;

/** The axis, and the handlers for the element around its lanes: a drag selects, a finger pans, and two fingers zoom. */
export function useAxis({ home, whole }: { home: Range; whole: Range }, marks: Pick<Axis, "window" | "moments">) {
  const [chosen, setChosen] = useState<Range>();
  const [cursor, setCursor] = useState<number>();
  const [anchor, setAnchor] = useState<number>();
  /** By pointer, the time that it took hold of and where it is now. */
  const held = useRef(new Map<number, { at: number; share: number }>()).current;
  const view = chosen ?? home;
  const show = (range?: Range) => setChosen(range && within(whole, range));

  function onPointerDown(event: PointerEvent): void {
    const spot = locate(event);
    if (!spot || event.button !== 0) return;
    const at = timeAt(view, spot.share);
    (event.target as Element).setPointerCapture(event.pointerId);
    held.set(event.pointerId, { at, share: spot.share });
    setCursor(at);
    if (event.pointerType !== "touch") setAnchor(at);
  }

  function onPointerMove(event: PointerEvent): void {
    const spot = locate(event);
    const own = held.get(event.pointerId);
    const isTouch = event.pointerType === "touch";
    if (!isTouch) setCursor(spot && timeAt(view, clamp(spot.share)));
    if (!isTouch || !own || !spot) return;
    own.share = spot.share;
    // Each finger keeps the time that it touched.
    const [first = own, second] = held.values();
    const width = second ? (second.at - first.at) / (second.share - first.share) : view.to - view.from;
    const from = first.at - first.share * width;
    if (width > 0 && Number.isFinite(width)) show({ from, to: from + width });
  }

  function onPointerUp(event: PointerEvent): void {
    const [own, spot] = [held.get(event.pointerId), locate(event)];
    held.delete(event.pointerId);
    setAnchor(undefined);
    if (!own || !spot || event.pointerType === "touch" || event.type === "pointercancel") return;
    if (Math.abs(spot.share - own.share) * spot.width < MIN_DRAG_PIXELS) return;
    const at = timeAt(view, clamp(spot.share));
    show({ from: Math.min(at, own.at), to: Math.max(at, own.at) });
  }

  /** A touchpad's pinch comes as a wheel with Ctrl. A plain wheel is left to scroll the page. */
  function onWheel(event: WheelEvent): void {
    const spot = locate(event);
    if (!spot || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    show(zoomed(view, 2 ** Math.min(Math.max(event.deltaY / 100, -1), 1), spot.share));
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLInputElement) return;
    const move = KEYS[event.key];
    if (!move) return;
    event.preventDefault();
    show(move(view));
  }

  const handlers: HTMLAttributes<HTMLDivElement> = {
    ...{ onPointerDown, onPointerMove, onPointerUp, onWheel, onKeyDown },
    onPointerCancel: onPointerUp,
    onPointerLeave: ({ pointerType }) => pointerType === "touch" || setCursor(undefined),
    onDblClick: (event) => locate(event) && show(),
  };
  const axis: Axis = { view, whole, isHome: !chosen, show, cursor, anchor, ...marks };
  return { axis, handlers };
}

/** Where on its lane's track the pointer is. */
function locate({ target, clientX }: MouseEvent) {
  const box = (target as Element).closest(".lane-track")?.getBoundingClientRect();
  return box && { width: box.width, share: (clientX - box.left) / box.width };
}

const KEYS: Record<string, (view: Range) => Range | undefined> = {
  "+": (view) => zoomed(view, 0.5),
  "=": (view) => zoomed(view, 0.5),
  "-": (view) => zoomed(view, 2),
  ArrowLeft: (view) => panned(view, -0.25),
  ArrowRight: (view) => panned(view, 0.25),
  "0": () => undefined,
};

const clamp = (share: number) => Math.min(Math.max(share, 0), 1);

export const percent = (share: number): string => `${(clamp(share) * 100).toFixed(3)}%`;

interface LaneProps {
  axis: Axis;
  class: string;
  label: ComponentChildren;
  children?: ComponentChildren;
}

/** One row on the axis, with a line at each moment and a shade over what lies outside the window. */
export function Lane({ axis: { view, window, moments, cursor, anchor }, label, children, ...rest }: LaneProps) {
  const band = (name: string, from: number, to: number) => (
    <i class={name} style={{ left: percent(shareOf(view, from)), right: percent(1 - shareOf(view, to)) }} />
  );
  return (
    <div class={`lane ${rest.class}`}>
      <div class="lane-label">{label}</div>
      <div class="lane-track">
        {window && band("outside", view.from, window.from)}
        {window && band("outside", window.to, view.to)}
        {children}
        {moments.map(
          ({ kind, at }, index) =>
            holds(view, at) && <i key={index} class={`rule is-${kind}`} style={{ left: percent(shareOf(view, at)) }} />,
        )}
        {cursor !== undefined &&
          holds(view, cursor) &&
          band("cursor", Math.min(cursor, anchor ?? cursor), Math.max(cursor, anchor ?? cursor))}
      </div>
    </div>
  );
}
