import type { ClientTool } from "@langchain/core/tools";
import type { Policy } from "../../governance/policy.js";
import { catalogOf, metaOf, originOf, type ToolCatalog, withMeta } from "../../tools/meta.js";
import { profileOf } from "../../tools/profile.js";
import { readEvidenceTool } from "../context/read-evidence.js";
import { profilesBelow, resolveDelegates } from "../subagents/tools.js";
import { type AnyTool, isClientTool, type Toolset, toolsetOf } from "./toolset.js";

/** An agent's tools. Those from `connectMcp` follow their server's list, and the rules are checked on every change. */
export class Toolbox {
  readonly #given: readonly AnyTool[];
  /** `whole`: the agent was given all of the catalog, so it takes new tools too. */
  readonly #catalogs: { catalog: ToolCatalog; whole: boolean }[];
  readonly #policy: Policy;
  readonly #warn: (message: string) => void;
  #seen: (readonly ClientTool[])[] = [];
  #toolset: Toolset;

  constructor(lists: readonly (readonly AnyTool[])[], policy: Policy, warn: (message: string) => void) {
    this.#given = lists.flat();
    this.#policy = policy;
    this.#warn = warn;
    const clientTools = this.#given.filter(isClientTool);
    const names = new Set(clientTools.map(({ name }) => name));
    const catalogs = new Set([...lists.map(catalogOf), ...clientTools.map((tool) => originOf(tool)?.catalog)]);
    this.#catalogs = [...catalogs].flatMap((catalog) =>
      catalog ? { catalog, whole: catalog.current.every(({ name }) => names.has(name)) } : [],
    );
    this.#toolset = this.#build();
  }

  /** Throws when a server's new list does not fit the rules. */
  get current(): Toolset {
    if (this.#catalogs.some(({ catalog }, index) => catalog.current !== this.#seen[index]))
      this.#toolset = this.#build();
    return this.#toolset;
  }

  #build(): Toolset {
    const kept = this.#given
      .map((tool) => (isClientTool(tool) ? newestOf(tool) : tool))
      .filter((tool) => tool !== undefined);
    const names = new Set(kept.map(({ name }) => name));
    const added = this.#catalogs.flatMap(({ catalog, whole }) =>
      whole ? catalog.current.filter(({ name }) => !names.has(name)) : [],
    );
    const toolset = resolveDelegates(toolsetOf([...kept, ...added]));
    const downServers = this.#catalogs.flatMap(({ catalog }) => catalog.down.map(({ server }) => server));
    const profiles = [...profilesBelow(toolset), profileOf(readEvidenceTool)];
    for (const warning of this.#policy.check(profiles, { downServers })) this.#warn(warning);
    this.#seen = this.#catalogs.map(({ catalog }) => catalog.current);
    return toolset;
  }
}

/** The tool as its server lists it now, with the metadata that the program laid over it. */
function newestOf(tool: ClientTool): ClientTool | undefined {
  const origin = originOf(tool);
  if (!origin) return tool;
  const newest = origin.catalog.current.find((other) => {
    const { server, name } = originOf(other) ?? {};
    return server === origin.server && name === origin.name;
  });
  return newest && (originOf(newest) === origin ? tool : withMeta(newest, metaOf(tool) ?? {}));
}
