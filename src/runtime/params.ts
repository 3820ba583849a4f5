import type { SystemMessage } from "@langchain/core/messages";
import type { Limits, Prices } from "../governance/limits.js";
import type { PermissionRules } from "../governance/policy.js";
import type { ApprovalDecision } from "../journal/entries.js";
import type { ThreadStore } from "../journal/store.js";
import type { Arguments } from "../tools/meta.js";
import type { AnyTool } from "./calls/toolset.js";
import type { AgentLogger, Listener } from "./events.js";
import type { Loose, Middleware } from "./middleware.js";
import type { Model } from "./model/binding.js";

export interface ApprovalRequest {
  tool: string;
  args: Arguments;
  threadId: string;
  runId: string;
  callId: string;
  /** The sub-agent that made the call. */
  delegate?: string;
  /** The `context` that the agent was invoked with. */
  context?: Loose;
  /** Which rule or mode asks. */
  reason: string;
  /** Aborts when the request expires or the run stops. */
  signal: AbortSignal;
}

/** Only `true` and `{ type: "approve" }` let the call run as it is. */
export type Approver = (request: ApprovalRequest) => Answer | Promise<Answer>;

type Answer = boolean | (ApprovalDecision & { by?: string });

export interface Permissions extends PermissionRules {
  /**
   * Asks a person in this process. Without it, a run on a thread is suspended until someone decides, and any other
   * run refuses the call. `false` refuses it on a thread too.
   */
  approve?: Approver | false;
}

/** What a caller can add for one run. It can only tighten what the agent has. */
export interface Bounds {
  limits?: Limits | undefined;
  permissions?: Permissions | undefined;
}

/** What the harness adds to the parameters of LangChain's `createAgent`. */
export interface GovernanceParams {
  limits?: Limits;
  prices?: Prices;
  permissions?: Permissions;
  /** Masks credentials in input and tool results before they reach a model, the journal or an event. */
  redact?: boolean;
  /** Streams replies, and starts their leading reads as soon as each one's arguments are whole. */
  startToolsEarly?: boolean;
  /** Keeps the threads of runs that are given a `thread_id`. */
  journal?: ThreadStore;
  /** Makes the model for a name that a thread was changed to. By default, names mean what they mean in `model`. */
  resolveModel?: (name: string) => Model | Promise<Model>;
  /** Observes a run. It is never awaited, and cannot stop the run by throwing. */
  onEvent?: Listener;
  /** A pino logger. Without one, nothing is logged. */
  logger?: AgentLogger;
}

export interface AgentParams extends GovernanceParams {
  /** A LangChain chat model, or `provider:name`. */
  model: string | Model;
  tools?: readonly AnyTool[];
  systemPrompt?: string | SystemMessage;
  middleware?: readonly Middleware[];
  responseFormat?: unknown;
  stateSchema?: unknown;
  contextSchema?: unknown;
  /** A LangGraph checkpointer. */
  checkpointer?: object | boolean;
  store?: object;
  name?: string;
  description?: string;
  includeAgentName?: "inline" | undefined;
  signal?: AbortSignal;
  /** Both run the same way here. */
  version?: "v1" | "v2";
  /** For `streamEvents` v3. */
  streamTransformers?: readonly unknown[];
}
