import { optionsOf } from "../../diagnosis/configured.js";
import { createDiagnoser } from "../../diagnosis/diagnoser.js";
import { lastRunOf } from "../../diagnosis/state.js";
import { spell } from "../../diagnosis/window.js";
import { endingOf } from "../../journal/approvals.js";
import type { Approval } from "../../journal/entries.js";
import { Journal } from "../../journal/journal.js";
import { firstDecision } from "../../journal/sql/approvals.js";
import type { Tables } from "../../journal/sql/schema.js";
import { Thread } from "../../journal/thread.js";
import type { Settings } from "../../settings/load.js";
import { UserFixableError } from "../../util/errors.js";
import { readSources } from "../diagnose/input.js";
import { startProgress } from "../diagnose/progress.js";
import { printOutcome } from "../diagnose/terminal.js";
import { type Survey, surveyTools } from "../inspect/tools.js";
import { withInterrupts } from "../interrupts.js";
import type { ResumeFlags } from "../options.js";
import { print, printProblem, word } from "../output.js";
import { settingsOf, withStore } from "../setup.js";
import { findThread, isDiagnosis } from "./find.js";
import { describeWaiting } from "./pending.js";

export async function resumeThread(threadId: string, flags: ResumeFlags): Promise<void> {
  const settings = settingsOf(flags);
  await withStore(settings, async (journal) => {
    await findThread(journal, threadId);
    const thread = new Thread(await journal.peek(threadId));
    if (!isDiagnosis(thread))
      throw new UserFixableError("This thread is no diagnosis. Resume it in the program that began it.");
    await resume(journal, thread, { settings, flags });
  });
}

interface Resumption {
  settings: Settings;
  flags: ResumeFlags;
  /** Runs once all is ready, so that a wrong setup uses up no decision. Returns whether to go on. */
  decide?: () => Promise<boolean>;
}

/** Continues the thread and prints its report. A call that needs approval suspends it again. */
export async function resume(journal: Journal, thread: Thread, { settings, flags, decide }: Resumption): Promise<void> {
  const outage = await findOutage(thread, settings);
  if (outage) {
    // The server may be down for long, and the decision must not go with it.
    if (decide && !(await decide())) return;
    const why = await whyWait(journal, thread.id, outage);
    if (why && decide) return printProblem(why);
    if (why) throw new UserFixableError(why);
  }
  const sources = await readSources(flags, settings.sources);
  if (sources.length === 0 && lastRunOf(thread).roles.hasFiles) {
    printProblem("This run began with files. Without --from, it has only what it has read of them.");
  }
  const progress = startProgress();
  const report = await withInterrupts(async (signal) => {
    const diagnoser = await createDiagnoser({
      ...optionsOf(settings),
      sources,
      journal,
      signal,
      onEvent: progress.show,
    });
    try {
      if (decide && !outage && !(await progress.whilePaused(decide))) return undefined;
      return await diagnoser.resume({ threadId: thread.id, signal });
    } finally {
      await diagnoser.close();
    }
  }).finally(progress.stop);
  if (!report) return;
  printOutcome(report, flags);
  print(describeWaiting(await journal.approvals({ threadId: thread.id })), process.stderr);
}

interface Outage {
  /** The requests whose tool is not offered now. */
  stranded: Approval[];
  down: Survey["down"];
}

/** Looks for the tools that the thread waits to call. If one is missing with no server down, the config is wrong. */
async function findOutage({ progress }: Thread, settings: Settings): Promise<Outage | undefined> {
  const { approvals } = progress.run.round;
  if (approvals.length === 0) return undefined;
  const { profiles, down } = await surveyTools(settings);
  const stranded = approvals.filter(({ call }) => !profiles.some(({ name }) => name === call.name));
  const [first] = stranded;
  if (!first) return undefined;
  if (down.length > 0) return { stranded, down };
  throw new UserFixableError(
    `The thread waits to call ${first.call.name}, which ${settings.file ?? "the default setup"} does not offer, so nothing was changed. Name the run's config with --config, or decide with --no-resume.`,
  );
}

/** Says why the thread cannot be resumed yet, if so: the run would fail an approved call whose server is down. */
async function whyWait(journal: Journal, threadId: string, { stranded, down }: Outage) {
  const { db } = Journal.databaseOf<Tables>(journal);
  for (const { id, call, expiresAt } of stranded) {
    const decided = await firstDecision(db, id);
    if (!decided || endingOf(decided).outcome !== "approved" || Date.now() > expiresAt) continue;
    const reasons = down.map(({ server, reason }) => `${server} is down (${reason})`).join(", and ");
    const deadline = Number.isNaN(new Date(expiresAt).getTime()) ? "" : `, before it expires at ${spell(expiresAt)}`;
    return `${call.name} has not run, because ${reasons}. The approval is recorded. Resume the thread once the server is back${deadline}: oncall threads resume ${word(threadId)}`;
  }
  return undefined;
}
