import { redact } from "../../evidence/redact.js";
import { splitLines } from "../../evidence/text.js";
import type { Entry } from "../../journal/entries.js";
import type { Answer } from "../answer/parse.js";
import { isSupported, type Quote } from "../report/report.js";
import { entityKey } from "./fingerprint.js";

export const SEARCH_PAST = "search_past_incidents";

/** It stays true for the thread's later runs, since what was read stays in the transcript. */
export const hasReadMemory = (entries: readonly Entry[]): boolean =>
  entries.some((entry) => entry.type === "tool_result" && entry.call.name === SEARCH_PAST && entry.outcome === "done");

/**
 * The answer of a model that has read past incidents, without the claims that no line of this incident backs. If it
 * named suspects and none is backed, nothing is left of it. `suspected` are the checks' own suspects.
 */
export function withoutHearsay(
  answer: Answer,
  findQuote: (claimed: string, about: string) => Quote,
  suspected: readonly { name: string }[],
): Answer | undefined {
  type Claim = Answer["suspects"][number];
  const quotesOf = ({ name, evidence }: Claim) =>
    evidence.flatMap(splitLines).map((line) => findQuote(redact(line), name));
  const isBacked = (claim: Claim) => isSupported({ evidence: quotesOf(claim) });
  // A true line about something else would let any remembered name in.
  const suspects = answer.suspects.filter((claim) => {
    const key = entityKey(claim.name);
    if (suspected.some(({ name }) => entityKey(name) === key)) return isBacked(claim);
    const own = quotesOf(claim).filter(({ source, text }) => `${source} ${text}`.toLowerCase().includes(key));
    return isSupported({ evidence: own });
  });
  if (suspects.length === 0 && answer.suspects.length > 0) return undefined;
  return {
    ...answer,
    suspects,
    alsoWrong: answer.alsoWrong.filter(isBacked),
    ruledOut: answer.ruledOut.filter(isBacked),
  };
}
