import { handoverOf, renderHandover } from "../../diagnosis/memory/handover.js";
import { spell, windowOf } from "../../diagnosis/window.js";
import { countOf, truncate } from "../../evidence/text.js";
import { STANDINGS, standingOf } from "../../journal/standing.js";
import type { ThreadQuery, ThreadSummary } from "../../journal/summary.js";
import { summariesOf } from "../../service/store/summaries.js";
import type { StoreFlags } from "../options.js";
import { print, printJson, printTable, word } from "../output.js";
import { withJournal } from "../setup.js";

interface ListFlags extends StoreFlags, Omit<ThreadQuery, "since"> {
  since?: string;
  markdown?: boolean;
}

export async function listThreads(flags: ListFlags): Promise<void> {
  const { config, json, markdown, since, limit = 20, ...query } = flags;
  if (since !== undefined || markdown) return printHandover(flags);
  const { threads, next } = await withJournal({ config }, async (journal) =>
    (await summariesOf(journal)).threads({ ...query, limit }),
  );
  if (json)
    return printJson({ threads: threads.map((one) => ({ ...one, standing: standingOf(one) })), next: next ?? null });
  if (threads.length === 0)
    return print([Object.keys(query).length > 0 ? "No thread matches." : "There are no threads."]);
  printTable([
    ["THREAD", "STARTED", "STANDING", "TOKENS", "TITLE"],
    ...threads.map((thread) => [
      thread.id,
      spell(thread.createdAt),
      describeState(thread),
      String(thread.usage.totalTokens),
      truncate(titleOf(thread), 60),
    ]),
  ]);
  const hints = threads.flatMap(({ id, unsettled }) =>
    unsettled
      ? `To settle ${countOf(unsettled.length, "write")} of unknown outcome: oncall threads settle ${word(id)}`
      : [],
  );
  print(hints, process.stderr);
  if (next) print([`For more, add: --cursor ${next}`], process.stderr);
}

async function printHandover({ config, json, markdown, since = "12h", ...query }: ListFlags): Promise<void> {
  const from = windowOf({ since })?.since ?? 0;
  const handover = await withJournal({ config }, (journal) => handoverOf(journal, { ...query, since: from }));
  const { threads, isCut } = handover;
  if (markdown) return print([renderHandover(handover).trimEnd()]);
  if (isCut) print(["The oldest threads are left out. Raise --limit, or give a later --since."], process.stderr);
  if (json) return printJson({ threads, next: null });
  if (threads.length === 0) return print([`No thread has changed since ${spell(from)}, and none waits for a person.`]);
  printTable([
    ["THREAD", "STARTED", "TITLE", "SUSPECT", "VERDICT", "OPEN"],
    ...threads.map(({ id, createdAt, title, suspect = "-", verdict, open }) => [
      id,
      spell(createdAt),
      truncate(title, 50),
      truncate(suspect, 30),
      verdict?.verdict ?? "-",
      open.join(", ") || "-",
    ]),
  ]);
}

export const describeState = (thread: ThreadSummary) =>
  STANDINGS[standingOf(thread)].label + (thread.unsettled ? `, ${thread.unsettled.length} unsettled` : "");

/** An alert's thread is named after the alert, and not after the question that was put for it. */
export const titleOf = ({ labels, title }: ThreadSummary) => labels.title ?? title;
