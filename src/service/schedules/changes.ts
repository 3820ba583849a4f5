import type { Findings } from "../../diagnosis/first-look/findings.js";
import type { Report } from "../../diagnosis/report/report.js";
import type { RunRecord } from "../../diagnosis/state.js";
import { fingerprint } from "../signatures.js";
import { Case } from "../store/case.js";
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

/** How a scheduled thread's first look compares with the one before. Judged once, and then kept as a label. */
async function changeOf(file: Case, checks: Findings, { blindSpots }: Report): Promise<string | undefined> {
  const row = file.labels.schedule && !file.labels.change ? await rowOf(file.trx, file.id) : undefined;
  if (row) {
    const signature = signatureOf(checks, blindSpots);
    const isRecovery = row.signature?.startsWith("trouble") && signature.startsWith("clear");
    await file.label({ change: row.signature === signature ? "none" : isRecovery ? "recovered" : "changed" });
    await file.trx.updateTable("oncall_schedules").set({ signature }).where("name", "=", row.name).execute();
  }
  return file.labels.change;
}

/** The reason not to call the model in a thread's first run, if that is a schedule's and has nothing new. */
export async function whyUnchanged(db: Db, firstLook: Report, checks: Findings): Promise<string | undefined> {
  if (!(await rowOf(db, firstLook.threadId))) return undefined;
  const judge = async (trx: Db) => changeOf(await Case.lock(trx, firstLook.threadId), checks, firstLook);
  return (await db.transaction().execute(judge)) === "none" ? UNCHANGED : undefined;
}

/** Whether chat hears of a thread's first run, and with what remark. */
export async function judgeScheduled(file: Case, { firstLook }: RunRecord, report: Report) {
  // With a model, `whyUnchanged` has judged it. With none, the report is the first look.
  const change = firstLook ? await changeOf(file, firstLook.findings, report) : file.labels.change;
  return {
    // A blind run must never look healthy, and silence does.
    quiet: change === "none" && report.status !== "inconclusive",
    note: change === "recovered" ? "Recovered: what the last run found is gone." : undefined,
  };
}
