import { z } from "zod";
import { countOf } from "../../../evidence/text.js";
import { unique } from "../../../util/collections.js";
import { parseJson } from "../../../util/json.js";
import type { Document } from "../../document.js";
import type { Reading, Window } from "../index.js";
import { readJaeger } from "./jaeger.js";
import { readOtlp } from "./otlp.js";
import type { Place, Span, SpanData } from "./span.js";
import { isTree, readTree } from "./tree.js";
import { readZipkin } from "./zipkin.js";

/** A format is known by keys near its start. A line of a JSON log has a trace's id too, and so the id says nothing. */
const FORMATS = [
  { name: "OTLP", read: readOtlp, keys: /"(?:resource|scope|instrumentationLibrary)Spans"\s*:\s*\[/ },
  { name: "Jaeger", read: readJaeger, keys: /^(?=.*"spans"\s*:\s*\[)(?=.*"spanID"\s*:)(?=.*"operationName"\s*:)/s },
  { name: "Zipkin", read: readZipkin, keys: /^(?=.*"traceId"\s*:)(?=.*"localEndpoint"\s*:\s*\{)/s },
];
const TEMPO_SEARCH = /^\s*\{.*"traces"\s*:\s*\[.*"rootServiceName"\s*:/s;
const HEAD_CHARS = 20_000;

/** Reads the spans of a source. Undefined when it is no format of traces. */
export function readTraces(document: Document, { until = Infinity }: Window): Reading | undefined {
  const head = document.text.slice(0, HEAD_CHARS);
  const format = /^\s*(?:\[\s*)*\{/.test(head) ? FORMATS.find(({ keys }) => keys.test(head)) : undefined;
  if (!format && TEMPO_SEARCH.test(head)) {
    return { problem: "It lists the traces that a search found, without their spans. Fetch each from /api/traces/ID." };
  }
  if (!format && !isTree(document)) return undefined;

  const { spans, problem } = format
    ? readJsonValues(document, format)
    : { spans: readTree(document), problem: undefined };
  if (spans.length === 0) return { problem: problem ?? "It holds no span. Check the service and the time asked for." };
  if (spans.every(({ start }) => start > until)) {
    return { problem: "All its spans lie after the window. Check the window, or export the incident's time." };
  }
  return { spans, entities: unique(spans.map(({ service }) => service)), problem };
}

/** Reads the sample that a tool took from a trace store. */
export function readSampledSpans(document: Document, records: readonly (SpanData & { line: number })[]): Reading {
  const spans = records.map(({ line, ...span }): Span => ({ ...span, isSampled: true, place: { document, line } }));
  return { spans, entities: unique(spans.map(({ service }) => service)) };
}

/** A record that cannot be read costs only its own spans. */
function readJsonValues(document: Document, format: (typeof FORMATS)[number]) {
  const spans: Span[][] = [];
  const faults: string[] = [];
  for (const { text, place } of jsonValuesOf(document)) {
    const json = parseJson(text);
    if (json === undefined) {
      faults.push(`The JSON at line ${place.line} is cut off or malformed`);
      continue;
    }
    try {
      spans.push(format.read(json).map((span) => Object.assign(span, { place })));
    } catch (error) {
      if (!(error instanceof z.ZodError)) throw error;
      const field = z.core.toDotPath(error.issues[0]?.path ?? []) || "its top";
      faults.push(`The JSON at line ${place.line} is not as ${format.name} defines it, at ${field}`);
    }
  }
  const lost = `${countOf(faults.length, "record")} of spans could not be read`;
  return { spans: spans.flat(), problem: faults[0] && `${faults[0]}, and ${lost}. Export the traces again, whole.` };
}

/** The JSON values of a source: one a line, or indented ones, each of which ends with a bracket at the margin. */
function* jsonValuesOf(document: Document): Generator<{ text: string; place: Place }> {
  const { lines } = document;
  const first = lines.find((line) => line.trim()) ?? "";
  const isOneALine = /[\]}]$/.test(first.trimEnd());
  let from = 0;
  for (const [index, line] of lines.entries()) {
    const isLast = index === lines.length - 1;
    if (!isOneALine && !isLast && !(/^[\]}]\s*$/.test(line) && /^[[{]/.test(lines[index + 1] ?? ""))) continue;
    const text = lines.slice(from, index + 1).join("\n");
    if (text.trim()) yield { text, place: { document, line: from + 1 } };
    from = index + 1;
  }
}
