import { clockOf } from "../../evidence/clock.js";
import { round } from "../../evidence/numbers.js";
import { truncate } from "../../evidence/text.js";
import type { Citation } from "../document.js";
import type { Span } from "../readers/traces/span.js";
import type { Rise } from "./rise.js";

export const duration = (millis: number): string =>
  millis < 1_000 ? `${round(millis)} ms` : `${round(millis / 1_000)} s`;

export const clock = (time: number): string => `${clockOf(time)} UTC`;

/** Text from a span or a log, on one line and short enough for a sentence. */
export const clip = (text: string): string => truncate(text.replace(/\s+/g, " ").trim(), 120);

export const onsetOf = ({ hits }: Rise): number => Math.floor(hits[0]?.start ?? 0);

export const onReplica = ({ instance }: Rise): string => (instance ? ` on its replica ${instance} alone` : "");

/** Says `text` of a span, with the trace in which a person can see it. */
export function citeSpan({ place, id, traceId, quotes }: Span, text: string): Citation[] {
  if (quotes || !place) return quotes ?? [];
  const { document, line } = place;
  const [hex, base64] = [`"${id}"`, `"${Buffer.from(id, "hex").toString("base64") || id}"`];
  const holdsId = (one: string) => one.includes(hex) || one.includes(base64);
  const index = document.lines.findIndex((one, at) => at >= line - 1 && holdsId(one) && !/^\s*"parent/.test(one));
  return [document.derive(index < 0 ? line : index + 1, `${text} (trace ${traceId})`)];
}

/** Quotes a rise at a span from the middle of it. */
export function citeRise(rise: Rise, text: string): Citation[] {
  const example = rise.hits[rise.hits.length >> 1];
  return example ? citeSpan(example, `${text} at ${clock(onsetOf(rise))}`) : [];
}
