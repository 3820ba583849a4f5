import { redact } from "../../evidence/redact.js";
import { checkVerdict, type Verdict } from "../../journal/aftermath.js";
import { type Journal, noSuchThread } from "../../journal/journal.js";
import { oneLine } from "../../tools/display.js";
import { UserFixableError } from "../../util/errors.js";
import { analyseAgain, diagnosisOf } from "./diagnosis.js";
import { fingerprint } from "./fingerprint.js";

export type GivenVerdict = Pick<Verdict, "verdict" | "suspect" | "cause" | "fix" | "by"> & {
  /** A verdict with an id that the thread has seen is not stored again. */
  id?: string | undefined;
};

/** Records a person's word on the thread's latest diagnosis, in place of any earlier verdict. Credentials are masked. */
export async function giveVerdict(
  journal: Journal,
  threadId: string,
  { id, ...given }: GivenVerdict,
): Promise<Verdict> {
  const { verdict, suspect, cause, fix, by, at } = checkVerdict({ ...given, at: Date.now() });
  const summary = await journal.thread(threadId);
  if (!summary) throw noSuchThread(threadId);
  const log = await journal.peek(threadId);
  const latest = await diagnosisOf(log);
  // A follow-up has come round to the true suspect, so this revises the verdict on the report that missed it.
  const isCorrected =
    verdict === "wrong" &&
    summary.verdict?.verdict === "wrong" &&
    suspect !== undefined &&
    suspect.toLowerCase() === latest?.report.suspects[0]?.name.toLowerCase() &&
    suspect.toLowerCase() !== summary.verdict.judged?.suspect.toLowerCase();
  const diagnosis = isCorrected ? await diagnosisOf(log, summary.verdict) : latest;
  if (!diagnosis) throw new UserFixableError(`Thread ${threadId} has no diagnosis to judge yet.`);
  const [first] = diagnosis.report.suspects;
  if (verdict === "right" && suspect && suspect.toLowerCase() !== first?.name.toLowerCase()) {
    throw new UserFixableError(
      `The diagnosis named ${first?.name ?? "no suspect"}. If the true suspect is another, the verdict is "wrong".`,
    );
  }
  const said = Object.entries({ suspect, cause, fix, by }).flatMap(([name, text]) =>
    text ? [[name, oneLine(redact(text))]] : [],
  );
  const isKnown = first?.cause && first.cause.kind !== "unknown";
  const judged = first && { suspect: first.name, cause: (isKnown && first.cause?.detail) || first.why };
  const stored: Verdict = { verdict, ...Object.fromEntries(said), ...(judged && { judged }), at };
  // A thread from before format 4 has no fingerprint, and its findings are in the terms of older rules.
  const print = diagnosis.firstLook.fingerprint ?? fingerprint(await analyseAgain(diagnosis));
  await journal.recordVerdict(threadId, stored, { id, fingerprint: print });
  return stored;
}
