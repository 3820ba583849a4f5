import { z } from "zod";
import type { Call } from "../../journal/entries.js";
import { parseJson } from "../../util/json.js";

type Written = Omit<Call, "id">;

const MAX_CHARS = 10_000;
/** What stands between two calls that are each in a tag or a fence of their own. */
const BETWEEN = /(?<=\})\s*(?:(?:<\/?[\w|]+>|```\w*)\s*)*(?=\{)/g;

const argumentsSchema = z.preprocess(
  (value) => (typeof value === "string" ? parseJson(value) : value),
  z.record(z.string(), z.unknown()),
);

/** The keys differ between model families, and some nest a call as OpenAI's API does. */
const callSchema = z.preprocess(
  (value) => {
    const { function: inner, ...outer } = Object(value);
    const call = typeof inner === "object" ? Object(inner) : { name: inner, ...outer };
    return { name: call.name ?? call.tool, args: call.arguments ?? call.parameters ?? call.args };
  },
  z.object({ name: z.string(), args: argumentsSchema }),
);

/** The calls that a model wrote as JSON in its text, bare or inside its own markup. JSON that is cut off is no call. */
export function callsInText(text: string): Written[] {
  const json = text.length > MAX_CHARS ? "" : text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1);
  const items = parseJson(`[${json}]`) ?? parseJson(`[${json.replace(BETWEEN, ",")}]`);
  const calls = Array.isArray(items) ? items.flatMap((item) => Object(item).tool_calls ?? item) : [];
  return z.array(callSchema).safeParse(calls).data ?? [];
}
