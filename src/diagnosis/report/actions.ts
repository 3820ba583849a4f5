import { truncate } from "../../evidence/text.js";
import { type ApprovalEnding, endingOf, subagentCallId } from "../../journal/approvals.js";
import type { Approval, Call, Entry, OpenWrite, Outcome, ToolResultData } from "../../journal/entries.js";
import type { Thread } from "../../journal/thread.js";
import { trackWrites } from "../../journal/writes.js";
import { FIRST_LOOK } from "../first-look/gather.js";
import { maskData } from "../mask.js";
import { lastRunOf } from "../state.js";
import type { Action } from "./report.js";

const MAX_REASON_CHARS = 300;

const STATUSES: Record<Outcome, Action["status"]> = {
  done: "done",
  failed: "failed",
  unavailable: "failed",
  denied: "denied",
  proposed: "proposed",
  not_executed: "proposed",
  unknown: "unknown",
};

const actionOf = ({ name, args }: Call, status: Action["status"]): Action => ({ tool: name, args, status });

/** The writes that the last run asked for and how each ended or stands, after the earlier ones that are unsettled. */
export function actionsOf(thread: Thread): Action[] {
  const own = actionsIn(lastRunOf(thread).entries);
  const earlier = thread.unknownWrites
    .filter(({ id }) => !own.some(({ writeId }) => writeId === id))
    .map(({ id, call }) => ({ ...actionOf(call, "unknown"), writeId: id }));

  const seen = new Set<string>();
  const distinct = [...earlier, ...own].filter((action) => {
    const key = JSON.stringify(action);
    const isRepeat = seen.has(key) && (action.status === "proposed" || action.status === "denied");
    seen.add(key);
    return !isRepeat;
  });
  return distinct.map(maskData);
}

function actionsIn(entries: readonly Entry[]): Action[] {
  const ended: Action[] = [];
  /** By call id, the last request for a call that has not started. */
  const requests = new Map<string, Approval & { ending?: ApprovalEnding }>();
  const keyOf = ({ by, call }: { by?: string; call: Call }) =>
    by ? ([...requests.keys()].find((id) => id.endsWith(subagentCallId(by, call.id))) ?? "") : call.id;
  let open: readonly OpenWrite[] = [];
  const settlements = new Map<string | undefined, Partial<Action>>();

  for (const entry of entries) {
    const before = open;
    // A fork brings in the writes of other branches, which are not this run's.
    if (entry.type !== "forked") open = trackWrites(open, entry, "");
    if (entry.type === "approval_requested") requests.set(entry.approval.call.id, { ...entry.approval });
    if (entry.type === "approval_decided") {
      for (const request of requests.values()) if (request.id === entry.approvalId) request.ending ??= endingOf(entry);
    }
    if (entry.type === "settled") {
      const { writeId, happened, by } = entry;
      settlements.set(writeId, { status: happened ? "done" : "failed", settled: { ...(by && { by }) } });
    }
    // The first look refuses every write, and that is reported as a blind spot, not as an action.
    if (entry.type === "tool_result" && entry.write && entry.by !== FIRST_LOOK) {
      const writeId = open.find((write) => !before.includes(write))?.id;
      const request = requests.get(keyOf(entry));
      ended.push({ ...actionOf(entry.call, STATUSES[entry.outcome]), ...whyNot(entry, request), writeId });
    }
    if (entry.type === "tool_result" || entry.type === "tool_started") requests.delete(keyOf(entry));
  }

  const listed = new Set(ended.map(({ writeId }) => writeId));
  const unanswered = entries.flatMap((entry) => {
    const isOpen =
      entry.type === "tool_started" && (open.some(({ id }) => id === entry.id) || settlements.has(entry.id));
    return isOpen && !listed.has(entry.id) ? { ...actionOf(entry.call, "unknown"), writeId: entry.id } : [];
  });
  const waiting = [...requests.values()].map(({ call, ending }) => {
    const refusal = refusalOf(ending);
    return { ...actionOf(call, refusal ? "denied" : "proposed"), ...refusal };
  });
  return [...ended, ...unanswered, ...waiting].map((action: Action) => ({
    ...action,
    ...settlements.get(action.writeId),
  }));
}

function whyNot({ outcome, reason, at }: ToolResultData & Entry, request?: Approval & { ending?: ApprovalEnding }) {
  if (!request || outcome === "done") return {};
  // An approval lapses too, if the call has not started in time.
  const isLate = outcome === "denied" && request.ending?.outcome === "approved" && at > request.expiresAt;
  const refusal = refusalOf(isLate ? { outcome: "expired" } : request.ending);
  return refusal ? { status: "denied" as const, ...refusal } : { reason: reason && truncate(reason, MAX_REASON_CHARS) };
}

function refusalOf(ending: ApprovalEnding | undefined): Pick<Action, "approval" | "reason"> | undefined {
  if (!ending || ending.outcome === "approved") return undefined;
  return { approval: ending.outcome, reason: ending.reason && truncate(ending.reason, MAX_REASON_CHARS) };
}
