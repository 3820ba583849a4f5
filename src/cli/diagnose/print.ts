import { renderMarkdown } from "../../diagnosis/report/markdown.js";
import type { Report } from "../../diagnosis/report/report.js";
import { printJson, printProblem } from "../output.js";
import { renderTerminal } from "./terminal.js";

export interface OutputFlags {
  json?: boolean;
  markdown?: boolean;
}

export function printReport(report: Report, { json, markdown }: OutputFlags): void {
  const { stdout } = process;
  // With the report in a file or a pipe, nobody would see that the model was down.
  if (report.stopReason === "model_error" && !stdout.isTTY) printProblem(report.blindSpots[0]?.reason ?? "");
  const screen = stdout.isTTY ? { columns: stdout.columns, colours: stdout.hasColors() } : {};
  if (json) printJson(report);
  else stdout.write(markdown ? renderMarkdown(report) : renderTerminal(report, screen));
}
