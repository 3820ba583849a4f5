import { isRecord, unique } from "../../util/collections.js";

type Schema = Record<string, unknown>;

const MAX_DEPTH = 64;
const MAX_NODES = 20_000;
/** References stop being written out past this many nodes, since each level of them can double a schema. */
const MAX_EXPANDED_NODES = 1_000;

const TYPES = new Set<unknown>(["object", "array", "string", "number", "integer", "boolean", "null"]);
const isString = (value: unknown) => typeof value === "string";
const isCount = (value: unknown) => Number.isInteger(value) && Number(value) >= 0;
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** The keywords that are copied, each if its value is well formed. Leaving any other out only admits more. */
const PLAIN_KEYWORDS: Record<string, (value: unknown) => boolean> = {
  description: isString,
  default: () => true,
  const: () => true,
  enum: (value) => listOf(value).length > 0,
  format: isString,
  pattern: isPattern,
  minimum: Number.isFinite,
  maximum: Number.isFinite,
  exclusiveMinimum: Number.isFinite,
  exclusiveMaximum: Number.isFinite,
  minLength: isCount,
  maxLength: isCount,
  minItems: isCount,
  maxItems: isCount,
};

/**
 * A copy of a tool's input schema that providers accept: a plain object at the root, `items` on every array, and no
 * references. It admits all that the original does. Throws when the schema is of no use.
 */
export function normaliseSchema(root: unknown): Schema {
  if (!isRecord(root) || ![root.type ?? "object"].flat().includes("object")) {
    throw new Error("its input schema does not describe an object");
  }
  let nodes = 0;

  function copy(node: unknown, depth: number, expanding: readonly unknown[]): Schema {
    if (++nodes > MAX_NODES) throw new Error(`its input schema has more than ${MAX_NODES} parts`);
    if (depth > MAX_DEPTH) throw new Error(`its input schema is nested more than ${MAX_DEPTH} deep`);
    if (!isRecord(node)) return {};
    const copyChild = (child: unknown) => copy(child, depth + 1, expanding);
    const { $ref, ...own } = node;
    if (!isString($ref)) return copyKeywords(own, copyChild);

    const target = resolve(root, $ref);
    const stops = expanding.includes(target) || nodes > MAX_EXPANDED_NODES;
    const expanded = stops ? {} : copy(target, depth + 1, [...expanding, target]);
    // Drafts differ on whether a constraint beside a reference counts, so only notes are kept, and new arguments named.
    const merged: Schema = {
      ...expanded,
      ...copyKeywords({ description: own.description, default: own.default }, copyChild),
    };
    if (!isRecord(own.properties)) return merged;
    return { allOf: [merged, { anyOf: [copyKeywords(own, copyChild), {}] }] };
  }

  return flatten(copy(root, 0, [root]));
}

function copyKeywords(node: Schema, copy: (child: unknown) => Schema): Schema {
  const schema: Schema = {};
  const types = unique([node.type, node.nullable === true ? "null" : []].flat());
  if (types.length > 0 && types.every((type) => TYPES.has(type))) schema.type = types.length > 1 ? types : types[0];
  for (const [keyword, isWellFormed] of Object.entries(PLAIN_KEYWORDS)) {
    if (node[keyword] !== undefined && isWellFormed(node[keyword])) schema[keyword] = node[keyword];
  }

  if (isRecord(node.properties) || types.includes("object")) {
    const properties = Object.entries(isRecord(node.properties) ? node.properties : {});
    schema.properties = Object.fromEntries(properties.map(([name, property]) => [name, copy(property)]));
  }
  const required = unique(listOf(node.required).filter(isString));
  if (required.length > 0) schema.required = required;
  if (node.additionalProperties !== undefined && !node.patternProperties) {
    const others = node.additionalProperties;
    schema.additionalProperties = typeof others === "boolean" ? others : copy(others);
  }

  if (types.includes("array") || node.items !== undefined) {
    // A tuple becomes a list of any of its members.
    const tuple = listOf(node.prefixItems ?? node.items);
    const rest = Array.isArray(node.items) ? node.additionalItems : node.items;
    const isClosed =
      tuple.length > 0 && (rest === false || (isCount(node.maxItems) && Number(node.maxItems) <= tuple.length));
    schema.items = anyOf([...tuple, ...(isClosed ? [] : [rest])].map(copy));
  }

  // Loosened branches may overlap, which oneOf would refuse.
  const alternatives = listOf(node.anyOf ?? node.oneOf);
  if (alternatives.length > 0) schema.anyOf = alternatives.map(copy);
  if (listOf(node.allOf).length > 0) schema.allOf = listOf(node.allOf).map(copy);
  return schema;
}

interface ObjectSchema extends Schema {
  properties: Record<string, Schema>;
  required?: string[];
}

/** Merges the branches at the root into one object. */
function flatten(schema: Schema): ObjectSchema {
  const own = schema as Partial<ObjectSchema>;
  const alternatives = (listOf(schema.anyOf) as Schema[]).map(flatten);
  const parts = [own, ...(listOf(schema.allOf) as Schema[]).map(flatten), mergeAlternatives(alternatives)];

  const properties = new Map<string, Schema>();
  for (const [name, property] of parts.flatMap((part) => Object.entries(part.properties ?? {}))) {
    if (!properties.has(name)) properties.set(name, property);
  }
  const required = unique(parts.flatMap((part) => part.required ?? []));
  for (const name of required) if (!properties.has(name)) properties.set(name, {});
  const description = parts.flatMap((part) => part.description ?? []).join(" ");
  return {
    type: "object",
    ...(description && { description }),
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
    ...(own.additionalProperties !== undefined && { additionalProperties: own.additionalProperties }),
  };
}

function mergeAlternatives(branches: ObjectSchema[]): ObjectSchema {
  const names = new Set(branches.flatMap((branch) => Object.keys(branch.properties)));
  const optionsFor = (name: string): Schema[] =>
    branches.flatMap<Schema>(({ properties, additionalProperties }) => {
      if (Object.hasOwn(properties, name)) return properties[name] ?? [];
      return additionalProperties === false ? [] : {};
    });
  const sets = new Set(branches.map((branch) => `(${branch.required?.join(", ") ?? ""})`));
  return {
    properties: Object.fromEntries([...names].map((name) => [name, anyOf(optionsFor(name))])),
    required: [...names].filter((name) => branches.every((branch) => branch.required?.includes(name))),
    ...(sets.size > 1 && !sets.has("()") && { description: `Give ${[...sets].join(" or ")}.` }),
  };
}

function anyOf(options: Schema[]): Schema {
  const distinct = [...new Map(options.map((option) => [JSON.stringify(option), option])).values()];
  return distinct.length > 1 ? { anyOf: distinct } : (distinct[0] ?? {});
}

/** The target of a JSON pointer. An anchor within the schema is left to the validator, and admits anything here. */
function resolve(root: unknown, reference: string): unknown {
  if (/^#[^/]/.test(reference)) return true;
  const [base, ...steps] = reference.split("/");
  let target = base === "#" ? root : undefined;
  for (const step of steps) {
    const key = decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~");
    target = Object.hasOwn(Object(target), key) ? (target as Schema)[key] : undefined;
  }
  if (target === undefined) throw new Error(`its input schema refers to "${reference}", which it does not hold`);
  return target;
}

function isPattern(value: unknown): boolean {
  try {
    return isString(value) && !!new RegExp(value, "u");
  } catch {
    return false;
  }
}
