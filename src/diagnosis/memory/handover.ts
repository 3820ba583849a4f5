import { redact } from "../../evidence/redact.js";
import { countOf, truncate } from "../../evidence/text.js";
import type { Journal } from "../../journal/journal.js";
import type { ThreadQuery, ThreadSummary } from "../../journal/summary.js";
import { code, text } from "../report/markdown.js";
import { spell } from "../window.js";
import { describeRecovery, describeVerdict } from "./wording.js";

export interface HandoverItem extends ThreadSummary {
  /** The true suspect if a verdict names it, and else the report's first. Missing if that was refuted. */
  suspect?: string | undefined;
  /** What still needs a person, each as a few words. */
  open: string[];
}

export interface Handover {
  /** In epoch milliseconds. */
  since: number;
  /** The threads with something open come first, and within each part the newest. */
  threads: HandoverItem[];
  /** There were more threads than the limit, and the oldest are missing. */
  isCut: boolean;
}

const MAX_THREADS = 1_000;
const MAX_TITLE_CHARS = 120;

/** The threads that have changed since a time, and all older ones that still fire or wait for a person. */
export async function handoverOf(
  journal: Pick<Journal, "threads">,
  { since, limit = MAX_THREADS, ...query }: Pick<ThreadQuery, "search" | "state" | "limit"> & { since: number },
): Promise<Handover> {
  const recent = await journal.threads({ ...query, limit, since });
  const blocked = await journal.threads({ ...query, limit, blocked: true });
  const firing = await journal.threads({ ...query, limit, labels: { alert: "firing" } });
  // A schedule posts each handover on a thread, which is no news for the next.
  const listed = [...recent.threads, ...blocked.threads, ...firing.threads].filter(({ labels }) => !labels.handover);
  const all = new Map(listed.map((thread) => [thread.id, itemOf(thread)]));
  const isOpen = ({ open }: HandoverItem) => Number(open.length > 0);
  const threads = [...all.values()].sort((a, b) => isOpen(b) - isOpen(a) || b.createdAt - a.createdAt);
  return { since, threads, isCut: (recent.next ?? blocked.next ?? firing.next) !== undefined };
}

export function itemOf(thread: ThreadSummary): HandoverItem {
  const { state, stopReason, labels, verdict, recovery, unsettled } = thread;
  const named = verdict ? verdict.verdict === "right" && verdict.judged?.suspect : labels.suspect;
  const open = [
    state === "waiting" && "waits for approval",
    unsettled && `${countOf(unsettled.length, "write")} of unknown outcome`,
    state === "running" && "still running",
    state === "cut_off" && "was cut off",
    labels.alert === "firing" && "the alert fires",
    recovery && recovery.outcome !== "recovered" && !verdict?.fix && describeRecovery(recovery),
    !verdict && stopReason === "model_error" && "the model failed",
    !verdict && labels.status === "inconclusive" && "inconclusive",
    !verdict && labels.suspect && "needs a verdict",
  ];
  return {
    ...thread,
    title: labels.title ?? thread.title,
    suspect: verdict?.suspect ?? (named || undefined),
    // The thread that took over has all that is open.
    open: labels.continuedIn ? [] : open.flatMap((what) => what || []),
  };
}

/** The threads that need a person, those that are done with, and those that found nothing and are only counted. */
export function sectionsOf({ threads }: Handover) {
  const rest = threads.filter(({ open }) => open.length === 0);
  const isQuiet = ({ labels, verdict }: HandoverItem) => labels.status === "clear" && !verdict;
  return {
    open: threads.filter(({ open }) => open.length > 0),
    closed: rest.filter((thread) => !isQuiet(thread)),
    quiet: rest.filter(isQuiet),
  };
}

/** The handover as Markdown. No text in it can become a link, HTML or a mention. */
export function renderHandover(handover: Handover): string {
  const { since, isCut } = handover;
  const { open, closed, quiet } = sectionsOf(handover);
  const section = (title: string, items: readonly HandoverItem[]) =>
    items.length > 0 && `### ${title}\n\n${items.map(renderItem).join("\n")}`;
  const blocks = [
    `## Handover since ${spell(since)}`,
    section("Still open", open) || "Nothing is open.",
    section("Closed", closed),
    quiet.length > 0 && `${countOf(quiet.length, "thread")} found nothing wrong.`,
    isCut && "There were more threads than this list holds, and the oldest are left out.",
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

export function renderItem({ id, title, createdAt, suspect, verdict, recovery, open }: HandoverItem): string {
  const facts = [
    suspect && `Suspect: ${suspect}`,
    verdict && `Verdict: ${describeVerdict({ ...verdict, suspect: undefined })}`,
    recovery?.outcome === "recovered" && `It ${describeRecovery(recovery)}`,
    open.length > 0 && `Open: ${open.join(", ")}`,
  ];
  const heading = `- **${text(truncate(redact(title), MAX_TITLE_CHARS)) || "No question"}**, ${spell(createdAt)}, thread ${code(id)}`;
  return [heading, ...facts.flatMap((fact) => (fact ? `  - ${text(redact(fact))}` : []))].join("\n");
}
