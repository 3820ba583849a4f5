import type { CallbackManagerForChainRun } from "@langchain/core/callbacks/manager";
import { getCallbackManagerForConfig, type RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { Ambient } from "../../ambient.js";
import { METER_NAME } from "../../governance/meter.js";
import { isArguments } from "../../tools/arguments.js";
import type { Run } from "../run.js";
import type { NodeConfig, RunConfig } from "./config.js";

const SERIALIZED = { lc: 1, type: "not_implemented" as const, id: ["oncall-harness", "Agent"] };

/** Where LangSmith's tracer looks for a middleware's `tracePolicy`. */
const TRACE_POLICY = Symbol.for("langchain.trace_policy");

/** Opens a span for the user's callbacks and tracers. Where nobody listens there is none, which saves most of a step's cost. */
export async function startSpan(
  config: RunnableConfig,
  name: string,
  input: unknown,
  { tags = [], policy }: { tags?: string[]; policy?: object | undefined } = {},
): Promise<CallbackManagerForChainRun | undefined> {
  const manager = await getCallbackManagerForConfig(config);
  if (!manager?.handlers.some((handler) => handler.name !== METER_NAME)) return undefined;
  manager.tags.unshift(...tags);
  const inputs = isArguments(input) ? input : { input };
  const extra = policy && { [TRACE_POLICY]: policy };
  return manager.handleChainStart(
    SERIALIZED,
    inputs,
    config.runId,
    undefined,
    undefined,
    undefined,
    name,
    undefined,
    extra,
  );
}

/** Runs `work` as the root span of the run. */
export async function traceRun<Result extends Record<string, unknown>>(
  run: Run,
  input: unknown,
  work: () => Promise<Result>,
): Promise<Result> {
  const { runId, runName, ...config } = run.config;
  const span = await startSpan(run.config, runName ?? run.setup.name ?? "LangGraph", input);
  run.traced = span !== undefined;
  run.config = { ...config, callbacks: span?.getChild() ?? config.callbacks };
  try {
    const ambient = isWatched(run) ? run.config : followingNodes(run);
    const result = await nodeConfig.run(undefined, () =>
      AsyncLocalStorageProviderSingleton.runWithConfig(ambient, work),
    );
    await span?.handleChainEnd(result);
    return result;
  } catch (error) {
    await span?.handleChainError(error);
    throw error;
  }
}

/** A tracer or a hook may keep or change the config that it finds. */
const isWatched = ({ traced, setup }: Run) => traced || setup.hasMiddleware;

const nodeConfig = new Ambient<NodeConfig | undefined>();

/** Makes `config` the one that LangChain finds for all that `work` calls. */
export function underConfig<Result>(run: Run, config: NodeConfig, work: () => Result): Result {
  return isWatched(run) ? AsyncLocalStorageProviderSingleton.runWithConfig(config, work) : nodeConfig.run(config, work);
}

/**
 * Handing LangChain a config makes it build a run tree, which costs as much as all else in a node. So a run that
 * nobody watches hands it one config, which shows that of the node that reads it.
 */
function followingNodes({ config }: Run): RunConfig {
  const follower = { ...config };
  for (const key of ["metadata", "configurable", "signal", "writer", "interrupt"] as const) {
    const get = () => Reflect.get(nodeConfig.getStore() ?? config, key);
    Object.defineProperty(follower, key, { get, enumerable: true });
  }
  return follower;
}
