import type { CallbackManagerForChainRun } from "@langchain/core/callbacks/manager";
import { getCallbackManagerForConfig, type RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { METER_NAME } from "../../governance/meter.js";
import { isArguments } from "../../tools/arguments.js";
import { Ambient } from "../../util/ambient.js";
import type { RunConfig, StepConfig } from "../host.js";
import type { Graph } from "./node.js";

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
export async function traceRun<Result extends object>(
  graph: Graph,
  input: unknown,
  work: () => Promise<Result>,
): Promise<Result> {
  await graph.state.ready();
  const { runId, runName, ...config } = graph.config;
  const span = await startSpan(graph.config, runName ?? graph.run.setup.name ?? "LangGraph", input);
  graph.traced = span !== undefined;
  graph.config = { ...config, callbacks: span?.getChild() ?? config.callbacks };
  try {
    const ambient = isWatched(graph) ? graph.config : followingNodes(graph);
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
const isWatched = ({ traced, run }: Graph) => traced || run.setup.middleware.length > 0;

const nodeConfig = new Ambient<StepConfig | undefined>();

/** Makes `config` the one that LangChain finds for all that `work` calls. */
export function underConfig<Result>(graph: Graph, config: StepConfig, work: () => Result): Result {
  return isWatched(graph)
    ? AsyncLocalStorageProviderSingleton.runWithConfig(config, work)
    : nodeConfig.run(config, work);
}

/**
 * Handing LangChain a config makes it build a run tree, which costs as much as all else in a node. So a run that
 * nobody watches hands it one config, which shows that of the node that reads it.
 */
function followingNodes({ config }: Graph): RunConfig {
  const follower = { ...config };
  for (const key of ["metadata", "configurable", "signal", "writer", "interrupt"] as const) {
    const get = () => Reflect.get(nodeConfig.getStore() ?? config, key);
    Object.defineProperty(follower, key, { get, enumerable: true });
  }
  return follower;
}
