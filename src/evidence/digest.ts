import { splitLines, truncate } from "./text.js";

export interface DigestOptions {
  maxChars?: number;
  maxLines?: number;
  evidenceId?: string;
}

export function digest(
  text: string,
  { maxChars = 16_000, maxLines = Infinity, evidenceId }: DigestOptions = {},
): string {
  const lines = splitLines(text);
  if (text.length <= maxChars && lines.length <= maxLines) return text;
  const notice = `[Cut from ${lines.length} lines.${evidenceId ? ` Read the rest with read_evidence, id "${evidenceId}".` : ""}]`;
  return truncate([notice, ...lines.slice(0, maxLines - 1)].join("\n"), maxChars);
}

export function createDigester(options: DigestOptions = {}): { push(chunk: string): void; finish(): string } {
  let text = "";
  return {
    push(chunk) {
      text += chunk;
    },
    finish: () => digest(text, options),
  };
}
