import { z } from "zod";
import { LlmRecoverableError } from "../../../errors.js";
import { truncate } from "../../../evidence/text.js";
import { parseTime } from "../../../evidence/time.js";

/** Epoch milliseconds. */
export interface Window {
  start: number;
  end: number;
}

const UNIT_MS = { s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const PART =
  /(\d{1,9}(?:\.\d{1,3})?) ?(?:(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:ours?|rs?)?|(d)(?:ays?)?|(w)(?:eeks?)?) ?/gy;

export const timeInput = z.string().max(64).optional();

/** The milliseconds of `15m`, `1h30m` or `2 days`. */
export function parseDuration(text: string): number | undefined {
  const parts = [...text.toLowerCase().matchAll(PART)];
  if (parts.length === 0 || parts.map(([part]) => part).join("").length < text.length) return undefined;
  const lengths = parts.map(([, count, ...unit]) => Number(count) * UNIT_MS[unit.join("") as keyof typeof UNIT_MS]);
  return Math.round(lengths.reduce((sum, ms) => sum + ms));
}

/** `text` is a date and time, Unix time, `now`, or how long ago. `name` is the argument that holds it. */
function parseMoment(name: string, text: string, now: number): number {
  const plain = text.trim();
  const ago = /^now$/i.test(plain) ? 0 : parseDuration(plain.replace(/^(?:now ?)?- ?| ago$/gi, ""));
  const time = ago === undefined ? parseTime(plain, now) : now - ago;
  if (time !== undefined && time >= 0) return time;
  throw new LlmRecoverableError(
    `${name} cannot be ${JSON.stringify(truncate(text, 64))}. Write how long ago, as 15m, 2h or 7d, or a time, as ${formatTime(now)}.`,
  );
}

/** It ends now unless `until` says otherwise, and lasts an hour unless `since` does. */
export function parseWindow({ since, until }: { since?: string | undefined; until?: string | undefined }): Window {
  const now = Date.now();
  const end = until ? parseMoment("until", until, now) : now;
  const start = since ? parseMoment("since", since, now) : end - UNIT_MS.h;
  if (start <= end) return { start, end };
  throw new LlmRecoverableError(
    `since (${formatTime(start)}) must be before until (${formatTime(end)}). A time such as 15m counts back from now.`,
  );
}

export const formatTime = (ms: number) => new Date(ms).toISOString().replace(/\.\d+Z$/, "Z");

export const describeWindow = ({ start, end }: Window) => `from ${formatTime(start)} to ${formatTime(end)}`;

/** In its two largest units, as `3d4h` or `45s`. */
export function formatDuration(ms: number): string {
  const { d, h, m, s } = UNIT_MS;
  const parts = Object.entries({ d: ms / d, h: (ms % d) / h, m: (ms % h) / m, s: (ms % m) / s });
  const first = parts.findIndex(([, count]) => count >= 1);
  const shown = first < 0 ? [] : parts.slice(first, first + 2).filter(([, count]) => count >= 1);
  return shown.map(([unit, count]) => Math.floor(count) + unit).join("") || "0s";
}
