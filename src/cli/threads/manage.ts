import { modelOptionsOf } from "../../diagnosis/configured.js";
import { spell, windowOf } from "../../diagnosis/window.js";
import { redact } from "../../evidence/redact.js";
import { countOf } from "../../evidence/text.js";
import { oneLine } from "../../tools/display.js";
import { UserFixableError } from "../../util/errors.js";
import { type StoreFlags, userName } from "../options.js";
import { print, printJson, word } from "../output.js";
import { settingsOf, withJournal, withStore } from "../setup.js";
import { findThread } from "./find.js";
import { findEntry } from "./timeline.js";

interface ForkFlags extends StoreFlags {
  at: string;
  summary?: string;
  model?: string;
}

export async function forkThread(id: string, { config, at, summary, model }: ForkFlags): Promise<void> {
  const settings = settingsOf({ config });
  // A name that cannot work is refused before it is in the journal for good. This sends nothing.
  if (model !== undefined) await modelOptionsOf(settings).resolveModel?.(model);
  const forked = await withStore(settings, async (journal) => {
    const thread = await findThread(journal, id);
    if (thread.state === "running") print(["Waiting for the thread's run to end."], process.stderr);
    const entry = findEntry(await journal.read(id), at);
    await journal.fork(id, { at: entry.id, summary: summary && redact(summary), model, by: userName() });
    return journal.thread(id);
  });
  const next =
    forked?.state === "ended" ? "To ask more: oncall chat --thread" : "To run the new branch: oncall threads resume";
  print([`Forked at entry ${oneLine(at)}. ${next} ${word(id)}`]);
}

export const exportThread = (
  id: string,
  { config, html, postmortem }: StoreFlags & { html?: boolean; postmortem?: boolean },
) =>
  withJournal({ config }, async (journal) => {
    if (html) return print([await (await import("./html.js")).renderHtml(journal, id)]);
    if (!postmortem) return printJson(await journal.export(id));
    const { draftPostmortem } = await import("../../diagnosis/memory/postmortem.js");
    print([(await draftPostmortem(journal, id)).trimEnd()]);
  });

export async function deleteThread(id: string, flags: StoreFlags): Promise<void> {
  await withJournal(flags, (journal) => journal.delete(id));
  print([`Deleted thread ${oneLine(id)}.`]);
}

interface PruneFlags extends StoreFlags {
  olderThan: string;
  dryRun?: boolean;
}

export async function pruneThreads({ config, json, dryRun, ...flags }: PruneFlags): Promise<void> {
  const olderThan = readPast(flags.olderThan);
  const threads = await withJournal({ config }, (journal) => journal.prune({ olderThan, dryRun }));
  if (json) return printJson({ threads });
  const outcome = `${dryRun ? "Would delete" : "Deleted"} ${countOf(threads.length, "thread")}`;
  print([...(dryRun ? threads.map(oneLine) : []), `${outcome} unchanged since ${spell(olderThan.getTime())}.`]);
}

function readPast(text: string): Date {
  // Whoever means six months would lose every thread but those of the last six minutes.
  if (/^\s*[\d.]+ ?m\s*$/i.test(text)) {
    throw new UserFixableError(
      `--older-than ${text} could be minutes or months. Write it as in 30min, or in days: 180d.`,
    );
  }
  try {
    // The window from then until now exists only for a time that has passed. A bare number could be days or seconds.
    const since = /^\s*\d+\s*$/.test(text) ? undefined : windowOf({ since: text })?.since;
    if (since !== undefined) return new Date(since);
  } catch {
    // The message of `windowOf` names --since, so the one below takes its place.
  }
  throw new UserFixableError("--older-than takes an age such as 30d, or a past date such as 2025-03-01.");
}
