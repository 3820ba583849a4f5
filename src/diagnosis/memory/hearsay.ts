import type { Entry } from "../../journal/entries.js";
import type { Conclusion } from "../report/conclusion.js";
import { type Claim, isSupported } from "../report/report.js";
import { entityKey } from "./fingerprint.js";

export const SEARCH_PAST = "search_past_incidents";

/** Whether the model has read past incidents. That holds for later runs too, since what was read stays in the transcript. */
export const hasReadMemory = (entries: readonly Entry[]): boolean =>
  entries.some((entry) => entry.type === "tool_result" && entry.call.name === SEARCH_PAST && entry.outcome === "done");

/**
 * The conclusion of a model that has read past incidents, without the claims that no line of this incident backs. It is
 * undefined if the model named suspects and none is backed. `suspected` are the checks' own suspects.
 */
export function withoutHearsay(conclusion: Conclusion, suspected: readonly Claim[]): Conclusion | undefined {
  const suspects = conclusion.suspects.filter((claim) => {
    const key = entityKey(claim.name);
    if (suspected.some(({ name }) => entityKey(name) === key)) return isSupported(claim);
    // Only quotes that name the suspect count, or a true line about something else would let any remembered name in.
    const evidence = claim.evidence.filter(({ source, text }) => `${source} ${text}`.toLowerCase().includes(key));
    return isSupported({ evidence });
  });
  if (suspects.length === 0 && conclusion.suspects.length > 0) return undefined;
  const { alsoWrong, ruledOut } = conclusion;
  return { ...conclusion, suspects, alsoWrong: alsoWrong.filter(isSupported), ruledOut: ruledOut.filter(isSupported) };
}
