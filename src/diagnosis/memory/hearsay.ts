import { redact } from "../../evidence/redact.js";
import { splitLines } from "../../evidence/text.js";
import type { Entry } from "../../journal/entries.js";
import type { Answer } from "../answer/parse.js";
import { isSupported, type Quote } from "../report/report.js";

export const SEARCH_PAST = "search_past_incidents";

/** It stays true for the thread's later runs, since what was read stays in the transcript. */
export const hasReadMemory = (entries: readonly Entry[]): boolean =>
  entries.some((entry) => entry.type === "tool_result" && entry.call.name === SEARCH_PAST && entry.outcome === "done");

/**
 * The answer of a model that has read past incidents, without the claims that no line of this incident backs. If it
 * named suspects and none is backed, nothing is left of it.
 */
export function withoutHearsay(
  answer: Answer,
  findQuote: (claimed: string, about: string) => Quote,
): Answer | undefined {
  const isBacked = ({ name, evidence }: Answer["suspects"][number]) =>
    isSupported({ evidence: evidence.flatMap(splitLines).map((line) => findQuote(redact(line), name)) });
  const suspects = answer.suspects.filter(isBacked);
  if (suspects.length === 0 && answer.suspects.length > 0) return undefined;
  return {
    ...answer,
    suspects,
    alsoWrong: answer.alsoWrong.filter(isBacked),
    ruledOut: answer.ruledOut.filter(isBacked),
  };
}
