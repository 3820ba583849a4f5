import type { ClientTool } from "@langchain/core/tools";
import { UserFixableError } from "../util/errors.js";
import { nearest } from "./nearest.js";

export type Arguments = Record<string, unknown>;

/** What the harness needs to know of a tool. With none of it, the tool is taken for a write and runs alone. */
export interface ToolMeta<Args = Arguments> {
  /** The call changes nothing. A function decides by the arguments. */
  readOnly?: boolean | ((args: Args) => boolean);
  /** The call may overlap its neighbours. Defaults to `readOnly`. */
  concurrencySafe?: boolean | ((args: Args) => boolean);
  /** Mode `ask_destructive` asks before the call. Defaults to not `readOnly`. */
  destructive?: boolean | ((args: Args) => boolean);
  /** A person must approve the call, as if an `ask` rule matched it. */
  needsApproval?: boolean | ((args: Args) => boolean);
  /** The program vouches for the `readOnlyHint` of the tool's MCP server. */
  trusted?: boolean;
  /** The argument that a rule such as `tool(glob)` matches. Defaults to the schema's first. */
  mainArgument?: string;
  /** The argument that holds a shell line, or `false` for none. Defaults to a string named `command`. */
  shell?: string | false;
  /** Overrides `limits.maxResultChars`. */
  maxResultChars?: number;
  /** Overrides `limits.maxResultLines`. */
  maxResultLines?: number;
  /** Overrides `limits.toolTimeoutMs`. */
  timeoutMs?: number;
  /** Rewrites the model's arguments before they are validated and before any rule sees them. */
  prepareArguments?: (args: Arguments) => Arguments;
}

/** Where a tool from `connectMcp` comes from. */
export interface ToolOrigin {
  server: string;
  /** The server's own name for the tool, which rules may use too. */
  name: string;
  /** The server's own schema. Calls are validated against it; the model gets a copy that providers accept. */
  inputSchema: Record<string, unknown>;
  hints: { readOnlyHint?: boolean; destructiveHint?: boolean };
  /** The operator vouches for the hints. */
  trusted: boolean;
  catalog: ToolCatalog;
}

/** A list of tools that can change while an agent uses it. */
export interface ToolCatalog {
  /** Replaced on every change and never changed in place, so identity tells whether anything is new. */
  readonly current: readonly ClientTool[];
  /** The servers that cannot be reached now. */
  readonly down: readonly { server: string; reason: string }[];
}

// Registered symbols, so that they are still found when two copies of this package are installed.
const META = Symbol.for("oncall-harness.meta");
const ORIGIN = Symbol.for("oncall-harness.origin");
const CATALOG = Symbol.for("oncall-harness.catalog");

interface Marked {
  [META]?: ToolMeta;
  [ORIGIN]?: ToolOrigin;
  [CATALOG]?: ToolCatalog;
}

type ArgumentsOf<Tool> = [Tool] extends [
  { schema: { "~standard": { types?: { output: infer Output extends Arguments } | undefined } } },
]
  ? Output
  : Arguments;

const FLAG = ["boolean", "function"];

const META_TYPES: Record<keyof ToolMeta, readonly string[]> = {
  readOnly: FLAG,
  concurrencySafe: FLAG,
  destructive: FLAG,
  needsApproval: FLAG,
  trusted: ["boolean"],
  mainArgument: ["string"],
  shell: ["string", "boolean"],
  maxResultChars: ["number"],
  maxResultLines: ["number"],
  timeoutMs: ["number"],
  prepareArguments: ["function"],
};

/** A misspelt key would leave a guard off, and `readOnly: "false"` would count as true. */
export function checkMeta(tool: string, meta: object): void {
  const keys = Object.keys(META_TYPES);
  for (const [key, value] of Object.entries(meta)) {
    if (!keys.includes(key)) {
      const meant = nearest(key, keys);
      const fix = meant ? `Did you mean ${meant}?` : `Use: ${keys.join(", ")}.`;
      throw new UserFixableError(`The metadata of ${tool} has an unknown key "${key}". ${fix}`);
    }
    const types = META_TYPES[key as keyof ToolMeta];
    if (value !== undefined && !types.includes(typeof value))
      throw new UserFixableError(`The metadata ${key} of ${tool} must be a ${types.join(" or a ")}.`);
  }
}

/** Returns `tool` with `meta` laid over what it had. The given tool stays as it is, so two agents can differ on it. */
export function withMeta<Tool extends ClientTool>(tool: Tool, meta: ToolMeta<ArgumentsOf<Tool>>): Tool {
  checkMeta(tool.name, meta);
  // The method is bound, because a class with private fields only works on the instance itself.
  const invoke = tool.invoke.bind(tool);
  passesOn.add(invoke);
  return Object.create(tool, {
    [META]: { value: { ...metaOf(tool), ...meta } },
    invoke: { value: invoke, writable: true, configurable: true },
  });
}

/** The `invoke` methods that `withMeta` made, which only call the tool that it was given. */
const passesOn = new WeakSet<object>();

/** The tool that `withMeta` was given, unless its result has had its `invoke` replaced since. */
export const withoutMeta = (tool: ClientTool): ClientTool =>
  Object.hasOwn(tool, META) && passesOn.has(tool.invoke) ? withoutMeta(Object.getPrototypeOf(tool)) : tool;

export const metaOf = (tool: ClientTool): ToolMeta | undefined => (tool as Marked)[META];

export const withOrigin = <Tool extends ClientTool>(tool: Tool, origin: ToolOrigin): Tool =>
  Object.defineProperty(tool, ORIGIN, { value: origin });

export const originOf = (tool: ClientTool): ToolOrigin | undefined => (tool as Marked)[ORIGIN];

/** Marks a list as `catalog`'s, so that an agent that is given it follows the catalog even while the list is empty. */
export const withCatalog = <List extends readonly ClientTool[]>(tools: List, catalog: ToolCatalog): List =>
  Object.defineProperty(tools, CATALOG, { value: catalog });

export const catalogOf = (tools: readonly unknown[]): ToolCatalog | undefined => (tools as Marked)[CATALOG];
