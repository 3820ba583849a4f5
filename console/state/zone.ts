import { offsetAt as offsetIn } from "../../src/evidence/zones.js";

/** The zone in which every time is spelt. UTC is the default, as reports and most logs are in it. */
let zone = "UTC";

export const shownZone = (): string => zone;

export function showZone(name: string): void {
  zone = name;
}

/** How far the shown zone's clocks are ahead of UTC at this time, in milliseconds. */
export const offsetAt = (at: number): number => (zone === "UTC" ? 0 : offsetIn(at, zone));

/** "UTC", "UTC+8" or "UTC-3:30". An offset cannot be mistaken, as "CST" can. */
export function spellZone(at: number): string {
  const minutes = offsetAt(at) / 60_000;
  if (minutes === 0) return "UTC";
  const [hours, rest] = [Math.floor(Math.abs(minutes) / 60), Math.abs(minutes) % 60];
  return `UTC${minutes > 0 ? "+" : "-"}${hours}${rest > 0 ? `:${String(rest).padStart(2, "0")}` : ""}`;
}

/** What the shown zone's clocks read, as "2026-03-01 09:25:00.000". */
export const wallClock = (at: number): string =>
  new Date(at + offsetAt(at)).toISOString().replace("T", " ").slice(0, -1);

const DAY = 86_400_000;
const TIMES =
  /"[^"]*"|(?<![\w:.])(?:(\d{4}-\d\d-\d\d)[ T])?((?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d)?)(?:\.\d+)?( UTC|Z)?(?![\w+-]|:\S| UTC)/g;
/** A bare "to" may lead to a port or a ratio, so it counts only as the end of a range. */
const BEFORE_A_TIME = /(?:\b(?:at|since|from|by|until)|\d:\d\d(?: UTC)? to) $/;

/**
 * Puts the UTC times of a sentence in the shown zone, but none between quotation marks. A time with no date is taken for
 * the one nearest to `near`, and one with no zone is left alone unless `isAllUtc`.
 */
export function inShownZone(text: string, near: number, isAllUtc: boolean): string {
  if (zone === "UTC") return text;
  return text.replace(TIMES, (whole, date?: string, clock?: string, utc?: string, index = 0) => {
    if (!clock || !(utc || (isAllUtc && BEFORE_A_TIME.test(text.slice(0, index))))) return whole;
    const given = Date.parse(`${date ?? new Date(near).toISOString().slice(0, 10)}T${clock}Z`);
    if (Number.isNaN(given)) return whole;
    const at = date ? given : given - Math.round((given - near) / DAY) * DAY;
    return `${wallClock(at).slice(date ? 0 : 11, 11 + clock.length)} ${spellZone(at)}`;
  });
}
