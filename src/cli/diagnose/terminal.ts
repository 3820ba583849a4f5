import { styleText } from "node:util";
import { alignRows, type Block } from "../../diagnosis/report/answer-blocks.js";
import { renderMarkdown } from "../../diagnosis/report/markdown.js";
import { describeOrigin } from "../../diagnosis/report/origin.js";
import {
  type ClaimOutline,
  outlineOf,
  type QuoteOutline,
  renderSections,
  type Section,
} from "../../diagnosis/report/outline.js";
import type { Report } from "../../diagnosis/report/report.js";
import { describeAction, spellCall } from "../../diagnosis/report/wording.js";
import { stripControls } from "../../evidence/text.js";
import { oneLine } from "../../tools/display.js";
import { print, printJson, printProblem } from "../output.js";
import { describeCheck, describeUnsettled, unsettledIn } from "../threads/pending.js";

type Style = Parameters<typeof styleText>[0];

export const MAX_COLUMNS = 100;
const STATUS_COLOURS = { findings: "red", clear: "green", inconclusive: "yellow" } as const;
/** How many of each the terminal shows. The rest is in `--json` and `--markdown`. */
const SHOWN = { suspects: 5, changes: 3, ruledOut: 5, blindSpots: 10, quotesOfFirst: 3, quotesOfOthers: 1 };

/** The report for a terminal, or as plain text. */
export function renderTerminal(report: Report, { columns = MAX_COLUMNS, colours = false } = {}): string {
  const width = Math.min(columns || MAX_COLUMNS, MAX_COLUMNS);
  const paint = (style: Style, text: string) => (colours ? styleText(style, text, { validateStream: false }) : text);
  const paragraph = (lead: string, text: string) => wrap(lead, oneLine(text), width);

  // A quote is never wrapped, so that it can be copied into a search.
  const quote = ({ verified, source, atLine, remarks, text }: QuoteOutline, index: number, all: QuoteOutline[]) => {
    // A call such as a query can fill a line by itself.
    const name = source === all[index - 1]?.source ? source.replace(/\(.{40,}\)$/s, "(…)") : source;
    const place = [verified ? `✓ ${oneLine(name)}${atLine}` : "✗", ...remarks].join(" ");
    return `     ${paint(verified ? "green" : "yellow", place)}  ${paint("dim", oneLine(text))}`;
  };
  const suspect = ({ name, warning, details, quotes }: ClaimOutline, index: number) => [
    `  ${index + 1}. ${paint("bold", oneLine(name))}${warning ? paint("yellow", ` (${warning})`) : ""}`,
    ...details.flatMap((detail) => paragraph("     ", detail)),
    ...pickQuotes(quotes, index === 0 ? SHOWN.quotesOfFirst : SHOWN.quotesOfOthers).map(quote),
  ];
  const brief = ({ name, details, quotes }: ClaimOutline, most: number) => {
    const why = details.join(" ");
    return [
      ...paragraph("  - ", why.startsWith(`${name} `) ? why : `${name}: ${why}`),
      ...pickQuotes(quotes, most).map(quote),
    ];
  };
  function block(one: Block): string[] {
    if (one.type === "text" || one.type === "item") return paragraph(one.type === "item" ? "  - " : "  ", one.text);
    return (one.type === "table" ? alignRows(one) : one.lines).map((line) => `    ${stripControls(line)}`);
  }
  function list<Item>(render: (item: Item, index: number) => string[], most = Infinity) {
    return ({ title, items }: Section<Item>) => {
      const more = items.length > most ? [paint("dim", `  and ${items.length - most} more (see --markdown)`)] : [];
      return ["", paint("bold", title), ...items.slice(0, most).flatMap(render), ...more];
    };
  }

  const { headline, lead, sections } = outlineOf(report);
  const lists = renderSections(sections, {
    answer: list(({ blocks, warning, quotes }) => [
      ...blocks.flatMap(block),
      ...(warning ? [paint("yellow", `  (${warning})`)] : []),
      ...pickQuotes(quotes, SHOWN.quotesOfFirst).map(quote),
    ]),
    suspects: list(suspect, SHOWN.suspects),
    changes: list((change) => brief(change, SHOWN.quotesOfOthers), SHOWN.changes),
    alsoWrong: list((claim) => brief(claim, SHOWN.quotesOfOthers), SHOWN.ruledOut),
    ruledOut: list((claim) => brief(claim, 0), SHOWN.ruledOut),
    nextSteps: list((step) => paragraph("  - ", step)),
    actions: list((action) => [
      `  - ${spellCall(action.tool, action.args)}: ${paint(action.status === "done" ? "green" : "yellow", oneLine(describeAction(action)))}`,
    ]),
    blindSpots: list((spot) => paragraph("  - ", `${spot.source}: ${spot.reason}`), SHOWN.blindSpots),
  });
  const lines = [
    `${paint(["bold", STATUS_COLOURS[report.status]], headline)}  ${paint("dim", describeOrigin(report).join(" · "))}`,
    ...lead.flatMap((part) => part.split("\n")).flatMap((line) => paragraph("  ", line)),
    ...Object.values(lists).flat(),
  ];
  return `${lines.join("\n")}\n`;
}

/** A quote that was not found is always shown, since it tells how far to trust the rest. */
function pickQuotes(quotes: QuoteOutline[], most: number): QuoteOutline[] {
  const verified = quotes.filter((quote) => quote.verified).slice(0, most);
  return [...verified, ...quotes.filter((quote) => !quote.verified)];
}

/** Breaks at spaces, with later lines indented as far as `lead` reaches. */
export function wrap(lead: string, text: string, width: number): string[] {
  const room = Math.max(width - lead.length, 20);
  const lines = text.match(new RegExp(`\\S(?:.{0,${room - 2}}\\S)?(?= |$)|\\S+`, "gu")) ?? [];
  return lines.map((line, index) => (index === 0 ? lead : " ".repeat(lead.length)) + line);
}

export interface OutputFlags {
  json?: boolean;
  markdown?: boolean;
}

/** Prints the report of a run that has just ended, and on standard error what its writes leave to do. */
export function printOutcome(report: Report, flags: OutputFlags): void {
  printReport(report, flags);
  print([...describeCheck(report), ...describeUnsettled(report.threadId, unsettledIn(report))], process.stderr);
}

export function printReport(report: Report, { json, markdown }: OutputFlags): void {
  const { stdout } = process;
  // With the report in a file or a pipe, nobody would see that the model was down.
  if (report.stopReason === "model_error" && !stdout.isTTY) printProblem(report.blindSpots[0]?.reason ?? "");
  const screen = stdout.isTTY ? { columns: stdout.columns, colours: stdout.hasColors() } : {};
  if (json) printJson(report);
  else stdout.write(markdown ? renderMarkdown(report) : renderTerminal(report, screen));
}
