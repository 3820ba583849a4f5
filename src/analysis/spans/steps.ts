import { unwrap } from "../../evidence/logs/header.js";
import { readMessage } from "../../evidence/logs/message.js";
import { templateOf } from "../../evidence/logs/skeleton.js";
import { groupBy } from "../../util/collections.js";
import type { Document } from "../document.js";
import type { LinkedSpan } from "./link.js";
import { clip } from "./words.js";

/** Something that an operation does: it starts a child span, or writes a log statement. */
export interface Step {
  /** The same for every time that the step is taken. */
  key: string;
  /** It tells of a failure, and so is no part of the work. */
  isTrouble: boolean;
  logged?: { document: Document; line: number; message: string };
}

const HANDLES_TROUBLE = /error|exception|fail|fallback|retry|rollback/i;
const IDS = /(?<![\da-f])(?:[\da-f]{32}|[\da-f]{16})(?![\da-f])/gi;
const LABELLED_IDS = /[\w.]{0,20}(?:trace|span)[._-]?id\W{1,5}[\da-f]{16,32}["\]]?,?/gi;
/** Where in the code a statement stands, as in "cart.go:41" or "CartService#41". */
const LOCATION = /(?<![\w$./])[A-Za-z_][\w$./]{0,120}(?:#|\.[a-z]{1,5}:)\d{1,5}\b/;
const HEADER_CHARS = 160;
/** Later words of a message are more often its values. */
const KEY_WORDS = 6;

/** The steps of a span, each once, without those that tell of a failure. */
export function workOf(span: LinkedSpan, logged: readonly Step[] = []): Step[] {
  const steps = [...stepsOfChildren(span), ...logged].filter(({ isTrouble }) => !isTrouble);
  return [...new Map(steps.map((step) => [step.key, step])).values()];
}

function stepsOfChildren({ children }: LinkedSpan): Step[] {
  return children.map((child) => {
    const { service, operation } = (child.callee && child.children[0]) || child;
    const isRemote = service !== child.parent?.service;
    const key = isRemote ? `${operation} of ${service}` : operation;
    return { key, isTrouble: HANDLES_TROUBLE.test(operation) };
  });
}

/** The log statements of each span. A line with only a trace's id goes to the first span of its service in that trace. */
export function findLoggedSteps(
  spans: readonly LinkedSpan[],
  logs: readonly { document: Document; component: string }[],
  resolve: (name: string) => string,
): Map<LinkedSpan, Step[]> {
  const steps = new Map<LinkedSpan, Step[]>();
  if (logs.length === 0) return steps;
  const byId = new Map(spans.map((span) => [span.id, span]));
  const byTrace = groupBy(spans, ({ traceId }) => traceId);
  for (const [document, writers] of groupBy(logs, (log) => log.document)) {
    const isWriter = ({ service }: LinkedSpan) => writers.length === 1 && resolve(service) === writers[0]?.component;
    const entries = new Map<string, LinkedSpan | undefined>();
    const entryOf = (id: string) => {
      if (!entries.has(id)) entries.set(id, byTrace.get(id)?.find(isWriter));
      return entries.get(id);
    };
    for (const [index, text] of document.lines.entries()) {
      const ids = (text.match(IDS) ?? []).map((id) => id.toLowerCase());
      const span = ids.map((id) => byId.get(id)).findLast(Boolean) ?? ids.map(entryOf).find(Boolean);
      const step = span && readStatement(document, index + 1, text);
      if (!step) continue;
      if (!steps.has(span)) steps.set(span, []);
      steps.get(span)?.push(step);
    }
  }
  return steps;
}

function readStatement(document: Document, line: number, text: string): Step | undefined {
  const body = unwrap(text).body.slice(0, 2_000);
  const { gist, severity } = readMessage(body);
  // Debugging is switched on and off while the work stays the same.
  if (severity === "debug") return undefined;
  const location = LOCATION.exec(body.slice(0, HEADER_CHARS))?.[0];
  const stated = /"(?:msg|message|body)": ?"((?:[^"\\]|\\.)*)/.exec(gist)?.[1] ?? gist;
  const message = clip(
    stated
      .slice(0, 400)
      .replace(LABELLED_IDS, "")
      .replace(location ?? "", "")
      .replace(/\\n$/, ""),
  );
  const key = location ?? templateOf(message.replace(IDS, "")).split(" ", KEY_WORDS).join(" ");
  return { key, isTrouble: severity !== "info", logged: { document, line, message } };
}
