import { alignRows, type Block } from "../../diagnosis/report/answer-blocks.js";
import { describeOrigin } from "../../diagnosis/report/origin.js";
import {
  type ClaimOutline,
  outlineOf,
  outlineQuote,
  type QuoteOutline,
  renderSections,
  type Section,
  UNVERIFIED,
} from "../../diagnosis/report/outline.js";
import type { Action } from "../../diagnosis/report/report.js";
import { describeAction, headlineOf, spellCall } from "../../diagnosis/report/wording.js";
import { redact } from "../../evidence/redact.js";
import { countOf, stripControls, truncate } from "../../evidence/text.js";
import type { Verdict } from "../../journal/aftermath.js";
import { fingerprint } from "../signatures.js";
import {
  type ApprovalMessage,
  type ChatMessage,
  type Click,
  ContentRefusedError,
  type HandoverMessage,
  type RecoveryMessage,
  type ReportMessage,
  type WriteMessage,
} from "./chat.js";

/** A message in the few forms that every platform has. All its texts are plain, and none is empty. */
export interface Layout {
  title?: string;
  tone: "alarm" | "caution" | "calm" | "neutral";
  /** For notifications. */
  preview: string;
  lines: Line[];
  buttons: Button[];
  form?: Form | undefined;
  link?: string | undefined;
}

export type Line =
  | { style: "heading" | "text" | "aside" | "quote" | "call"; text: string }
  /** A decision, and who made it. */
  | { style: "verdict"; text: string; by: string };

export interface Button {
  label: string;
  style?: "primary" | "danger";
  click: Click;
}

/** Fields whose texts come back with a click on `submit`. */
export interface Form {
  fields: { name: string; label: string; value: string }[];
  submit: Button;
}

/** Feishu's fields take no more. */
export const FIELD_CHARS = 1_000;

/** How many of each list are shown, and in how many characters. */
interface Detail {
  suspects: number;
  quotes: number;
  /** Blind spots and actions. */
  facts: number;
  /** Next steps, and what was ruled out. */
  advice: number;
  chars: number;
  callChars: number;
}

const DETAILS: readonly Detail[] = [
  { suspects: 5, quotes: 3, facts: 8, advice: 5, chars: 600, callChars: 3_000 },
  { suspects: 5, quotes: 2, facts: 6, advice: 3, chars: 300, callChars: 3_000 },
  { suspects: 3, quotes: 1, facts: 4, advice: 2, chars: 200, callChars: 1_000 },
  { suspects: 3, quotes: 1, facts: 3, advice: 0, chars: 100, callChars: 500 },
  { suspects: 3, quotes: 0, facts: 2, advice: 0, chars: 60, callChars: 200 },
];

const TITLE_CHARS = 120;
const NAME_CHARS = 80;
const LINK_CHARS = 1_000;

/** The message from its fullest form to its shortest, which fits every platform whatever the texts hold. */
export function layoutsOf(message: ChatMessage): Layout[] {
  const link = message.link && message.link.length <= LINK_CHARS ? message.link : undefined;
  return DETAILS.map((detail) => {
    const layout = layOut(message, detail);
    return { ...layout, lines: layout.lines.filter(({ text }) => text !== ""), link };
  });
}

function layOut(message: ChatMessage, detail: Detail): Layout {
  if (message.type === "report") return layOutReport(message, detail);
  if (message.type === "approval") return layOutApproval(message, detail);
  if (message.type === "write") return layOutWrite(message, detail);
  if (message.type === "recovery") return layOutRecovery(message, detail);
  if (message.type === "handover") return layOutHandover(message, detail);
  const text = paragraphs(redact(message.text), detail.chars * 5) || "(empty)";
  return { tone: "neutral", preview: oneLine(text, TITLE_CHARS), lines: [{ style: "text", text }], buttons: [] };
}

const TONES = { findings: "alarm", inconclusive: "caution", clear: "calm" } as const;

