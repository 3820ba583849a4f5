export const UNIT_MS = { s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

const PART =
  /(\d{1,9}(?:\.\d{1,9})?) ?(?:(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:ours?|rs?)?|(d)(?:ays?)?|(w)(?:eeks?)?) ?/gy;
/** Grafana means a month by it, and others a minute. */
const CAPITAL_M = /\d ?M(?![a-zA-Z])/;

/** The milliseconds of `15m`, `1h30m` or `2 days`. */
export function parseDuration(text: string): number | undefined {
  if (CAPITAL_M.test(text)) return undefined;
  const parts = [...text.toLowerCase().matchAll(PART)];
  if (parts.length === 0 || parts.map(([part]) => part).join("").length < text.length) return undefined;
  const lengths = parts.map(([, count, ...unit]) => Number(count) * UNIT_MS[unit.join("") as keyof typeof UNIT_MS]);
  return Math.round(lengths.reduce((sum, ms) => sum + ms));
}

/** How many milliseconds ago `15m`, `-15m`, `now-15m`, `2 hours ago` or `now` is. */
export const parseAge = (text: string): number | undefined =>
  /^now$/i.test(text) ? 0 : parseDuration(text.replace(/^(?:now ?)?- ?| ?ago$/gi, ""));

/** In its two largest units, as `3d4h` or `45s`. */
export function formatDuration(ms: number): string {
  const { d, h, m, s } = UNIT_MS;
  const parts = Object.entries({ d: ms / d, h: (ms % d) / h, m: (ms % h) / m, s: (ms % m) / s });
  const first = parts.findIndex(([, count]) => count >= 1);
  const shown = first < 0 ? [] : parts.slice(first, first + 2).filter(([, count]) => count >= 1);
  return shown.map(([unit, count]) => Math.floor(count) + unit).join("") || "0s";
}
