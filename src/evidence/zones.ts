import { UNIT_MS } from "./clock.js";

/** Clocks are changed on a quarter of an hour. */
const STEP = 900_000;
const MAX_CACHED = 10_000;

/** No zone is further from UTC. */
export const MAX_OFFSET_MS = 14 * 3_600_000;

const FIXED = /^(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?$/;

const formats = new Map<string, Intl.DateTimeFormat>();
const offsets = new Map<string, number>();

function formatOf(timeZone: string): Intl.DateTimeFormat {
  const format = formats.get(timeZone) ?? new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  formats.set(timeZone, format);
  return format;
}

/** A name such as Asia/Shanghai, UTC, or an offset such as +08:00. Short names are refused: to `Intl`, BST is Bangladesh. */
export function isTimeZone(name: string): boolean {
  try {
    return FIXED.test(name) || (/\/|^(?:UTC|GMT)$/i.test(name) && Boolean(formatOf(name)));
  } catch {
    return false;
  }
}

export function offsetAt(time: number, timeZone: string): number {
  const [, sign, hours = 0, minutes = 0] =
    FIXED.exec(timeZone) ?? /GMT([+−-])(\d\d):(\d\d)/.exec(formatOf(timeZone).format(time)) ?? [];
  return (sign === "-" || sign === "−" ? -60_000 : 60_000) * (Number(hours) * 60 + Number(minutes));
}

/**
 * How far ahead of UTC the clocks of `timeZone` were when they showed `clock`, which is that reading taken for UTC.
 * A reading that occurs twice, as when summer time ends, is taken for the first.
 */
export function offsetOfClock(clock: number, timeZone: string): number {
  const key = `${timeZone} ${Math.floor(clock / STEP)}`;
  const known = offsets.get(key);
  if (known !== undefined) return known;
  const candidates = [offsetAt(clock - UNIT_MS.d, timeZone), offsetAt(clock + UNIT_MS.d, timeZone)] as const;
  const offset = candidates.find((one) => offsetAt(clock - one, timeZone) === one) ?? candidates[0];
  if (offsets.size >= MAX_CACHED) offsets.clear();
  offsets.set(key, offset);
  return offset;
}
