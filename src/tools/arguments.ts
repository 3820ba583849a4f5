import { type OutputUnit, Validator } from "@cfworker/json-schema";
import { interopSafeParseAsync, isInteropZodSchema } from "@langchain/core/utils/types";
import { LlmRecoverableError, messageOf } from "../util/errors.js";
import { isPlain, parseJson } from "../util/json.js";
import type { Arguments } from "./meta.js";
import type { JsonSchema, ToolProfile } from "./profile.js";

export interface PreparedArguments {
  /** What the tool is given: repaired but not parsed, or a schema's transform would apply twice. */
  input: Arguments;
  /** What the tool will act on, and so what rules see: parsed, with defaults. */
  args: Arguments;
  /** What the tool's zod schema made of `input`, if it has one. */
  parsed?: unknown;
}

export const isArguments = (value: unknown): value is Arguments =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A deep copy of the plain objects and arrays in `value`. Anything else, such as a client that a hook put in, stays. */
export function copyOf<Value>(value: Value, change: (text: string) => string = (text) => text): Value {
  if (typeof value === "string") return change(value) as Value;
  if (Array.isArray(value)) return value.map((item) => copyOf(item, change)) as Value;
  if (!isArguments(value) || !isPlain(value)) return value;
  const copy: Arguments = { ...value };
  for (const key of Object.keys(copy)) copy[key] = copyOf(copy[key], change);
  return copy as Value;
}

/** The tool's own rewrite, then what the schema makes unambiguous. Both come before any rule sees the call. */
export function repairArguments({ meta, schema }: ToolProfile, raw: Arguments): Arguments {
  try {
    return repair(meta.prepareArguments?.(copyOf(raw)) ?? raw, [schema], schema) as Arguments;
  } catch (cause) {
    throw new LlmRecoverableError(messageOf(cause), { cause });
  }
}

/** Throws an LlmRecoverableError that lists what does not fit the schema. */
export async function validateArguments(profile: ToolProfile, input: Arguments): Promise<PreparedArguments> {
  const { tool, origin, schema } = profile;
  if (!origin && isInteropZodSchema(tool.schema)) {
    const parsed = await interopSafeParseAsync(tool.schema, input);
    if (!parsed.success) throw invalid(parsed.error.issues.map(({ path, message }) => [path.join("."), message]));
    return withParsed(input, parsed.data);
  }
  const issues = [...issuesUnder(tool.schema ?? {}, input), ...(origin ? issuesUnderOriginal(schema, input) : [])];
  if (issues.length > 0) throw invalid(issues.map(({ instanceLocation, error }) => [instanceLocation.slice(2), error]));
  const defaults = Object.entries(schema.properties ?? {}).filter(([, property]) => property?.default !== undefined);
  return {
    input,
    args: { ...Object.fromEntries(defaults.map(([name, property]) => [name, property.default])), ...input },
  };
}

/** A transform may rename keys or give no object at all, and rules name the keys of the schema. */
const withParsed = (input: Arguments, parsed: unknown): PreparedArguments => ({
  input,
  parsed,
  args: isArguments(parsed) ? { ...input, ...parsed } : input,
});

/** The arguments with the values that an earlier parse of the same input gave. `earlier` has been through JSON. */
export function restoreArguments(prepared: PreparedArguments, earlier: Arguments): PreparedArguments {
  const isSame = !isArguments(prepared.parsed) || JSON.stringify(prepared.args) === JSON.stringify(earlier);
  return isSame ? prepared : withParsed(prepared.input, restore(copyOf(prepared.parsed), earlier));
}

function restore(value: unknown, earlier: unknown): unknown {
  if (JSON.stringify(value) === JSON.stringify(earlier)) return value;
  if (value instanceof Date) return new Date(String(earlier));
  if (!isArguments(value) || !isArguments(earlier)) return earlier;
  // In place, because a transform may have made an instance of a class.
  for (const [name, item] of Object.entries(value)) value[name] = restore(item, earlier[name]);
  return value;
}

