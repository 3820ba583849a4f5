import { diagnosisOf } from "../../diagnosis/memory/diagnosis.js";
import { type GivenVerdict, giveVerdict } from "../../diagnosis/memory/verdict.js";
import { redact } from "../../evidence/redact.js";
import type { Verdict } from "../../journal/aftermath.js";
import type { Journal } from "../../journal/journal.js";
import { oneLine } from "../../tools/display.js";
import type { Outbox } from "../chat/outbox.js";
import { fingerprint } from "../signatures.js";
import type { WorkStore } from "../store/work-store.js";

interface Parts {
  journal: Journal;
  store: WorkStore;
  outbox: Outbox;
}

/** Records a verdict, shows it in chat, and returns the one that holds. The same verdict twice in a row is stored once. */
export async function judgeThread(
  { journal, store, outbox }: Parts,
  threadId: string,
  given: GivenVerdict,
): Promise<Verdict> {
  const wordsOf = ({ verdict, suspect, cause, fix, by }: GivenVerdict) =>
    fingerprint([verdict, suspect, cause, fix, by].map((text = "") => oneLine(redact(text))));
  const known = (await journal.thread(threadId))?.verdict;
  if (known && wordsOf(known) === wordsOf(given)) {
    // The same words on a later report that names another suspect are a new verdict.
    const latest = await diagnosisOf(await journal.peek(threadId));
    if (known.judged?.suspect === latest?.report.suspects[0]?.name) return known;
  }
  // Two deliveries at the same moment revise the same verdict, and so meet on one id.
  const id = `verdict-${given.id === undefined ? fingerprint(known?.at, wordsOf(given)) : fingerprint(given.id)}`;
  const verdict = await giveVerdict(journal, threadId, { ...given, id });
  await store.change(threadId, async (thread) => {
    // A worker that was just leaving the thread has not seen the verdict in its inbox.
    if (!thread.labels.continuedIn) await thread.mark({ open: 1 });
    await outbox.refreshReports(thread);
  });
  return (await journal.thread(threadId))?.verdict ?? verdict;
}
