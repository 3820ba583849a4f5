import type { ThreadLog } from "../../journal/store.js";
import { Thread } from "../../journal/thread.js";
import { reportOf } from "../report/build.js";
import type { Report } from "../report/report.js";
import { type FirstLook, type Incident, lastRunOf } from "../state.js";

/** The run of a thread that a verdict, a postmortem and a handover speak of. */
export interface Diagnosis {
  report: Report;
  incident: Incident;
  firstLook: FirstLook;
}

/**
 * The last run on the current branch that named a suspect, since a later question or a look after the recovery does
 * not undo it. If none did, the last that got as far as a first look.
 */
export async function diagnosisOf(log: ThreadLog): Promise<Diagnosis | undefined> {
  const { entries } = new Thread(log);
  const ends = entries.filter((_, index) => (entries[index + 1]?.type ?? "run_started") === "run_started");
  let latest: Diagnosis | undefined;
  for (const end of ends.reverse()) {
    const thread = new Thread(log, end.id);
    const { incident, firstLook } = lastRunOf(thread);
    if (!firstLook) continue;
    const diagnosis = { report: await reportOf(thread), incident, firstLook };
    if (diagnosis.report.suspects.length > 0) return diagnosis;
    latest ??= diagnosis;
  }
  return latest;
}
