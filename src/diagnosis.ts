export { type Alert, parseAlerts } from "./diagnosis/alert.js";
export { createDiagnoser, type DiagnoseRequest, type Diagnoser, type DiagnoserOptions } from "./diagnosis/diagnoser.js";
export { renderMarkdown } from "./diagnosis/report/markdown.js";
export type { Claim, Quote, Report } from "./diagnosis/report/report.js";
