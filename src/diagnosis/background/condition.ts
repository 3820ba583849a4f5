import { parsePrometheus } from "../../evidence/series/prometheus.js";
import { escapeRegExp, splitLines, stripControls, truncate } from "../../evidence/text.js";
import { LlmRecoverableError } from "../../util/errors.js";

/** There is no "lacks": an output that says "nothing found" lacks every text, and a blind watch would pass. */
export const TESTS = ["below", "above", "contains"] as const;

export interface Condition {
  until: (typeof TESTS)[number];
  value: string;
  /** The text that stands before the number. */
  after?: string | undefined;
}

/** What one check showed. */
export interface Reading {
  passes: boolean;
  seen: string;
}

/** The look-ahead refuses `1,234` and `0,5`, which could be read in two ways. */
const QUANTITY = /^[\s:="']*(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)(?![.,:]?\d)( ?%|[a-zµ]*)/i;
const MAX_SEEN_CHARS = 200;

const miss = (seen: string): Reading => ({ passes: false, seen });

export const spellCondition = ({ until, value, after }: Condition): string =>
  until === "contains"
    ? `contains ${JSON.stringify(value)}`
    : `is ${until} ${value}${after ? ` after ${JSON.stringify(after)}` : ""}`;

/** Throws for a condition that could never pass, or could pass on an empty result of a call with these arguments. */
export function checkCondition({ until, value }: Condition, args: object): void {
  if (until !== "contains" && quantityOf(value)?.rest !== "") {
    throw new LlmRecoverableError(`For "${until}", value must be a number such as 0.01, 1% or 500ms.`);
  }
  if (until === "contains" && stringsIn(args).some((text) => lineWith(text, value))) {
    const fix = "Wait for a text that the arguments do not hold, such as a longer part of the line.";
    throw new LlmRecoverableError(`An empty result may repeat the call's arguments, and they hold the value. ${fix}`);
  }
}

/** Whatever is empty, ambiguous or cannot be read does not pass. */
export function judge(condition: Condition, output: string): Reading {
  const text = stripControls(output).trim();
  if (text === "") return miss("the output is empty");
  if (condition.until === "contains") {
    const line = lineWith(text, condition.value);
    return line ? { passes: true, seen: truncate(line, MAX_SEEN_CHARS) } : miss("the text is not in the output");
  }
  const bound = quantityOf(condition.value);
  const found = metricsIn(text) ?? numberIn(text, condition.after);
  if (typeof found === "string") return miss(found);

  const worst = found.reduce((a, b) => (b.number > a.number === (condition.until === "below") ? b : a));
  const seen = truncate(worst.seen, MAX_SEEN_CHARS);
  if (worst.unit !== bound?.unit) return miss(`${seen}, whose unit is not that of ${condition.value}`);
  return { passes: condition.until === "below" ? worst.number < bound.number : worst.number > bound.number, seen };
}

/** The numbers to compare, at least one, or why there are none. */
type Found = { number: number; unit: string; seen: string }[] | string;

function metricsIn(text: string): Found | undefined {
  const reply = parsePrometheus(text);
  if (!reply) return undefined;
  if (reply.series.length === 0) return "the query matches no series";
  // The last point of a range may be old, and a warning may mean that series are missing.
  if (/"resultType"\s*:\s*"matrix"/.test(text)) return "the query gives a range, and a watch needs an instant query";
  if (reply.warnings.length > 0)
    return `the reply has a warning: ${truncate(reply.warnings.join(" "), MAX_SEEN_CHARS)}`;
  const values = reply.series.flatMap(({ name, points }) =>
    points.map(({ value }) => ({ number: value, unit: "", seen: name === "{}" ? `${value}` : `${value} for ${name}` })),
  );
  return values.length < reply.series.length ? "a series has no finite value" : values;
}

function numberIn(text: string, after: string | undefined): Found {
  if (!after) {
    const whole = quantityOf(text);
    return whole?.rest === "" ? [{ ...whole, seen: text }] : 'the output is not one number, so it needs "after"';
  }
  const line = lineWith(text, after) ?? "";
  const values = [...line.matchAll(wordPattern(after))].map(({ 0: label, index }) => {
    const quantity = quantityOf(line.slice(index + label.length));
    return quantity && { ...quantity, seen: `${after} ${quantity.number}${quantity.unit}` };
  });
  const readable = values.filter((value) => value !== undefined);
  return line && readable.length === values.length ? readable : `no plain number follows ${JSON.stringify(after)}`;
}

function quantityOf(text: string) {
  const [all = "", number, unit = ""] = QUANTITY.exec(text) ?? [];
  return number ? { number: Number(number), unit: unit.trim(), rest: text.slice(all.length).trim() } : undefined;
}

/** The last line that holds `words`. */
const lineWith = (text: string, words: string) => {
  const pattern = wordPattern(words);
  return splitLines(text).findLast((line) => line.search(pattern) >= 0);
};

/** As whole words, so that "healthy" is not found in "unhealthy". */
function wordPattern(words: string): RegExp {
  const escaped = escapeRegExp(words);
  return new RegExp(`${/^\w/.test(words) ? "\\b" : ""}${escaped}${/\w$/.test(words) ? "\\b" : ""}`, "g");
}

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}
