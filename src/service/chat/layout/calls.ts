import { describeAction, spellCall } from "../../../diagnosis/report/wording.js";
import { redact } from "../../../evidence/redact.js";
import { truncate } from "../../../evidence/text.js";
import type { ApprovalMessage, WriteMessage } from "../chat.js";
import { type Button, type Detail, type Layout, type Line, NAME_CHARS, oneLine, spellMinute } from "./parts.js";

const OUTCOMES = { approved: "Approved", rejected: "Rejected", expired: "Expired", withdrawn: "Withdrawn" } as const;

export function layOutApproval(message: ApprovalMessage, { chars, callChars }: Detail): Layout {
  const { threadId, approvalId, tool, args, settled } = message;
  const exact = spellCall(tool, args);
  const masked = redact(exact);
  const shown = truncate(masked, callChars);
  const title = `${settled ? OUTCOMES[settled.outcome] : "Approval needed"}: ${oneLine(tool, NAME_CHARS)}`;
  const lines: Line[] = [
    { style: "call", text: shown },
    { style: "text", text: oneLine(redact(message.reason), chars) },
  ];
  if (settled) {
    const { outcome, reason } = settled;
    const by = oneLine(settled.by ?? "", NAME_CHARS);
    if (by) lines.push({ style: "verdict", text: `${OUTCOMES[outcome]} by `, by });
    if (outcome !== "approved" && (outcome !== "rejected" || reason)) {
      const why = describeAction({ tool, args, status: "denied", approval: outcome, reason });
      lines.push({ style: "text", text: oneLine(redact(`Outcome: ${why}`), chars * 2) });
    }
    return { title, tone: "neutral", preview: title, lines, buttons: [] };
  }

  const buttons: Button[] = [{ label: "Reject", style: "danger", click: { threadId, approvalId, decision: "reject" } }];
  if (shown === exact) {
    buttons.unshift({ label: "Approve", style: "primary", click: { threadId, approvalId, decision: "approve" } });
  } else {
    const why = masked === exact ? "is too long to show whole" : "holds a credential, which is hidden";
    lines.push({ style: "heading", text: `This call ${why}. Approve it in the console or with oncall approvals.` });
  }
  lines.push({ style: "aside", text: `Expires at ${spellMinute(message.expiresAt)}` });
  return { title, tone: "caution", preview: title, lines, buttons };
}

const PLEASE_CHECK =
  "This call gave no result, so it may or may not have taken effect. Check, and say which. Until then, writes on this thread need approval.";

export function layOutWrite(
  { threadId, writeId, tool, args, startedAt, settled }: WriteMessage,
  detail: Detail,
): Layout {
  const title = `${settled ? "Settled" : "Outcome unknown"}: ${oneLine(tool, NAME_CHARS)}`;
  const lines: Line[] = [
    { style: "call", text: truncate(redact(spellCall(tool, args)), detail.callChars) },
    { style: "aside", text: `Started at ${spellMinute(startedAt)}` },
  ];
  if (settled) {
    const text = `It ${settled.happened ? "took" : "did not take"} effect, says `;
    lines.push({ style: "verdict", text, by: oneLine(settled.by ?? "", NAME_CHARS) || "a person" });
    return { title, tone: "neutral", preview: title, lines, buttons: [] };
  }
  // Neither answer is the safe one, so neither button stands out.
  const buttons = [
    { label: "It happened", click: { threadId, writeId, happened: true } },
    { label: "It did not happen", click: { threadId, writeId, happened: false } },
  ];
  return { title, tone: "alarm", preview: title, lines: [...lines, { style: "text", text: PLEASE_CHECK }], buttons };
}
