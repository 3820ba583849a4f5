import type { ThreadSummary } from "./summary.js";

/** Where a thread stands, in the words of every list and page. The tone says how much it asks for a look. */
export const STANDINGS = {
  queued: { label: "Queued", tone: "busy" },
  running: { label: "Running", tone: "busy" },
  needs_approval: { label: "Needs approval", tone: "warn" },
  findings: { label: "Findings", tone: "plain" },
  clear: { label: "Clear", tone: "good" },
  inconclusive: { label: "Inconclusive", tone: "bad" },
  model_failed: { label: "Model failed", tone: "bad" },
  out_of_steps: { label: "Out of steps", tone: "warn" },
  out_of_budget: { label: "Out of budget", tone: "warn" },
  stopped: { label: "Stopped", tone: "warn" },
  cut_off: { label: "Cut off", tone: "bad" },
  not_run: { label: "Not run yet", tone: "plain" },
  finished: { label: "Finished", tone: "plain" },
} as const;

export type Standing = keyof typeof STANDINGS;

export const STANDING_NAMES = Object.keys(STANDINGS) as [Standing, ...Standing[]];

/** A run that failed or fell short is named by that, and only one that ended well by what it found. */
export function standingOf({
  state,
  stopReason,
  labels,
  inbox,
}: Pick<ThreadSummary, "state" | "stopReason" | "labels" | "inbox">): Standing {
  if (state === "waiting") return "needs_approval";
  if (state === "running" || state === "cut_off") return state;
  // A thread that was given up never takes its messages in.
  if (inbox > 0 && !labels.continuedIn) return "queued";
  if (state === "ready") return labels.cancelledBy ? "stopped" : labels.handover ? "finished" : "not_run";
  if (stopReason === "model_error") return "model_failed";
  if (stopReason === "aborted") return "stopped";
  if (labels.status === "inconclusive") return "inconclusive";
  if (stopReason === "max_steps") return "out_of_steps";
  if (stopReason === "budget") return "out_of_budget";
  return labels.status === "findings" || labels.status === "clear" ? labels.status : "finished";
}
