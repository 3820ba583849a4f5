import type { Document } from "../../document.js";
import type { Span } from "./span.js";

const SPAN = /^([\s│|]*)[├└+`\\][─-]+ (.{1,200}?) \(([\w.-]+)\)[ :-]+([\d.]+) ?(ms|s)\b/;

export const isTree = ({ lines }: Pick<Document, "lines">): boolean =>
  lines.slice(0, 10).some((line) => SPAN.test(line));

/** Reads traces printed as trees of "operation (service) - duration". */
export function readTree(document: Document): Span[] {
  const spans: Span[] = [];
  const open: { indent: number; span: Span }[] = [];
  for (const [index, text] of document.lines.entries()) {
    const line = index + 1;
    const [, indent = "", operation, service = "", duration, unit] = SPAN.exec(text) ?? [];
    if (!operation) {
      if (/\bdb\.(?:statement|query)/.test(text)) spans.at(-1)?.quotes?.push(document.cite(line));
      continue;
    }
    while ((open.at(-1)?.indent ?? -1) >= indent.length) open.pop();
    const parent = open.at(-1)?.span;
    const span: Span = {
      traceId: parent?.traceId ?? `${document.name}:${line}`,
      id: `${line}`,
      parentId: parent?.id,
      service,
      instance: undefined,
      operation,
      kind: undefined,
      start: Number.NaN,
      millis: Number(duration) * (unit === "s" ? 1_000 : 1),
      error: undefined,
      peer: undefined,
      place: { document, line },
      quotes: [document.cite(line)],
    };
    spans.push(span);
    open.push({ indent: indent.length, span });
  }
  return spans;
}