/** These only say that something below them failed. */
const SUMMARY_KEYWORDS = new Set(["properties", "items", "$ref"]);
/** Dialects differ on these. The copy that the model is given reads them in every dialect, and is checked too. */
const DIALECT_KEYWORDS = new Set(["type", "exclusiveMinimum", "exclusiveMaximum"]);

const validators = new WeakMap<object, Validator>();

function issuesUnder(schema: object, input: Arguments): OutputUnit[] {
  // A copy, because the validator writes into the schema.
  const validator = validators.get(schema) ?? new Validator(structuredClone(schema), "2020-12", false);
  validators.set(schema, validator);
  const { errors } = validator.validate(input);
  const causes = errors.filter(({ keyword }) => !SUMMARY_KEYWORDS.has(keyword));
  return causes.length > 0 ? causes : errors;
}

/** What only an MCP server's own schema forbids. Where that schema is not JSON Schema as we know it, the server decides. */
function issuesUnderOriginal(schema: object, input: Arguments): OutputUnit[] {
  try {
    const issues = issuesUnder(schema, input);
    return issues.some(({ keyword }) => DIALECT_KEYWORDS.has(keyword)) ? [] : issues;
  } catch {
    return [];
  }
}

function invalid(issues: readonly (readonly [path: string, message: string])[]): LlmRecoverableError {
  const listed = [...new Set(issues.map(([path, message]) => (path ? `${path}: ${message}` : message)))].slice(0, 8);
  return new LlmRecoverableError(`Received tool input did not match expected schema. ${listed.join("; ")}`);
}

/** Models write arrays, numbers and booleans as strings. Converts them only where the schema takes no string. */
function repair(value: unknown, schemas: readonly (JsonSchema | undefined)[], root: JsonSchema): unknown {
  if (typeof value !== "string" && (typeof value !== "object" || value === null)) return value;
  const options = alternativesOf(schemas, root);
  if (typeof value === "string") {
    if (options.length === 0 || options.some(({ type }) => [type ?? "string"].flat().includes("string"))) return value;
    const types = options.flatMap(({ type }) => type ?? []);
    const parsed = parseJson(value);
    return types.includes(typeOf(parsed)) || (types.includes("integer") && Number.isSafeInteger(parsed))
      ? repair(parsed, schemas, root)
      : value;
  }
  if (Array.isArray(value)) {
    const itemsAt = (index: number) => options.map(({ items }) => (Array.isArray(items) ? items[index] : items));
    return value.map((item, index) => repair(item, itemsAt(index), root));
  }
  const repaired: Arguments = { ...value };
  for (const name of Object.keys(repaired)) {
    const ofName = options.map(({ properties }) => properties?.[name]);
    repaired[name] = repair(repaired[name], ofName, root);
  }
  return repaired;
}

/** The schemas, with each reference and union among them replaced by its branches. */
function alternativesOf(schemas: readonly (JsonSchema | undefined)[], root: JsonSchema): JsonSchema[] {
  const options: JsonSchema[] = [];
  // A Set is iterated as it grows, and takes each schema once, so a circle of references ends.
  const found = new Set(schemas);
  for (const schema of found) {
    if (!isArguments(schema)) continue;
    const branches = schema.$ref ? [resolve(schema.$ref, root)] : (schema.anyOf ?? schema.oneOf ?? schema.allOf);
    if (!branches || schema.type) options.push(schema);
    for (const branch of branches ?? []) found.add(branch);
  }
  return options;
}

function resolve(reference: string, root: JsonSchema): JsonSchema | undefined {
  const keys = reference.split("/").slice(1);
  return keys.reduce<JsonSchema | undefined>((schema, key) => schema?.[key] as JsonSchema | undefined, root);
}

const typeOf = (value: unknown) => (Array.isArray(value) ? "array" : value === null ? "null" : typeof value);
