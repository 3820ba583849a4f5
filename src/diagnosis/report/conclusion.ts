import type { Finding } from "../../analysis/analyse.js";
import { whenOf } from "../../analysis/changes.js";
import type { Citation } from "../../analysis/document.js";
import { countOf } from "../../evidence/text.js";
import type { Findings } from "../first-look/findings.js";
import type { Incident, RunRecord } from "../state.js";
import { CHANGES_UNSEEN, type Claim, type Quote, type Report } from "./report.js";

export type Conclusion = Pick<
  Report,
  "summary" | "answer" | "onset" | "changes" | "alsoWrong" | "suspects" | "ruledOut" | "nextSteps"
>;

export const MAX_CLAIMS = 10;

/** What the checks found, as a report says it. */
export function concludeFromChecks(findings: Findings, record: RunRecord): Conclusion {
  const { suspects, ruledOut, changes, nextSteps } = findings;
  const runbook = record.firstLook?.runbook;
  const onset = suspects[0]?.onset;
  const checks = (runbook?.checks ?? []).map((check) => `Runbook ${runbook?.name}: ${check}`);
  return {
    summary: [...summarize(findings, record), ...checks].join("\n"),
    ...(onset !== undefined && { onset: new Date(onset).toISOString() }),
    suspects: suspects.slice(0, MAX_CLAIMS).map(toClaim),
    changes: changes.map(toChange),
    alsoWrong: findings.alsoWrong.slice(0, MAX_CLAIMS).map(toClaim),
    ruledOut: ruledOut.slice(0, MAX_CLAIMS).map(toClaim),
    nextSteps: [
      ...nextSteps,
      ...(runbook ? [`Follow the runbook ${runbook.path ?? runbook.name}.`, ...(runbook.steps ?? [])] : []),
    ],
  };
}

function summarize(findings: Findings, { incident }: RunRecord): string[] {
  const { headline, suspects, read } = findings;
  const [first, ...others] = suspects;
  const firing = firingIn(incident);
  const sources = countOf(read.length, "source");
  if (!first) return [`Nothing stands out in ${sources}${firing ? `, though ${firing.name} is firing` : ""}.`];
  const rivals = others.length > 0 ? `, ahead of ${countOf(others.length, "other suspect")}` : "";
  // Findings of format 1 have no headline, and do not say whether they could see changes.
  if (!headline)
    return [`${firing ? `${firing.name} is firing. ` : ""}${first.name} stands out in ${sources}${rivals}.`];
  const context = [firing && `${firing.name} is firing.`, sayUnchanged(findings)];
  return [headline, context.filter(Boolean).join(" ")].filter(Boolean);
}

/** Says that no change was found, or that none could be seen. Empty if the checks know of a change. */
export function sayUnchanged({ changes, seesChanges }: Findings): string {
  if (changes.some(({ isRestart }) => !isRestart)) return "";
  if (seesChanges && changes.length > 0) return "No change was found, other than restarts.";
  return seesChanges ? "No change was found." : CHANGES_UNSEEN;
}

export const firingIn = ({ alerts }: Incident) =>
  alerts.find(({ status, suppressed }) => status === "firing" && !suppressed);

/** Code cut or computed these quotes from the evidence itself. */
const toQuote = (citation: Citation): Quote => ({ ...citation, verified: true });

const toClaim = ({ kinds, onset, evidence, ...claim }: Finding): Claim => ({
  ...claim,
  evidence: evidence.map(toQuote),
});

function toChange(change: Findings["changes"][number]): Report["changes"][number] {
  const { entity, summary, diff, evidence } = change;
  return { at: whenOf(change), entity, summary, diff, evidence: evidence.map(toQuote) };
}
