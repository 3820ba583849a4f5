import { UNIT_MS } from "../../evidence/clock.js";
import { parseWindow, type TimeRange, timeInput, withBaseline } from "../shared/times.js";
import type { Incident } from "../source.js";

/** The window and the day before it, because a deploy in the window may bring a commit that is hours old. */
export const withLeadUp = (incident: Incident) => withBaseline(incident, UNIT_MS.d / UNIT_MS.m);

export const rangeInput = {
  since: timeInput.describe("How long ago, as 2h or 7d, or an ISO time. Default: a day before until."),
  until: timeInput.describe("Default: now."),
};

export function parseRange(times: Parameters<typeof parseWindow>[0]): TimeRange {
  const { start, end } = parseWindow(times);
  return { start: times.since ? start : end - UNIT_MS.d, end };
}
