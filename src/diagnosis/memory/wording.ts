import type { RecoveryCheck, Verdict } from "../../journal/aftermath.js";
import { spell } from "../window.js";

/** In one line. It can hold a person's words. */
export function describeVerdict({ verdict, suspect, cause, fix, by }: Verdict): string {
  const said = [suspect && `suspect: ${suspect}`, cause && `cause: ${cause}`, fix && `fix: ${fix}`].filter(Boolean);
  return [`${verdict}, says ${by ?? "a person"}`, ...said].join("; ");
}

export function describeRecovery({ outcome, recoveredAt }: RecoveryCheck): string {
  if (outcome === "recovered") return recoveredAt === undefined ? "recovered" : `recovered at ${spell(recoveredAt)}`;
  return outcome === "still_failing" ? "still failing" : "cannot tell whether it has recovered";
}
