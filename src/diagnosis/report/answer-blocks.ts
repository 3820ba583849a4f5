// The console imports this file, so it must not reach any of Node's modules.

import { alignColumns } from "../../tools/display.js";

/** A part of an answer. All its texts are plain, so that each renderer can keep them so. */
export type Block =
  { type: "text"; text: string } | { type: "item"; text: string } | { type: "code"; lines: string[] } | Table;

export interface Table {
  type: "table";
  head: string[];
  rows: string[][];
}

const RULE = /^\|?(?: ?:?-+:? ?\|)*(?: ?:?-+:? ?)\|?$/;
const ITEM = /^(?:[-*+]|\d+\.) +/;

/** Reads the tables, lists and fenced code of a model's Markdown. Any other markup stays text, but for bold and code. */
export function blocksOf(markdown: string): Block[] {
  const blocks: Block[] = [];
  let open: Block | undefined;
  const lines = markdown.split("\n");
  for (const [at, raw] of lines.entries()) {
    const line = raw.trim();
    const next = lines[at + 1]?.trim().replace(/ +/g, " ") ?? "";
    if (open?.type === "code") {
      if (line.startsWith("```")) open = undefined;
      else open.lines.push(raw);
    } else if (open?.type === "table" && line.includes("|")) {
      if (!RULE.test(line.replace(/ +/g, " ")) || open.rows.length > 0) open.rows.push(cellsOf(line));
    } else {
      open = opening(line, next);
      if (open) blocks.push(open);
    }
  }
  return blocks;
}

function opening(line: string, next: string): Block | undefined {
  if (line.startsWith("```")) return { type: "code", lines: [] };
  if (line.includes("|") && next.includes("|") && RULE.test(next))
    return { type: "table", head: cellsOf(line), rows: [] };
  if (ITEM.test(line)) return { type: "item", text: plain(line.replace(ITEM, "")) };
  return line ? { type: "text", text: plain(line.replace(/^#+ /, "")) } : undefined;
}

const cellsOf = (row: string) =>
  row
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) => plain(cell.replaceAll("\\|", "|").trim()));

/** Three stars are a mask, and stay. */
const plain = (text: string) => text.replace(/(?<!\*)\*\*([^*]+)\*\*(?!\*)|`([^`]+)`/g, "$1$2");

/** A table as lines for a font of one width. */
export const alignRows = ({ head, rows }: Table): string[] => alignColumns([head, ...rows]);
