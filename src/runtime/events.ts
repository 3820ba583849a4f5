import type { BaseMessage } from "@langchain/core/messages";
import type { Logger } from "pino";
import type { BudgetUse } from "../governance/ledger.js";
import type { ApprovalDecision, Outcome, StopReason, UnsettledWrite, Usage } from "../journal/entries.js";
import { copyOf } from "../tools/arguments.js";
import type { Arguments } from "../tools/meta.js";
import { type ErrorKind, messageOf } from "../util/errors.js";
import type { Loose } from "./middleware.js";

/** How a run went. It is `run` on the result, on the `run_end` event, and on the error of a run that rejects. */
export interface RunInfo {
  threadId: string;
  /** Model calls, without summaries and the wrap-up turn. */
  steps: number;
  messages: BaseMessage[];
  usage: Usage;
  stopReason: StopReason;
  /** The thread's writes that wait for a person to say whether they took effect. Missing when there is none. */
  unsettled?: UnsettledWrite[];
}

export type ModelPurpose = "step" | "summary" | "wrap_up";

interface CallFacts {
  callId: string;
  tool: string;
  args: Arguments;
}

export type EventData =
  | { type: "run_start"; resumed: boolean }
  | { type: "run_end"; run: RunInfo }
  | { type: "model_start"; purpose: ModelPurpose; step: number; model?: string | undefined }
  | { type: "token"; text: string }
  /** `error` when the call failed. */
  | { type: "model_end"; purpose: ModelPurpose; step: number; durationMs: number; usage?: Usage; error?: string }
  /** The tool is about to run. A call that is refused has only a `tool_end`. */
  | ({ type: "tool_start" } & CallFacts)
  | { type: "tool_progress"; callId: string; tool: string; progress: unknown }
  | ({
      type: "tool_end";
      outcome: Outcome;
      durationMs: number;
      reason?: string;
      rule?: string;
      errorKind?: ErrorKind;
    } & CallFacts)
  | ({ type: "permission_denied"; reason: string; rule?: string } & CallFacts)
  | ({ type: "approval_requested"; approvalId: string; reason: string; expiresAt: number } & CallFacts)
  /** With `lapse`, nobody decided, and `decision` is `reject`. */
  | ({
      type: "approval_decided";
      approvalId: string;
      decision: ApprovalDecision["type"];
      by?: string;
      lapse?: "expired" | "withdrawn";
    } & CallFacts)
  | { type: "breaker_open"; tool: string; failures: number }
  | ({ type: "budget_warning" } & BudgetUse)
  | ({ type: "budget_exceeded" } & BudgetUse)
  | { type: "compaction"; method: "shrink" | "summary"; charsBefore: number; charsAfter: number }
  | { type: "warning"; message: string };

export type AgentEvent = EventData & {
  /** Missing on a warning that is given when the agent is created. */
  threadId?: string;
  /** One turn of the thread. It stays the same when that turn is resumed. */
  runId?: string;
  /** The `context` that the agent was invoked with. It is never logged. */
  context?: Loose;
  /** The sub-agent that the event comes from. */
  delegate?: string;
};

export type Listener = (event: AgentEvent) => unknown;
export type AgentLogger = Pick<Logger, "debug" | "info" | "warn" | "error">;

const LOG_LEVELS: Partial<Record<AgentEvent["type"], keyof AgentLogger>> = {
  run_start: "info",
  run_end: "info",
  model_end: "debug",
  tool_end: "debug",
  compaction: "info",
  approval_requested: "info",
  approval_decided: "info",
  permission_denied: "warn",
  breaker_open: "warn",
  budget_warning: "warn",
  budget_exceeded: "warn",
  warning: "warn",
};

/** Hands events to the listener and the log. A listener is never awaited, and what it throws is only logged. */
export function createEmitter(listener: Listener | undefined, logger: AgentLogger | undefined) {
  const logFailure = (error: unknown) => logger?.warn({ error: messageOf(error) }, "An onEvent listener failed");
  return (event: AgentEvent): void => {
    const level = LOG_LEVELS[event.type];
    if (level) logger?.[level](logFieldsOf(event), event.type === "warning" ? event.message : event.type);
    if (!listener) return;
    try {
      // A copy of the arguments, so that a listener cannot change a call after it was checked.
      const result = listener("args" in event ? { ...event, args: copyOf(event.args) } : event);
      if (result instanceof Promise) result.catch(logFailure);
    } catch (error) {
      logFailure(error);
    }
  };
}

function logFieldsOf(event: AgentEvent): object {
  const { context: _, ...fields } = event;
  return event.type === "run_end" ? { ...fields, run: { ...event.run, messages: undefined } } : fields;
}
