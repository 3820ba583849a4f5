import type { Records } from "../../analysis/records.js";
import { isCredential, MASK } from "../../evidence/credentials.js";
import { redact } from "../../evidence/redact.js";
import { truncate } from "../../evidence/text.js";
import { alignColumns, oneLine } from "../../tools/display.js";
import type { Output } from "../source.js";

/** Masked before it is cut, since half a credential is no longer recognised. */
export const excerpt = (text: string, maxChars: number) => truncate(oneLine(redact(text)), maxChars);

/** Masks by argument first, since only there does a secret with spaces in it have a clear end. */
export function maskCommand(args: readonly string[]): string {
  const masked = args.map((arg, index) => {
    const flag = /^--?[\w.-]+$/.exec(args[index - 1] ?? "")?.[0];
    if (flag && !arg.startsWith("--") && isCredential(flag, arg)) return MASK;
    const [, name, value = ""] = /^([\w.-]+)=(.*)$/s.exec(arg) ?? [];
    return name && isCredential(name, value) ? `${name}=${MASK}` : arg;
  });
  return redact(masked.join(" "));
}

/** For a value that is shown apart from its name, where the masker cannot tell that it is a credential. */
export const maskUnder = (name: string, value: string) => (isCredential(name, value) ? MASK : value);

/** Columns two spaces apart, as kubectl and docker print them. An empty cell shows as `-`. */
export function formatTable(header: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  const lines = [header, ...rows].map((row) => row.map((cell) => oneLine(redact(String(cell))) || "-"));
  return alignColumns(lines).join("\n");
}

/** The first `max` items, and the line to add when there are more. */
export function firstOf<Item>(items: readonly Item[], max: number, advice: string): [shown: Item[], note: string[]] {
  const [shown, all] = [max, items.length].map((count) => count.toLocaleString("en-US"));
  return [items.slice(0, max), items.length > max ? [`[Shown: ${shown} of ${all}. ${advice}]`] : []];
}

/** A JSON list with an item a line, so that each can be quoted and read by its line number. */
export const jsonLines = (items: readonly unknown[]) =>
  items.length === 0 ? "[]" : `[\n${items.map((item) => JSON.stringify(item)).join(",\n")}\n]`;

/** The lines, then in brackets what they leave unseen. The records state that problem too, so it becomes a blind spot. */
export const withProblem = (lines: readonly string[], problem?: string, records: Records = {}): Output => ({
  text: [...lines, ...(problem ? [`[${problem}]`] : [])].join("\n"),
  records: { ...records, problem: problem || undefined },
});
