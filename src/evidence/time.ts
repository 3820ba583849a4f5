import { UNIT_MS } from "./clock.js";
import { monthNamed } from "./months.js";
import { offsetOfClock } from "./zones.js";

/** A time as it was written. */
export interface FoundTime {
  /** Epoch milliseconds. */
  time: number;
  /** How far ahead of UTC it was written, in milliseconds. */
  offset: number;
  /** It names no zone, or an ambiguous one such as CST. */
  isLocal?: true;
}

const MONTH = String.raw`(?<![\p{L}\p{M}])(?<name>[\p{L}\p{M}]{3,12})\.?`;
// Names that stand for one offset only. Any other, such as CST, counts as no zone.
const ZONES: Readonly<Record<string, number>> = {
  Z: 0,
  UTC: 0,
  GMT: 0,
  PST: -8,
  PDT: -7,
  MST: -7,
  MDT: -6,
  CDT: -5,
  EST: -5,
  EDT: -4,
  CET: 1,
  CEST: 2,
  EET: 2,
  EEST: 3,
  HKT: 8,
  SGT: 8,
  JST: 9,
  KST: 9,
};

const CLOCK =
  /(?<!\d)(\d\d?):(\d\d?)(?::(\d\d?)(?:[.,:](\d{1,9}))?)?(?!\d)(?: ?([AaPp])[Mm]\b)?(?:(?: ?(?:GMT|UTC))? ?([+-])([01]\d):?([0-5]\d)?(?!\d)| ?([Zz]|[A-Z]{3,4})\b)?(?: (20\d\d|19\d\d)\b)?/g;

/** Each ends where the clock starts. Spellings with a year come first. */
const DATES = [
  String.raw`(?<year>\d{4})[-/.年](?<month>\d\d?)[-/.月](?<day>\d\d?)日?`,
  String.raw`(?<day>\d\d?)(?:[-/ ]|\. | de )${MONTH}(?:[-/ ]|, | de )(?<year>\d{4}|\d\d)`,
  String.raw`${MONTH} +(?<day>\d\d?),? (?<year>\d{4})`,
  String.raw`(?<year>\d{4})[- ]${MONTH}[- ]+(?<day>\d\d?)`,
  String.raw`(?<month>0?\d|1[0-2])/(?<day>\d\d?)/(?<year>\d{4})`,
  String.raw`(?<day>\d\d?)[-/.](?<month>\d\d?)[-/.](?<year>\d{4})`,
  String.raw`(?<year>(?:19|20)?\d\d)(?<month>[01]\d)(?<day>[0-3]\d)`,
  String.raw`(?<year>\d\d)[-/](?<month>\d\d)[-/](?<day>\d\d)`,
  String.raw`${MONTH} +(?<day>\d\d?)`,
  String.raw`(?<day>\d\d?) ${MONTH}`,
  String.raw`(?<month>\d\d?)[月월] *(?<day>\d\d?)[日일]?`,
  String.raw`Thg (?<month>\d\d?) +(?<day>\d\d?)`,
  String.raw`(?:\b[IWEF])?(?<month>[01]\d)[-/.]?(?<day>[0-3]\d)`,
].map((date) => new RegExp(String.raw`(?<!\d)${date}(?:[T_:@-]|,? +(?:[-@] |at )?|)$`, "iu"));

const COLONLESS =
  /(?<!\d)((?:19|20)?\d\d-?[01]\d-?[0-3]\d)[T _-]([0-2]\d)[.-]?([0-5]\d)[.-]?([0-5]\d(?!\d)(?:(?:\.\d+)?Z)?)/;
const EPOCH = /(?<![\w.:/-])([12]\d{9})(?:\.(\d{1,9})|(\d{3}|\d{6}|\d{9}))?(?![\w.-])/;

/**
 * The first time in `text`, in epoch milliseconds: ISO 8601, RFC 2822, syslog, klog, access-log, Unix time and more.
 * A time with no zone is read in `timeZone`, or else as UTC, and 1/2/2025 as January. One with no year gets the year that
 * puts it nearest to `reference`, and is unknown without one.
 */
