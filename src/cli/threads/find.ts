import { type Journal, noSuchThread } from "../../journal/journal.js";
import type { ThreadSummary } from "../../journal/summary.js";
import type { Thread } from "../../journal/thread.js";

/** Throws a UserFixableError if there is no such thread. */
export async function findThread(threads: Pick<Journal, "thread">, id: string): Promise<ThreadSummary> {
  const summary = await threads.thread(id);
  if (!summary) throw noSuchThread(id);
  return summary;
}

/** A journal may also hold other agents' threads. The command lacks their tools, so it cannot resume them. */
export const isDiagnosis = ({ values }: Thread) => "incident" in values;
