import type { Call, Entry, Outcome } from "../../journal/entries.js";
import { FIRST_LOOK } from "../first-look/gather.js";
import { maskData } from "../mask.js";
import type { Action } from "./report.js";

const STATUSES: Record<Outcome, Action["status"]> = {
  done: "done",
  failed: "failed",
  unavailable: "failed",
  denied: "denied",
  proposed: "proposed",
  not_executed: "proposed",
  unknown: "unknown",
};

/** The writes that were asked for, and how each ended or stands. */
export function actionsOf(entries: readonly Entry[]): Action[] {
  const ended: Action[] = [];
  const open = new Map<string, Action>();
  const actionOf = ({ name, args }: Call, status: Action["status"]) => ({ tool: name, args: maskData(args), status });
  for (const entry of entries) {
    if (entry.type === "approval_requested") {
      open.set(`/${entry.approval.call.id}`, actionOf(entry.approval.call, "proposed"));
    } else if (entry.type === "tool_started") {
      open.set(`${entry.by ?? ""}/${entry.call.id}`, actionOf(entry.call, "unknown"));
    } else if (entry.type === "tool_result") {
      open.delete(`${entry.by ?? ""}/${entry.call.id}`);
      // The first look refuses every write, and that is a check left undone.
      if (entry.write && entry.by !== FIRST_LOOK) ended.push(actionOf(entry.call, STATUSES[entry.outcome]));
    }
  }

  const seen = new Set<string>();
  return [...ended, ...open.values()].filter((action) => {
    const key = JSON.stringify(action);
    const isRepeat = seen.has(key) && (action.status === "proposed" || action.status === "denied");
    seen.add(key);
    return !isRepeat;
  });
}