export function parseTime(text: string, reference?: number, timeZone?: string): number | undefined {
  const trimmed = text.trim();
  const found = findTime(trimmed, reference, timeZone);
  if (found || trimmed.length > 32) return found?.time;
  const day = readDay(trimmed, reference);
  return day === undefined ? undefined : inZone(day, timeZone).time;
}

/** Like `parseTime`, but a date alone is no time. */
export function findTime(text: string, reference?: number, timeZone?: string): FoundTime | undefined {
  const found = findClock(text, reference, timeZone);
  if (found) return found;
  const start = text.slice(0, 80);
  const [, date, ...clock] = COLONLESS.exec(start) ?? [];
  if (date) return findClock(`${date} ${clock.join(":")}`, reference, timeZone);
  const [, seconds, fraction, digits] = EPOCH.exec(start) ?? [];
  return seconds ? { time: Number(seconds) * 1000 + milliseconds(fraction ?? digits), offset: 0 } : undefined;
}

function findClock(text: string, reference: number | undefined, timeZone: string | undefined): FoundTime | undefined {
  CLOCK.lastIndex = 0;
  for (let tries = 0; tries < 4; tries++) {
    const match = CLOCK.exec(text);
    if (!match) return undefined;
    const [, hours, minutes, seconds, fraction, half, sign, zoneHours, zoneMinutes, zone, year] = match;
    const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === "p" ? 12 : 0) : Number(hours);
    if (hour > 24 || Number(minutes) > 59 || Number(seconds) > 60) continue;
    const day = readDayCached(text.slice(Math.max(0, match.index - 24), match.index), reference, year);
    if (day === undefined) continue;
    const sinceMidnight = ((hour * 60 + Number(minutes)) * 60 + Number(seconds ?? 0)) * 1000 + milliseconds(fraction);
    const hoursAhead = sign
      ? (sign === "-" ? -1 : 1) * (Number(zoneHours) + Number(zoneMinutes ?? 0) / 60)
      : zone && ZONES[zone.toUpperCase()];
    if (typeof hoursAhead !== "number") return inZone(day + sinceMidnight, timeZone);
    const offset = Math.round(hoursAhead * 3_600_000);
    return { time: day + sinceMidnight - offset, offset };
  }
  return undefined;
}

function inZone(clock: number, timeZone: string | undefined): FoundTime {
  const offset = timeZone ? offsetOfClock(clock, timeZone) : 0;
  return { time: clock - offset, offset, isLocal: true };
}

function milliseconds(fraction: string | undefined): number {
  return fraction ? Number(fraction.padEnd(3, "0").slice(0, 3)) : 0;
}

// Neighbouring lines of a log nearly always have the same date.
let last: { text: string; reference?: number; year?: string; day?: number } = { text: "" };

function readDayCached(text: string, reference: number | undefined, year: string | undefined): number | undefined {
  if (text !== last.text || reference !== last.reference || year !== last.year) {
    last = { text, reference, year, day: readDay(text, reference, year) };
  }
  return last.day;
}

/** Midnight of the date that `text` ends in. */
function readDay(text: string, reference: number | undefined, yearAfterClock?: string): number | undefined {
  for (const spelling of DATES) {
    const date = spelling.exec(text)?.groups;
    const month = date?.name ? monthNamed(date.name) : Number(date?.month) - 1;
    if (!date || month === undefined) continue;
    const day = Number(date.day);
    // After a date in digits, four more digits are more likely a process id than a year.
    const written = date.year ?? (date.name || /[月월]/.test(text) ? yearAfterClock : undefined);
    const year = written ? Number(written.padStart(4, "20")) : nearestYear(month, day, reference);
    const midnight = Date.UTC(year, month, day);
    return new Date(midnight).getUTCMonth() === month ? midnight : undefined;
  }
  return undefined;
}

function nearestYear(month: number, day: number, reference = Number.NaN): number {
  const year = new Date(reference).getUTCFullYear();
  return year - Math.round((Date.UTC(year, month, day) - reference) / (366 * UNIT_MS.d));
}
