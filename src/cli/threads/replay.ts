import { modelOptionsOf } from "../../diagnosis/configured.js";
import type { Divergence } from "../../diagnosis/replay/compare.js";
import { type ReplayedRun, type ReplayOptions, replay } from "../../diagnosis/replay/replay.js";
import type { MetaOf } from "../../diagnosis/replay/tools.js";
import { reportOf } from "../../diagnosis/report/build.js";
import type { Report } from "../../diagnosis/report/report.js";
import { lastRunOf } from "../../diagnosis/state.js";
import { countOf, truncate } from "../../evidence/text.js";
import type { Thread } from "../../journal/thread.js";
import { loadSettings, type Settings } from "../../settings/load.js";
import { toToolMeta } from "../../settings/servers/meta.js";
import { oneLine } from "../../tools/display.js";
import { UserFixableError } from "../../util/errors.js";
import { parseJson } from "../../util/json.js";
import { readText } from "../diagnose/input.js";
import { startProgress } from "../diagnose/progress.js";
import { printReport } from "../diagnose/terminal.js";
import { EXIT } from "../exit-codes.js";
import { withInterrupts } from "../interrupts.js";
import type { StoreFlags } from "../options.js";
import { print, printJson } from "../output.js";
import { isDiagnosis } from "./find.js";

const MAX_EXPORT_MIB = 256;
const MAX_SHOWN_CHARS = 400;

interface Outcome extends Pick<ReplayedRun, "isPartial" | "divergences"> {
  question: string;
  /** For a thread that no diagnoser wrote, the model's last words. */
  recorded: Report | string;
  replayed: Report | string;
}

export async function replayThread(file: string, flags: StoreFlags & { model?: string }): Promise<void> {
  const settings = loadSettings({ file: flags.config });
  const document = parseJson(await readText(file, MAX_EXPORT_MIB));
  if (document === undefined) {
    throw new UserFixableError(`${JSON.stringify(file)} is not whole JSON. Write it with \`oncall threads export\`.`);
  }
  const options = replayOptionsOf(settings, flags.model);

  const runs: Outcome[] = [];
  let hasFailed = false;
  const progress = startProgress();
  await withInterrupts(async (signal) => {
    for await (const { recorded, replayed, ...rest } of replay(document, {
      ...options,
      signal,
      onEvent: progress.show,
    })) {
      const { question } = lastRunOf(recorded).incident;
      runs.push({ question, ...rest, recorded: await resultOf(recorded), replayed: await resultOf(replayed) });
      hasFailed ||= flags.model ? replayed.progress.run.stopReason === "model_error" : rest.divergences.length > 0;
    }
  }).finally(progress.stop);

  if (flags.json) printJson({ runs });
  else if (flags.model) runs.forEach(printBesideRecorded);
  else print([...runs.flatMap(describeRun), "", verdictOn(runs)]);
  if (hasFailed) process.exitCode = EXIT.failure;
}

/** Only the flag names a model: a regression case must not send an incident to the config's. */
export function replayOptionsOf(settings: Settings, model: string | undefined): ReplayOptions {
  const { permissions, runbooks, notes, mcpServers } = settings;
  const metaOf: MetaOf = (server, tool) => {
    const meta = mcpServers[server]?.meta?.[tool];
    return meta && toToolMeta(meta);
  };
  return { ...modelOptionsOf({ ...settings, model }), permissions, runbooks, notes, metaOf };
}

const resultOf = async (thread: Thread) =>
  isDiagnosis(thread) ? reportOf(thread) : (thread.messages.findLast(({ type }) => type === "ai")?.text ?? "");

const short = (text: string) => truncate(oneLine(text), MAX_SHOWN_CHARS);
const headingOf = ({ question }: Outcome, index: number) => `Run ${index + 1}: ${truncate(oneLine(question), 100)}`;

function describeRun(run: Outcome, index: number): string[] {
  const describe = ({ kind, subject, recorded, replayed }: Divergence) => [
    `  ${kind}: ${short(subject)}`,
    `    recorded: ${short(recorded)}`,
    `    replayed: ${short(replayed)}`,
  ];
  return [
    headingOf(run, index),
    ...(run.isPartial ? ["  It was cut off, so only the calls that it finished are compared."] : []),
    ...(run.divergences.length > 0 ? run.divergences.flatMap(describe) : ["  The same."]),
  ];
}

function verdictOn(runs: readonly Outcome[]): string {
  const count = runs.flatMap(({ divergences }) => divergences).length;
  return `${count > 0 ? countOf(count, "divergence") : "No divergence"} in ${countOf(runs.length, "run")}.`;
}

function printBesideRecorded(run: Outcome, index: number): void {
  const gist = (result: Report | string) =>
    typeof result === "string"
      ? short(result)
      : short(result.suspects.map(({ name }) => name).join(", ") || "no suspect");
  if (index > 0) print([""]);
  print([headingOf(run, index), `  recorded: ${gist(run.recorded)}`, `  replayed: ${gist(run.replayed)}`, ""]);
  if (typeof run.replayed !== "string") printReport(run.replayed, {});
}