function layOutReport(message: ReportMessage, detail: Detail): Layout {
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

function layOutRecovery({ title, check }: RecoveryMessage, detail: Detail): Layout {
  const heading = `${RECOVERY_HEADLINES[check.outcome]}: ${oneLine(redact(title), TITLE_CHARS)}`;
  const occasion = { write: "a write", resolved: "the alerts resolved", asked: "a person asked" }[check.trigger];
  const lines: Line[] = [
    { style: "text", text: oneLine(check.summary, detail.chars * 3) },
    ...quoteLines(check.evidence.map(outlineQuote), detail),
    { style: "aside", text: `Checked by code at ${spellMinute(check.at)}, after ${occasion}` },
  ];
  return { title: heading, tone: RECOVERY_TONES[check.outcome], preview: heading, lines, buttons: [] };
}

function layOutHandover({ since, open, closed }: HandoverMessage, { facts, advice, chars }: Detail): Layout {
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

const OUTCOMES = { approved: "Approved", rejected: "Rejected", expired: "Expired", withdrawn: "Withdrawn" } as const;

function layOutApproval(message: ApprovalMessage, { chars, callChars }: Detail): Layout {
  const { threadId, approvalId, tool, args, settled } = message;
  const exact = spellCall(tool, args);
  const masked = redact(exact);
  const shown = truncate(masked, callChars);
  const title = `${settled ? OUTCOMES[settled.outcome] : "Approval needed"}: ${oneLine(tool, NAME_CHARS)}`;
  const lines: Line[] = [
    { style: "call", text: shown },
    { style: "text", text: oneLine(redact(message.reason), chars) },
  ];
  if (settled) {
    const { outcome, reason } = settled;
    const by = oneLine(settled.by ?? "", NAME_CHARS);
    if (by) lines.push({ style: "verdict", text: `${OUTCOMES[outcome]} by `, by });
    if (outcome !== "approved" && (outcome !== "rejected" || reason)) {
      const why = describeAction({ tool, args, status: "denied", approval: outcome, reason });
      lines.push({ style: "text", text: oneLine(redact(`Outcome: ${why}`), chars * 2) });
    }
    return { title, tone: "neutral", preview: title, lines, buttons: [] };
  }

  const buttons: Button[] = [{ label: "Reject", style: "danger", click: { threadId, approvalId, decision: "reject" } }];
  if (shown === exact) {
    buttons.unshift({ label: "Approve", style: "primary", click: { threadId, approvalId, decision: "approve" } });
  } else {
    const why = masked === exact ? "is too long to show whole" : "holds a credential, which is hidden";
    lines.push({ style: "heading", text: `This call ${why}. Approve it in the console or with oncall approvals.` });
  }
  lines.push({ style: "aside", text: `Expires at ${spellMinute(message.expiresAt)}` });
  return { title, tone: "caution", preview: title, lines, buttons };
}

const PLEASE_CHECK =
  "This call gave no result, so it may or may not have taken effect. Check, and say which. Until then, writes on this thread need approval.";

function layOutWrite({ threadId, writeId, tool, args, startedAt, settled }: WriteMessage, detail: Detail): Layout {
  const title = `${settled ? "Settled" : "Outcome unknown"}: ${oneLine(tool, NAME_CHARS)}`;
  const lines: Line[] = [
    { style: "call", text: truncate(redact(spellCall(tool, args)), detail.callChars) },
    { style: "aside", text: `Started at ${spellMinute(startedAt)}` },
  ];
  if (settled) {
    const text = `It ${settled.happened ? "took" : "did not take"} effect, says `;
    lines.push({ style: "verdict", text, by: oneLine(settled.by ?? "", NAME_CHARS) || "a person" });
    return { title, tone: "neutral", preview: title, lines, buttons: [] };
  }
  // Neither answer is the safe one, so neither button stands out.
  const buttons = [
    { label: "It happened", click: { threadId, writeId, happened: true } },
    { label: "It did not happen", click: { threadId, writeId, happened: false } },
  ];
  return { title, tone: "alarm", preview: title, lines: [...lines, { style: "text", text: PLEASE_CHECK }], buttons };
}

const spellMinute = (at: number) => `${new Date(at).toISOString().slice(0, 16).replace("T", " ")} UTC`;

const paragraphs = (text: string, most: number) =>
  truncate(
    stripControls(text)
      .toWellFormed()
      .replace(/\n{3,}/g, "\n\n")
      .trim(),
    most,
  );

/** With no line break, a text cannot pass for a line of ours, such as a verified quote. */
const oneLine = (text: string, most: number) =>
  truncate(stripControls(text).toWellFormed().replace(/\s+/g, " ").trim(), most);

/**
 * Sends the fullest form of `message` that `render` accepts. Platforms have limits that they do not publish, so a form
 * that is refused all the same gives way to the shortest.
 */
export async function sendFitted<Content, Result>(
  message: ChatMessage,
  render: (layout: Layout) => Content | undefined,
  send: (content: Content) => Promise<Result>,
): Promise<Result> {
  const forms = layoutsOf(message).flatMap((layout) => render(layout) ?? []);
  const [fullest, shortest] = [forms[0], forms.at(-1)];
  if (!fullest || !shortest) throw new ContentRefusedError(`No form of this ${message.type} fits in a chat message.`);
  try {
    return await send(fullest);
  } catch (error) {
    if (error instanceof ContentRefusedError) return send(shortest);
    throw error;
  }
}
