import { readFileSync } from "node:fs";

/** The fenced blocks of a page of the docs that are in `language`, in order. */
export function blocksOf(page: string, language: string): string[] {
  const blocks = readFileSync(`docs/${page}`, "utf8").matchAll(/```(\w*)\n(.*?) *```/gs);
  return [...blocks].filter((block) => block[1] === language).map((block) => block[2]);
}
