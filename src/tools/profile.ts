import type { ClientTool } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { getInteropZodObjectShape, isInteropZodObject } from "@langchain/core/utils/types";
import { type Arguments, metaOf, originOf, type ToolMeta, type ToolOrigin } from "./meta.js";

export interface JsonSchema {
  type?: string | string[];
  properties?: Record<string, JsonSchema>;
  items?: JsonSchema | JsonSchema[];
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  allOf?: JsonSchema[];
  $ref?: string;
  default?: unknown;
  [keyword: string]: unknown;
}

/** A tool's metadata with every default filled in. */
export interface ToolProfile {
  /** The name that the model calls. */
  name: string;
  tool: ClientTool;
  meta: ToolMeta;
  origin: ToolOrigin | undefined;
  /** What its MCP server says of it. */
  hints: ToolOrigin["hints"] | undefined;
  /** It comes from `@langchain/mcp-adapters`. */
  isAdapted: boolean;
  schema: JsonSchema;
  argumentNames: readonly string[];
  mainArgument: string | undefined;
  shellArgument: string | undefined;
}

/** What one call, with its arguments, can do. */
export interface Effect {
  readOnly: boolean;
  concurrencySafe: boolean;
  destructive: boolean;
  needsApproval: boolean;
  /** Metadata or a hint says that it writes, as opposed to nothing being known. */
  declaredWrite: boolean;
}

const profiles = new WeakMap<ClientTool, ToolProfile>();

export function profileOf(tool: ClientTool): ToolProfile {
  const known = profiles.get(tool);
  if (known) return known;

  const origin = originOf(tool);
  const schema = (origin?.inputSchema ?? jsonSchemaOf(tool)) as JsonSchema;
  const properties = propertiesOf(schema);
  const argumentNames = Object.keys(properties);
  const { metadata = {} } = tool as { metadata?: { annotations?: ToolOrigin["hints"] } };
  const isAdapted = "annotations" in metadata;
  // LangChain's to-do list and a swarm's handoffs change nothing but the agent's own state.
  const isTodoList = !origin && !isAdapted && tool.name === "write_todos" && argumentNames.join() === "todos";
  const changesOnlyState = isTodoList || "__handoff_destination" in metadata;
  const meta = { ...(changesOnlyState && { readOnly: true, concurrencySafe: false }), ...metaOf(tool) };
  const command = properties.command;
  const takesCommand = [command, ...(command?.anyOf ?? [])].some((option) => [option?.type].flat().includes("string"));
  const profile = {
    name: tool.name,
    tool,
    meta,
    origin,
    hints: origin?.hints ?? metadata.annotations,
    isAdapted,
    schema,
    argumentNames,
    mainArgument: meta.mainArgument ?? argumentNames[0],
    shellArgument: (meta.shell ?? (takesCommand && "command")) || undefined,
  };
  profiles.set(tool, profile);
  return profile;
}

/** Local metadata wins over hints. An untrusted hint lets calls overlap and does nothing else. */
export function effectOf({ meta, origin, hints }: ToolProfile, args: Arguments): Effect {
  const hintedRead = hints?.readOnlyHint === true;
  const localRead = evaluate(meta.readOnly, args);
  const localDestructive = evaluate(meta.destructive, args);
  const readOnly = localRead ?? (hintedRead && (meta.trusted ?? origin?.trusted) === true && !localDestructive);
  const declared = localRead !== undefined || localDestructive !== undefined || (hints !== undefined && !hintedRead);
  return {
    readOnly,
    concurrencySafe: evaluate(meta.concurrencySafe, args) ?? localRead ?? (hintedRead && !localDestructive),
    destructive: localDestructive ?? !readOnly,
    needsApproval: evaluate(meta.needsApproval, args) ?? false,
    declaredWrite: declared && !readOnly,
  };
}

function jsonSchemaOf({ schema }: ClientTool): object {
  try {
    return schema ? toJsonSchema(schema) : {};
  } catch (error) {
    // JSON Schema has no dates, for one. Whether a model can take the tool is for its class to say, and rules need only the names.
    if (!isInteropZodObject(schema)) throw error;
    return { properties: Object.fromEntries(Object.keys(getInteropZodObjectShape(schema)).map((name) => [name, {}])) };
  }
}

/** The arguments of an object schema, also when they are spread over alternatives. */
function propertiesOf(schema: JsonSchema): Record<string, JsonSchema> {
  const branches = [...(schema.anyOf ?? []), ...(schema.oneOf ?? []), ...(schema.allOf ?? [])];
  return Object.assign({}, schema.properties, ...branches.map(propertiesOf));
}

function evaluate(flag: ToolMeta["readOnly"], args: Arguments): boolean | undefined {
  return typeof flag === "function" ? flag(args) === true : flag;
}
