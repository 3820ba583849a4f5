import type { Analysis } from "../../analysis/analyse.js";
import type { Verdict } from "../../journal/aftermath.js";
import type { ThreadStore } from "../../journal/store.js";
import type { Run } from "../../runtime/run.js";
import { messageOf } from "../../util/errors.js";
import { maskData } from "../mask.js";
import type { SeenBefore } from "../report/report.js";
import type { FirstLook } from "../state.js";
import { type Fingerprint, fingerprint, fingerprintSchema, SAME_FAULT, similarity } from "./fingerprint.js";

const MAX_RECALLED = 3;

/** The fingerprint of the findings and the incidents like it. If the journal fails, the run goes on without those. */
export async function remember(
  { setup: { journal, emit }, thread }: Run,
  findings: Pick<Analysis, "suspects" | "changes">,
) {
  const today = fingerprint(findings);
  if (!today || !journal) return { fingerprint: today };
  const seenBefore = await recall(journal, thread.id, today).catch((error) => {
    emit?.({ type: "warning", message: `Past incidents could not be read: ${messageOf(error)}` });
    return [];
  });
  return { fingerprint: today, seenBefore: maskData(seenBefore) };
}

/** Refreshes what an earlier first look recalled, since a verdict may have been revised or a thread deleted. */
export async function rememberAgain(run: Run, firstLook: FirstLook): Promise<FirstLook> {
  const ids = firstLook.seenBefore?.map(({ threadId }) => threadId) ?? [];
  const { journal } = run.setup;
  if (ids.length === 0 || !journal || !firstLook.fingerprint) return firstLook;
  const past = (await journal.pastIncidents?.(firstLook.fingerprint.key).catch(() => [])) ?? [];
  const standing = ids.flatMap((id) => past.find(({ threadId }) => threadId === id) ?? []);
  return { ...firstLook, seenBefore: maskData(standing.map(lessonOf)) };
}

/**
 * The earlier incidents with the same evidence: those that a person has judged, the most alike and then the newest
 * first, and after them one that nobody has. Thread `threadId` counts only if it was judged before the fault came back.
 */
export async function recall(store: ThreadStore, threadId: string, today: Fingerprint): Promise<SeenBefore[]> {
  function likenessTo(stored: unknown): number {
    const { data } = fingerprintSchema.safeParse(stored);
    return data ? similarity(today, data) : 0;
  }
  const alike = ((await store.pastIncidents?.(today.key)) ?? [])
    .map((past) => ({ ...past, likeness: likenessTo(past.fingerprint) }))
    .filter(({ likeness }) => likeness >= SAME_FAULT);
  const judged = alike
    .filter(({ verdict }) => verdict)
    .sort((a, b) => Math.round(b.likeness * 10) - Math.round(a.likeness * 10) || b.at - a.at);
  const unjudged = alike.find((past) => !past.verdict && past.threadId !== threadId) ?? [];

  const lessons = new Set<string>();
  const isNews = ({ threadId, at, ...lesson }: SeenBefore) => lessons.size < lessons.add(JSON.stringify(lesson)).size;
  return judged.concat(unjudged).map(lessonOf).filter(isNews).slice(0, MAX_RECALLED);
}

/** What may be said of a past incident. A suspect, a cause and a fix come only from a person's verdict. */
export function lessonOf(past: { threadId: string; at: number; verdict?: Verdict | undefined }): SeenBefore {
  const { verdict = "none", suspect, cause, fix, judged } = past.verdict ?? {};
  const confirmed = verdict === "right" ? judged : undefined;
  return {
    threadId: past.threadId,
    at: new Date(past.at).toISOString(),
    suspect: suspect ?? confirmed?.suspect ?? "",
    cause: cause ?? confirmed?.cause ?? "",
    ...(fix && { fix }),
    verdict,
    ...(verdict === "wrong" && judged && { refuted: judged }),
  };
}
