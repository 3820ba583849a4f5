export type { RecoveryCheck, Verdict } from "./journal/aftermath.js";
export type { ApprovalDecision, Entry, UnsettledWrite } from "./journal/entries.js";
export type { ThreadExport } from "./journal/export.js";
export type { Journal } from "./journal/journal.js";
export { openJournal } from "./journal/open.js";
export type { ApprovalRequest, DecisionResult } from "./journal/sql/approvals.js";
export type { SettleResult } from "./journal/sql/settle.js";
export type { ThreadSummary } from "./journal/summary.js";
