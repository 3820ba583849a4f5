export { type Alert, parseAlerts } from "./diagnosis/alert.js";
export { createDiagnoser } from "./diagnosis/diagnoser.js";
export type { DiagnoseRequest, Diagnoser, DiagnoserOptions, ResumeRequest } from "./diagnosis/options.js";
export { renderMarkdown } from "./diagnosis/report/markdown.js";
export type { Claim, Quote, Report } from "./diagnosis/report/report.js";
