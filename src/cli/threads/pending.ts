import type { Report } from "../../diagnosis/report/report.js";
import { describeAction, spellCall } from "../../diagnosis/report/wording.js";
import { spell } from "../../diagnosis/window.js";
import { redact } from "../../evidence/redact.js";
import type { ApprovalEnding } from "../../journal/approvals.js";
import type { Approval, Settlement } from "../../journal/entries.js";
import { oneLine } from "../../tools/display.js";
import { word } from "../output.js";

interface Write {
  id: string;
  tool: string;
  args: unknown;
  at?: number;
}

export const unsettledIn = ({ actions }: Report): Write[] =>
  actions.flatMap(({ status, writeId, tool, args }) =>
    status === "unknown" && writeId ? { id: writeId, tool, args } : [],
  );

export const spellWrite = ({ tool, args, at }: Write) =>
  `${redact(spellCall(tool, args))}${at === undefined ? "" : `, started ${spell(at)}`}`;

/** Each command names its write, so that one that is pasted later cannot settle another. */
export const describeUnsettled = (threadId: string, writes: readonly Write[] = []): string[] =>
  writes.flatMap((write) => {
    const command = `oncall threads settle ${word(threadId)} --write ${word(write.id)}`;
    return [
      "",
      "Outcome unknown",
      `  ${spellWrite(write)}`,
      "  Check whether it took effect, and say which:",
      `  ${command} --happened`,
      `  ${command} --did-not-happen`,
    ];
  });

/** After a write, the command that says whether it has helped. */
export const describeCheck = ({ threadId, actions, suspects }: Report): string[] =>
  suspects.length > 0 && actions.some(({ status }) => status === "done")
    ? ["", "In a minute, see whether that has helped:", `  oncall threads check ${word(threadId)}`]
    : [];

/** The call is never shortened: whoever approves it must see all of it. */
export function describeApproval({ id, call, reason, expiresAt }: Approval): string[] {
  const expiry = Number.isNaN(new Date(expiresAt).getTime()) ? "Never expires." : `Expires ${spell(expiresAt)}.`;
  return [
    `  ${spellCall(call.name, call.args)}`,
    `  ${oneLine(reason)} ${expiry}`,
    `  oncall approvals approve ${word(id)}`,
  ];
}

export const describeWaiting = (approvals: readonly Approval[]) =>
  approvals.flatMap((approval) => ["", "Waiting for approval", ...describeApproval(approval)]);

/** Lets `describeAction` word an outcome for a line that names the call itself. */
const ANY_CALL = { tool: "", args: {} };

export const describeEnding = ({ outcome, reason }: ApprovalEnding): string =>
  outcome === "approved" ? outcome : describeAction({ ...ANY_CALL, status: "denied", approval: outcome, reason });

export const describeSettlement = ({ happened, by }: Settlement): string =>
  describeAction({ ...ANY_CALL, status: happened ? "done" : "failed", settled: { by } });
