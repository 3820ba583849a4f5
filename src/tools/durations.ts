import { UNIT_MS } from "../evidence/clock.js";
import { findTime, parseTime } from "../evidence/time.js";

const PART =
  /(\d{1,9}(?:\.\d{1,9})?) ?(?:(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:ours?|rs?)?|(d)(?:ays?)?|(w)(?:eeks?)?) ?/gy;
/** A capital M is refused, because Grafana means a month by it, and others a minute. */
const CAPITAL_M = /\d ?M(?![a-zA-Z])/;
export const MAX_MOMENT_CHARS = 64;
const YEAR_LAST = /(?<!\d)(\d\d?)([-/.])(\d\d?)\2(\d{2,4})(?!\d)/;
const ENDS_IN_ZONE = /\D(?<!Z|UTC|GMT|[AP]M)$/i;

/** The milliseconds of `15m`, `1h30m` or `2 days`. */
export function parseDuration(text: string): number | undefined {
  if (CAPITAL_M.test(text)) return undefined;
  const parts = [...text.toLowerCase().matchAll(PART)];
  if (parts.length === 0 || parts.map(([part]) => part).join("").length < text.length) return undefined;
  const lengths = parts.map(([, count, ...unit]) => Number(count) * UNIT_MS[unit.join("") as keyof typeof UNIT_MS]);
  return Math.round(lengths.reduce((sum, ms) => sum + ms));
}

/**
 * The epoch milliseconds of a `since` or an `until`: a date or time, Unix time, `now`, or an age such as `15m`, `now-15m`
 * or `2 hours ago`. Undefined for text that is none of these, or that could mean two times.
 */
export function parseMoment(given: string, now: number): number | undefined {
  const text = given.trim();
  if (text.length > MAX_MOMENT_CHARS) return undefined;
  const age = /^now$/i.test(text) ? 0 : parseDuration(text.replace(/^(?:now ?)?- ?| ?ago$/gi, ""));
  if (age === undefined && isAmbiguous(text, now)) return undefined;
  const time = age === undefined ? parseTime(text, now) : now - age;
  return time && Math.max(time, 0);
}

function isAmbiguous(text: string, now: number): boolean {
  // `parseTime` reads a zone that it does not know, such as CST, as UTC.
  if (ENDS_IN_ZONE.test(text) && findTime(text, now)?.offset === 0) return true;
  const [, first, , second, year = ""] = YEAR_LAST.exec(text) ?? [];
  // 01/02/2025 is in January or in February, and in 25/02/01 either end may be the year.
  return Boolean(first) && (year.length < 4 || (first !== second && Number(first) <= 12 && Number(second) <= 12));
}

/** A duration in its two largest units, as `3d4h` or `45s`. */
export function formatDuration(ms: number): string {
  const { d, h, m, s } = UNIT_MS;
  const parts = Object.entries({ d: ms / d, h: (ms % d) / h, m: (ms % h) / m, s: (ms % m) / s });
  const first = parts.findIndex(([, count]) => count >= 1);
  const shown = first < 0 ? [] : parts.slice(first, first + 2).filter(([, count]) => count >= 1);
  return shown.map(([unit, count]) => Math.floor(count) + unit).join("") || "0s";
}
