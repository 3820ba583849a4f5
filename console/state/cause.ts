import { type Claim, isProof, type Quote, type Report } from "../../src/diagnosis/report/report.js";
import { parseIsoTime } from "../../src/evidence/clock.js";
import { escapeRegExp } from "../../src/evidence/text.js";
import type { RecoveryCheck } from "../../src/journal/aftermath.js";
import type { Focus } from "../evidence/stored.js";
import type { Output } from "./outputs.js";
import type { Place } from "./route.js";
import { inShownZone } from "./zone.js";

/** An entity on the way from the cause to the symptom. */
export interface Link {
  name: string;
  role: string;
  /** What the report says of it. */
  note: string;
  /** Where its evidence is. Missing if the report has none. */
  place: Place | undefined;
}

const chainOf = (suspect: Claim | undefined) =>
  suspect?.chain?.length ? suspect.chain : suspect ? [suspect.name] : [];

/** The first suspect's chain. One that the report gives no chain stands alone. */
export function linksOf(report: Report, outputs: ReadonlyMap<string, Output>): Link[] {
  const { suspects, ruledOut, alsoWrong = [] } = report;
  const [first] = suspects;
  const claims = [...suspects, ...ruledOut, ...alsoWrong];
  const quotes = claims.flatMap(({ evidence }) => evidence).filter(isProof);
  return chainOf(first).map((name, index, { length }) => {
    const claim = index === 0 ? first : claims.find((one) => one.name.toLowerCase() === name.toLowerCase());
    const word = new RegExp(`(?<![a-z\\d_-])${escapeRegExp(name)}(?![a-z\\d_-])`, "i");
    const own = claim?.evidence.find(isProof);
    // An unsupported suspect must not borrow a quote.
    const borrowed =
      index > 0
        ? (quotes.find(({ source }) => word.test(source)) ?? quotes.find(({ text }) => word.test(text)))
        : undefined;
    const output = index > 0 ? [...outputs.values()].find(({ label }) => word.test(label)) : undefined;
    const quote = own ?? borrowed;
    const role = index > 0 ? (index === length - 1 ? "Symptom" : "Passes it on") : roleOf(claim);
    const isKnown = index === 0 && claim?.cause && claim.cause.kind !== "unknown";
    return {
      name,
      role,
      note: (isKnown && claim.cause?.detail) || claim?.why || borrowed?.text || "",
      place: quote ? placeOf(quote) : output && { evidenceId: output.id },
    };
  });
}

function roleOf(claim: Claim | undefined): string {
  const kind = claim?.cause?.kind;
  if (!kind) return "Suspect";
  return kind === "unknown" ? "Suspect, cause not known" : `Cause: ${kind.replaceAll("_", " ")}`;
}

const placeOf = ({ evidenceId, source, line }: Quote): Place => ({ evidenceId, source, line });

/** `askedAt` is when the thread began. */
export function focusOf(report: Report | undefined, askedAt: number): Focus {
  const { suspects = [], answer, onset, window } = report ?? {};
  const [from, to] = [parseIsoTime(window?.since), parseIsoTime(window?.until)];
  return {
    chain: chainOf(suspects[0]),
    quotes: [...suspects.slice(0, 1), ...(answer ? [answer] : [])].flatMap(({ evidence }) =>
      evidence.filter(isProof).map(({ text }) => text),
    ),
    onset: parseIsoTime(onset),
    window: from !== undefined && to !== undefined ? { from, to } : undefined,
    near: to ?? parseIsoTime(onset) ?? askedAt,
  };
}

/** The report, with the times in its own sentences in the shown zone. What it quotes word for word stays as it is. */
export function reportInZone(report: Report, near: number): Report {
  // Code writes only UTC. A model's time with no zone may be copied from any log.
  const say = (text: string) => inShownZone(text, near, report.basis === "checks");
  const claimOf = ({ why, cause, evidence, ...claim }: Claim): Claim => ({
    ...claim,
    why: say(why),
    // A detail can be the words of a log line, with no quotation marks around them.
    ...(cause && { cause: why.includes(`"${cause.detail}`) ? cause : { ...cause, detail: say(cause.detail) } }),
    evidence: quotesInZone(evidence, near),
  });
  const { summary, suspects, ruledOut, alsoWrong = [], changes = [], nextSteps } = report;
  return {
    ...report,
    changes,
    summary: say(summary),
    suspects: suspects.map(claimOf),
    ruledOut: ruledOut.map(claimOf),
    alsoWrong: alsoWrong.map(claimOf),
    nextSteps: nextSteps.map(say),
  };
}

/** The same for a check of recovery, which code has written. */
export const recoveryInZone = (check: RecoveryCheck): RecoveryCheck => ({
  ...check,
  summary: inShownZone(check.summary, check.at, true),
  evidence: quotesInZone(check.evidence, check.at),
});

const quotesInZone = (quotes: readonly Quote[], near: number) =>
  quotes.map((quote) => (quote.derived ? { ...quote, text: inShownZone(quote.text, near, true) } : quote));

/** How each line of a diff is shown. */
export function linesOfDiff(diff: string): { text: string; kind: "added" | "removed" | "hunk" | "same" }[] {
  return diff.split("\n").map((text) => {
    if (/^(?:@@ |diff --git |--- a\/|\+\+\+ b\/)/.test(text)) return { text, kind: "hunk" };
    return { text, kind: text.startsWith("+") ? "added" : text.startsWith("-") ? "removed" : "same" };
  });
}
