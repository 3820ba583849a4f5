import { optionsOf } from "../../diagnosis/configured.js";
import { createDiagnoser } from "../../diagnosis/diagnoser.js";
import { lastRunOf } from "../../diagnosis/state.js";
import { UserFixableError } from "../../errors.js";
import { type Journal, noSuchThread } from "../../journal/journal.js";
import { Thread } from "../../journal/thread.js";
import type { Settings } from "../../settings/load.js";
import { readSources } from "../diagnose/input.js";
import { printReport } from "../diagnose/print.js";
import { startProgress } from "../diagnose/progress.js";
import { surveyTools } from "../inspect/tools.js";
import { withInterrupts } from "../interrupts.js";
import { print, printProblem } from "../output.js";
import { settingsOf } from "../settings.js";
import { withStore } from "../store.js";
import type { ResumeFlags } from "./options.js";
import { describeWaiting } from "./waiting.js";

/** Other agents keep threads in a journal too, and only their own programs have their tools. */
export const isDiagnosis = ({ values }: Thread) => "incident" in values;

export async function resumeThread(threadId: string, flags: ResumeFlags): Promise<void> {
  const settings = settingsOf(flags);
  await withStore(settings, async (journal) => {
    if (!(await journal.thread(threadId))) throw noSuchThread(threadId);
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
  await checkTools(thread, settings);
  const sources = flags.from ? await readSources(flags.from) : settings.sources;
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
      if (decide && !(await progress.whilePaused(decide))) return undefined;
      return await diagnoser.resume({ threadId: thread.id, signal });
    } finally {
      await diagnoser.close();
    }
  }).finally(progress.stop);
  if (!report) return;
  printReport(report, flags);
  print(describeWaiting(await journal.approvals({ threadId: thread.id })), process.stderr);
}

/** In a folder with another config, or with its server down, the run would close an approved call as one of no tool. */
async function checkTools({ progress }: Thread, settings: Settings): Promise<void> {
  const { approvals } = progress.run.round;
  if (approvals.length === 0) return;
  const { profiles, down } = await surveyTools(settings);
  const missing = approvals.find(({ call }) => !profiles.some(({ name }) => name === call.name));
  if (!missing) return;
  const reasons = down.map(({ server, reason }) => ` ${server} is down: ${reason}`).join("");
  throw new UserFixableError(
    `The thread waits to call ${missing.call.name}, which ${settings.file ?? "the default setup"} does not offer, so nothing was changed. Name the run's config with --config, or decide with --no-resume.${reasons}`,
  );
}
