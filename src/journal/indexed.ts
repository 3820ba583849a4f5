import type { StoredFingerprint } from "./aftermath.js";
import type { Entry } from "./entries.js";
import { withServices } from "./services.js";

// A diagnosis keeps its state and its report as plain data. This file names the parts of them that the journal indexes.

/** The fields that say what went wrong. What was ruled out, advised or recalled from other threads is left out. */
const TELLING = new Set([
  ...["incident", "alerts", "name", "labels", "annotations"],
  ...["firstLook", "findings", "headline", "summary", "suspects", "alsoWrong", "changes", "answer"],
  ...["why", "cause", "kind", "detail", "evidence", "text"],
]);
const MAX_DEPTH = 8;

function tellingIn(data: unknown, depth = 0): string[] {
  if (typeof data === "string") return [data];
  if (typeof data !== "object" || data === null || depth > MAX_DEPTH) return [];
  if (Array.isArray(data)) return data.flatMap((item) => tellingIn(item, depth + 1));
  return Object.entries(data).flatMap(([key, value]) => {
    if (key === "labels" || key === "annotations") return tellingIn(Object.entries(value ?? {}), depth + 1);
    return TELLING.has(key) ? tellingIn(value, depth + 1) : [];
  });
}

/** The texts by which a search finds the thread that has these entries. */
export function searchableIn(entries: readonly Entry[]): string[] {
  return entries.flatMap((entry, index) => {
    switch (entry.type) {
      case "run_started":
        return [entry.messages?.at(-1)?.text ?? [], tellingIn({ incident: entry.values?.incident })].flat();
      case "steered":
        return entry.messages?.at(-1)?.text ?? [];
      case "update":
        return tellingIn({ firstLook: entry.values?.firstLook });
      case "run_ended":
        return entry.report ? tellingIn(entry.report) : lastReplyIn(entries.slice(0, index));
      case "note":
        return entry.text;
      default:
        return [];
    }
  });
}

/** The last reply stands in for the report of a run that stored none, as under format 1. */
function lastReplyIn(entries: readonly Entry[]): string[] {
  const reply = entries.findLast((entry) => entry.type === "reply");
  return reply?.messages?.map(({ text }) => text) ?? [];
}

/** A thread's labels with what these entries say: the services of their alerts, and the status of their last report. */
export function labelsAfter(labels: Record<string, string>, entries: readonly Entry[]) {
  const alerts = entries.flatMap(
    (entry) => (entry.type === "run_started" && Object(entry.values?.incident).alerts) || [],
  );
  const report = entries.flatMap((entry) => (entry.type === "run_ended" && entry.report) || []).at(-1);
  const { status = labels.status }: { status?: string } = Object(report);
  return { ...labels, services: alerts.length > 0 ? withServices(labels.services, alerts) : labels.services, status };
}

/** The fingerprint of the last first look among the entries that found something. */
export function fingerprintIn(entries: readonly Entry[]): StoredFingerprint | undefined {
  return entries
    .flatMap((entry) => (entry.type === "update" && entry.values?.firstLook) || [])
    .flatMap((firstLook: { fingerprint?: StoredFingerprint }) => firstLook.fingerprint ?? [])
    .at(-1);
}
