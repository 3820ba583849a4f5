import { spellCall } from "../../diagnosis/report/wording.js";
import { spell } from "../../diagnosis/window.js";
import { stripControls } from "../../evidence/text.js";
import type { Approval } from "../../journal/entries.js";
import { oneLine } from "../output.js";

/** Stored text as one line that a terminal shows as it is. */
export const plain = (text: string) => oneLine(stripControls(text));

export const print = (lines: readonly string[], to: NodeJS.WriteStream = process.stdout) =>
  void to.write(lines.map((line) => `${line}\n`).join(""));

/** JSON escapes most control characters, but not all that a terminal obeys. */
export function printJson(value: unknown): void {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  print([JSON.stringify(value, null, 2).replace(/[\x7f-\x9f\p{Bidi_Control}]/gu, escaped)]);
}

export function printTable(rows: readonly (readonly string[])[]): void {
  const cells = rows.map((row) => row.map(plain));
  const widths = cells[0]?.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  print(
    cells.map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths?.[column] ?? 0))
        .join("  ")
        .trimEnd(),
    ),
  );
}

/** `text` as one word of a command that the user may paste. */
export const word = (text: string) => (/^[\w.:@/-]+$/.test(text) ? text : `'${plain(text).replaceAll("'", "'\\''")}'`);

/** The call is never shortened: whoever approves it must see all of it. */
export function describeApproval({ id, call, reason, expiresAt }: Approval): string[] {
  const expiry = Number.isNaN(new Date(expiresAt).getTime()) ? "Never expires." : `Expires ${spell(expiresAt)}.`;
  return [
    `  ${spellCall(call.name, call.args)}`,
    `  ${plain(reason)} ${expiry}`,
    `  oncall approvals approve ${word(id)}`,
  ];
}

export const describeWaiting = (approvals: readonly Approval[]) =>
  approvals.flatMap((approval) => ["", "Waiting for approval", ...describeApproval(approval)]);
