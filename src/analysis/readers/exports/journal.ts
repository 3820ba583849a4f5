import { type Format, toRecords } from "./entries.js";

/** `-o verbose` heads an entry with its time and cursor. */
const VERBOSE_HEAD = /^\S{2,6} (\d{4}-\d\d-\d\d [\d:.]+ \S+) \[s=[\da-f]+;/i;
const EXPORT_HEAD = /^__CURSOR=/;
/** `-o export` puts a value that has several lines below its name. */
const FIELD = /^(?: {4})?([A-Z_][A-Z\d_]{0,63})(?:=(.*))?$/;

/** Reads `journalctl -o verbose` and `-o export`. */
export const readJournalFields: Format = ({ lines }, readTime) => {
  const isHead = (line: string) => EXPORT_HEAD.test(line) || VERBOSE_HEAD.test(line);
  if (!lines.slice(0, 5).some(isHead)) return undefined;
  const entries: { line: number; values: Map<string, string[]> }[] = [];
  let open: { parts: string[]; indent: string } | undefined;
  for (const [at, text] of lines.entries()) {
    if (isHead(text)) {
      entries.push({ line: at + 1, values: new Map([["time", VERBOSE_HEAD.exec(text)?.slice(1) ?? []]]) });
      open = undefined;
      continue;
    }
    const [entry, [, name, value] = []] = [entries.at(-1), FIELD.exec(text) ?? undefined];
    if (name && entry) {
      // `-o verbose` lines up the further lines of a value with its first.
      open = { parts: value === undefined ? [] : [value], indent: " ".repeat(text.indexOf("=") + 1) };
      entry.values.set(name, open.parts);
      if (name === "MESSAGE") entry.line = at + 1;
    } else if (open && text.startsWith(open.indent)) open.parts.push(text.slice(open.indent.length));
  }
  const isExport = lines.slice(0, 5).some((line) => EXPORT_HEAD.test(line));
  const textOf = (parts: string[]) => (isExport ? withoutLength(parts.join("\n").trimEnd()) : parts.join("\n"));
  const joined = entries.map(({ line, values }) => ({
    line,
    fields: Object.fromEntries(Array.from(values, ([name, parts]) => [name, textOf(parts)])),
  }));
  return toRecords(joined, readTime);
};

/**
 * In `-o export`, a value of several lines begins with its length in eight bytes. Masking has stripped all but the first, as
 * control characters.
 */
function withoutLength(value: string): string {
  const isLength =
    value.startsWith("\ufffd") || value.charCodeAt(0) === new TextEncoder().encode(value.slice(1)).length % 256;
  return isLength && value.includes("\n") ? value.slice(1) : value;
}
