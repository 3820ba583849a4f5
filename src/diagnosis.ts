import { createDiagnoser as createInternalDiagnoser } from "./diagnosis/diagnoser.js";
import type { Diagnoser, DiagnoserOptions } from "./diagnosis/options.js";

export { type Alert, parseAlerts } from "./diagnosis/alert.js";
export { draftPostmortem } from "./diagnosis/memory/postmortem.js";
export { giveVerdict } from "./diagnosis/memory/verdict.js";
export type { DiagnoseRequest, Diagnoser, DiagnoserOptions, ResumeRequest } from "./diagnosis/options.js";
export { renderMarkdown } from "./diagnosis/report/markdown.js";
export type { Claim, Quote, Report } from "./diagnosis/report/report.js";

/** Loads the runbooks and connects to the servers. Throws a UserFixableError for an option that cannot work. */
export const createDiagnoser: (options?: DiagnoserOptions) => Promise<Diagnoser> = createInternalDiagnoser;
