import { isOpen, spellWork, tasksOf } from "../../diagnosis/background/tasks.js";
import { describeRecovery, describeVerdict } from "../../diagnosis/memory/wording.js";
import { reportOf } from "../../diagnosis/report/build.js";
import { stripControls } from "../../evidence/text.js";
import { encodeEntry } from "../../journal/format.js";
import type { Journal } from "../../journal/journal.js";
import { Thread } from "../../journal/thread.js";
import { summariesOf } from "../../service/store/summaries.js";
import { oneLine } from "../../tools/display.js";
import { UserFixableError } from "../../util/errors.js";
import { printReport } from "../diagnose/terminal.js";
import type { StoreFlags } from "../options.js";
import { print, printJson, word } from "../output.js";
import { withJournal } from "../setup.js";
import { findThread, isDiagnosis } from "./find.js";
import { describeState, titleOf } from "./list.js";
import { describeUnsettled, describeWaiting } from "./pending.js";
import { findEntry, printTimeline, signed } from "./timeline.js";

interface ShowFlags extends StoreFlags {
  at?: string;
  entries?: boolean;
  evidence?: string;
}

export const showThread = (id: string, flags: ShowFlags) =>
  withJournal(flags, async (journal) => {
    const summary = await findThread(await summariesOf(journal), id);
    if (flags.evidence !== undefined) return showEvidence(journal, id, flags.evidence);
    if (flags.entries && flags.json) return printJson((await journal.read(id)).map(encodeEntry));
    const log = await journal.peek(id);
    const unsettled = describeUnsettled(id, summary.unsettled);
    if (flags.entries) {
      printTimeline(log.entries);
      return print(unsettled);
    }

    const thread = new Thread(log, flags.at === undefined ? undefined : findEntry(log.entries, flags.at).id);
    const report = isDiagnosis(thread) ? await reportOf(thread) : null;
    const approvals = await journal.approvals({ threadId: id });
    if (flags.json) return printJson({ thread: summary, report, approvals });

    const { continues, continuedIn } = summary.labels;
    const links = [continues && `Continues thread ${continues}`, continuedIn && `Continued in thread ${continuedIn}`];
    print(
      [`${id}: ${describeState(summary)}`, titleOf(summary), ...links.flatMap((link) => link || []), ""].map(oneLine),
    );
    if (report) printReport(report, {});
    else printTimeline(log.entries);
    const { verdict, recovery } = summary;
    if (verdict) print(["", oneLine(`Verdict: ${describeVerdict(verdict)}`)]);
    if (recovery) print(["", oneLine(`Last check: ${describeRecovery(recovery)}. ${recovery.summary}`)]);
    const notes = thread.entries.flatMap((entry) =>
      entry.type === "note" ? oneLine(signed(entry.from, entry.text)) : [],
    );
    if (report && notes.length > 0) print(["", "Notes", ...notes.map((note) => `  - ${note}`)]);
    print(describeOpenTasks(thread));
    print([...unsettled, ...describeWaiting(approvals)]);
    const stands = summary.state === "cut_off" || (summary.state === "waiting" && approvals.length === 0);
    if (report && stands) print(["", `To continue: oncall threads resume ${word(id)}`]);
  });

function describeOpenTasks(thread: Thread): string[] {
  const open = tasksOf(thread).filter(isOpen);
  if (open.length === 0) return [];
  return [
    "",
    "Open watches and jobs",
    ...open.map((task) => `  - ${oneLine(`${task.id} ${spellWork(task)}`)}`),
    `  They run only in the process that started them. To resume a watch: oncall chat --thread ${word(thread.id)}`,
  ];
}

async function showEvidence(journal: Journal, threadId: string, id: string): Promise<void> {
  const text = await journal.readEvidence(threadId, id);
  if (text === undefined) throw new UserFixableError(`The thread has no evidence "${id}". --entries shows the ids.`);
  print([stripControls(text).replace(/\n$/, "")]);
}
