import { basename, dirname, extname } from "node:path";
import { parse as parseYaml } from "yaml";
import { z } from "zod";
import { truncate } from "../../evidence/text.js";
import { type LabelMatch, labelMatchSchema } from "../../settings/notes.js";
import { oneLine } from "../../tools/display.js";
import { nearest } from "../../tools/nearest.js";
import { messageOf, UserFixableError } from "../../util/errors.js";
import { type Check, checksSchema } from "./checks.js";

export interface Runbook {
  name: string;
  /** One line. */
  description: string;
  /** The Markdown, without front matter. */
  body: string;
  path: string;
  /** Its file's name, title and first heading: an alert may go by any of them. */
  aliases: string[];
  /** The runbook is for an alert that fits any one of these. */
  match: LabelMatch[];
  /** The checks with their placeholders, which `checksFor` fills in. */
  checks: Check[];
  /** Names or globs; undefined when it does not narrow the tools. See `narrowTools`. */
  tools: string[] | undefined;
  /** A skill's other files, relative to its folder. */
  files: string[];
  /** The runbook comes with the package. */
  shipped: boolean;
}

const toolName = z.string().regex(/^[^\s(),]+$/, "expected a tool's name or a glob; rules belong in permissions");
const splitNames = (value: unknown) => (typeof value === "string" ? value.split(/[\s,]+/).filter(Boolean) : value);

/** The keys that change what the harness does. A fault in one of them is an error, and in any other it is not. */
const behaviourSchema = z.object({
  match: z.preprocess((value) => [value].flat(), z.array(labelMatchSchema)).default([]),
  checks: checksSchema.default([]),
  tools: z.preprocess(splitNames, z.array(toolName)).optional(),
});
const BEHAVIOUR_KEYS = Object.keys(behaviourSchema.shape);
const BEHAVIOUR_LINE = new RegExp(`^\\s*["']?(${BEHAVIOUR_KEYS.join("|")})["']?\\s*:`, "im");

export function parseRunbook(path: string, text: string, warn: (warning: string) => void): Runbook {
  const { fields, body } = splitFrontMatter(path, text, warn);
  for (const key of Object.keys(fields)) {
    const meant = nearest(key.replace(/^matches$/, "match"), BEHAVIOUR_KEYS);
    if (meant && meant !== key) warn(`${path}: the key "${key}" has no effect. Did you mean ${meant}?`);
  }
  const { data, error } = behaviourSchema.safeParse(fields);
  if (!data) {
    const [issue] = error.issues;
    throw new UserFixableError(`${path}: ${z.core.toDotPath(issue?.path ?? [])}: ${issue?.message}`);
  }

  const stem = basename(path, extname(path));
  const fileName = /^(skill|readme|_?index)$/i.test(stem) ? basename(dirname(path)) : stem;
  const { heading, paragraph } = opening(body);
  const title = lineOf(fields.title);
  return {
    name: truncate(lineOf(fields.name) || lineOf(fileName), 100),
    description: truncate(lineOf(fields.description) || lineOf(paragraph) || title || lineOf(heading), 1_024),
    body,
    path,
    aliases: [fileName, title, heading].filter(Boolean),
    match: data.match,
    checks: data.checks,
    tools: data.tools,
    files: [],
    shipped: false,
  };
}

const lineOf = (value: unknown) => (typeof value === "string" ? oneLine(value) : "");

function splitFrontMatter(path: string, text: string, warn: (warning: string) => void) {
  const [first = "", ...lines] = text.trim().split("\n");
  const whole = { fields: {} as Record<string, unknown>, body: text.trim() };
  if (first.trimEnd() !== "---") return whole;
  const end = lines.findIndex((line) => ["---", "..."].includes(line.trimEnd()));
  const yaml = (end < 0 ? lines : lines.slice(0, end)).map(quoteProse).join("\n");
  try {
    if (end < 0) throw new Error('it has no closing "---"');
    // The line feed stands for the opening "---", so that errors give the file's line numbers.
    const value: unknown = parseYaml(`\n${yaml}`, { logLevel: "error" }) ?? {};
    if (typeof value !== "object" || Array.isArray(value)) throw new Error('it is not a list of "key: value" lines');
    const entries = Object.entries(value ?? {}).map(([key, field]) => [key.toLowerCase(), field] as const);
    const body = lines.slice(end + 1).join("\n");
    return { fields: Object.fromEntries(entries), body: body.trim() };
  } catch (error) {
    const problem = `${path}: the front matter cannot be read: ${messageOf(error).replace(/:?\n.*/s, "")}.`;
    // Going on without `tools` would give the run more than its author meant.
    if (BEHAVIOUR_LINE.test(yaml)) throw new UserFixableError(problem);
    warn(`${problem} It is taken as text.`);
    return whole;
  }
}

/** People write `description: Use when: …`, which YAML refuses. */
function quoteProse(line: string): string {
  const [, key, value] = /^([\w-]+): +([^\s"'[{|>&*#].*)$/.exec(line) ?? [];
  const needsQuotes = value && /:(\s|$)|^[`@%]/.test(value) && !BEHAVIOUR_LINE.test(line);
  return needsQuotes ? `${key}: ${JSON.stringify(value.trimEnd())}` : line;
}

/** The first top heading and the first paragraph of prose. */
function opening(body: string): { heading: string; paragraph: string } {
  const outsideCode = body
    .slice(0, 8_000)
    .split(/^ *(?:```|~~~).*$/m)
    .filter((_, index) => index % 2 === 0)
    .join("\n")
    .replace(/<!--.*?-->/gs, "")
    .replace(/^(.+)\n=+ *$/gm, "# $1");
  const prose = outsideCode.replace(/^(.+\n-+ *$|[#<|!].*|[-*_]{3,} *$)/gm, "");
  return {
    heading: /^# +(.+)/m.exec(outsideCode)?.[1]?.trim() ?? "",
    paragraph: (prose.trim().split(/\n\s*\n/)[0] ?? "").replace(/\[([^[\]]*)\]\([^()]*\)/g, "$1"),
  };
}

const MAX_STEPS = 6;
const MAX_STEP_CHARS = 300;

/** The items of a runbook's numbered lists, or with none, of its bulleted ones. Code blocks are left out. */
export function stepsOf(body: string): string[] {
  const prose = body.replace(/^ *(```|~~~)[\s\S]*?^ *\1.*$/gm, "");
  const itemsAfter = (marker: string) =>
    Array.from(prose.matchAll(new RegExp(`^${marker} +(.+(?:\\n +\\S.*)*)`, "gm")), ([, item = ""]) => item);
  const numbered = itemsAfter("\\d+[.)]");
  const items = numbered.length > 0 ? numbered : itemsAfter("[-*]");
  return items.slice(0, MAX_STEPS).map((item) => truncate(item.replace(/\s+/g, " "), MAX_STEP_CHARS));
}
