import { troubleIn } from "../severity.js";
import { messageIn } from "./brief.js";
import { absorb, type LogPattern } from "./pattern.js";
import { ANY, templateOf } from "./skeleton.js";

/** A place with this many different words holds names or ids. With fewer it holds states, such as started and stopped. */
const WORDS_OF_A_VARIABLE = 6;
const LEAST_SHARED = 0.6;
/** Patterns that differ in more words than this stay apart, however much they share. */
const MOST_DIFFERING = 2.5;
const FAMILIES_COMPARED = 12;
const BETWEEN_WORDS = /([ "'=,:;()[\]]+)/;

/** What patterns must share, besides their template, to be one. */
export function kindOf({
  prefix,
  component,
  severity,
  root,
}: Pick<LogPattern, "prefix" | "component" | "severity" | "root">): string {
  return `${prefix}\n${component && templateOf(component)}\n${severity}\n${root && templateOf(root.gist)}\n`;
}

interface Member {
  pattern: LogPattern;
  /** Words at even places, what parts them at odd places. */
  parts: string[];
  /** The parts of its message alone. They must match too, or the shared fields of a JSON line would merge different messages. */
  message: string[];
}

/**
 * Merges patterns that differ only where many different words occur, such as user names. `patterns` is keyed by
 * kind and template, and so is the result.
 */
export function generalise(patterns: ReadonlyMap<string, LogPattern>): Map<string, LogPattern> {
  const kinds = [...patterns].map(([key, pattern]) => ({
    pattern,
    kind: key.slice(0, key.length - pattern.template.length),
  }));
  const buckets = new Map<string, Member[][]>();
  for (const { pattern, kind } of kinds) {
    const parts = pattern.template.split(BETWEEN_WORDS);
    const said = messageIn(pattern.template);
    const message = said === pattern.template ? parts : said.split(BETWEEN_WORDS);
    const families = buckets.get(kind + parts.length) ?? [];
    buckets.set(kind + parts.length, families);
    const family = families
      .slice(-FAMILIES_COMPARED)
      .find(([first]) => first && areAlike(first.parts, parts) && areAlike(first.message, message));
    if (family) family.push({ pattern, parts, message });
    else families.push([{ pattern, parts, message }]);
  }
  for (const families of buckets.values()) for (const family of families) if (family.length > 1) maskVariables(family);

  const merged = new Map<string, LogPattern>();
  for (const { pattern, kind } of kinds) {
    const earlier = merged.get(kind + pattern.template);
    if (earlier) absorb(earlier, pattern);
    else merged.set(kind + pattern.template, pattern);
  }
  return merged;
}

function areAlike(first: readonly string[], second: readonly string[]): boolean {
  let shared = 0;
  let differing = 0;
  for (let at = 0; at < first.length; at += 2) {
    if (first[at + 1] !== second[at + 1]) return false;
    if (first[at] !== second[at]) differing += isValue(first, at) && isValue(second, at) ? 0.25 : 1;
    else if (first[at]) shared += first[at] === ANY ? 0.5 : 1;
  }
  return differing <= MOST_DIFFERING && shared >= LEAST_SHARED * (shared + differing);
}

/** Whether the word is a path, a host or in quotes. */
function isValue(parts: readonly string[], at: number): boolean {
  return /\/|\..*\./.test(parts[at] ?? "") || (/["']$/.test(parts[at - 1] ?? "") && /^["']/.test(parts[at + 1] ?? ""));
}

function maskVariables(family: readonly Member[]): void {
  const places = family[0]?.parts.length ?? 0;
  for (let at = 0; at < places; at += 2) {
    const words = new Set(family.map(({ parts }) => parts[at]));
    if (words.size < WORDS_OF_A_VARIABLE) continue;
    for (const { parts } of family) if (!troubleIn(parts[at] ?? "")) parts[at] = ANY;
  }
  for (const { pattern, parts } of family) pattern.template = parts.join("");
}
