import type { CallbackManagerForChainRun } from "@langchain/core/callbacks/manager";
import { getCallbackManagerForConfig, type RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { METER_NAME } from "../../governance/meter.js";
import { isArguments } from "../../tools/arguments.js";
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
  graph.config = Object.assign({}, config, { callbacks: span?.getChild() ?? config.callbacks });
  try {
    const result = await AsyncLocalStorageProviderSingleton.runWithConfig(graph.config, work);
    await span?.handleChainEnd(result);
    return result;
  } catch (error) {
    await span?.handleChainError(error);
    throw error;
  }
}
