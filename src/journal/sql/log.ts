import { CodeBugError, TransientError } from "../../util/errors.js";
import type { Entry } from "../entries.js";
import { searchableIn } from "../indexed.js";
import type { Batch, ThreadLog } from "../store.js";
import { withoutSettled } from "../writes.js";
import { firstDecision, indexApprovals } from "./approvals.js";
import type { Database } from "./database.js";
import { prepareInsert, readEntries } from "./entries.js";
import { indexFingerprint } from "./fingerprints.js";
import type { Hold } from "./holds.js";
import { readInbox } from "./inbox.js";
import { readOutputs } from "./outputs.js";
import type { Tables } from "./schema.js";
import { changeBy, isId, lockRow, updateRow } from "./threads.js";

/** Reads a thread. With a `hold` it can be written to, until that is released. */
export async function openLog(database: Database<Tables>, threadId: string, hold?: Hold): Promise<ThreadLog> {
  const entries = await readEntries(database, threadId);
  let lastSeq = entries.length;
  let lastId = entries.at(-1)?.id;

  async function write({ entries: added, evidence, snapshot }: Batch): Promise<void> {
    if (!hold?.active) throw new CodeBugError(`Thread ${threadId} cannot be written to without its lock.`);
    if (!follows(added, lastId)) throw conflict(threadId);
    const insert = prepareInsert(threadId, added, evidence);
    const { id, stopReason, round } = snapshot.progress.run;
    const { openWrites } = snapshot.progress;
    const openIds = round.approvals.filter(({ decision }) => !decision).map((approval) => approval.id);

    await hold.db.transaction().execute(async (trx) => {
      const row = await lockRow(trx, threadId);
      if (row.last_seq !== lastSeq) throw conflict(threadId);
      await insert(trx, lastSeq);
      await indexApprovals(trx, threadId, added, openIds);
      await indexFingerprint(trx, row, added);
      const open = openWrites.length > 0 ? withoutSettled(openWrites, await readInbox(trx, row.id)) : openWrites;
      await updateRow(
        trx,
        row,
        changeBy(row, added, { run: { id, stopReason }, openWrites: open }),
        searchableIn(added),
      );
    });
    lastSeq += added.length;
    lastId = added.at(-1)?.id ?? lastId;
  }

  return {
    threadId,
    entries,
    durable: true,
    waited: hold?.waited ?? false,
    outside: {
      inbox: () => readInbox(database.db, threadId),
      decide: (approvalId, proposal) => firstDecision(database.db, approvalId, proposal),
    },
    write,
    readEvidence: async (id) => (isId(id) ? (await readOutputs(database, threadId, id)).get(id) : undefined),
    release: async () => hold?.release(),
  };
}

const follows = (added: readonly Entry[], lastId: string | undefined) =>
  added.every(
    (entry, index) => (entry.type === "forked" ? entry.left : entry.parentId) === (added[index - 1]?.id ?? lastId),
  );

const conflict = (threadId: string) =>
  new TransientError(`Thread ${threadId} has changed since this run read it, so the run ends here. Resume the thread.`);
