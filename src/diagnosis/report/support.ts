import type { Cause } from "../../analysis/anomaly.js";
import { findCause } from "../../analysis/logs/causes.js";
import { wordsOf } from "./echo.js";
import { type Claim, isProof, isSupported, type Quote } from "./report.js";

/** Any sentence on any incident has these stems, so sharing one shows nothing. */
const COMMON =
  /^(?:the|and|for|not|its|has|was|are|with|from|that|this|after|since|error|fail|servi|reque|retur|cause|warn|info)/;
const STEM_CHARS = 5;

/** Whether the claim's quotes bear on its cause: the checks or a quote's wording give the same kind, or a quote names it. */
export function showsCause(claim: Claim, { kind, detail }: Cause, ofChecks: Claim | undefined): boolean {
  if (kind === "unknown") return true;
  const kinds = [ofChecks?.cause?.kind, ...claim.evidence.filter(isProof).map(({ text }) => findCause(text)?.kind)];
  return (isSupported(claim) && kinds.includes(kind)) || speaksOf(claim.evidence, detail, claim.name);
}

/** Whether a quote shares a telling word with `text`. The entity's own name is none. */
export function speaksOf(evidence: readonly Quote[], text: string, entity = ""): boolean {
  const [said, name] = [stemsOf(text), stemsOf(entity)];
  const isTelling = (stem: string) => said.includes(stem) && !name.includes(stem) && !COMMON.test(stem);
  return evidence.some((quote) => isProof(quote) && stemsOf(quote.text).some(isTelling));
}

/** The quotes without the cells that a query made up. A quote may begin or end within such a cell. */
export function withoutLabels(evidence: readonly Quote[], labels: readonly string[]): Quote[] {
  const isOwn = (cell: string) => !labels.some((label) => label.includes(cell.trim()));
  return evidence.map((quote) =>
    quote.derived ? { ...quote, text: quote.text.split("|").filter(isOwn).join("|") } : quote,
  );
}

/** A character of Chinese or Japanese is a word, and a Latin word of two letters is not. */
const stemsOf = (text: string) =>
  wordsOf(text).flatMap((word) => (/^[a-z\d]{1,2}$/.test(word) ? [] : word.slice(0, STEM_CHARS)));
