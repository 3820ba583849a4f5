// Loading it sets up the AsyncLocalStorage in which LangChain passes a config down to models and tools.
import { isArguments } from "../../tools/arguments.js";
import type { RunConfig } from "../host.js";
import "@langchain/core/context";
import { mergeConfigs, type RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { interopParse, isInteropZodSchema } from "@langchain/core/utils/types";
import { DEFAULT_LIMITS } from "../../governance/limits.js";
import { nearest } from "../../tools/nearest.js";
import { UserFixableError } from "../../util/errors.js";
import type { Bounds } from "../params.js";
import { unsupported } from "./langgraph.js";
import type { Sink } from "./stream.js";

export interface StreamedConfig extends RunConfig {
  /** Where the chunks of `stream` go. */
  sink?: Sink;
  /** What `withConfig` and the call itself have added to the agent's limits and permissions. */
  bounds?: readonly Bounds[];
}

const INHERITED = [
  "callbacks",
  "tags",
  "metadata",
  "configurable",
  "signal",
  "recursionLimit",
  "maxConcurrency",
  "context",
  "store",
  "writer",
];
const OWN = [...INHERITED, "runName", "runId", "timeout"];
const BOUNDS = ["limits", "permissions"];
const NEEDS_A_GRAPH = ["interruptBefore", "interruptAfter", "cache", "outputKeys", "inputKeys"];

/** Lays `configs` over that of the tool or the graph node that we are called from, if any. */
export function resolveConfig(...configs: (object | undefined)[]): RunConfig {
  const refused = NEEDS_A_GRAPH.find((key) => configs.some((config) => Reflect.get(config ?? {}, key) !== undefined));
  if (refused) throw unsupported(`The option ${refused}`);
  const ambient = pick(AsyncLocalStorageProviderSingleton.getRunnableConfig(), INHERITED);
  // Two of LangGraph's steps make one of ours.
  const defaults = { recursionLimit: DEFAULT_LIMITS.maxSteps * 2, configurable: {} };
  const config = mergeConfigs(defaults, ambient, ...configs.map((given) => pick(given, OWN))) as RunConfig;
  if (!(config.recursionLimit >= 1)) throw new UserFixableError('Passed "recursionLimit" must be at least 1.');
  if (config.timeout !== undefined && !(config.timeout > 0))
    throw new UserFixableError("Timeout must be a positive number");
  return config;
}

function pick(config: object | undefined, keys: readonly string[]): RunnableConfig {
  return Object.fromEntries(
    Object.entries(config ?? {}).filter(([key, value]) => keys.includes(key) && value !== undefined),
  );
}

/** Like LangGraph, this only checks: hooks and tools get the context as it was given. */
export function checkContext(schema: unknown, { context, configurable }: RunConfig): void {
  if (isInteropZodSchema(schema)) interopParse(schema, context ?? configurable);
}

/** Throws for a near miss of `limits` or `permissions`, which would leave the run without them. */
export function boundsIn(config: object = {}): Bounds[] {
  for (const key of Object.keys(config).filter((name) => !OWN.includes(name) && !BOUNDS.includes(name))) {
    const meant = nearest(key, BOUNDS);
    if (meant && isArguments(Reflect.get(config, key)))
      throw new UserFixableError(`The config has no key "${key}". Did you mean ${meant}?`);
  }
  const { limits, permissions } = config as Bounds;
  return (limits ?? permissions) ? [{ limits, permissions }] : [];
}
