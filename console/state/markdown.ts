export interface Piece {
  style: "plain" | "code" | "strong";
  text: string;
}

export type MarkdownBlock =
  | { type: "title" | "heading" | "quote" | "paragraph"; pieces: Piece[] }
  | { type: "list"; items: { isNested: boolean; pieces: Piece[] }[] };

/** Reads the Markdown that the service writes for a postmortem or a handover. Anything else in it stays text. */
export function readMarkdown(markdown: string): MarkdownBlock[] {
  const blocks: MarkdownBlock[] = [];
  for (const line of markdown.split("\n").filter(Boolean)) {
    const [marker = "", hashes, quote, indent] = /^(?:(#+)|(>)|( *)-) /.exec(line) ?? [];
    const pieces = piecesOf(line.slice(marker.length));
    const item = { isNested: Boolean(indent), pieces };
    const last = blocks.at(-1);
    if (hashes) blocks.push({ type: last ? "heading" : "title", pieces });
    else if (indent === undefined) blocks.push({ type: quote ? "quote" : "paragraph", pieces });
    else if (last?.type === "list") last.items.push(item);
    else blocks.push({ type: "list", items: [item] });
  }
  return blocks;
}

/** An escaped sign, a span of code, the mark that begins or ends bold text, or plain text. */
const TOKEN = /\\([!-/:-@[-`{-~])|(`+)(?!`)(.*?[^`])\2(?!`)|(\*\*)|[^\\`*]+|./gs;

function piecesOf(line: string): Piece[] {
  let isStrong = false;
  return [...line.matchAll(TOKEN)].flatMap(([whole, escaped, , code, bold]): Piece | [] => {
    if (code) return { style: "code", text: code.replace(/^ (.*) $/s, "$1") };
    if (!bold) return { style: isStrong ? "strong" : "plain", text: escaped ?? whole };
    isStrong = !isStrong;
    return [];
  });
}
