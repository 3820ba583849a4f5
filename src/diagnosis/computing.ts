import type { ClientTool } from "@langchain/core/tools";
import type { Middleware } from "../runtime/middleware.js";
import { originOf } from "../tools/meta.js";
import { queryEvidenceTool } from "./query/tool.js";
import { runScriptTool } from "./script/tool.js";

/** The tools that compute from other tools' outputs, and reach no system themselves. */
export const COMPUTING_TOOLS: readonly ClientTool[] = [queryEvidenceTool, runScriptTool];

/** The computing tools that can be offered beside a program's own `tools` and `middleware`. */
export function computingToolsBeside(tools: readonly object[], middleware: readonly Middleware[]): ClientTool[] {
  // Rules may name a server's tool without its prefix, and must go on meaning that tool alone.
  const others = [...tools, ...middleware.flatMap(({ tools = [] }) => tools)] as ClientTool[];
  const taken = others.map((tool) => originOf(tool)?.name ?? tool.name);
  // An `afterModel` hook may vet a reply's calls, as LangChain's human in the loop does. A script's calls would bypass it.
  if (middleware.some(({ afterModel, leavesCallsAlone }) => afterModel && !leavesCallsAlone)) {
    taken.push(runScriptTool.name);
  }
  return COMPUTING_TOOLS.filter(({ name }) => !taken.includes(name));
}
