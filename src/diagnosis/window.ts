import { UNIT_MS } from "../evidence/clock.js";
import { truncate } from "../evidence/text.js";
import { parseMoment } from "../tools/durations.js";
import { UserFixableError } from "../util/errors.js";
import type { Alert } from "./alert.js";

/** The time that a diagnosis is about, in epoch milliseconds. */
export interface Window {
  since: number;
  until: number;
  /** The window has no fixed end, so a follow-up moves its end to the present. */
  isOpen?: boolean;
}

/** A date, a time as text, or an age such as `15m`. */
export type Moment = Date | string;

const HOUR = UNIT_MS.h;
/** Zone names are refused: people write CET or PST in summer too, and a window that is an hour off could miss the incident. */
const ZONE_NAME = /:\d\d(?:\.\d+)?(?: ?[AP]M)? (?!UTC|GMT)[A-Z]{3,4}\s*$/;

/** The window between the given times, or else an hour on each side of when the alerts began. Undefined with neither. */
export function windowOf(
  { since, until, alerts = [] }: { since?: Moment; until?: Moment; alerts?: readonly Alert[] },
  now = Date.now(),
): Window | undefined {
  if (since === undefined && until === undefined) return windowAround(alerts, now);
  const end = until === undefined ? now : timeOf("until", until, now);
  const beginning = since === undefined ? beginningBefore(end, alerts) : timeOf("since", since, now);
  if (beginning < end) return { since: beginning, until: end, isOpen: until === undefined };
  throw new UserFixableError(`The window is empty: since (${spell(beginning)}) is not before until (${spell(end)}).`);
}

/** Where the window of the alerts begins, going by those that had begun by `end` if any had. */
function beginningBefore(end: number, alerts: readonly Alert[]): number {
  const begun = alerts.filter(({ startsAt = "" }) => Date.parse(startsAt) <= end);
  const { since = 0 } = windowAround(begun.length > 0 ? begun : alerts, end) ?? {};
  return since < end ? since : 0;
}

/** The window of a follow-up. An open one moves up to now, but never past the end of its alerts. */
export function laterWindow(
  window: Window | undefined,
  alerts: readonly Alert[],
  resolvedAt?: number,
): Window | undefined {
  if (window && !window.isOpen) return window;
  const isOver = alerts.length > 0 && alerts.every(({ status }) => status === "resolved");
  if (!isOver) return window && { ...window, until: Date.now() };
  const until = resolvedAt ?? window?.until;
  return until === undefined ? undefined : { since: window?.since ?? 0, until, isOpen: false };
}

/** An alert that is suppressed, or has fired for hours, must not draw the look away from one that has just begun. */
function windowAround(alerts: readonly Alert[], now: number): Window | undefined {
  const active = alerts.filter(({ suppressed }) => !suppressed);
  const starts = (active.length > 0 ? active : alerts)
    .flatMap(({ startsAt = "" }) => Date.parse(startsAt) || [])
    .sort((a, b) => a - b);
  const newest = starts.at(-1);
  if (newest === undefined) return undefined;
  const first = starts.find((start) => start >= newest - HOUR) ?? newest;
  const isOpen = newest < now && now < newest + HOUR;
  return { since: first - HOUR, until: isOpen ? now : newest + HOUR, isOpen };
}

function timeOf(name: string, moment: Moment, now: number): number {
  const time = typeof moment === "string" ? parseMoment(moment, now) : moment.getTime();
  if (time !== undefined && Number.isFinite(time) && !ZONE_NAME.test(String(moment))) return Math.max(time, 0);
  const given = JSON.stringify(truncate(String(moment), 60));
  throw new UserFixableError(
    `Cannot read ${given} as the time for ${name}. Write an age such as 15m, or a time such as 2025-03-01T09:30:00Z.`,
  );
}

/** "2025-03-01 09:30:00 UTC". */
export const spell = (time: number | string): string =>
  `${new Date(time).toISOString().slice(0, -5).replace("T", " ")} UTC`;

/** Both ends, with the day said once where they share it. */
export function spellWindow({ since, until }: Record<"since" | "until", number | string>): string {
  const [from, to] = [spell(since), spell(until)];
  if (new Date(since).getTime() === 0) return `until ${to}`;
  return `${from.replace(" UTC", "")} to ${to.replace(from.slice(0, 11), "")}`;
}
