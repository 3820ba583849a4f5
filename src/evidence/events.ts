import { templateOf } from "./logs/skeleton.js";
import { byNovelty } from "./novelty.js";
import { lineWidth, Page } from "./page.js";
import type { Room } from "./room.js";
import { namesCause, troubleIn } from "./severity.js";
import { shorten } from "./shorten.js";
import { cellOf, parseTables } from "./tables/parse.js";
import { countOf, stripControls } from "./text.js";

/** A group of events with the same reason and message template. The other fields describe its newest event. */
interface Kind {
  line: number;
  age: string;
  type: string;
  reason: string;
  object: string;
  message: string;
  count: number;
}

const HEADER = /^\W*(?:NAMESPACE +)?LAST SEEN +.*TYPE +REASON .*MESSAGE/;
const MINUTES_IN: Readonly<Record<string, number>> = { y: 525_600, d: 1440, h: 60, m: 1, s: 1 / 60 };

/** `kubectl get events` looks like a table and reads like a log: one row for each kind, fresh warnings first. */
export function digestEvents(lines: readonly string[], room: Room): string | undefined {
  if (!lines.slice(0, 5).some((line) => HEADER.test(stripControls(line)))) return undefined;
  const [table, ...others] = parseTables(lines.map(stripControls));
  if (!table || others.length > 0 || table.rows.length < lines.filter(Boolean).length - 5) return undefined;

  const kinds = new Map<string, Kind>();
  for (const row of table.rows) {
    const { line, cells } = row;
    const cell = (column: string) => cellOf(table, row, column);
    const [age, type, reason, object] = [cell("LAST SEEN"), cell("TYPE"), cell("REASON"), cell("OBJECT")];
    // The further lines of a message have one cell.
    const message = cell("MESSAGE") || (cells.length === 1 ? age : "");
    const event = { line, age: cells.length === 1 ? "" : age, type, reason, object, message, count: 0 };
    const key = `${reason} ${templateOf(message)}`;
    const known = kinds.get(key);
    const newest = known && recencyOf(known.age) > recencyOf(event.age) ? known : event;
    kinds.set(key, { ...newest, count: (known?.count ?? 0) + 1 });
  }

  const size = `${countOf(table.rows.length, "event")}: {shown} of ${countOf(kinds.size, "kind")}`;
  const page = new Page(room, [
    `${size}, fresh warnings first, each as line number, ×count and its newest event. … marks a cut.`,
    `${size}, as line ×count.`,
  ]);
  const rows: string[] = [];
  let misses = 0;
  for (const { kind } of byNovelty([...kinds].map(([text, kind]) => ({ kind, text, weight: weightOf(kind) })))) {
    const { line, count, age, type, reason, object, message } = kind;
    const notes = [age && `${age} ago`, `${type} ${reason}`.trim(), object].filter(Boolean).join(", ");
    const label = `${line}${count > 1 ? ` ×${count}` : ""}${notes && ` (${notes})`}: `;
    const row = label + shorten(message, Math.min(lineWidth(room), Math.max(page.chars - label.length - 1, 60)));
    if (page.take(row)) rows.push(row);
    else if (++misses > 10) break;
  }
  return page.print(rows, rows.length);
}

function weightOf({ type, reason, message, age }: Kind): number {
  const gravity =
    (type === "Warning" ? 12 : 1) * (1 + troubleIn(`${reason} ${message}`)) * (namesCause(message) ? 2 : 1);
  return gravity * recencyOf(age) ** 2;
}

/** 1 for an age such as "2s", a half for "10m", and so on down. An unknown age counts as ten minutes. */
export function recencyOf(age: string): number {
  const [, amount = 10, unit = "m"] = /^(\d+)([ydhms])/.exec(age) ?? [];
  return 1 / Math.sqrt(1 + 0.3 * Number(amount) * (MINUTES_IN[unit] ?? 1));
}
