import { createDiagnoser } from "../../diagnosis/diagnoser.js";
import { suspectAfter } from "../../diagnosis/memory/diagnosis.js";
import type { DiagnoseRequest, DiagnoserOptions } from "../../diagnosis/options.js";
import type { Report } from "../../diagnosis/report/report.js";
import { redact } from "../../evidence/redact.js";
import { truncate } from "../../evidence/text.js";
import type { Settings } from "../../settings/load.js";
import { messageOf } from "../../util/errors.js";
import { printProblem } from "../output.js";
import { openStore } from "../setup.js";
import { createApprover } from "./approver.js";
import { type Progress, startProgress } from "./progress.js";

const MAX_TITLE_CHARS = 200;

/** Runs one diagnosis, and keeps it as a thread labelled with `source`. A full disk or a dead database does not stop it. */
export async function diagnoseAndStore(
  { source, ...settings }: Pick<Settings, "journal"> & { source: string },
  options: DiagnoserOptions,
  request: DiagnoseRequest,
  follow = startProgress,
): Promise<{ report: Report; isStored: boolean }> {
  const journal = await openStore(settings).catch((error) => {
    printProblem(`This diagnosis is not stored, and may only read. ${messageOf(error)}`);
  });
  // Only the journal can say whether `oncall writes stop` is in force.
  if (!journal) {
    const permissions = { ...options.permissions, mode: "read_only" } as const;
    return { report: await diagnoseOnce({ ...options, permissions }, request, follow()), isStored: false };
  }
  try {
    const report = await diagnoseOnce({ ...options, journal }, request, follow());
    const names = request.question ? [] : [...new Set(request.alerts?.map(({ name }) => name))];
    const title = truncate(redact(names.join(", ")), MAX_TITLE_CHARS) || undefined;
    // If the store has failed meanwhile, the report says so.
    const isStored = await suspectAfter(report, () => journal.peek(report.threadId))
      .then((suspect) => journal.label(report.threadId, { source, title, status: report.status, suspect }))
      .then(
        () => true,
        () => false,
      );
    return { report, isStored };
  } finally {
    await journal.close();
  }
}

/** One diagnosis, with progress and questions on the terminal if there is one. */
async function diagnoseOnce(options: DiagnoserOptions, request: DiagnoseRequest, progress: Progress): Promise<Report> {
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
