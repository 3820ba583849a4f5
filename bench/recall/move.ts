import { isUtf8 } from "node:buffer";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Case } from "../evidence/cases.js";

const DAY_MS = 86_400_000;
/** Whole days, so that clock times with no date stay in step. */
const SHIFT_MS = 9 * DAY_MS;
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const MONTH = MONTHS.join("|");
const ALPHABET = "bcdfghjklmnpqrstvwxz2456789";
const HASH = `[${ALPHABET}]`;

const rotated = (suffix: string) =>
  suffix.replace(/\w/g, (char) => ALPHABET[(ALPHABET.indexOf(char) + 7) % ALPHABET.length] ?? char);

function later(year: string, month: number, day: string) {
  const date = new Date(Date.UTC(Number(year), month, Number(day)) + SHIFT_MS);
  const [y = "", m = "", d = ""] = date.toISOString().slice(0, 10).split("-");
  return { y, m, d, name: MONTHS[date.getUTCMonth()] };
}

/** Gives pods other suffixes and addresses, and moves dates and epoch times on. */
function move(text: string): string {
  return text
    .replace(new RegExp(`-${HASH}{8,10}(?:-${HASH}{5})?\\b`, "g"), rotated)
    .replace(/\b((?:10|172)\.\d+\.\d+\.)(\d+)\b/g, (_, net, host) => net + ((Number(host) + 17) % 256))
    .replace(/(?<!\d)(20\d\d)([-/])([01]\d)\2([0-3]\d)/g, (_, year, mark, month, day) => {
      const { y, m, d } = later(year, Number(month) - 1, day);
      return [y, m, d].join(mark);
    })
    .replace(new RegExp(`\\b(\\d\\d)([ /])(${MONTH})\\2(20\\d\\d)`, "g"), (_, day, mark, month, year) => {
      const { y, name, d } = later(year, MONTHS.indexOf(month), day);
      return [d, name, y].join(mark);
    })
    .replace(new RegExp(`\\b(${MONTH}) +(\\d\\d?)(?= \\d\\d:)`, "g"), (_, month, day) => {
      const { name, d } = later("2025", MONTHS.indexOf(month), day);
      return `${name} ${d}`;
    })
    .replace(/(?<![\w.])(1[6-8]\d{8})(?=(?:\d{3}){0,3}\b)/g, (seconds) => String(Number(seconds) + SHIFT_MS / 1_000));
}

/** Writes a copy of a case into `folder`, as if its fault had come back nine days later on other pods. */
export function moved({ folder: source, request }: Case, folder: string): Pick<Case, "folder" | "request"> {
  for (const entry of readdirSync(source, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const path = join(entry.parentPath, entry.name);
    const bytes = readFileSync(path);
    const target = join(folder, move(relative(source, path)));
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, isUtf8(bytes) ? move(bytes.toString()) : bytes);
  }
  return { folder, request: JSON.parse(move(JSON.stringify(request))) };
}
