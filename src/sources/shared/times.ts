import { z } from "zod";
import { formatTime, UNIT_MS } from "../../evidence/clock.js";
import { truncate } from "../../evidence/text.js";
import { MAX_MOMENT_CHARS, parseMoment } from "../../tools/durations.js";
import { LlmRecoverableError } from "../../util/errors.js";
import type { Incident } from "../source.js";

/** Epoch milliseconds. */
export interface TimeRange {
  start: number;
  end: number;
}

export const timeInput = z.string().max(MAX_MOMENT_CHARS).optional();

export const sinceInput = timeInput.describe("How long ago, as 15m or 2h, or an ISO time.");
/** The inputs that `parseWindow` reads. */
export const windowInput = {
  since: timeInput.describe("How long ago, as 15m or 2h, or an ISO time. Default: 1h."),
  until: timeInput.describe("Default: now."),
};

function timeOf(name: string, text: string, now: number): number {
  const time = parseMoment(text, now);
  if (time !== undefined) return time;
  throw new LlmRecoverableError(
    `${name} cannot be ${JSON.stringify(truncate(text, MAX_MOMENT_CHARS))}. Write how long ago, as 15m, 2h or 7d, or a time, as ${formatTime(now)}.`,
  );
}

/** It ends now unless `until` says otherwise, and lasts an hour unless `since` does. */
export function parseWindow({ since, until }: { since?: string | undefined; until?: string | undefined }): TimeRange {
  const now = Date.now();
  const end = until ? timeOf("until", until, now) : now;
  const start = since ? timeOf("since", since, now) : end - UNIT_MS.h;
  if (start <= end) return { start, end };
  throw new LlmRecoverableError(
    `since (${formatTime(start)}) must be before until (${formatTime(end)}). A time such as 15m counts back from now.`,
  );
}

export const describeWindow = ({ start, end }: TimeRange) => `from ${formatTime(start)} to ${formatTime(end)}`;

/** The `since` and `until` that read an incident's window, and some time before it to tell what is new from what is usual. */
export function withBaseline({ window }: Incident, baselineMinutes = 15): { since: string; until?: string } {
  if (!window) return { since: `${baselineMinutes}m` };
  const start = (window.since || window.until) - baselineMinutes * UNIT_MS.m;
  const iso = (time: number) => new Date(Math.max(time, 0)).toISOString();
  return { since: iso(start), ...(!window.isOpen && { until: iso(window.until) }) };
}

/** Runs `work` with a signal that also aborts after `ms`. Unlike `within` it waits for `work`, which can then give what it has. */
export async function withSoftDeadline<Result>(
  { ms, signal, reason }: { ms: number; signal: AbortSignal; reason?: Error },
  work: (deadline: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(reason), ms);
  try {
    return await work(AbortSignal.any([signal, deadline.signal]));
  } finally {
    clearTimeout(timer);
  }
}
