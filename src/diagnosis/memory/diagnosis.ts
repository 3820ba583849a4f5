import type { Verdict } from "../../journal/aftermath.js";
import type { ThreadLog } from "../../journal/store.js";
import { Thread } from "../../journal/thread.js";
import { type Findings, findingsOf } from "../first-look/findings.js";
import { FIRST_LOOK } from "../first-look/gather.js";
import { reportOf } from "../report/build.js";
import type { Report } from "../report/report.js";
import { sourceTextsOf } from "../source-texts.js";
import { type FirstLook, type Incident, lastRunOf } from "../state.js";

/** The run of a thread that a verdict, a postmortem and a score speak of. */
export interface Diagnosis {
  /** The thread as that run left it. */
  thread: Thread;
  report: Report;
  incident: Incident;
  firstLook: FirstLook;
}

/**
 * The last run that named a suspect, since a later question or a look after the recovery does not undo it. If none
 * did, the last that got as far as a first look. With a `verdict`, it is the run that was judged, on its branch.
 */
export async function diagnosisOf(log: ThreadLog, verdict?: Verdict): Promise<Diagnosis | undefined> {
  const judgedAt = log.entries.findLast((entry) => entry.type === "verdict" && entry.verdict.at === verdict?.at);
  const { entries } = new Thread(log, judgedAt?.id);
  const ends = entries.filter((_, index) => (entries[index + 1]?.type ?? "run_started") === "run_started");
  let latest: Diagnosis | undefined;
  for (const end of ends.reverse()) {
    const thread = new Thread(log, end.id);
    const { incident, firstLook } = lastRunOf(thread);
    if (!firstLook) continue;
    const diagnosis = { thread, report: await reportOf(thread), incident, firstLook };
    const [first] = diagnosis.report.suspects;
    if (first && first.name === (verdict?.judged?.suspect ?? first.name)) return diagnosis;
    latest ??= diagnosis;
  }
  return latest;
}

/** What a list shows as the thread's suspect after `report`. A plain answer or a later all-clear does not undo it. */
export async function suspectAfter(report: Report, readLog: () => ThreadLog | Promise<ThreadLog>) {
  return (report.suspects[0] ?? (await diagnosisOf(await readLog()))?.report.suspects[0])?.name;
}

/** The entries of the run that took the first look, without its follow-ups. */
export function firstRunOf({ thread }: Diagnosis) {
  const { inquiry } = lastRunOf(thread);
  const next = inquiry.findIndex(({ type }, index) => index > 0 && type === "run_started");
  return next < 0 ? inquiry : inquiry.slice(0, next);
}

/** What today's rules find in the evidence that the first look read. */
export async function analyseAgain(diagnosis: Diagnosis): Promise<Findings> {
  const { entries, roles, incident } = lastRunOf({ entries: firstRunOf(diagnosis) });
  const looked = entries.filter((entry) => entry.type === "tool_result" && entry.by === FIRST_LOOK);
  return findingsOf(await sourceTextsOf(diagnosis.thread, looked, roles), incident);
}
