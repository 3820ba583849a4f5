import type { Settlement } from "../../journal/entries.js";
import { Journal } from "../../journal/journal.js";
import { settleCards } from "../../service/chat/write-cards.js";
import type { Tables } from "../../service/store/tables.js";
import { oneLine } from "../../tools/display.js";
import { UserFixableError } from "../../util/errors.js";
import { type StoreFlags, userName } from "../options.js";
import { print, word } from "../output.js";
import { withJournal } from "../setup.js";
import { findThread } from "./find.js";
import { describeSettlement, describeUnsettled, spellWrite } from "./pending.js";

export const NOTHING_UNSETTLED = "No write on this thread is unsettled.";

interface SettleFlags extends StoreFlags {
  happened?: boolean;
  didNotHappen?: boolean;
  write?: string;
  by?: string;
}

export const settleThread = (id: string, { config, happened = false, didNotHappen, write, by }: SettleFlags) =>
  withJournal({ config }, async (journal) => {
    const thread = await findThread(journal, id);
    if (!happened && !didNotHappen) {
      return print(thread.unsettled ? describeUnsettled(id, thread.unsettled).slice(1) : [NOTHING_UNSETTLED]);
    }
    const listing = `oncall threads settle ${word(id)}`;
    print([await settle(journal, id, { writeId: write, happened, by: by ?? userName() }, listing)]);
  });

/**
 * Settles the write with this id, or else the thread's only one, and returns a line that says so. It throws if the
 * write is unknown, still runs, or was settled the other way. `listing` is the command that lists the writes.
 */
export async function settle(
  journal: Journal,
  threadId: string,
  { writeId, ...settlement }: Settlement & { writeId: string | undefined },
  listing: string,
): Promise<string> {
  const { unsettled = [] } = (await journal.thread(threadId)) ?? {};
  if (writeId === undefined && unsettled.length > 1) {
    throw new UserFixableError(`${unsettled.length} writes are unsettled, so name one. \`${listing}\` lists them.`);
  }
  const id = writeId ?? unsettled[0]?.id;
  if (id === undefined) throw new UserFixableError(NOTHING_UNSETTLED);

  const result = await journal.settle(threadId, id, settlement);
  if (result.status === "unknown") {
    throw new UserFixableError(`The thread has no unsettled write "${id}". \`${listing}\` lists those that it has.`);
  }
  if (result.status === "running") throw new Error("This write is still running. Wait for its end.");
  if (await hasOutbox(journal)) await settleCards(Journal.databaseOf<Tables>(journal).db, id, result);

  const write = unsettled.find((each) => each.id === id);
  const verdict = oneLine(describeSettlement(result));
  if (result.status === "settled") return `${write ? spellWrite(write) : "The write"}: ${verdict}.`;
  const line = `This write was settled already: it ${verdict}.`;
  if (result.happened !== settlement.happened) throw new Error(`${line} The first word holds.`);
  return line;
}

/** Only a journal that the service has run on has its tables. */
async function hasOutbox(journal: Journal): Promise<boolean> {
  const { db } = Journal.databaseOf<{ oncall_versions: { component: string } }>(journal);
  const versions = db.selectFrom("oncall_versions").select("component").where("component", "=", "service");
  return (await versions.executeTakeFirst()) !== undefined;
}
