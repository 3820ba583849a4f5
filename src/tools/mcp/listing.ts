import { z } from "zod";
import { causeChain, messageOf } from "../../util/errors.js";
import type { ServerOptions } from "./config.js";
import { RPC_CODE } from "./protocol.js";
import { normaliseSchema } from "./schema.js";

const MAX_PAGES = 100;

export interface ToolDefinition {
  name: string;
  description: string;
  inputSchema: Record<string, unknown>;
  /** The copy of `inputSchema` for the model. */
  parameters: Record<string, unknown>;
  hints: { readOnlyHint?: boolean; destructiveHint?: boolean };
}

type Warn = (message: string) => void;

const hint = z.boolean().optional().catch(undefined);

// Only the fields that we use are parsed, and leniently: a fault in a part that is never read should not cost a tool.
const LISTED_TOOL = z.object({
  name: z.string().min(1),
  title: z.string().catch(""),
  description: z.string().catch(""),
  inputSchema: z.unknown().optional(),
  annotations: z.object({ readOnlyHint: hint, destructiveHint: hint }).catch({}),
  execution: z.object({ taskSupport: z.string().optional() }).catch({}),
});

/** Reads every page of a server's list. A tool that cannot be used costs only itself, and a warning. */
export async function listTools(
  fetchPage: (params: { cursor?: string }) => Promise<Record<string, unknown>>,
  { tools: { include, exclude = [] } = {}, meta = {} }: ServerOptions,
  warn: Warn,
): Promise<ToolDefinition[]> {
  const listed = new Map<string, z.infer<typeof LISTED_TOOL>>();
  for (const entry of await readPages(fetchPage, warn)) {
    const tool = LISTED_TOOL.safeParse(entry).data;
    if (!tool) warn("lists a tool with no name, which is left out");
    else if (!listed.has(tool.name)) listed.set(tool.name, tool);
  }

  const configured = { "tools.include": include ?? [], "tools.exclude": exclude, meta: Object.keys(meta) };
  for (const [key, names] of Object.entries(configured)) {
    for (const name of names.filter((name) => !listed.has(name))) {
      warn(`has no tool "${name}", which "${key}" names. It has: ${[...listed.keys()].join(", ")}`);
    }
  }

  return [...listed.values()].flatMap(({ name, title, description, annotations, execution, ...tool }) => {
    if (exclude.includes(name) || (include && !include.includes(name))) return [];
    try {
      if (execution.taskSupport === "required") throw new Error("it runs only as an MCP task, which is not supported");
      const inputSchema = (tool.inputSchema ?? { type: "object" }) as Record<string, unknown>;
      const parameters = normaliseSchema(inputSchema);
      return [{ name, description: description || title || name, inputSchema, parameters, hints: annotations }];
    } catch (error) {
      warn(`has a tool "${name}" that is left out: ${messageOf(error)}`);
      return [];
    }
  });
}

async function readPages(fetchPage: Parameters<typeof listTools>[0], warn: Warn): Promise<unknown[]> {
  const pages: unknown[][] = [];
  const cursors = new Set<string>();
  for (let params = {}; ; ) {
    const { tools, nextCursor } = await fetchPage(params).catch((error): Record<string, unknown> => {
      if (!causeChain(error).some(({ rpcCode }) => rpcCode === RPC_CODE.methodNotFound)) throw error;
      warn("offers no tools");
      return { tools: [] };
    });
    if (!Array.isArray(tools)) throw new Error("its reply to tools/list holds no list of tools");
    pages.push(tools);
    if (typeof nextCursor !== "string") break;
    if (cursors.has(nextCursor) || pages.length === MAX_PAGES) {
      const fault = cursors.has(nextCursor) ? "repeats a page of its tool list" : `lists over ${MAX_PAGES} pages`;
      warn(`${fault}, so some tools may be missing`);
      break;
    }
    cursors.add(nextCursor);
    params = { cursor: nextCursor };
  }
  return pages.flat();
}
