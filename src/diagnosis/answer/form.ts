import { CAUSE_KINDS } from "../../analysis/anomaly.js";

const QUOTES = `evidence: one to three lines that you were shown, copied word for word. A line number is no quote. Code checks each one, and marks a claim that has no true quote. An alert proves no cause.`;
const LANGUAGE = "Write in the language of the question. Never translate a quote.";

const FULL_FORM = `End with one JSON object and nothing else:
{"summary": "…", "suspects": [{"name": "…", "why": "…", "cause": {"kind": "…", "detail": "…"}, "confidence": "…", "chain": ["…"], "evidence": ["…"]}], "onset": "…", "changes": [{"at": "…", "entity": "…", "summary": "…", "evidence": ["…"]}], "alsoWrong": [], "ruledOut": [], "nextSteps": ["…"]}
- summary: the answer in two or three sentences, with what changed.
- suspects: likeliest first, and [] if nothing stands out. name is the service or host, not a pod or a file. chain runs from it to the symptom. confidence is high, medium or low.
- cause: what is wrong, in the words of a quote. kind is one of ${CAUSE_KINDS.join(", ")}.
- onset and at: ISO times. alsoWrong (faults with no path to the symptom) and ruledOut have the form of suspects. Leave out what you do not know.
- ${QUOTES}
If the question asks for a fact, a count or a list, and not what is wrong, end with this instead:
{"answer": {"text": "Markdown, with a table if that helps", "evidence": ["…"]}}
${LANGUAGE}`;

const SHORT_FORM = `End with one JSON object and nothing else:
{"summary": "…", "suspects": [{"name": "…", "why": "…", "evidence": ["…"]}], "nextSteps": ["…"]}
- summary: the answer in two sentences.
- suspects: the service or host at fault, and [] if nothing stands out.
- ${QUOTES}
${LANGUAGE}`;

export const formFor = (isSmall: boolean): string => (isSmall ? SHORT_FORM : FULL_FORM);

const text = (maxLength: number) => ({ type: "string", maxLength });
const list = (items: object, maxItems: number) => ({ type: "array", items, maxItems });
const object = (properties: object) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});

/** The short form for a server that can hold a model to it. The bounds end a model that would repeat itself for ever. */
export const SHORT_FORM_SCHEMA = object({
  summary: text(500),
  suspects: list(object({ name: text(100), why: text(300), evidence: list(text(400), 2) }), 2),
  nextSteps: list(text(200), 3),
});
