import { types } from "node:util";
import {
  AIMessage,
  BaseMessage,
  ChatMessage,
  FunctionMessage,
  HumanMessage,
  RemoveMessage,
  SystemMessage,
  ToolMessage,
} from "@langchain/core/messages";
import { UserFixableError } from "../util/errors.js";
import { isPlain } from "../util/json.js";

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

const MAX_DEPTH = 500;

/** The only classes that stored data can name. */
const BLANK_MESSAGES = new Map<unknown, () => BaseMessage>([
  ["human", () => new HumanMessage("")],
  ["ai", () => new AIMessage("")],
  ["system", () => new SystemMessage("")],
  ["tool", () => new ToolMessage("", "")],
  ["generic", () => new ChatMessage("", "")],
  ["function", () => new FunctionMessage({ content: "", name: "" })],
  ["remove", () => new RemoveMessage({ id: "" })],
]);

const MESSAGE_FIELDS = [
  ...["id", "name", "role", "content", "additional_kwargs", "response_metadata"],
  ...["tool_calls", "invalid_tool_calls", "usage_metadata"],
  ...["tool_call_id", "status", "artifact", "metadata"],
];

const fieldsOf = (message: object) =>
  Object.fromEntries(
    Object.entries(message).filter(([key, value]) => MESSAGE_FIELDS.includes(key) && value !== undefined),
  );

/**
 * `root` as JSON, with `{ $: kind, value }` for what JSON lacks. What cannot come back as it was is refused when `exact`
 * names the value. Otherwise it is kept as plain data: an odd artifact must not cost the record of a write.
 */
export function encode(root: unknown, exact?: string): Json {
  const ancestors = new Set<object>();

  function inexact(what: string, substitute: () => Json): Json {
    if (exact === undefined) return substitute();
    const fix = "Use plain data, Date, Map, Set, Uint8Array, BigInt or messages.";
    throw new UserFixableError(`The journal cannot store ${exact}: it holds ${what}. ${fix}`);
  }

  function visit(value: unknown): Json {
    if (value === null || typeof value === "string" || typeof value === "boolean") return value;
    if (value === undefined) return { $: "undefined" };
    if (Object.is(value, -0)) return { $: "number", value: "-0" };
    if (typeof value === "number") return Number.isFinite(value) ? value : { $: "number", value: String(value) };
    if (typeof value === "bigint") return { $: "bigint", value: String(value) };
    if (typeof value !== "object") return inexact(`a ${typeof value}`, () => visit(undefined));
    if (ancestors.has(value)) return inexact("a reference to itself", () => "[circular]");
    if (ancestors.size >= MAX_DEPTH) return inexact(`more than ${MAX_DEPTH} levels`, () => "[too deep]");
    ancestors.add(value);
    const json = visitObject(value);
    ancestors.delete(value);
    return json;
  }

  function visitObject(value: object): Json {
    if (Array.isArray(value)) return Array.from(value, visit);
    if (isPlain(value)) return visitFields(value);
    // Not `instanceof`: under Jest, `structuredClone` gives instances of other classes than ours.
    if (types.isDate(value)) return { $: "date", value: value.toJSON() };
    if (types.isMap(value)) return { $: "map", value: Array.from(value, visit) };
    if (types.isSet(value)) return { $: "set", value: Array.from(value, visit) };
    if (types.isUint8Array(value)) {
      return { $: Buffer.isBuffer(value) ? "buffer" : "bytes", value: Buffer.from(value).toString("base64") };
    }
    if (BaseMessage.isInstance(value) && BLANK_MESSAGES.has(value.type)) {
      return { $: "message", value: encode({ type: value.type, ...fieldsOf(value) }) };
    }
    return inexact(`an instance of ${value.constructor?.name}`, () => {
      if (value instanceof Error) return { name: value.name, message: value.message };
      return "toJSON" in value && typeof value.toJSON === "function" ? visit(value.toJSON()) : visitFields(value);
    });
  }

  function visitFields(value: object): Json {
    const fields = Object.entries(value).map(([key, field]): [string, Json] => [key, visit(field)]);
    return Object.hasOwn(value, "$") ? { $: "object", value: fields } : Object.fromEntries(fields);
  }

  return visit(root);
}

export function decode(json: Json | undefined): unknown {
  if (typeof json !== "object" || json === null) return json;
  if (Array.isArray(json)) return json.map(decode);
  if (json.$ === undefined) return Object.fromEntries(Object.entries(json).map(([key, field]) => [key, decode(field)]));
  const value = decode(json.value);
  switch (json.$) {
    case "undefined":
      return undefined;
    case "number":
      return Number(value);
    case "bigint":
      return BigInt(String(value));
    case "date":
      return new Date(String(value));
    case "map":
      return new Map(value as [unknown, unknown][]);
    case "set":
      return new Set(value as unknown[]);
    case "buffer":
      return Buffer.from(String(value), "base64");
    case "bytes":
      return new Uint8Array(Buffer.from(String(value), "base64"));
    case "object":
      return Object.fromEntries(value as [string, unknown][]);
    case "message":
      return reviveMessage(value as { type: unknown });
    default:
      throw unknownToUs("a value of kind", json.$);
  }
}

/** Fields are set afterwards because the constructors rewrite some, such as content blocks beside tool calls. */
function reviveMessage(stored: { type: unknown }): BaseMessage {
  const blank = BLANK_MESSAGES.get(stored.type);
  if (!blank) throw unknownToUs("a message of type", stored.type);
  const fields = fieldsOf(stored);
  return Object.assign(blank(), fields, { lc_kwargs: fields });
}

export const unknownToUs = (what: string, name: unknown) =>
  new UserFixableError(
    `The journal holds ${what} ${JSON.stringify(name)}, which this version does not know. Upgrade oncall-harness.`,
  );

/** JSON escapes NUL and lone surrogates, which a database's text cannot hold. */
export const stringify = (value: unknown): string => JSON.stringify(encode(value));

export function parse<Value>(text: string): Value {
  try {
    return decode(JSON.parse(text)) as Value;
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new UserFixableError("The journal is damaged: it holds a value that is not JSON. Restore it from a backup.");
  }
}
