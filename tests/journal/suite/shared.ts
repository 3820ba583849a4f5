import { beforeEach, onTestFinished, vi } from "vitest";
import { Journal } from "../../../src/journal/journal.js";
import { openJournal } from "../../../src/journal.js";
import { on, restartingAgent } from "../support.js";

export const AWKWARD = "nul \0, lone \ud83d, 日志 🔥, '); drop table oncall_entries; --";
export const APPROVE = { type: "approve" };
export const note = (text) => ({ type: "note", text });
export const idsOf = ({ threads }) => threads.map(({ id }) => id);

export function setClock(time) {
  vi.setSystemTime(time);
  onTestFinished(() => void vi.useRealTimers());
}

/** Before each test, opens two journals on an empty database and hands them to `receive`. */
export function withJournals(newLocation, receive) {
  beforeEach(async () => {
    const location = await newLocation();
    // At once, so that each test also has the two race to create the tables.
    const [journal, other] = await Promise.all([openJournal(location), openJournal(location)]);
    receive({ location, journal, other });
    return () => Promise.all([journal.close(), other.close()]);
  });
}

export const run = (journal, query) => query.execute(Journal.databaseOf(journal).db);

/** A thread that waits for approval of a restart. */
export async function suspended(journal, threadId = "t") {
  const setting = restartingAgent(journal);
  await setting.agent.invoke({ messages: "Restart it." }, on(threadId));
  const [approval] = await journal.approvals({ threadId });
  return { ...setting, approval };
}
