import type { ThreadSummary } from "./summary.js";

/** The labels by which an alert names its service, the most telling first. */
export const SERVICE_LABELS = ["service", "service_name", "app", "application", "app_kubernetes_io_name", "job"];

/** A quarter of the room for a thread's labels. */
const MAX_LABEL_CHARS = 1_000;

const namesIn = (label: string | undefined) => label?.split(",").filter(Boolean) ?? [];

/** The label `services` with those of these alerts added, as far as they fit. */
export function withServices(label: string | undefined, alerts: readonly { labels?: Record<string, string> }[]) {
  const names = new Set(namesIn(label));
  for (const { labels = {} } of alerts) {
    const name = String(SERVICE_LABELS.map((key) => labels[key]).find(Boolean) ?? "").replace(/[\s,]+/g, " ");
    if (name && JSON.stringify([...names, name]).length <= MAX_LABEL_CHARS) names.add(name);
  }
  return [...names].join(",") || undefined;
}

/** The services that a thread is about: those that its alerts name, its first suspect, and the one of its verdict. */
export const servicesOf = ({ labels, verdict }: Pick<ThreadSummary, "labels" | "verdict">): string[] => [
  ...new Set([...namesIn(labels.services), labels.suspect, verdict?.suspect].flatMap((name) => name || [])),
];
