import { z } from "zod";
import { CAUSE_KINDS } from "../../analysis/anomaly.js";
import type { Entry } from "../../journal/entries.js";
import { stripCallMarkup, stripThinking } from "../../models/failures.js";
import { callsOf, textOf } from "../../runtime/messages.js";
import { callsInText } from "./text-calls.js";

/** One item stands for a list of it, and `null` for none. */
const listOf = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((value) => (value == null ? [] : [value].flat()), z.array(item));

/** Models often give an object where a string was asked for. Any place that they add to a quote is dropped. */
const textIn = (...keys: string[]) =>
  z.preprocess((value) => keys.map((key) => Object(value)[key]).find(Boolean) ?? value, z.string());

const evidenceSchema = listOf(textIn("text", "quote")).catch([]);
// A text must have letters, or a copy of the empty form with its "…" would pass.
const wordsSchema = z.string().regex(/\p{L}/u);
const optionalText = z.string().optional().catch(undefined);

const claimSchema = z.preprocess(
  (value) => (typeof value === "string" ? { name: value } : value),
  z.object({
    name: z.string().trim(),
    why: z.string().catch(""),
    evidence: evidenceSchema,
    chain: z.array(z.string()).catch([]),
    cause: z
      .object({ kind: z.enum(CAUSE_KINDS), detail: z.string() })
      .optional()
      .catch(undefined),
    confidence: z.enum(["high", "medium", "low"]).optional().catch(undefined),
  }),
);

const changeSchema = z.object({
  at: optionalText,
  entity: optionalText,
  summary: wordsSchema,
  evidence: evidenceSchema,
});

const fields = {
  onset: optionalText,
  changes: listOf(changeSchema).catch([]),
  alsoWrong: listOf(claimSchema).catch([]),
  ruledOut: listOf(claimSchema).catch([]),
  nextSteps: listOf(textIn("text", "step", "action")).catch([]),
};

const answerSchema = z.union([
  z.object({
    ...fields,
    answer: z.object({ text: z.string().regex(/^(?!Markdown, with).*[\p{L}\p{N}]/su), evidence: evidenceSchema }),
    summary: wordsSchema.catch(""),
    suspects: listOf(claimSchema).catch([]),
  }),
  z.object({
    ...fields,
    answer: z.undefined().optional().catch(undefined),
    summary: wordsSchema,
    suspects: z.array(claimSchema),
  }),
]);

export type Answer = z.output<typeof answerSchema>;

/** The model's conclusion in the form that was asked for, else its words as they are, else nothing. */
export function answerOf(entries: readonly Entry[]): Answer | string | undefined {
  const texts = entries.flatMap((entry) => {
    const reply = entry.type === "reply" && !entry.wrapUp?.byHarness && entry.messages?.at(-1);
    const text = reply && callsOf(reply).length === 0 && stripCallMarkup(stripThinking(textOf(reply)));
    return text && callsInText(text).length === 0 ? text : [];
  });
  const answers = texts.flatMap((text) => parseAnswer(text) ?? []);
  // The first prose is kept, because a second reply that misses the form is often only an apology, or JSON that is cut off.
  return answers.at(-1) ?? texts.find((text) => !/^[`{[]/.test(text)) ?? summaryOfBroken(texts[0]);
}

/** A small model may repeat itself until its JSON is cut off. The summary comes first, and so is often whole. */
function summaryOfBroken(text: string | undefined): string | undefined {
  const [, literal] = /"summary"\s*:\s*("(?:[^"\\\n]|\\.){1,4000}")/.exec(text ?? "") ?? [];
  const { summary } = Object(parseCamelCased(`{"summary":${literal}}`));
  return wordsSchema.safeParse(summary).data ?? text;
}

/** Finds the object also inside a code fence or between sentences. */
function parseAnswer(text: string): Answer | undefined {
  const bounds = (pattern: RegExp) => Array.from(text.matchAll(pattern), ({ index }) => index);
  const ends = bounds(/\}/g).slice(-10).reverse();
  for (const start of bounds(/\{\s*"/g).slice(0, 5)) {
    for (const end of ends) {
      const { data } = answerSchema.safeParse(withAnswerAsObject(parseCamelCased(text.slice(start, end + 1))));
      if (data) return data;
    }
  }
}

function withAnswerAsObject(value: unknown): unknown {
  const { answer, evidence } = Object(value);
  return typeof answer === "string" ? { ...Object(value), answer: { text: answer, evidence } } : value;
}

function parseCamelCased(text: string): unknown {
  const camelCase = (key: string) => key.replace(/_(\w)/g, (_, letter) => letter.toUpperCase());
  try {
    return Object.fromEntries(Object.entries(JSON.parse(text)).map(([key, value]) => [camelCase(key), value]));
  } catch {
    return undefined;
  }
}
