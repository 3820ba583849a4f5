import { escapeInJson } from "../../tools/display.js";
import type { Action, Report, SeenBefore } from "./report.js";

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

const MONTHS = "January February March April May June July August September October November December".split(" ");
const spellDay = (date: Date) => `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]} ${date.getUTCFullYear()}`;

/** What is known of an earlier incident. It can hold a person's words. */
export function describeSeen({ threadId, at, suspect, cause, fix, verdict, refuted }: SeenBefore): string {
  const seen = `Seen on ${spellDay(new Date(at))}, in thread ${threadId}`;
  if (verdict === "none") return `${seen}, which has no verdict.`;
  const found = [suspect, cause].filter(Boolean).join(": ");
  const sentences = [
    seen,
    verdict === "wrong" && `Refuted: ${refuted ? `${refuted.suspect}: ${refuted.cause}` : "its diagnosis"}`,
    found && `Confirmed then: ${found}`,
    fix && `The fix then: ${fix}`,
  ];
  return sentences.flatMap((sentence) => (sentence ? sentence.replace(/(?<![.!?。])$/, ".") : [])).join(" ");
}

/** A call exactly as it is made. What a screen would hide or reorder is spelt out. */
export const spellCall = (tool: string, args: unknown): string =>
  escapeInJson(`${tool} ${JSON.stringify(args)}`, /[\p{C}\p{Zl}\p{Zp}]/gu);
