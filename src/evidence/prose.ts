import { createLogMiner } from "./logs/digest.js";
import { rankPatterns } from "./logs/rank.js";
import { lineWidth, Page } from "./page.js";
import type { Room } from "./room.js";
import { isError, troubleIn } from "./severity.js";
import { shorten } from "./shorten.js";
import { countOf, stripControls } from "./text.js";

/** For text of no known shape: error lines, Markdown headings, head and tail, and a sample of what lies between. */
export function digestProse(lines: readonly string[], room: Room): string {
  const size = countOf(lines.length, "line");
  const page = new Page(room, [
    `Shown: {shown} of ${size}, each after its number: start, end, errors and a sample of the rest. … marks a cut.`,
    `{shown} of ${size}.`,
  ]);
  const rows = new Map<number, string>();
  // A text of a few long lines may give each its share of the whole room.
  const width = Math.max(lineWidth(room), Math.floor(page.chars / Math.min(lines.length, page.lines || 1)) - 8);

  /** Shows lines, by number, until they have used `share` of the room that is left. */
  function show(numbers: Iterable<number>, share: number): void {
    const chars = page.chars * (1 - share);
    const spare = page.lines * (1 - share);
    for (const line of numbers) {
      const text = stripControls(lines[line - 1] ?? "");
      if (rows.has(line) || text.trim() === "") continue;
      if (page.chars <= chars || page.lines <= spare) return;
      const label = `${line}: `;
      const row = label + shorten(text, Math.min(width, Math.max(page.chars - label.length - 1, 24)));
      if (!page.take(row)) return;
      rows.set(line, row);
    }
  }

  const miner = createLogMiner();
  for (const line of lines) miner.add(line);
  const errors: number[] = [];
  const others: number[] = [];
  for (const { sample, root, template, severity } of rankPatterns(miner.finish())) {
    if (root || isError(severity) || troubleIn(template) > 1) {
      errors.push(sample.line, root?.line ?? sample.line);
    } else others.push(sample.line);
    if (errors.length + others.length > room.maxChars / 10) break;
  }
  const head = lines.map((_, at) => at + 1);
  const tail = head.toReversed();
  const headings = head.filter((line) => /^#{1,4} \S/.test(lines[line - 1] ?? ""));

  show(errors.slice(0, 2), 0.5);
  show([1, tail.find((line) => lines[line - 1]?.trim()) ?? 1], 1);
  show(errors, 0.6);
  show(headings, 0.3);
  show(others, 0.2);
  show(tail, 0.4);
  show(head, 1);
  const inOrder = [...rows].sort(([a], [b]) => a - b).map(([, row]) => row);
  return page.print(inOrder, rows.size);
}
