import { type Score, scoreThreads } from "../../diagnosis/memory/score.js";
import { countOf } from "../../evidence/text.js";
import { loadSettings } from "../../settings/load.js";
import { oneLine } from "../../tools/display.js";
import { startProgress } from "../diagnose/progress.js";
import { EXIT } from "../exit-codes.js";
import { withInterrupts } from "../interrupts.js";
import type { StoreFlags } from "../options.js";
import { print, printJson, printTable } from "../output.js";
import { withStore } from "../setup.js";
import { replayOptionsOf } from "./replay.js";

export async function printScores({ config, json, model }: StoreFlags & { model?: string }): Promise<void> {
  const settings = loadSettings({ file: config });
  const options = replayOptionsOf(settings, model);
  // A name that cannot work is refused once, and not for each thread. This sends nothing.
  if (model !== undefined) await options.resolveModel?.(model);
  const threads: Score[] = [];
  const progress = startProgress();
  await withInterrupts((signal) =>
    withStore(settings, async (journal) => {
      for await (const score of scoreThreads(journal, { ...options, signal, onEvent: progress.show }))
        threads.push(score);
    }),
  ).finally(progress.stop);

  if (threads.some((score) => "failed" in score)) process.exitCode = EXIT.failure;
  const scored = threads.filter((score) => "isRight" in score);
  const right = scored.filter(({ isRight }) => isRight).length;
  const wereRight = scored.filter(({ wasRight }) => wasRight).length;
  if (json) return printJson({ scored: scored.length, right, wereRight, threads });
  if (threads.length === 0)
    return print(["No thread has a verdict. Give one: oncall threads verdict THREAD right|wrong"]);

  const mark = (name: string | null, isRight: boolean) => `${name ?? "(none)"}${isRight ? "" : " ✗"}`;
  const rows = scored.map(({ threadId, truth, recorded, replayed, wasRight, isRight }) => [
    threadId,
    truth ?? "(none)",
    mark(recorded, wasRight),
    mark(replayed, isRight),
  ]);
  if (rows.length > 0) printTable([["THREAD", "TRUE SUSPECT", "AT THE TIME", "NOW"], ...rows]);
  print(threads.flatMap((one) => ("skipped" in one ? oneLine(`${one.threadId} does not count. ${one.skipped}`) : [])));
  const count = `${right} of ${countOf(scored.length, "judged thread")}`;
  print([
    oneLine(
      `With ${model ?? "today's rules"}, the first suspect is right in ${count}. At the time it was in ${wereRight}.`,
    ),
  ]);
}
