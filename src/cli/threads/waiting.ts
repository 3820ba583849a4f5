import { spellCall } from "../../diagnosis/report/wording.js";
import { spell } from "../../diagnosis/window.js";
import type { Approval } from "../../journal/entries.js";
import { oneLine } from "../../tools/display.js";
import { word } from "../output.js";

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
