import { alignRows, type Block } from "../../../diagnosis/report/answer-blocks.js";
import { describeOrigin } from "../../../diagnosis/report/origin.js";
import {
  type ClaimOutline,
  outlineOf,
  outlineQuote,
  type QuoteOutline,
  renderSections,
  type Section,
  UNVERIFIED,
} from "../../../diagnosis/report/outline.js";
import type { Action } from "../../../diagnosis/report/report.js";
import { describeAction, headlineOf, spellCall } from "../../../diagnosis/report/wording.js";
import { redact } from "../../../evidence/redact.js";
import { countOf, truncate } from "../../../evidence/text.js";
import type { Verdict } from "../../../journal/aftermath.js";
import { fingerprint } from "../../signatures.js";
import type { HandoverMessage, RecoveryMessage, ReportMessage } from "../chat.js";
import {
  type Button,
  type Detail,
  FIELD_CHARS,
  type Layout,
  type Line,
  NAME_CHARS,
  oneLine,
  paragraphs,
  spellMinute,
  TITLE_CHARS,
} from "./parts.js";

const TONES = { findings: "alarm", inconclusive: "caution", clear: "calm" } as const;

export function layOutReport(message: ReportMessage, detail: Detail): Layout {
  const { title, report, preliminary, note, recovery = "", linked = [] } = message;
  const { chars } = detail;
  const heading = `${preliminary ? "First look" : headlineOf(report)}: ${oneLine(redact(title), TITLE_CHARS)}`;
  const { lead, sections } = outlineOf(report);
  const [suspect] = sections.suspects.items;
  const listActions = list<Action>(detail.facts, (action) =>
    bullet(`${oneLine(describeAction(action), chars)}: ${truncate(spellCall(action.tool, action.args), chars)}`),
  );
  const inBrief = (claim: ClaimOutline) => bullet(`${nameOf(claim)}: ${oneLine(claim.details.join(" "), chars)}`);
  const lists = renderSections(sections, {
    answer: list(1, ({ blocks, warning, quotes }) => [
      ...answerLines(blocks, detail),
      { style: "aside", text: warning ?? "" },
      ...quoteLines(quotes, detail),
    ]),
    suspects: list(detail.suspects, (claim, index) => [
      { style: "heading", text: `${index + 1}. ${nameOf(claim)}` },
      ...claim.details.map((text): Line => ({ style: "text", text: oneLine(text, chars) })),
      ...quoteLines(claim.quotes, detail),
    ]),
    changes: list(Math.max(detail.advice, 1), inBrief),
    blindSpots: list(detail.facts, ({ source, reason }) =>
      bullet(`${oneLine(source, chars / 2)}: ${oneLine(reason, chars)}`),
    ),
    actions: ({ title, items }) => listActions({ title, items: items.toSorted(byUrgency) }),
    nextSteps: list(detail.advice, (step) => bullet(oneLine(step, chars))),
    alsoWrong: list(detail.advice, inBrief),
    ruledOut: list(detail.advice, inBrief),
  });
  const alsoFiring = linked.length > 0 ? `Same cause, ${countOf(linked.length, "more alert group")}: ` : "";
  const { lines: judged = [], ...controls } = preliminary ? {} : layOutVerdict(message, detail);
  const lines: Line[] = [
    { style: "heading", text: oneLine(recovery, chars) },
    ...lead.map((text): Line => ({ style: "text", text: paragraphs(text, chars * 3) })),
    { style: "text", text: oneLine(redact(note ?? ""), chars) },
    { style: "text", text: oneLine(redact(alsoFiring + linked.join("; ")), chars) },
    ...Object.values(lists).flat(),
    { style: "aside", text: [...describeOrigin(report), ...(preliminary ? ["a report will follow"] : [])].join(" · ") },
    ...judged,
  ];
  const preview = suspect ? `${heading}. First suspect: ${nameOf(suspect)}` : heading;
  return { title: heading, tone: TONES[report.status], preview, lines, buttons: [], ...controls };
}

/** One click gives a verdict. The form for the rest shows only then, and stays, so that the verdict can be revised. */
function layOutVerdict({ report, verdict: given }: ReportMessage, { callChars }: Detail): Partial<Layout> {
  const [suspect] = report.suspects;
  if (!suspect) return {};
  const button = (label: string, verdict: Verdict["verdict"]): Button => ({
    label,
    click: { threadId: report.threadId, verdict, judged: fingerprint(suspect.name) },
  });
  const buttons = [button("Right", "right"), button("Wrong", "wrong")];
  if (!given) return { lines: [{ style: "aside", text: "Is the first suspect right?" }], buttons };
  const fields = [
    ...(given.verdict === "wrong" ? [{ name: "suspect", label: "True suspect", value: given.suspect }] : []),
    { name: "cause", label: "Cause", value: given.cause },
    { name: "fix", label: "Fix", value: given.fix },
  ].map(({ value = "", ...field }) => ({ ...field, value: oneLine(value, Math.min(callChars, FIELD_CHARS)) }));
  const by = oneLine(given.by ?? "", NAME_CHARS) || "a person";
  return {
    lines: [{ style: "verdict", text: `The first suspect is ${given.verdict}, says `, by }],
    buttons: [given.verdict === "right" ? button("Wrong", "wrong") : button("Right", "right")],
    form: { fields, submit: button("Save", given.verdict) },
  };
}

