import { existsSync } from "node:fs";
import { optionsOf } from "../../diagnosis/configured.js";
import type { Report } from "../../diagnosis/report/report.js";
import { windowOf } from "../../diagnosis/window.js";
import { UserFixableError } from "../../util/errors.js";
import { EXIT } from "../exit-codes.js";
import { withInterrupts } from "../interrupts.js";
import type { FromFlags } from "../options.js";
import { print, printProblem } from "../output.js";
import { settingsOf } from "../setup.js";
import { type ClusterFlags, withCluster } from "./cluster.js";
import { PIPED_NAME, readAlerts, readSources, STANDARD_INPUT } from "./input.js";
import { diagnoseAndStore } from "./journal.js";
import { type OutputFlags, printOutcome } from "./terminal.js";

export interface DiagnoseFlags extends OutputFlags, FromFlags, ClusterFlags {
  alert?: string;
  since?: string;
  until?: string;
  model?: string;
  config?: string;
  failOnFindings?: boolean;
}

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
  const options = { ...configured, sources: await readSources(flags, settings.sources) };

  const { report, isStored } = await withInterrupts((signal) =>
    diagnoseAndStore({ journal: settings.journal, source: "cli" }, options, { question, alerts, since, until, signal }),
  );
  printOutcome(report, flags);
  if (!flags.json) print(hintsFor(report, isStored), process.stderr);
  if (report.status === "inconclusive") return EXIT.inconclusive;
  return report.status === "findings" && flags.failOnFindings ? EXIT.findings : 0;
}

/** What a person needs in order to go on, and the printed report does not hold. */
function hintsFor({ suspects, threadId }: Report, isStored: boolean): string[] {
  const naming = `The piped log names no service, so it is called ${PIPED_NAME}. To name it, save it as SERVICE.log and give that to --from.`;
  const stored = `Stored as thread ${threadId}. Give that id to oncall chat --thread, or to oncall threads verdict.`;
  const hints = [...(suspects.some(({ name }) => name === PIPED_NAME) ? [naming] : []), ...(isStored ? [stored] : [])];
  return hints.length > 0 ? ["", ...hints] : [];
}
