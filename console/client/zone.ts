import { shownZone, showZone } from "../state/zone.js";
import { withStorage } from "./storage.js";

const KEY = "oncall.zone";

export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

let redraw = () => {};

function apply(isOwn: boolean): void {
  showZone(isOwn ? OWN_ZONE : "UTC");
  redraw();
}

/** Calls `draw` now, and whenever the reader chooses a zone in this tab or another. */
export function followZone(draw: () => void): void {
  redraw = draw;
  const read = () => apply(withStorage((storage) => storage.getItem(KEY)) === "own");
  addEventListener("storage", ({ key }) => key === KEY && read());
  read();
}

export function toggleZone(): void {
  const isOwn = shownZone() === "UTC";
  withStorage((storage) => (isOwn ? storage.setItem(KEY, "own") : storage.removeItem(KEY)));
  apply(isOwn);
}
