import { messageOf } from "../errors.js";
import type { Entry } from "../journal/entries.js";
import { type ThreadLog, type ThreadStore, temporaryLog } from "../journal/store.js";
import { Thread } from "../journal/thread.js";

/**
 * Stands between one call of the agent and its store, or stands in for a store. It sees the thread as that call leaves
 * it, whatever another process appends next. `onRunEnd` gets the thread as it was at the end of each run.
 */
export function witness(journal: ThreadStore | undefined, onRunEnd: (thread: Thread) => void) {
  let log = temporaryLog("");
  let entries: Entry[] = [];
  /** Kept until it is stored, so that a full disk does not cost the report. */
  let unstored: ReadonlyMap<string, string> | undefined;

  const viewOf = (own: Pick<ThreadLog, "write" | "release">): ThreadLog => {
    const { threadId, base, outside, durable, waited } = log;
    const readEvidence = async (id: string) => unstored?.get(id) ?? log.readEvidence(id);
    return { threadId, base, outside, durable, waited, entries: [...entries], readEvidence, ...own };
  };
  const hasEnded = () => entries.at(-1)?.type === "run_ended";

  /** `failure` ends a run whose end could not be stored. */
  function thread(failure?: Error): Thread {
    const copy = new Thread(viewOf({ write: async () => {}, release: async () => {} }));
    if (failure) copy.append({ type: "run_ended", stopReason: "aborted", error: messageOf(failure) });
    return copy;
  }

  const store: ThreadStore = {
    async hold(threadId, signal) {
      log = journal ? await journal.hold(threadId, signal) : temporaryLog(threadId);
      entries = [...log.entries];
      return viewOf({
        async write(batch) {
          entries = entries.concat(batch.entries);
          unstored = batch.evidence;
          const stored = log.write(batch);
          if (hasEnded()) await stored.finally(() => onRunEnd(thread()));
          await stored;
          unstored = undefined;
        },
        release: () => log.release(),
      });
    },
    peek: async (threadId) => journal?.peek(threadId) ?? temporaryLog(threadId),
    writesStopped: async () => journal?.writesStopped(),
  };
  return { store, thread, hasEnded };
}
