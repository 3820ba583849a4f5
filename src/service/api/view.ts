import { AIMessage, BaseMessage, ToolMessage } from "@langchain/core/messages";
import { maskData } from "../../diagnosis/mask.js";
import { reportOf } from "../../diagnosis/report/build.js";
import type { Call, Entry, Mail } from "../../journal/entries.js";
import { servicesOf } from "../../journal/services.js";
import type { ApprovalRequest } from "../../journal/sql/approvals.js";
import { standingOf } from "../../journal/standing.js";
import type { ThreadSummary } from "../../journal/summary.js";
import type { Thread } from "../../journal/thread.js";
import { cutOff, unsettledOf, withoutSettled } from "../../journal/writes.js";
import { type ApprovalItem, type ThreadItem, type ThreadView, threadSchema, type WaitingItem } from "./schemas.js";

export interface PlainMessage {
  /** `human`, `ai`, `tool`, `system` or `remove`. */
  type: string;
  id?: string | undefined;
  text: string;
  /** In LangChain's spelling, which the journal's folds read. */
  tool_calls?: Call[];
  tool_call_id?: string;
  status?: "success" | "error" | undefined;
}

type Plain<Data> = Data extends unknown
  ? Omit<Data, "messages" | "transient" | "envelope" | "sent" | "report"> &
      ("messages" extends keyof Data ? { messages?: PlainMessage[] } : unknown)
  : never;

/** An entry as JSON. A `request` comes without what was sent, which repeats the transcript, and a run's end without its report. */
export type PlainEntry = Plain<Entry> & { seq: number };

export function plainEntry(entry: Entry & { seq: number }): PlainEntry {
  const kept = { ...entry, transient: undefined, envelope: undefined, sent: undefined, report: undefined };
  // `this` still holds the value as it was before its own toJSON.
  function simplify(this: Record<string, unknown>, key: string, value: unknown) {
    const original = this[key];
    if (BaseMessage.isInstance(original)) return plainMessage(original);
    return typeof value === "bigint" ? String(value) : value;
  }
  return JSON.parse(JSON.stringify(kept, simplify));
}

function plainMessage(message: BaseMessage): PlainMessage {
  const calls = AIMessage.isInstance(message) ? (message.tool_calls ?? []) : [];
  return {
    type: message.type,
    id: message.id,
    text: message.text,
    ...(calls.length > 0 && { tool_calls: calls.map(({ id = "", name, args }) => ({ id, name, args })) }),
    ...(ToolMessage.isInstance(message) && { tool_call_id: message.tool_call_id, status: message.status }),
  };
}

export function threadItem(thread: ThreadSummary): ThreadItem {
  const { inbox, unsettled = [], ...summary } = thread;
  const { title, source, suspect, status, alert } = summary.labels;
  return {
    ...summary,
    title: title ?? summary.title,
    standing: standingOf(thread),
    services: servicesOf(thread),
    source,
    suspect,
    // Any program may set labels.
    status: threadSchema.shape.status.safeParse(status).data,
    alert: threadSchema.shape.alert.safeParse(alert).data,
    queued: inbox,
    unsettled: unsettled.length,
  };
}

export function approvalItem({ id, threadId, call, reason, requestedAt, expiresAt }: ApprovalRequest): ApprovalItem {
  return { id, threadId, tool: call.name, args: call.args, reason, requestedAt, expiresAt };
}

/** One branch of a thread. It reads nothing but `thread`, so an export can hold the same. */
export async function threadView(
  item: ThreadItem,
  thread: Thread,
  {
    approvals = [],
    waiting = [],
    inbox = [],
  }: { approvals?: readonly ApprovalRequest[]; waiting?: WaitingItem[]; inbox?: readonly Mail[] } = {},
): Promise<ThreadView> {
  const start = thread.entries.findLast((entry) => entry.type === "run_started");
  const openWrites = withoutSettled(thread.progress.openWrites, inbox);
  return {
    thread: item,
    report: start && (await reportOf(thread)),
    limits: start?.limits ?? {},
    approvals: approvals.map(approvalItem),
    waiting,
    unsettled: unsettledOf(item.state === "cut_off" ? cutOff(openWrites) : openWrites).map(maskData),
  };
}
