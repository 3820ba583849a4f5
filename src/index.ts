export { type DigestOptions, digest } from "./evidence/digest.js";
export type { Limits, Prices } from "./governance/limits.js";
export type { ApprovalDecision, StopReason, Usage } from "./journal/entries.js";
export {
  type CreateAgentParams,
  createAgent,
  type GovernanceMiddlewareParams,
  governanceMiddleware,
} from "./runtime/create-agent.js";
export type { AgentEvent, RunInfo } from "./runtime/events.js";
export type { Agent } from "./runtime/langchain/types.js";
export type { ApprovalRequest, Permissions } from "./runtime/params.js";
export { type DelegateParams, delegateTool } from "./runtime/subagents/delegate.js";
export { type ToolMeta, withMeta } from "./tools/meta.js";
export {
  CodeBugError,
  classifyError,
  type ErrorKind,
  LlmRecoverableError,
  ToolUnavailableError,
  TransientError,
  UserFixableError,
} from "./util/errors.js";
