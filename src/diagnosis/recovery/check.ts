import { findSubject } from "../../analysis/readers/alerts.js";
import { stripControls } from "../../evidence/text.js";
import type { RecoveryCheck, Verdict } from "../../journal/aftermath.js";
import type { Entry } from "../../journal/entries.js";
import type { ThreadLog } from "../../journal/store.js";
import type { Thread } from "../../journal/thread.js";
import { sumBy, unique } from "../../util/collections.js";
import { offload } from "../../util/offload.js";
import { causeOf } from "../causes.js";
import { textsToAnalyse } from "../first-look/findings.js";
import { FIRST_LOOK } from "../first-look/gather.js";
import { joinRotated, placeIn } from "../first-look/rotated.js";
import type { InternalDiagnoser } from "../internal.js";
import { maskData } from "../mask.js";
import { type Diagnosis, diagnosisOf, firstRunOf } from "../memory/diagnosis.js";
import { entityKey } from "../memory/fingerprint.js";
import { failuresOf } from "../report/blind-spots.js";
import { sourceTextsOf } from "../source-texts.js";
import { type Incident, lastRunOf } from "../state.js";
import { judgeRecovery } from "./judge.js";

export interface Occasion {
  trigger: RecoveryCheck["trigger"];
  /** When the write ended, or the alerts resolved. */
  fixedAt: number;
  /** An anomaly is over only when it has stayed away for at least this long. */
  quietMs: number;
}

export interface Checked {
  check: RecoveryCheck;
  /** The outputs that its quotes come from, by evidence id. The caller stores them with the check. */
  outputs: Map<string, string>;
  /** The diagnosis found nothing to look at, so another look would say the same. */
  isFinal: boolean;
}

export function cannotTell(trigger: Occasion["trigger"], why: string): Checked {
  const summary = `Cannot tell whether it has recovered: ${why}.`;
  const check = { at: Date.now(), outcome: "cannot_tell" as const, trigger, summary, evidence: [] };
  return { check, outputs: new Map(), isFinal: true };
}

/** Reads the sources of a thread's diagnosis again, with no model, and says whether its anomalies are over. */
export async function checkRecovery(
  diagnoser: Pick<InternalDiagnoser, "look">,
  log: ThreadLog,
  { trigger, ...times }: Occasion,
  signal?: AbortSignal,
): Promise<Checked> {
  const diagnosis = await diagnosisOf(log);
  const verdict = log.entries.findLast((entry) => entry.type === "verdict")?.verdict;
  const followed = diagnosis && whatToFollow(diagnosis, verdict);
  if (!diagnosis || !followed) return cannotTell(trigger, "the checks had found no anomaly to look at again");
  const { incident } = diagnosis;

  const now = Date.now();
  const window = incident.window && { since: incident.window.since, until: now, isOpen: true };
  const { question, alerts, runbook } = incident;
  const thread = await diagnoser.look({ question, alerts, runbook, window }, signal);
  const run = lastRunOf(thread);
  const [first, again] = [
    await readLook(diagnosis.thread, firstRunOf(diagnosis), incident),
    await readLook(thread, run.entries, run.incident),
  ];
  const chars = sumBy([...first.look.sources, ...again.look.sources], ({ text }) => text.length);
  const { evidence, ...judgement } = await offload(chars, judgeRecovery, first.look, again.look, {
    ...times,
    now,
    ...followed,
    alerts: alerts.map(({ name, labels }) => ({ name, subject: findSubject(labels) })),
    failed: failuresOf(run),
  });

  const quotes = evidence.map((citation) => placeIn(again.joined, citation));
  // The new look numbers its evidence from e1, as the thread does, so its ids get a prefix.
  const idOf = (evidenceId: string) => `r${now.toString(36)}-${evidenceId}`;
  const outputs = new Map<string, string>();
  for (const id of unique(quotes.map(({ evidenceId }) => evidenceId))) {
    outputs.set(idOf(id), (await thread.readEvidence(id)) ?? "");
  }
  const check = maskData({
    ...judgement,
    at: now,
    trigger,
    summary: stripControls(judgement.summary),
    evidence: quotes.map((quote) => ({ ...quote, evidenceId: idOf(quote.evidenceId), verified: true })),
  });
  return { check, outputs, isFinal: false };
}

/** The entity that must be well again, and those that must not go on failing. The checks' first may be another incident's. */
function whatToFollow({ incident, report, firstLook: { findings } }: Diagnosis, verdict: Verdict | undefined) {
  const { suspects } = findings;
  const find = (name = "") => suspects.find((one) => entityKey(one.name) === entityKey(name));
  const blamed = report.suspects[0]?.name;
  const judgement = verdict?.judged?.suspect === blamed ? verdict : undefined;
  const isRefuted = judgement?.verdict === "wrong";
  const isChosen = report.basis === "model" || judgement !== undefined;
  const named = find(isRefuted ? judgement.suspect : isChosen ? blamed : undefined);
  const alerted = incident.alerts.flatMap((alert) => causeOf(findings, [alert]) ?? []);
  const main = named ?? alerted[0] ?? suspects[0];
  if (!main) return undefined;
  // Where the blame was wrong and nothing says what is right, any of them may be the incident.
  const all = [main, ...alerted, ...(isRefuted && !named ? suspects : [])];
  return { suspect: main.name, affected: unique(all.flatMap(({ name, chain = [] }) => [name, ...chain])) };
}

/** What the first look of one run read. A model's own reads are left out, since no later look repeats them. */
async function readLook(thread: Thread, run: readonly Entry[], { question, window, services, ignore }: Incident) {
  const reads = run.filter((entry) => entry.type === "tool_result" && entry.by === FIRST_LOOK);
  const joined = joinRotated(
    textsToAnalyse(await sourceTextsOf(thread, reads, lastRunOf(thread).roles)),
    window?.until,
  );
  const inquiry = { question, services, ignore, since: window?.since, until: window?.until };
  return { joined, look: { sources: joined.map(({ parts, ...source }) => source), inquiry } };
}
