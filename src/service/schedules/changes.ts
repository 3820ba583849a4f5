import type { Findings } from "../../diagnosis/first-look/findings.js";
import type { Report } from "../../diagnosis/report/report.js";
import type { RunRecord } from "../../diagnosis/state.js";
import { fingerprint } from "../signatures.js";
import type { Case } from "../store/case.js";
import type { Db } from "../store/tables.js";

const UNCHANGED = "the first look found the same as last time";
/** A call's label holds the window that it read, which moves from run to run. */
const TIME = /\d{4}-\d\d-\d\dT[\d:.]+Z/g;

/** What must differ for a run to be news: its suspects, the kinds of pattern against each, or what it could not see. */
function signatureOf({ suspects }: Findings, blindSpots: Report["blindSpots"]): string {
  const unseen = blindSpots.map(({ source }) => source.replace(TIME, "")).filter((name) => name !== "model");
  const named = suspects.map(({ name, kinds }) => JSON.stringify([name, kinds]));
  return `${suspects.length + unseen.length > 0 ? "trouble" : "clear"}:${fingerprint(named.sort(), unseen.sort())}`;
}

const rowOf = (db: Db, threadId: string) =>
  db.selectFrom("oncall_schedules").selectAll().where("thread_id", "=", threadId).executeTakeFirst();

/** The reason not to call the model for a scheduled run, if there is one. */
export async function whyUnchanged(db: Db, { threadId, blindSpots }: Report, checks: Findings) {
  return (await rowOf(db, threadId))?.signature === signatureOf(checks, blindSpots) ? UNCHANGED : undefined;
}

/**
 * Whether chat hears of a thread's first run. A schedule's is compared with the one before, once, on its first report,
 * which is always that of its first look.
 */
export async function judgeScheduled(file: Case, { firstLook }: RunRecord, report: Report) {
  const row = file.labels.schedule && !file.labels.change ? await rowOf(file.trx, file.id) : undefined;
  if (row && firstLook) {
    const signature = signatureOf(firstLook.findings, report.basis === "checks" ? report.blindSpots : firstLook.gaps);
    const isRecovery = row.signature?.startsWith("trouble") && signature.startsWith("clear");
    await file.label({ change: row.signature === signature ? "none" : isRecovery ? "recovered" : "changed" });
    await file.trx.updateTable("oncall_schedules").set({ signature }).where("name", "=", row.name).execute();
  }
  const { change } = file.labels;
  return {
    // A blind run must never look healthy, and silence does.
    quiet: change === "none" && report.status !== "inconclusive",
    note: change === "recovered" ? "Recovered: what the last run found is gone." : undefined,
  };
}
