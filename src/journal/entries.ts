import type { BaseMessage } from "@langchain/core/messages";
import type { ErrorKind } from "../util/errors.js";
import type { Aftermath } from "./aftermath.js";

export type StopReason = "answered" | "max_steps" | "budget" | "awaiting_approval" | "model_error" | "aborted";

/** Whether a run that stopped for this reason has nothing left to resume. */
export const isFinished = (stopReason: string | undefined): boolean =>
  stopReason === "answered" || stopReason === "max_steps" || stopReason === "budget";

/** The stop reasons that force a wrap-up turn. */
export type Limit = Extract<StopReason, "max_steps" | "budget">;

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
  /** A provider reported no usage for at least one call, so its share is our estimate. */
  estimated: boolean;
  /** Undefined when no model that was called has a price. */
  costUsd: number | undefined;
}

export type HookStage = "before_agent" | "before_model" | "after_model" | "after_agent";

/** Where a run stands: in a stage, and there behind the middleware named by `after`. */
export interface Position {
  stage: HookStage | "model" | "tools" | "end";
  after?: string;
}

export interface Call {
  id: string;
  name: string;
  args: Record<string, unknown>;
}

/** How a call ended. `proposed`: it needed approval, and there was nobody to ask. */
export type Outcome = "done" | "failed" | "denied" | "proposed" | "unavailable" | "not_executed" | "unknown";

/** A request for approval of one call with exactly these arguments. */
export interface Approval {
  id: string;
  /** With the arguments that the tool will act on, defaults included. */
  call: Call;
  /** The arguments as they are handed to the tool. */
  input: Call["args"];
  reason: string;
  expiresAt: number;
  /** For a sub-agent's request, the id of the thread's own call that the sub-agent runs in. */
  via?: string | undefined;
}

/** A person's decision, in the shape of LangChain's approval screens. */
export type ApprovalDecision =
  | { type: "approve" }
  | { type: "edit"; editedAction: Omit<Call, "id"> }
  | { type: "reject"; message?: string | undefined }
  | { type: "respond"; message: string };

export interface Decided {
  decision: ApprovalDecision;
  /** Who decided. */
  by?: string | undefined;
  /** Nobody decided. The request ended by itself, and `decision` is the rejection that the model is given. */
  lapse?: "expired" | "withdrawn" | undefined;
}

/** A write that may or may not have taken effect. Until a person settles it, the thread asks before it writes. */
export interface UnsettledWrite {
  id: string;
  tool: string;
  args: Call["args"];
  /** When it started. */
  at: number;
}

/** A person's word on a write whose outcome was unknown. */
export interface Settlement {
  happened: boolean;
  by?: string | undefined;
}

/** A write that has started, and of which neither a result nor a person has said how it ended. */
export interface OpenWrite {
  /** That of its `tool_started` entry. */
  id: string;
  call: Call;
  at: number;
  runId: string;
  /** The sub-agent that made it. */
  by?: string | undefined;
  known?: true | undefined;
  /** Its run has not yet given up on it. */
  running: boolean;
  /** The message that told the model that its outcome is unknown. */
  resultId?: string | undefined;
}

/** What can be left for a thread at any time, by any process. Its holder makes an entry of it, under the same id. */
export type Mail = {
  id: string;
  by?: string | undefined;
  /** The sender may not approve writes, so the run that takes up the message is `guarded`. */
  guest?: boolean | undefined;
} & (
  | { type: "steering"; text: string }
  | { type: "follow_up"; text: string }
  | { type: "note"; text: string }
  | { type: "model"; model: string }
  | { type: "settlement"; writeId: string; happened: boolean }
  | Aftermath
);

/** A question that a run is suspended on, in LangGraph's shape. */
export interface Interrupt<Value = unknown> {
  id: string;
  value: Value;
  response_schema?: Record<string, unknown>;
}

/** What one node of the loop waits on. */
export interface Questions {
  interrupts: Interrupt[];
  /** The answers to the questions that the node asked before, in order. */
  answers: unknown[];
  /** The node only passes them on, from the gate or from a graph that it called. */
  nested: boolean;
  /** The id of the stored output that holds the node's sub-agents as they stood. */
  subagents?: string | undefined;
}

/** A result's whole output. When it was not cut, the result's message holds it; else it is stored beside the journal. */
export interface EvidenceRef {
  id: string;
  chars: number;
  shownChars: number;
  cut: boolean;
  /** The tool also handed over records, which are stored beside the journal. */
  hasRecords?: boolean;
}

/** A change of state. Messages merge by id; values are final, so that a reader needs no reducers. */
export interface Patch {
  messages?: readonly BaseMessage[];
  values?: Readonly<Record<string, unknown>>;
  /** Values that no store keeps. */
  transient?: Readonly<Record<string, unknown>>;
}

/** The limits and permissions that callers have added for one run. They hold when it is resumed, too. */
export interface Bounded {
  bounds?: readonly { limits?: object | undefined; permissions?: object | undefined }[] | undefined;
}

/**
 * `by` names the sub-agent that made a call, and `via` the thread's own call that the sub-agent runs in. Such a call
 * counts for the run, but is no part of its transcript.
 */
