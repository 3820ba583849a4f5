import { redact } from "../../evidence/redact.js";
import { splitLines, truncate } from "../../evidence/text.js";
import { oneLine } from "../../tools/display.js";
import { unique } from "../../util/collections.js";
import { parseJson } from "../../util/json.js";
import type { Answer } from "../answer/parse.js";
import { withoutHearsay } from "../memory/hearsay.js";
import { type Conclusion, MAX_CLAIMS } from "./conclusion.js";
import { type Change, type Claim, isSupported, type Quote } from "./report.js";
import { showsCause, speaksOf, withoutLabels } from "./support.js";

interface Context {
  checks: Conclusion;
  findQuote(claimed: string, about: string): Quote;
  /** The words that the model's queries put into their own rows. */
  labels: readonly string[];
  /** The run was asked what is wrong. */
  isIncident: boolean;
  /** The model has read past incidents, so it may repeat a claim from one. */
  remembers: boolean;
}

const MAX_QUOTES = 8;
const MAX_TEXT_CHARS = 1_000;
const MAX_SUMMARY_CHARS = 4_000;
const MAX_ANSWER_CHARS = 20_000;

/** What the model concluded, with each of its quotes looked up. Undefined if it only repeats past incidents. */
export function concludeFromAnswer(given: Answer, context: Context): Conclusion | undefined {
  const { checks, findQuote, isIncident, remembers } = context;
  const quotesOf = (evidence: readonly string[], about = "") =>
    unique(evidence.flatMap(splitLines).filter((line) => line.trim() !== ""))
      .slice(0, MAX_QUOTES)
      .flatMap((line) => {
        const whole = findQuote(redact(line), about);
        const rows = whole.verified ? [] : splitRows(line);
        return rows.length > 0 ? rows.map((row) => findQuote(redact(row), about)) : whole;
      })
      .slice(0, MAX_QUOTES);
  const claimsOf = (claims: Answer["suspects"]) =>
    claims
      .filter(({ name }) => /[\p{L}\p{N}]/u.test(name))
      .slice(0, MAX_CLAIMS)
      .map((claim) => ({ ...claim, name: asChecksName(claim.name, checks) }))
      .map((claim) => checkClaim(claim, quotesOf(claim.evidence, claim.name), context));
  const changes = given.changes.slice(0, MAX_CLAIMS).map((one) => checkChange(one, quotesOf(one.evidence), context));
  const answer = given.answer && {
    text: truncate(redact(given.answer.text).trim(), MAX_ANSWER_CHARS),
    evidence: quotesOf(given.answer.evidence),
  };
  const stated: Conclusion = {
    summary: toLine(given.summary, MAX_SUMMARY_CHARS),
    ...(answer && { answer }),
    onset: isoOf(given.onset),
    suspects: claimsOf(given.suspects),
    changes: unique(changes),
    alsoWrong: claimsOf(given.alsoWrong),
    ruledOut: claimsOf(given.ruledOut),
    nextSteps: given.nextSteps.slice(0, MAX_CLAIMS).flatMap((step) => toLine(step) || []),
  };
  const own = remembers ? withoutHearsay(stated, checks.suspects) : stated;
  if (!own) return undefined;
  return answer && own.suspects.length === 0 && !isIncident ? own : weighAgainst(checks, own);
}

/** A model that shows nothing cannot overrule the checks, or one line in a log could talk it into an all-clear. */
function weighAgainst(checks: Conclusion, own: Conclusion): Conclusion {
  const hasShown = own.suspects.some(isSupported);
  const isDealtWith = (suspect: Claim) =>
    find(own.suspects, suspect) ??
    [...own.ruledOut, ...own.alsoWrong].find((one) => isSame(one, suspect) && (isSupported(one) || !isSure(suspect)));
  const passedOver = checks.suspects.filter((one) => !isDealtWith(one) && (!hasShown || one.confidence === "high"));

  const [first] = checks.suspects;
  const isAgreed = first && own.suspects[0] && isSame(first, own.suspects[0]);
  const isDisputed = first && (passedOver.includes(first) || find(own.suspects, first));
  const checksLead = isDisputed && !isAgreed && !hasShown && isSure(first);
  const said = own.suspects.map((claim) => {
    const [same] = isSupported(claim) ? [] : markAsChecks(checks.suspects.filter((one) => isSame(one, claim)));
    return checksLead && same ? same : claim;
  });
  const added = markAsChecks(passedOver);
  // A model that is right and shows nothing must not cost the reader the evidence that the checks have.
  const backing = isAgreed && !hasShown ? markAsChecks([first]) : [];
  const suspects = checksLead
    ? [...added, ...said].sort(byPlaceIn(checks.suspects))
    : [...said.slice(0, 1), ...backing, ...said.slice(1), ...added];
  const isNew = (claim: Claim) => !find([...suspects, ...own.alsoWrong, ...own.ruledOut], claim);
  const cleared = hasShown ? own.ruledOut.filter((one) => !find(added, one)).map(({ name }) => name) : [];
  const changes = unique([...own.changes, ...checks.changes.filter(({ entity = "" }) => !cleared.includes(entity))]);
  const dissent = own.summary && `The model says otherwise, and shows no evidence for it: ${own.summary}`;
  return {
    ...own,
    summary: checksLead ? [checks.summary, dissent].filter(Boolean).join("\n") : own.summary,
    onset: (suspects[0] && first && isSame(suspects[0], first) && checks.onset) || own.onset,
    suspects,
    changes: changes.sort((a, b) => Number(a.unsupported ?? 0) - Number(b.unsupported ?? 0)),
    alsoWrong: [...own.alsoWrong.filter((one) => !find(added, one)), ...markAsChecks(checks.alsoWrong.filter(isNew))],
    ruledOut: own.ruledOut.filter((one) => !find(added, one)),
    nextSteps: checksLead ? checks.nextSteps : own.nextSteps,
  };
}

