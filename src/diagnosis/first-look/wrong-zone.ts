import { UNIT_MS } from "../../evidence/clock.js";
import { MAX_OFFSET_MS } from "../../evidence/zones.js";
import type { Window } from "../window.js";

/** When the lines of a log or a table were written. */
export interface Timeline {
  name: string;
  since: number;
  until: number;
  isInWindow: boolean;
  /** Its times name no zone, and nobody named one for it. */
  isLocal: boolean;
  /** It was busy up to its end, so that is about when it was captured. */
  isSteady: boolean;
  /** How far its last line is ahead of when its file was written, if that shows a zone. */
  skew: number | undefined;
  /** The times of its errors. */
  troubles(): number[];
}

const HALF_HOUR = 30 * UNIT_MS.m;
/** Logs that were captured together begin or end this close to each other. */
const TOLERANCE_MS = 2 * UNIT_MS.m;
/** No zone is further behind UTC. */
const MAX_BEHIND_MS = 12 * UNIT_MS.h;
/** The one common zone that is no whole hours from UTC. */
const INDIA_MS = 11 * HALF_HOUR;
/** Errors have risen when there are at least `least`, and `factor` times as many as before. */
const BURST = { least: 5, factor: 5 };

/** Says why a log's times may not be in UTC, as they were read, and how to mend that. */
export function findWrongZone(log: Timeline, all: readonly Timeline[], window: Window | undefined): string | undefined {
  if (!log.isLocal || log.skew === 0) return undefined;
  // Files whose names differ only in digits may be the hours of one log.
  const peers = all.filter(({ name }) => name.replace(/\d+/g, "") !== log.name.replace(/\d+/g, ""));
  const sign = log.skew
    ? `seem to be ${spellOffset(log.skew)} the time at which the file was written`
    : (offPeers(log, peers) ?? (window && offWindow(log, all, window)));
  return (
    sign &&
    `Its times name no zone and were read as UTC, but ${sign}. Name their zone, also if it is UTC, with --time-zone or with timeZone under sources in the config.`
  );
}

function offPeers(log: Timeline, peers: readonly Timeline[]): string | undefined {
  const isTrusted = (peer: Timeline) => !peer.isLocal || peer.skew === 0 || (peer.isInWindow && !log.isInWindow);
  const latest = Math.max(...peers.filter(isTrusted).map(({ until }) => until));
  for (const peer of peers) {
    const [atStart, atEnd] = [asOffset(log.since - peer.since), asOffset(log.until - peer.until)];
    const isApart = log.since > peer.until || log.until < peer.since;
    const endsAlike = log.isSteady && peer.isSteady && atEnd;
    const offset = isTrusted(peer)
      ? (peer.until === latest && endsAlike) || (isApart && !log.isInWindow && atStart)
      : !log.isInWindow && atStart === endsAlike && log.until > peer.until && atStart;
    if (offset) return `seem to be ${spellOffset(offset)} those of ${peer.name}`;
  }
  return undefined;
}

function offWindow(log: Timeline, all: readonly Timeline[], window: Window): string | undefined {
  const ahead = log.until - window.until;
  // An open window ends now, and no line is written in the future.
  const offset = ahead >= HALF_HOUR - TOLERANCE_MS && ahead <= MAX_OFFSET_MS ? ahead : log.isSteady && asOffset(ahead);
  if (window.isOpen && offset) return `seem to be ${spellOffset(offset)} the present`;
  if (log.isInWindow) return isVouchedFor(log, all) ? undefined : offWithin(log, window);
  const [after, before] = [log.since - window.until, window.since - log.until];
  if (after > 0 && after <= MAX_OFFSET_MS) return "in a zone ahead of UTC they would fall into the window";
  // Another log with no zone that fits the window shows that this one is merely quiet.
  const isQuiet = all.some(({ isLocal, isInWindow }) => isLocal && isInWindow);
  return before > 0 && before <= MAX_BEHIND_MS && !isQuiet
    ? "in a zone behind UTC they would fall into the window"
    : undefined;
}

/** Whether a log whose zone is known ends when this one does, which confirms this one's zone. */
const isVouchedFor = (log: Timeline, all: readonly Timeline[]) =>
  all.some(
    ({ isLocal, skew, until }) => (!isLocal || skew === 0) && Math.abs(until - log.until) < HALF_HOUR - TOLERANCE_MS,
  );

/** A long log has lines in the window in any zone, so only its end or its errors can show that they are the wrong ones. */
function offWithin(log: Timeline, { since, until }: Window): string | undefined {
  const troubles = log.troubles();
  const countIn = (from: number, to: number) => troubles.filter((time) => time >= from && time <= to).length;
  const inWindow = countIn(since, until);
  if (inWindow >= BURST.least && inWindow >= BURST.factor * countIn(2 * since - until, since)) return undefined;
  const offsets = Array.from(
    { length: 1 + (MAX_BEHIND_MS + MAX_OFFSET_MS) / UNIT_MS.h },
    (_, at) => at * UNIT_MS.h - MAX_BEHIND_MS,
  );
  const burst = [...offsets, INDIA_MS].find((offset) => {
    const before = countIn(2 * since - until + offset, since + offset);
    const isNew =
      countIn(since + offset, until + offset) >= Math.max(BURST.least, BURST.factor * Math.max(inWindow, before));
    return isNew && since + offset > log.since;
  });
  if (burst) return `its errors would rise in the window in a zone ${spellOffset(burst)} UTC`;
  // A log that ends on the hour was rotated then, and not captured.
  const isOnTheHour = (log.until + TOLERANCE_MS) % UNIT_MS.h < 2 * TOLERANCE_MS;
  const offset = log.isSteady && !isOnTheHour && asOffset(log.until - until);
  return offset && offset > 0 ? `seem to be ${spellOffset(offset)} the end of the window` : undefined;
}

/** The whole or half hours that `difference` is, if a zone could make it. */
function asOffset(difference: number): number | undefined {
  const offset = Math.round(difference / HALF_HOUR) * HALF_HOUR;
  const isNear = Math.abs(difference - offset) <= TOLERANCE_MS;
  return isNear && Math.abs(offset) > HALF_HOUR && Math.abs(offset) <= MAX_OFFSET_MS ? offset : undefined;
}

function spellOffset(offset: number): string {
  const hours = Math.abs(Math.round(offset / HALF_HOUR)) / 2;
  return `${hours} ${hours === 1 ? "hour" : "hours"} ${offset > 0 ? "ahead of" : "behind"}`;
}