export const RECOVERY_HEADLINES = {
  recovered: "Recovered",
  still_failing: "Still failing",
  cannot_tell: "Cannot tell",
} as const;
const RECOVERY_TONES = { recovered: "calm", still_failing: "alarm", cannot_tell: "caution" } as const;

export function layOutRecovery({ title, check }: RecoveryMessage, detail: Detail): Layout {
  const heading = `${RECOVERY_HEADLINES[check.outcome]}: ${oneLine(redact(title), TITLE_CHARS)}`;
  const occasion = { write: "a write", resolved: "the alerts resolved", asked: "a person asked" }[check.trigger];
  const lines: Line[] = [
    { style: "text", text: oneLine(check.summary, detail.chars * 3) },
    ...quoteLines(check.evidence.map(outlineQuote), detail),
    { style: "aside", text: `Checked by code at ${spellMinute(check.at)}, after ${occasion}` },
  ];
  return { title: heading, tone: RECOVERY_TONES[check.outcome], preview: heading, lines, buttons: [] };
}

export function layOutHandover({ since, open, closed }: HandoverMessage, { facts, advice, chars }: Detail): Layout {
  const title = `Handover since ${spellMinute(since)}`;
  const section = (title: string, items: string[], most: number) =>
    items.length > 0 ? list<string>(most, (item) => bullet(oneLine(item, chars * 2)))({ title, items }) : [];
  const lines: Line[] = [
    { style: "text", text: open.length === 0 ? "Nothing is open." : "" },
    ...section("Still open", open, facts * 4),
    ...section("Closed", closed, advice * 4),
  ];
  return { title, tone: open.length > 0 ? "caution" : "calm", preview: title, lines, buttons: [] };
}

const nameOf = ({ name, warning }: ClaimOutline) => `${oneLine(name, NAME_CHARS)}${warning ? ` (${warning})` : ""}`;

const bullet = (text: string): Line[] => [{ style: "text", text: `• ${text}` }];

/** Actions that may have changed the system come first, so that they are the last to be cut. */
const URGENCY: Action["status"][] = ["unknown", "failed", "done", "proposed", "denied"];
const byUrgency = (a: Action, b: Action) => URGENCY.indexOf(a.status) - URGENCY.indexOf(b.status);

function list<Item>(most: number, show: (item: Item, index: number) => Line[]) {
  return ({ title, items }: Section<Item>): Line[] => {
    const rest: Line[] =
      items.length > most ? [{ style: "aside", text: `${items.length - most} more in the full report` }] : [];
    return [{ style: "heading", text: title }, ...items.slice(0, most).flatMap(show), ...rest];
  };
}

/** No platform has tables, so they are set as code, in which columns stay aligned. */
function answerLines(blocks: readonly Block[], { chars, facts }: Detail): Line[] {
  const lines = blocks.slice(0, 2 * facts).flatMap((block): Line[] => {
    if (block.type === "item") return bullet(oneLine(block.text, chars));
    if (block.type === "text") return [{ style: "text", text: oneLine(block.text, chars * 2) }];
    const rows = block.type === "table" ? alignRows(block) : block.lines;
    return [{ style: "call", text: paragraphs(rows.join("\n"), chars * 4) }];
  });
  return blocks.length > 2 * facts ? [...lines, { style: "aside", text: "The rest is in the full report" }] : lines;
}

function quoteLines(evidence: QuoteOutline[], { quotes, chars }: Detail): Line[] {
  const sorted = evidence.toSorted((a, b) => Number(b.verified) - Number(a.verified));
  const shown = sorted.slice(0, quotes).map(({ verified, source, atLine, remarks, text }): Line => {
    const mark = [verified ? `✓ ${oneLine(source, chars / 2)}${atLine}` : "✗", ...remarks].join(" ");
    return { style: "quote", text: `${mark}\n${oneLine(text, chars)}` };
  });
  const rest = sorted.slice(quotes);
  if (rest.length === 0) return shown;
  const unverified = rest.filter(({ verified }) => !verified).length;
  const text = `${countOf(rest.length, "quote")} not shown${unverified > 0 ? `, ${unverified} ${UNVERIFIED}` : ""}`;
  return [...shown, { style: "aside", text }];
}
