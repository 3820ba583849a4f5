import { stripControls } from "../../evidence/text.js";
import type { Block } from "./answer-blocks.js";
import { describeOrigin } from "./origin.js";
import {
  type AnswerOutline,
  type ClaimOutline,
  outlineOf,
  type QuoteOutline,
  renderSections,
  type Section,
} from "./outline.js";
import type { Report } from "./report.js";
import { describeAction, spellCall } from "./wording.js";

/** Renderers make links and mentions of such words even when they are escaped, but not inside code. */
const LIVE_WORD = /@|:\/\/|[\p{L}\p{N}]\.\p{L}{2}|#\d|<|\]\(/u;

/** The report as Markdown. No text in it can become a link, an image, HTML, a mention or a heading. */
export function renderMarkdown(report: Report): string {
  const { headline, lead, sections } = outlineOf(report);
  const lists = renderSections(sections, {
    answer: list(describeAnswer),
    suspects: list((claim, index) => describeClaim(`${index + 1}. `, claim, claim.warning)),
    changes: list((change) => describeClaim("- ", change)),
    alsoWrong: list((claim) => describeClaim("- ", claim)),
    ruledOut: list((claim) => describeClaim("- ", claim)),
    nextSteps: list((step) => `- ${text(step)}`),
    actions: list((action) => `- ${code(spellCall(action.tool, action.args))}: ${text(describeAction(action))}`),
    blindSpots: list(({ source, reason }) => `- ${code(source)}: ${text(reason)}`),
  });
  const blocks = [
    `## ${headline}`,
    `_${describeOrigin(report).join(" · ")}_`,
    ...lead.flatMap((part) => part.split("\n")).map(text),
    ...Object.values(lists),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

function list<Item>(render: (item: Item, index: number) => string) {
  return ({ title, items }: Section<Item>) => `### ${title}\n\n${items.map(render).join("\n")}`;
}

function describeClaim(marker: string, { name, details, quotes }: ClaimOutline, warning?: string): string {
  const quoted = quotes.map((quote) => `${" ".repeat(marker.length)}- ${describeQuote(quote)}`);
  const heading = `${marker}**${text(name)}**${warning ? ` (${warning})` : ""}`;
  return [`${heading}: ${text(details.join(" "))}`, ...quoted].join("\n");
}

function describeAnswer({ blocks, warning, quotes }: AnswerOutline): string {
  const quoted = quotes.map((quote) => `- ${describeQuote(quote)}`).join("\n");
  return [...blocks.map(describeBlock), warning && `(${warning})`, quoted].filter(Boolean).join("\n\n");
}

function describeBlock(block: Block): string {
  if (block.type === "code") {
    const inner = stripControls(block.lines.join("\n"));
    const fence = "`".repeat(Math.max(longestTicks(inner) + 1, 3));
    return `${fence}\n${inner}\n${fence}`;
  }
  if (block.type !== "table") return `${block.type === "item" ? "- " : ""}${text(block.text)}`;
  // A bar ends a cell even inside code.
  const row = (cells: string[]) => `| ${cells.map((cell) => text(cell).replace(/\\?\|/g, "\\|")).join(" | ")} |`;
  return [row(block.head), `|${" --- |".repeat(block.head.length)}`, ...block.rows.map(row)].join("\n");
}

export const describeQuote = ({ verified, source, atLine, remarks, text: quoted }: QuoteOutline) =>
  `${[verified ? `✓ ${code(source + atLine)}` : "✗", ...remarks].join(" ")}: ${code(quoted)}`;

const wordsOf = (raw: string) => stripControls(raw).trim().split(/\s+/);

export function text(raw: string): string {
  const words = wordsOf(raw).map((word) =>
    LIVE_WORD.test(word) ? code(word) : word.replace(/[\\`*_[\]&|~$]/g, "\\$&"),
  );
  return words.join(" ").replace(/^(\d*)([#>+=)-]|\.(?!\d))/, "$1\\$2");
}

/** Inline code, whose fence is longer than any run of backticks inside. */
export function code(raw: string): string {
  const inner = wordsOf(raw).join(" ");
  const longest = longestTicks(inner);
  const fence = "`".repeat(longest + 1);
  return longest > 0 || inner === "" ? `${fence} ${inner} ${fence}` : `${fence}${inner}${fence}`;
}

const longestTicks = (raw: string) => (raw.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
