/**
 * LangChain passes a config down to models and tools inside a LangSmith run tree, which it keeps in an AsyncLocalStorage.
 * It builds a new tree for each config, with an id, a clock reading and a look at the environment, even when nothing is
 * traced. That is the greatest single cost of a step, so untraced configs get heirs of one tree instead.
 */
import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton as provider } from "@langchain/core/singletons";

const CONFIG = Symbol.for("lc:child_config");
const CONTEXT_VARIABLES = Symbol.for("lc:context_variables");

let blankTree: object | undefined;

/** Makes `config` the one that LangChain finds for all that `work` calls. */
export function underConfig<Result>(config: RunnableConfig, work: () => Result): Result {
  const storage = provider.getInstance();
  const outer = storage.getStore();
  if (config.callbacks || outer?.tracingEnabled !== false) return provider.runWithConfig(config, work);
  blankTree ??= storage.run(undefined, () => provider.runWithConfig({}, () => storage.getStore()));
  // `setContextVariable` copies a tree's own fields, so those that matter are not left to the prototype.
  const tree = Object.create(blankTree as object);
  tree.id = outer.id;
  tree.trace_id = outer.trace_id;
  tree.dotted_order = outer.dotted_order;
  tree.client = outer.client;
  tree.tracingEnabled = false;
  tree.child_runs = [];
  tree.extra = { [CONFIG]: config };
  tree[CONTEXT_VARIABLES] = outer[CONTEXT_VARIABLES];
  return storage.run(tree, work);
}

/**
 * A tool from `tool()` sets its config as soon as it is started, and has no option for how. So `underConfig` stands in for
 * LangChain's method until its first use, or until `start` returns. No other code can run in between.
 */
export function startUnderConfig<Result>(start: () => Result): Result {
  const { runWithConfig } = provider;
  provider.runWithConfig = (config, work, avoidsRootTree) => {
    provider.runWithConfig = runWithConfig;
    return config && !avoidsRootTree ? underConfig(config, work) : provider.runWithConfig(config, work, avoidsRootTree);
  };
  try {
    return start();
  } finally {
    provider.runWithConfig = runWithConfig;
  }
}
