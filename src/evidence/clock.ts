export const UNIT_MS = { s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** An ISO time to the second, such as 2031-05-06T07:08:09Z. */
export const formatTime = (time: number): string => new Date(time).toISOString().replace(/\.\d+Z$/, "Z");

/** The time of day in UTC, such as 07:08:09. */
export const clockOf = (time: number): string => new Date(time).toISOString().slice(11, 19);

/** The time that an ISO text names. A report may have only an age, such as "5 minutes ago", which `Date.parse` would guess at. */
export function parseIsoTime(text = ""): number | undefined {
  const time = /^\d{4}-/.test(text) ? Date.parse(text) : Number.NaN;
  return Number.isFinite(time) ? time : undefined;
}
