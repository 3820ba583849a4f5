import { z } from "zod";
import { redact } from "../evidence/redact.js";
import type { BuiltInServer } from "../tools/mcp/protocol.js";
import { recordsIn } from "../tools/records.js";
import { classifyError, messageOf } from "../util/errors.js";
import { matchesGlob } from "../util/glob.js";
import { CHANGE_EVENTS } from "./changes/events.js";
import { changes } from "./changes/index.js";
import { containers } from "./containers/index.js";
import { databases } from "./databases/index.js";
import { elasticsearch } from "./elasticsearch/index.js";
import { type FilesConfig, filesSource } from "./files/index.js";
import { host } from "./host/index.js";
import { kubernetes } from "./kubernetes/index.js";
import { loki } from "./loki/index.js";
import { prometheus } from "./prometheus/index.js";
import { shell } from "./shell/index.js";
import type { Bounds, CheckResult, Probe, Source, SourceDefinition } from "./source.js";
import { traces } from "./traces/index.js";

/** The one list. Each name is a key of the config, an option of the diagnoser, and a server of `oncall mcp`. */
const LIVE_SOURCES = {
  prometheus,
  loki,
  elasticsearch,
  traces,
  databases,
  host,
  containers,
  kubernetes,
  changes,
  shell,
} satisfies Record<string, SourceDefinition>;

type LiveName = keyof typeof LIVE_SOURCES;
type Shape = { [Name in LiveName]: (typeof LIVE_SOURCES)[Name]["schema"] };

const definitions = Object.entries(LIVE_SOURCES) as [LiveName, SourceDefinition][];

export const liveSourcesSchema = z
  .object(Object.fromEntries(definitions.map(([name, { schema }]) => [name, schema])) as Shape)
  .partial();

export type LiveConfig = z.output<typeof liveSourcesSchema>;
export type SourcesConfig = LiveConfig & FilesConfig;

export const SOURCE_NAMES = ["files", ...Object.keys(LIVE_SOURCES)];

/** The config's keys to suggest when there is nothing to read. The shell, which has no tool for live data, is not one. */
export const SUGGESTED_KEYS = [
  "sources",
  ...definitions.flatMap(([name, { liveTools }]) => (liveTools.length > 0 ? name : [])),
];

export const isLiveTool = (tool: string) =>
  tool === CHANGE_EVENTS || definitions.some(([, { liveTools }]) => liveTools.some((glob) => matchesGlob(glob, tool)));

export const isLookupTool = (tool: string) =>
  tool === CHANGE_EVENTS || definitions.some(([, { lookupTools }]) => lookupTools?.includes(tool));

/** Picks the keys of the live sources from `config`, with each path in them passed through `absolute`. */
export function liveConfigOf(config: LiveConfig, absolute = (path: string) => path): LiveConfig {
  const given = definitions.filter(([name]) => config[name]);
  return Object.fromEntries(
    given.map(([name, { resolvePaths }]) => [name, resolvePaths?.(config[name], absolute) ?? config[name]]),
  );
}

/** The sources that `config` switches on. */
export function sourcesOf({ sources = [], permissions, hidden, maxResultChars, ...live }: SourcesConfig): Source[] {
  const bounds = { permissions, hidden, maxResultChars };
  return [
    ...(sources.length > 0 ? [filesSource({ sources, ...bounds })] : []),
    ...definitions.flatMap(([name, definition]) => (live[name] ? bind(name, definition, live[name], bounds) : [])),
  ];
}

function bind(name: string, definition: SourceDefinition, config: unknown, bounds: Bounds): Source {
  const open = (env = process.env) => definition.server(config, env, bounds);
  return {
    name,
    warnings: definition.warnings?.(config) ?? [],
    open,
    firstLook: async (incident) => definition.firstLook(config, incident),
    checkHealth: () =>
      open()
        .then((server) => runProbes(server, definition.probes(config)))
        .catch((error) => [failure(error)]),
  };
}

async function runProbes(server: BuiltInServer, probes: readonly Probe[]): Promise<CheckResult[]> {
  // Every command reads the config, and most of them need no MCP client.
  const { connectServers } = await import("../tools/mcp/connect.js");
  const { tools, close } = await connectServers({ builtIn: [server] });
  async function attempt({ name, args, judge }: Probe): Promise<CheckResult> {
    const tool = tools.find((tool) => tool.name === name);
    if (!tool) return ["FAIL", `The server ${server.name} offers no tool ${name}.`];
    const { text, artifact } = await tool.invoke({ type: "tool_call", id: name, name, args });
    return judge(text, recordsIn(artifact) ?? {});
  }
  return Promise.all(probes.map((probe) => attempt(probe).catch(failure))).finally(close);
}

function failure(error: unknown): CheckResult {
  const fix = classifyError(error) === "user_fixable" ? "" : " Start it, or mend its address in the config.";
  return ["FAIL", redact(messageOf(error)) + fix];
}
