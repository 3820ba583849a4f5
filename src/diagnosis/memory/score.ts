import type { Verdict } from "../../journal/aftermath.js";
import { encodeEntry } from "../../journal/format.js";
import type { Journal } from "../../journal/journal.js";
import type { ThreadSummary } from "../../journal/summary.js";
import { UserFixableError } from "../../util/errors.js";
import type { Findings } from "../first-look/findings.js";
import { type ReplayOptions, replay } from "../replay/replay.js";
import { reportOf } from "../report/build.js";
import { lastRunOf } from "../state.js";
import { analyseAgain, type Diagnosis, diagnosisOf, firstRunOf } from "./diagnosis.js";
import { entityKey } from "./fingerprint.js";

export type Score = { threadId: string } & (
  | {
      /** These three are first suspects. Null stands for a system in which nothing is wrong. */
      truth: string | null;
      recorded: string | null;
      replayed: string | null;
      wasRight: boolean;
      isRight: boolean;
    }
  /** Why the thread does not count. `failed`: it could not be replayed, or the model gave no answer. */
  | { skipped: string; failed?: true }
);

/** Diagnoses each judged thread again from its stored evidence, with no memory: by today's rules, or by `options.model`. */
export async function* scoreThreads(journal: Journal, options: ReplayOptions): AsyncGenerator<Score> {
  let cursor: string | undefined;
  do {
    const page = await journal.threads({ judged: true, cursor });
    for (const thread of page.threads) {
      options.signal?.throwIfAborted();
      yield await score(journal, thread, options).catch((error) => {
        if (!(error instanceof UserFixableError)) throw error;
        return { threadId: thread.id, skipped: error.message, failed: true as const };
      });
    }
    cursor = page.next;
  } while (cursor);
}

async function score(journal: Journal, summary: ThreadSummary, options: ReplayOptions): Promise<Score> {
  const { id: threadId } = summary;
  const verdict = summary.verdict as Verdict;
  const recorded = verdict.judged?.suspect ?? null;
  const truth = verdict.suspect ?? (verdict.verdict === "right" ? recorded : undefined);
  if (truth === undefined) return { threadId, skipped: "Its verdict does not name the true suspect." };
  const diagnosis = await diagnosisOf(await journal.peek(threadId), verdict);
  if (!diagnosis) return { threadId, skipped: "It has no diagnosis." };
  // To agree with a plain answer, or with "cannot tell", is not to say that nothing was wrong.
  const { answer, status } = diagnosis.report;
  if (truth === null && (answer || status !== "clear"))
    return { threadId, skipped: "It names no suspect, and is no all-clear." };

  const { suspects, entities } = options.model
    ? await askModel(journal, diagnosis, options)
    : await analyseAgain(diagnosis);
  const replayed = suspects[0]?.name ?? null;
  const isTrue = (name: string | null) => {
    if (name === null || truth === null) return name === truth;
    const aliases = entities?.find((entity) => entity.name === name)?.aliases ?? [];
    return [name, ...aliases].some((one) => entityKey(one) === entityKey(truth));
  };
  return { threadId, truth, recorded, replayed, wasRight: isTrue(recorded), isRight: isTrue(replayed) };
}

type Result = Pick<Findings, "entities"> & { suspects: readonly { name: string }[] };

async function askModel(journal: Journal, diagnosis: Diagnosis, options: ReplayOptions): Promise<Result> {
  // Follow-ups, and what people said during the run, may give the answer away.
  const run = firstRunOf(diagnosis).filter(({ type }) => type !== "steered" && type !== "forked");
  const entries = run.map((entry, index) => encodeEntry({ ...entry, parentId: run[index - 1]?.id }));
  const document = { ...(await journal.export(diagnosis.thread.id)), entries };
  for await (const { replayed } of replay(document, options)) {
    options.signal?.throwIfAborted();
    const { basis, suspects, blindSpots } = await reportOf(replayed);
    // The report then comes from the checks, and their merit is not the model's.
    if (basis !== "model") throw new UserFixableError(`The model gave no answer. ${blindSpots[0]?.reason ?? ""}`);
    return { suspects, entities: lastRunOf(replayed).firstLook?.findings.entities };
  }
  return { suspects: [] };
}
