import type { ClientTool } from "@langchain/core/tools";
import { metaOf, withMeta } from "../../tools/meta.js";
import { effectOf, profileOf, type ToolProfile } from "../../tools/profile.js";
import { type AnyTool, isClientTool, type Toolset, toolsetOf } from "../calls/toolset.js";

const WANTED = Symbol.for("oncall-harness.delegate");

interface Wanted {
  tools: readonly ClientTool[] | undefined;
  /** Those that its middleware brings. */
  added: readonly AnyTool[];
}

type Marked = ClientTool & { [WANTED]?: Wanted };

export const markDelegate = <Tool extends ClientTool>(tool: Tool, wanted: Wanted): Tool =>
  Object.defineProperty(tool, WANTED, { value: wanted });

export const isDelegate = (tool: ClientTool): boolean => WANTED in tool;

/** The tools of the sub-agent behind `delegate`. What was taken from `all` of the parent's for this run stays away. */
export function childToolsOf(delegate: Marked, parent: Toolset, all = parent): Toolset {
  const inherited = [...parent.profiles.values()].map(({ tool }) => tool).filter((tool) => !isDelegate(tool));
  const { tools: wanted = inherited, added = [] } = delegate[WANTED] ?? {};
  const tools = wanted.flatMap((tool) => {
    if (isDelegate(tool) || !all.profiles.has(tool.name)) return tool;
    // The parent's own, so that its metadata holds below it too.
    const parents = parent.profiles.get(tool.name)?.tool;
    return parents ? withMeta(parents, { ...metaOf(tool), ...metaOf(parents) }) : [];
  });
  const others = tools.filter(({ name }) => !added.some((tool) => tool.name === name));
  return resolveDelegates(toolsetOf([...others, ...added]));
}

/** The tools of an agent and of its delegates, at any depth: all that its rules can name. */
export function profilesBelow(toolset: Toolset): ToolProfile[] {
  const own = [...toolset.profiles.values()];
  const below = own.flatMap(({ tool }) => (isDelegate(tool) ? profilesBelow(childToolsOf(tool, toolset)) : []));
  return [...own, ...below.filter(({ name }) => !toolset.profiles.has(name))];
}

/** Tells each delegate whether it only reads. */
export function resolveDelegates(toolset: Toolset): Toolset {
  const resolve = (delegate: ClientTool) => {
    const readOnly = [...childToolsOf(delegate, toolset).profiles.values()].every(({ tool }) => alwaysReads(tool));
    // Handing over a task destroys nothing: each of the child's calls passes the gate itself.
    return withMeta(delegate, { destructive: false, ...metaOf(delegate), readOnly });
  };
  return toolsetOf(toolset.offered.map((tool) => (isClientTool(tool) && isDelegate(tool) ? resolve(tool) : tool)));
}

function alwaysReads(tool: ClientTool): boolean {
  const profile = profileOf(tool);
  const { readOnly, destructive } = profile.meta;
  if (readOnly !== undefined) return readOnly === true;
  return !destructive && effectOf({ ...profile, meta: { trusted: profile.meta.trusted } }, {}).readOnly;
}
