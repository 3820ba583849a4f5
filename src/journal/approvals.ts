import type { Approval, Decided, Entry } from "./entries.js";

/** How a request ended. Only `rejected` is a person's no. */
export type ApprovalOutcome = "approved" | "rejected" | "expired" | "withdrawn";

export interface ApprovalEnding {
  outcome: ApprovalOutcome;
  by?: string | undefined;
  /** Why it was rejected, or what withdrew it. */
  reason?: string | undefined;
}

export const EXPIRED = {
  decision: { type: "reject", message: "the request for approval expired" },
  lapse: "expired",
} as const satisfies Decided;

/** Ends a request that nobody has decided. The model is told `reason`, and so are those who were asked. */
export const withdrawal = (reason: string): Decided => ({
  decision: { type: "reject", message: reason },
  lapse: "withdrawn",
});

/** Format 1 has no `lapse`. These are the words with which it withdrew a request. */
const FORMAT_1_WITHDRAWAL = /^(?:a new message arrived first|the alert has resolved)$| cancelled (?:it|the run)$/;

export function endingOf({ decision, by, lapse }: Decided): ApprovalEnding {
  if (decision.type === "approve" || decision.type === "edit") return { outcome: "approved", by };
  const { message: reason } = decision;
  if (lapse === "expired" || (!by && reason === EXPIRED.decision.message)) return { outcome: "expired" };
  const isWithdrawn = lapse === "withdrawn" || (!by && FORMAT_1_WITHDRAWAL.test(reason ?? ""));
  return { outcome: isWithdrawn ? "withdrawn" : "rejected", by, reason };
}

/** How this entry ends a request that was open before it, if it does. */
export function endingBy(entry: Entry, { id, call, via }: Approval): ApprovalEnding | undefined {
  const withdrawn = (reason: string | undefined) => ({ outcome: "withdrawn" as const, reason });
  switch (entry.type) {
    case "approval_decided":
      return entry.approvalId === id ? endingOf(entry) : undefined;
    case "approval_requested":
      return entry.approval.call.id === call.id ? withdrawn("the call was changed, and is asked anew") : undefined;
    case "tool_result":
      return !entry.by && entry.call.id === (via ?? call.id) ? withdrawn(entry.reason) : undefined;
    case "forked":
      return withdrawn("the thread was forked");
    case "run_started":
      return withdrawn("a new message arrived first");
    default:
      return undefined;
  }
}

/** How a sub-agent's call id ends in a request for approval. The start tells it from that sub-agent's other calls. */
export const subagentCallId = (subagent: string, callId: string) => `/${subagent}/${callId}`;

/** The call that a request is for, under the id that its model gave it, and the sub-agent that made it. */
export function callAskedFor({ call, via }: Approval): { call: Approval["call"]; by?: string | undefined } {
  const [, by, id = call.id] = (via && /^[^/]*\/([^/]*)\/(.*)$/s.exec(call.id)) || [];
  return { call: { ...call, id }, by };
}
