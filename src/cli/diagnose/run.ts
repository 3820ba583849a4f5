import { optionsOf } from "../../diagnosis/configured.js";
import { createDiagnoser } from "../../diagnosis/diagnoser.js";
import type { DiagnoseRequest, DiagnoserOptions } from "../../diagnosis/options.js";
import { renderMarkdown } from "../../diagnosis/report/markdown.js";
import type { Report } from "../../diagnosis/report/report.js";
import { windowOf } from "../../diagnosis/window.js";
import { UserFixableError } from "../../errors.js";
import { loadSettings } from "../../settings/load.js";
import { printProblem } from "../output.js";
import { createApprover } from "./approver.js";
import { readAlerts, readSources, STANDARD_INPUT } from "./input.js";
import { journalled } from "./journal.js";
import { startProgress } from "./progress.js";
import { renderTerminal } from "./terminal.js";

export interface OutputFlags {
  json?: boolean;
  markdown?: boolean;
}

export interface DiagnoseFlags extends OutputFlags {
  from?: string[];
  alert?: string;
  since?: string;
  until?: string;
  model?: string;
  config?: string;
  failOnFindings?: boolean;
}

const EXIT_FINDINGS = 3;
const EXIT_INCONCLUSIVE = 4;
const EXIT_INTERRUPTED = 130;

/** Prints the report, and returns the exit code. */
export async function runDiagnose(question: string | undefined, flags: DiagnoseFlags): Promise<number> {
  const { from, alert, since, until } = flags;
  if (alert === STANDARD_INPUT && from?.includes(STANDARD_INPUT)) {
    throw new UserFixableError("--alert and --from cannot both read standard input. Save one of them to a file.");
  }
  // All that can be refused is refused before a long pipe is read or a server is started.
  windowOf({ since, until });
  const settings = loadSettings({ file: flags.config });
  const configured = optionsOf({ ...settings, model: flags.model ?? settings.model });
  const alerts = await readAlerts(alert);
  const options = from ? { ...configured, sources: await readSources(from) } : configured;

  const report = await withInterrupts((signal) =>
    journalled({ journal: settings.journal, source: "cli" }, options, (kept) =>
      diagnoseOnce(kept, { question, alerts, since, until, signal }),
    ),
  );
  printReport(report, flags);
  if (report.status === "inconclusive") return EXIT_INCONCLUSIVE;
  return report.status === "findings" && flags.failOnFindings ? EXIT_FINDINGS : 0;
}

/** The first Ctrl-C or SIGTERM aborts the signal, so that `work` can end with what it has. The second ends the process. */
export async function withInterrupts<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const controller = new AbortController();
  function interrupt() {
    if (controller.signal.aborted) process.exit(EXIT_INTERRUPTED);
    controller.abort(new Error("Interrupted."));
  }
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  try {
    return await work(controller.signal);
  } finally {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  }
}

/** One diagnosis, with progress and questions on the terminal if there is one. */
export async function diagnoseOnce(options: DiagnoserOptions, request: DiagnoseRequest): Promise<Report> {
  const progress = startProgress();
  const approve = process.stdin.isTTY && process.stderr.isTTY ? createApprover(progress) : false;
  try {
    const permissions = { ...options.permissions, approve } as const;
    const diagnoser = await createDiagnoser({
      ...options,
      permissions,
      onEvent: progress.show,
      signal: request.signal,
    });
    return await diagnoser.diagnose(request).finally(diagnoser.close);
  } finally {
    progress.stop();
  }
}

export function printReport(report: Report, { json, markdown }: OutputFlags): void {
  const { stdout } = process;
  // With the report in a file or a pipe, nobody would see that the model was down.
  if (report.stopReason === "model_error" && !stdout.isTTY) printProblem(report.blindSpots[0]?.reason ?? "");
  const screen = stdout.isTTY ? { columns: stdout.columns, colours: stdout.hasColors() } : {};
  stdout.write(
    json ? `${JSON.stringify(report, null, 2)}\n` : markdown ? renderMarkdown(report) : renderTerminal(report, screen),
  );
}
