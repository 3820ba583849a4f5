import { countOf } from "../../evidence/text.js";
import { messageOf } from "../../util/errors.js";
import type { BlindSpot, Bounds, CheckResult, Incident, Round, Source } from "../source.js";
import { planReads } from "./plan.js";
import { type GivenPath, type GivenText, isInline, withItsOptions } from "./schema.js";
import { describeWithheld, filesServer, type Inventory } from "./server.js";

export interface FilesConfig extends Bounds {
  sources?: readonly (GivenPath | GivenText)[] | undefined;
}

/** Files have no `SourceDefinition`, because they go by two keys of the config, and list themselves without a tool call. */
export function filesSource({ sources = [], ...bounds }: FilesConfig): Source {
  const paths = sources.flatMap((source) => (isInline(source) ? [] : source));
  const server = filesServer({ paths, inline: sources.filter(isInline), ...bounds });
  return {
    name: "files",
    warnings: [],
    open: () => server.inventory().then(() => server),
    firstLook: async (incident) => firstLookAt(await server.inventory().catch(asSkipped), incident),
    checkHealth: async () => judgeInventory(await server.inventory(), paths),
  };
}

function asSkipped(error: unknown): Inventory {
  return { files: [], withheld: [], skipped: [{ name: "files", reason: messageOf(error).replace(/\.$/, "") }] };
}

async function firstLookAt(inventory: Inventory, { window }: Incident): Promise<Round> {
  const { calls, gaps } = await planReads(inventory.files, window);
  return {
    calls,

    async next({ recordsOf }) {
      for (const call of calls) {
        const reason = (await recordsOf(call))?.problem;
        if (reason) gaps.push({ source: String(call.args.path), reason });
      }
      return { calls: [], gaps: [...gaps, ...gapsIn(inventory)] };
    },
  };
}

function gapsIn({ files, skipped, withheld }: Inventory): BlindSpot[] {
  const gaps = [
    ...withheld.map((some) => ({ source: "files", reason: describeWithheld(some) })),
    ...skipped.map(({ name, reason }) => ({ source: name, reason: `It was skipped: ${reason}.` })),
  ];
  if (files.length + gaps.length === 0) {
    gaps.push({ source: "files", reason: "The given folders hold no file. Check the path." });
  }
  return gaps;
}

function judgeInventory({ files, skipped, withheld }: Inventory, paths: readonly GivenPath[]): CheckResult[] {
  const cause = withheld.length > 0 ? "sources and permissions" : "sources";
  return [
    files.length > 0
      ? ["ok", `${countOf(files.length, "file")} can be read.`]
      : [
          "FAIL",
          `No file can be read in ${paths.map((given) => withItsOptions(given).path).join(", ")}. Check the ${cause} in the config.`,
        ],
    ...withheld.map((some): CheckResult => ["ok", describeWithheld(some)]),
    ...skipped.map(({ name, reason }): CheckResult => ["warn", `${name} is skipped: ${reason}.`]),
  ];
}
