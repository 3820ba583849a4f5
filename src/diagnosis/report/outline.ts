// What every renderer shows of a report. The console imports this file, so it must not reach any of Node's modules.

import { type Block, blocksOf } from "./answer-blocks.js";
import { type Change, type Claim, isSupported, type Quote, type Report } from "./report.js";
import { describeSeen, headlineOf } from "./wording.js";

/** The rest of a destructuring that names every field. A new field does not compile until it has a place here. */
type NothingLeft = Record<string, never>;

export interface Section<Item> {
  title: string;
  items: readonly Item[];
}

export interface ClaimOutline {
  name: string;
  /** Why the claim should not be trusted. */
  warning: string | undefined;
  /** Sentences about the claim. Each renderer shows them all. */
  details: string[];
  quotes: QuoteOutline[];
}

export interface AnswerOutline extends Pick<ClaimOutline, "warning" | "quotes"> {
  blocks: Block[];
}

export interface QuoteOutline extends Quote {
  /** What follows the source's name: ":12", or nothing when the line's number is not known. */
  atLine: string;
  /** Shown beside the quote's place, or instead of it when the quote is not verified. */
  remarks: string[];
}

export function outlineOf(report: Report) {
  // A report that was stored before it had these lists can still come here, as in a chat's unsent message.
  const {
    status,
    summary,
    answer,
    suspects,
    changes = [],
    alsoWrong = [],
    ruledOut,
    seenBefore = [],
    nextSteps,
    actions,
    blindSpots,
    ...rest
  } = report;
  // `describeOrigin` and the console's glance show the first three, and the summary the onset. The others are for programs.
  const { basis, window, usage, version, threadId, stopReason, onset, ...unplaced } = rest;
  unplaced satisfies NothingLeft;
  return {
    headline: headlineOf(report) + (status === "clear" && blindSpots.length > 0 ? ", but see the blind spots" : ""),
    /** The texts above the sections. Each renderer shows them all. */
    lead: [hasFixed(report) ? UNCHECKED_FIX : "", summary, ...seenBefore.map(describeSeen)].filter(Boolean),
    sections: {
      answer: { title: "Answer", items: answer ? [outlineAnswer(answer)] : [] },
      suspects: { title: "Suspects", items: suspects.map(outlineClaim) },
      changes: { title: "Changes", items: changes.map(outlineChange) },
      alsoWrong: { title: "Also wrong, with no path to the symptom", items: alsoWrong.map(outlineClaim) },
      ruledOut: { title: "Ruled out", items: ruledOut.map(outlineClaim) },
      nextSteps: { title: "Next steps", items: nextSteps },
      actions: { title: "Actions", items: actions },
      blindSpots: { title: "Blind spots", items: blindSpots },
    },
  };
}

const UNCHECKED_FIX =
  "A write was made, and this report has not checked whether it helped. If the model says so, that is only its word.";

/** Whether a model wrote the report after a write. It tends to say that its write has ended the incident. */
const hasFixed = ({ basis, actions }: Report) =>
  basis === "model" && actions.some(({ status }) => status === "done" || status === "unknown");

const outlineAnswer = ({ text, evidence }: NonNullable<Report["answer"]>): AnswerOutline => ({
  blocks: blocksOf(text),
  warning: warningOf(evidence),
  quotes: evidence.map(outlineQuote),
});

function warningOf(evidence: Quote[]): string | undefined {
  if (isSupported({ evidence })) return undefined;
  return `unsupported: ${evidence.some(({ ofAlert }) => ofAlert) ? "it rests on the alert alone" : "no quote was verified"}`;
}

const UNSHOWN = "No quote shows this";

function outlineClaim(claim: Claim): ClaimOutline {
  const { name, why, evidence, cause, confidence, chain, ...unplaced } = claim;
  unplaced satisfies NothingLeft;
  const isKnown = cause && cause.kind !== "unknown";
  const facts = [
    // The detail is often what `why` has said already.
    isKnown && `Cause: ${cause.kind.replaceAll("_", " ")}${why.includes(cause.detail) ? "" : ` (${cause.detail})`}.`,
    cause?.unsupported && `${UNSHOWN} cause.`,
    cause && !isKnown && "Cause: not known.",
    chain && chain.length > 1 && `Chain: ${chain.join(" → ")}.`,
    confidence && `Confidence: ${confidence}.`,
  ];
  return {
    name,
    warning: warningOf(evidence),
    details: [why, facts.filter(Boolean).join(" ")].filter(Boolean),
    quotes: evidence.map(outlineQuote),
  };
}

/** A change in the form of a claim, with its time for a name. Its quotes show the lines of the diff that matter. */
function outlineChange(change: Change): ClaimOutline {
  const { at, entity, summary, diff, evidence, unsupported, ...unplaced } = change;
  unplaced satisfies NothingLeft;
  const name = at.replace(/^(\d{4}-[\d-]+)T([\d:]+).*/, "$1 $2 UTC") || "At an unknown time";
  return {
    name,
    warning: undefined,
    details: [entity ? `${entity}: ${summary}` : summary, ...(unsupported ? [`(${UNSHOWN} change.)`] : [])],
    quotes: evidence.map(outlineQuote),
  };
}

export const UNVERIFIED = "not found in the evidence";

export function outlineQuote(quote: Quote): QuoteOutline {
  const { evidenceId, source, line, text, verified, derived, ofAlert, ...unplaced } = quote;
  unplaced satisfies NothingLeft;
  const remark = ofAlert ? "from the alert, which shows no cause" : verified ? derived && "derived" : UNVERIFIED;
  return { ...quote, atLine: line ? `:${line}` : "", remarks: remark ? [remark] : [] };
}

export type Sections = ReturnType<typeof outlineOf>["sections"];

/** Renders the sections that have items, in the order of `views`. A renderer that lacks a view does not compile. */
export function renderSections<Output>(
  sections: Sections,
  views: { [Name in keyof Sections]: (section: Sections[Name]) => Output },
): { [Name in keyof Sections]?: Output } {
  const render = <Name extends keyof Sections>(name: Name) => [name, views[name](sections[name])];
  const names = Object.keys(views) as (keyof Sections)[];
  return Object.fromEntries(names.filter((name) => sections[name].items.length > 0).map(render));
}
