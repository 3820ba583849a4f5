import { escapeInJson } from "../../tools/display.js";
import type { Action, Report } from "./report.js";

export const HEADLINES: Record<Report["status"], string> = {
  findings: "Findings",
  clear: "Nothing stands out",
  inconclusive: "Inconclusive",
};

export const headlineOf = ({ status, answer, suspects }: Report): string =>
  answer && suspects.length === 0 && status !== "inconclusive" ? "Answered" : HEADLINES[status];

const ACTION_STATES: Record<Action["status"], string> = {
  proposed: "proposed, not run",
  done: "done",
  denied: "denied",
  failed: "failed",
  unknown: "outcome unknown, so check before repeating",
};

const REFUSALS: Record<NonNullable<Action["approval"]>, string> = {
  rejected: "rejected",
  expired: "not run: nobody approved it in time",
  withdrawn: "not run: the request was withdrawn",
};

/** How a write ended or stands. It can hold a person's words. */
export function describeAction({ status, approval, reason, settled }: Action): string {
  if (settled) return `${status === "done" ? "took effect" : "did not take effect"}, says ${settled.by ?? "a person"}`;
  return `${approval ? REFUSALS[approval] : ACTION_STATES[status]}${reason ? ` (${reason})` : ""}`;
}

/** A call exactly as it is made. What a screen would hide or reorder is spelt out. */
export const spellCall = (tool: string, args: unknown): string =>
  escapeInJson(`${tool} ${JSON.stringify(args)}`, /[\p{C}\p{Zl}\p{Zp}]/gu);