export type EntryData =
  /** `from` names the sender of a follow-up. `limits` are the finite ones, for people to see. */
  | ({ type: "run_started"; from?: string | undefined; limits?: Record<string, number> } & Bounded & Patch)
  | ({ type: "run_resumed" } & Bounded)
  /** `report` is what the program that ran it made of the run, such as a diagnosis's report. */
  | { type: "run_ended"; stopReason: StopReason; error?: string; report?: unknown }
  /** From middleware, or from `updateState`. */
  | ({ type: "update"; by: string; next?: Position } & Patch)
  /** `malformed` tells, by call id, why a call's arguments could not be read. */
  | ({ type: "reply"; malformed?: Record<string, string>; wrapUp?: WrapUp; next?: Position } & Patch)
  | { type: "spend"; model: string | undefined; usage: Usage; durationMs?: number; by?: string }
  /** A call that is not known to be read-only is about to run. `known`: something says that it writes. Format 1 lacks that. */
  | { type: "tool_started"; call: Call; by?: string; via?: string | undefined; known?: true }
  /** A person has said how a write ended. `messages` amends the result that the model was given. */
  | ({ type: "settled"; writeId: string; call: Call } & Settlement & Patch)
  /** The first entry of a thread that takes over from another, and with it the writes that are still open there. */
  | { type: "continued"; threadId: string; reason: string; unsettled: readonly OpenWrite[] }
  /** A read has begun. It tells those who watch, and changes nothing. */
  | { type: "tool_running"; call: Call; by?: string }
  | ToolResultData
  | { type: "approval_requested"; approval: Approval }
  | ({ type: "approval_decided"; approvalId: string } & Decided)
  /** `restarts` names a call whose tool asked the question itself, and so starts again with the answer. */
  | ({ type: "interrupted"; task: string; restarts?: string; by?: string } & Questions)
  /** `summarized` messages give way to the summary; `shrunk` results are shown in so many characters. */
  | { type: "compacted"; summary?: string; summarized: string[]; shrunk: Record<string, number> }
  /** From here on the run may use only these tools. */
  | { type: "narrowed"; tools: string[] }
  /** From here on every write of the run needs approval, whatever the mode and the rules would let through. */
  | { type: "guarded"; from?: string | undefined }
  /** A message that arrived during the run. */
  | ({ type: "steered"; from?: string | undefined } & Patch)
  /** For people only: no model ever sees it. */
  | { type: "note"; text: string; from?: string | undefined }
  | { type: "model_changed"; model: string; from?: string | undefined }
  /** A sub-agent that can be asked again. Its messages are the evidence named by `history`. */
  | { type: "delegated"; agentId: string; history: string }
  | Aftermath
  | RequestData
  | ForkData;

/** What went to a model, as far as the other entries do not say it. */
export interface RequestData {
  type: "request";
  purpose: "step" | "summary" | "wrap_up";
  model: string | undefined;
  /** A step's system prompt, tool definitions and call options, where they differ from the step before. */
  envelope?: { system: BaseMessage[]; tools: object[]; settings: object };
  /**
   * For a step, the messages that middleware put in the transcript's place, by id where it left one as it was. For a
   * summary and the wrap-up, all that was sent.
   */
  sent?: (string | BaseMessage)[];
  /** A summary's request was the last step's, with `sent` added at its end. */
  extendsStep?: true;
}

/** The first entry of a branch: its `parentId` is an earlier entry, and not the one written before it. */
export interface ForkData extends Patch {
  type: "forked";
  /** The last entry of the branch that was left. */
  left: string;
  /** The writes that started on other branches. They happened all the same. */
  writes: { call: Call; outcome: Outcome }[];
  /** The writes that were open on the branch that was left. Missing in format 1. */
  unsettled?: readonly OpenWrite[];
  /** The greatest number in an evidence id on any branch. */
  lastEvidence: number;
  from?: string | undefined;
}

export interface WrapUp {
  limit: Limit;
  /** The model gave no conclusion, so the harness wrote an account. */
  byHarness: boolean;
}

export interface ToolResultData extends Patch {
  type: "tool_result";
  /** As it ran, or would have run. */
  call: Call;
  /** The call's place in the model's reply. */
  position: number;
  outcome: Outcome;
  /** The call is not known to be read-only. */
  write: boolean;
  /** Missing for a call that could not be prepared. */
  effect?: { readOnly: boolean; destructive: boolean; needsApproval: boolean } | undefined;
  /** It was refused because all writes were stopped. */
  writesStopped?: true | undefined;
  /** Its run's time ended during the call, which says nothing about the tool, so the breaker does not count it. */
  outOfTime?: true | undefined;
  /** Why it did not succeed. */
  reason?: string;
  /** The permission rule that refused it. */
  rule?: string;
  errorKind?: ErrorKind;
  durationMs?: number;
  evidence?: EvidenceRef;
  by?: string;
}

export type Entry = EntryData & { id: string; parentId: string | undefined; at: number };

/** Whether the entry came from outside and is no step of a run, so that it leaves the thread's state as it was. */
export const isAside = ({ type }: Entry): boolean => ASIDES.has(type);

const ASIDES = new Set<Entry["type"]>(["note", "model_changed", "settled", "continued", "verdict", "recovery_checked"]);