/**
 * The checks' first suspect, if the model has set it aside and a reader should know. Any true quote lets a model do that,
 * even a line of a log that tells it to. Only a mere symptom can be put to rest by a quote.
 */
export function findOverruled({ suspects: [first] }: Conclusion, own: Conclusion): Claim | undefined {
  if (!first || find(own.suspects, first)) return undefined;
  const isAtRest = [...own.suspects, ...own.ruledOut.filter((one) => isSame(one, first))].some(isSupported);
  return isSure(first) || !isAtRest ? first : undefined;
}

function checkClaim(claim: Answer["suspects"][number], evidence: Quote[], { checks, labels }: Context): Claim {
  const checked: Claim = { name: toLine(claim.name, 100), why: toLine(claim.why), evidence };
  const cause = claim.cause && { ...claim.cause, detail: toLine(claim.cause.detail) };
  const known = find([...checks.suspects, ...checks.alsoWrong], checked);
  const isBacked = !cause || showsCause({ ...checked, evidence: withoutLabels(evidence, labels) }, cause, known);
  const confidence = claim.confidence && (isBacked && isSupported(checked) ? claim.confidence : "low");
  const chain = claim.chain.length > 0 ? claim.chain.slice(0, MAX_CLAIMS).map((one) => toLine(one, 100)) : known?.chain;
  return {
    ...checked,
    ...(cause && { cause: isBacked ? cause : { ...cause, unsupported: true } }),
    ...(confidence && { confidence }),
    ...(chain && { chain }),
  };
}

/** If the model quotes a change that the checks know, theirs is returned, with its exact time and its diff. */
function checkChange(
  { at, entity, summary }: Answer["changes"][number],
  evidence: Quote[],
  { checks, labels }: Context,
): Change {
  const isQuoted = ({ evidenceId, line }: Quote) =>
    evidence.some((quote) => quote.verified && quote.evidenceId === evidenceId && quote.line === line);
  const known = checks.changes.find((change) => change.evidence.some(isQuoted));
  const said = { at: isoOf(at) ?? "", ...(entity && { entity: toLine(entity, 100) }), summary: toLine(summary) };
  const isBacked = speaksOf(withoutLabels(evidence, labels), said.summary, entity);
  return known ?? { ...said, evidence, ...(!isBacked && { unsupported: true }) };
}

export function besideProse(prose: string, checks: Conclusion): Conclusion {
  const summary = truncate(redact(prose), MAX_SUMMARY_CHARS);
  return { ...checks, summary, suspects: markAsChecks(checks.suspects), ruledOut: markAsChecks(checks.ruledOut) };
}

/** A script gives all the rows of a query as one line of JSON. */
function splitRows(line: string): string[] {
  const rows = line.startsWith("[{") && parseJson(line);
  return Array.isArray(rows) ? rows.slice(0, MAX_QUOTES).map((row) => JSON.stringify(row)) : [];
}

const isSure = ({ confidence }: Claim) => confidence === "high" || confidence === "medium";
/** Models write "the 'payments' service" for what the checks call payments. */
function asChecksName(name: string, { suspects, alsoWrong, ruledOut }: Conclusion): string {
  const bare = name.replace(/^the | (?:service|pod|deployment|container|app(?:lication)?|server)$|['"`]/gi, "");
  return [...suspects, ...alsoWrong, ...ruledOut].find((one) => one.name === bare.toLowerCase())?.name ?? name;
}

const isSame = (a: Claim, b: Claim) => a.name.toLowerCase() === b.name.toLowerCase();
const find = (claims: readonly Claim[], claim: Claim) => claims.find((one) => isSame(one, claim));

const byPlaceIn = (ranking: readonly Claim[]) => {
  const placeOf = (claim: Claim) => ranking.findIndex((one) => isSame(one, claim)) + 1 || ranking.length + 1;
  return (a: Claim, b: Claim) => placeOf(a) - placeOf(b);
};

/** Marks the checks' claims, for a report in which they stand beside a model's. */
const markAsChecks = (claims: readonly Claim[]): Claim[] =>
  claims.map((claim) => ({ ...claim, why: `From the checks, not the model: ${claim.why}` }));

/** A time with no zone is in UTC, as all that the model was shown. */
function isoOf(text = ""): string | undefined {
  const [, local, zone = "Z"] = /^(\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*) ?(?:UTC|Z|([+-]\d\d:\d\d))?$/.exec(text) ?? [];
  const time = Date.parse(`${local?.replace(" ", "T")}${zone}`);
  return Number.isNaN(time) ? undefined : new Date(time).toISOString();
}

const toLine = (text: string, maxChars = MAX_TEXT_CHARS) => truncate(oneLine(redact(text)), maxChars);
