import { existsSync } from "node:fs";
import { optionsOf } from "../../diagnosis/configured.js";
import { windowOf } from "../../diagnosis/window.js";
import { UserFixableError } from "../../util/errors.js";
import { withInterrupts } from "../interrupts.js";
import type { FromFlags } from "../options.js";
import { print, printProblem } from "../output.js";
import { settingsOf } from "../setup.js";
import { describeCheck, describeUnsettled, unsettledIn } from "../threads/pending.js";
import { type ClusterFlags, withCluster } from "./cluster.js";
import { readAlerts, readSources, STANDARD_INPUT } from "./input.js";
import { diagnoseAndStore } from "./journal.js";
import { type OutputFlags, printReport } from "./terminal.js";

export interface DiagnoseFlags extends OutputFlags, FromFlags, ClusterFlags {
  alert?: string;
  since?: string;
  until?: string;
  model?: string;
  config?: string;
  failOnFindings?: boolean;
}

const EXIT_FINDINGS = 3;
const EXIT_INCONCLUSIVE = 4;

/** Prints the report, and returns the exit code. */
export async function runDiagnose(question: string | undefined, flags: DiagnoseFlags): Promise<number> {
  const { from, alert, since, until } = flags;
  if (alert === STANDARD_INPUT && from?.includes(STANDARD_INPUT)) {
    throw new UserFixableError("--alert and --from cannot both read standard input. Save one of them to a file.");
  }
  // All that can be refused is refused before a long pipe is read or a server is started.
  windowOf({ since, until });
  const settings = withCluster(settingsOf(flags), flags);
  const configured = optionsOf(settings);
  // As when a shell expands `--from *.log` to two files.
  if (question && existsSync(question)) {
    printProblem(`"${question}" is taken for the question. To read it, put --from before it.`);
  }
  const alerts = await readAlerts(alert);
  const options = { ...configured, sources: (await readSources(flags)) ?? configured.sources };

  const report = await withInterrupts((signal) =>
    diagnoseAndStore({ journal: settings.journal, source: "cli" }, options, { question, alerts, since, until, signal }),
  );
  printReport(report, flags);
  print(describeCheck(report), process.stderr);
  print(describeUnsettled(report.threadId, unsettledIn(report)), process.stderr);
  if (report.status === "inconclusive") return EXIT_INCONCLUSIVE;
  return report.status === "findings" && flags.failOnFindings ? EXIT_FINDINGS : 0;
}
