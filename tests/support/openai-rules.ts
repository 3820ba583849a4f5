/** A Chat Completions request, as far as tests look at it. */
export interface ChatRequest {
  model: string;
  messages: WireMessage[];
  tools?: { type: string; function: { name: string; description?: string; parameters?: Schema } }[];
  stream?: boolean;
  stream_options?: { include_usage?: boolean };
  [field: string]: unknown;
}

interface WireMessage {
  role: string;
  content?: string | null | { type: string; text?: string }[];
  tool_calls?: { id: string; function: { name: string; arguments: string }; [field: string]: unknown }[];
  tool_call_id?: string;
  [field: string]: unknown;
}

interface Schema {
  type?: string | string[];
  properties?: Record<string, Schema>;
  [keyword: string]: unknown;
}

const NAME = /^[\w-]{1,64}$/;
const ROLES = ["system", "developer", "user", "assistant", "tool"];

/** Why OpenAI, or llama.cpp for arguments that are not JSON, would answer `request` with 400. */
export function findRefusal(request: ChatRequest): string | undefined {
  const [first] = [...requestFaults(request), ...toolFaults(request), ...historyFaults(request.messages ?? [])];
  return first;
}

function* requestFaults(request: ChatRequest) {
  if (!request.messages?.length) yield "messages must not be empty";
  if (request.stream_options && !request.stream) yield "stream_options is only allowed when stream is true";
  if (hasLoneSurrogate(request)) yield "the body is not valid JSON: it holds a lone surrogate";
}

function* toolFaults({ tools, tool_choice, parallel_tool_calls }: ChatRequest) {
  if (tools?.length === 0) yield "tools must not be an empty array";
  if (!tools && tool_choice !== undefined) yield "tool_choice is only allowed when tools are specified";
  if (!tools && parallel_tool_calls !== undefined) yield "parallel_tool_calls is only allowed when tools are specified";
  if (tools && tools.length > 128) yield `array_above_max_length: ${tools.length} tools, at most 128 are allowed`;
  for (const { name, parameters } of tools?.map((tool) => tool.function) ?? []) {
    if (!NAME.test(name ?? "")) yield `the tool name "${name}" does not match ${NAME}`;
    for (const fault of parameters ? rootFaults(parameters) : []) yield `invalid_function_parameters: ${name} ${fault}`;
  }
}

function* rootFaults(schema: Schema) {
  for (const keyword of ["anyOf", "oneOf", "allOf", "enum", "not"]) {
    if (keyword in schema) yield `has ${keyword} at the top level`;
  }
  if (schema.type !== "object") yield "must have a schema of type object";
  if (!schema.properties) yield "has an object schema with no properties";
  if (hasArrayWithoutItems(schema)) yield "has an array schema with no items";
}

function hasArrayWithoutItems(schema: Schema): boolean {
  if ([schema.type].flat().includes("array") && schema.items === undefined) return true;
  const named = [schema.properties, schema.$defs, schema.definitions].flatMap((map) => Object.values(map ?? {}));
  const unnamed = [schema.items, schema.additionalProperties, schema.anyOf, schema.oneOf, schema.allOf].flat();
  return [...named, ...unnamed].some((child) => child instanceof Object && hasArrayWithoutItems(child as Schema));
}

function* historyFaults(messages: WireMessage[]) {
  const open = new Set<string>();
  for (const [index, message] of messages.entries()) {
    const at = `messages[${index}]`;
    if (!ROLES.includes(message.role)) yield `${at} has the unknown role "${message.role}"`;
    if (message.content == null && !message.tool_calls) yield `${at} has no content`;
    if (message.role === "tool") {
      if (!open.delete(message.tool_call_id ?? "")) yield `${at} answers "${message.tool_call_id}", not an open call`;
      if (Array.isArray(message.content) && message.content.some((part) => part.type !== "text")) {
        yield `${at} is a tool result with a part that is not text`;
      }
      continue;
    }
    if (open.size > 0) yield `${at} comes before the results of: ${[...open].join(", ")}`;
    if (message.tool_calls?.length === 0) yield `${at}.tool_calls must not be an empty array`;
    for (const { id, function: call } of message.tool_calls ?? []) {
      if (!id || id.length > 40) yield `${at} has the call id "${id}"; it must be 1 to 40 characters`;
      if (open.has(id)) yield `${at} repeats the call id "${id}"`;
      if (!NAME.test(call.name ?? "")) yield `${at} calls "${call.name}", which does not match ${NAME}`;
      if (!isJson(call.arguments)) yield `${at} has arguments that are not JSON`;
      open.add(id);
    }
  }
  if (open.size > 0) yield `these calls have no result: ${[...open].join(", ")}`;
}

function hasLoneSurrogate(value: unknown): boolean {
  if (typeof value === "string") return !value.isWellFormed();
  return value instanceof Object && Object.values(value).some(hasLoneSurrogate);
}

function isJson(text: unknown): boolean {
  try {
    JSON.parse(text as string);
    return typeof text === "string";
  } catch {
    return false;
  }
}
