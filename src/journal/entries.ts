import type { BaseMessage } from "@langchain/core/messages";
import type { ErrorKind } from "../errors.js";

export type StopReason = "answered" | "max_steps" | "budget" | "awaiting_approval" | "model_error" | "aborted";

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
}

/** A person's decision, in the shape of LangChain's approval screens. */
export type ApprovalDecision =
  | { type: "approve" }
  | { type: "edit"; editedAction: Omit<Call, "id"> }
  | { type: "reject"; message?: string | undefined }
  | { type: "respond"; message: string };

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
}

/** A result's whole output. When it was not cut, the result's message holds it; else it is stored beside the journal. */
export interface EvidenceRef {
  id: string;
  chars: number;
  shownChars: number;
  cut: boolean;
}

/** A change of state. Messages merge by id; values are final, so that a reader needs no reducers. */
export interface Patch {
  messages?: readonly BaseMessage[];
  values?: Readonly<Record<string, unknown>>;
}

/** `by` names the sub-agent that made a call. Such a call counts for the run, but is no part of its transcript. */
export type EntryData =
  | ({ type: "run_started" } & Patch)
  | { type: "run_resumed" }
  | { type: "run_ended"; stopReason: StopReason; error?: string }
  /** From middleware, or from `updateState`. */
  | ({ type: "update"; by: string; next?: Position } & Patch)
  /** `malformed` tells, by call id, why a call's arguments could not be read. */
  | ({ type: "reply"; malformed?: Record<string, string>; wrapUp?: WrapUp; next?: Position } & Patch)
  | { type: "spend"; model: string | undefined; usage: Usage }
  | { type: "tool_started"; call: Call; by?: string }
  | ToolResultData
  | { type: "approval_requested"; approval: Approval }
  | { type: "approval_decided"; approvalId: string; decision: ApprovalDecision; by?: string }
  /** `restarts` names a call whose tool asked the question itself, and so starts again with the answer. */
  | ({ type: "interrupted"; task: string; restarts?: string } & Questions)
  /** `summarized` messages give way to the summary; `shrunk` results are shown in so many characters. */
  | { type: "compacted"; summary?: string; summarized: string[]; shrunk: Record<string, number> }
  /** From here on the run may use only these tools. */
  | { type: "narrowed"; tools: string[] };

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
  /** Why it did not succeed. */
  reason?: string;
  errorKind?: ErrorKind;
  evidence?: EvidenceRef;
  by?: string;
}

export type Entry = EntryData & { id: string; parentId: string | undefined; at: number };
