import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import type { Run } from "../run.js";
import type { NodeConfig } from "./config.js";
import { interrupt, isGraphInterrupt, KEYS, newScratchpad, provenanceOf } from "./langgraph.js";
import type { Middleware } from "./middleware.js";
import { streamUpdate, writerOf } from "./stream.js";
import { startSpan } from "./trace.js";

interface Node {
  /** In streams and traces. */
  name: string;
  /** What its interrupts are filed under, where several nodes of one name run at once. */
  task?: string;
  /** A tool call's place in the reply. */
  position?: number;
  /** Defaults to the whole state. */
  input?: Record<string, unknown>;
  tracePolicy?: Middleware["tracePolicy"];
  /** After an interrupt: the call that may start again. */
  restarts?(): string | undefined;
}

/**
 * Runs one piece of the loop in the surroundings that LangGraph gives a node: a span, a config, and a place for
 * `interrupt()` to find its answers. `body` appends to the journal, and returns the update for `stream`.
 */
export async function runNode(
  run: Run,
  node: Node,
  body: (config: NodeConfig) => Promise<Record<string, unknown>>,
): Promise<void> {
  const { thread } = run;
  const { name, task = name, position, tracePolicy } = node;
  const { sink, timeout, ...inherited } = run.config;
  const state = { messages: thread.messages, ...thread.values };
  const step = thread.progress.graphStep + 1;
  // The same on a resume, which is how the interrupts and checkpoints of a nested graph are found again.
  const taskId = `${thread.progress.run.id}-${step}-${position ?? 0}`;
  const namespace = [inherited.configurable.checkpoint_ns, `${name}:${taskId}`].filter(Boolean).join("|");

  const waiting = thread.progress.run.interrupts.get(task);
  const given = (waiting?.interrupts ?? []).filter(({ id }) => run.answers.has(id));
  const answers = [...(waiting?.answers ?? []), ...(waiting?.nested ? [] : given.map(({ id }) => run.answers.get(id)))];
  const scratchpad = newScratchpad(answers, { ...state, ...node.input });
  const config: NodeConfig = {
    ...inherited,
    signal: run.signal,
    interrupt,
    writer: writerOf(run),
    metadata: {
      ...inherited.metadata,
      langgraph_step: step,
      langgraph_node: name,
      ...provenanceOf(name, position),
      langgraph_checkpoint_ns: namespace,
      checkpoint_ns: namespace,
    },
    configurable: {
      ...inherited.configurable,
      checkpoint_ns: namespace,
      checkpoint_id: undefined,
      [KEYS.taskId]: taskId,
      [KEYS.scratchpad]: scratchpad,
      [KEYS.read]: (keys: string | string[]) => (Array.isArray(keys) ? state : Reflect.get(state, keys)),
      [KEYS.send]: undefined,
      [KEYS.checkpointer]: thread.durable ? inherited.configurable[KEYS.checkpointer] : undefined,
      [KEYS.resuming]: waiting !== undefined,
      [KEYS.resumeMap]: Object.fromEntries(given.map(({ id }) => [id, run.answers.get(id)])),
      ...(sink?.subgraphs && { [KEYS.stream]: sink }),
    },
  };
  for (const { id } of given) run.answers.delete(id);

  const input = node.input ?? { ...state, messages: [...state.messages] };
  const span = await startSpan(config, name, input, { tags: [`graph:step:${step}`], policy: tracePolicy });
  config.callbacks = span?.getChild() ?? config.callbacks;
  try {
    const update = await AsyncLocalStorageProviderSingleton.runWithConfig(config, () => body(config));
    await span?.handleChainEnd(update);
    streamUpdate(run, name, update);
  } catch (error) {
    await span?.handleChainError(error);
    if (!isGraphInterrupt(error)) throw error;
    const nested = scratchpad.interruptCounter < answers.length;
    thread.append({
      type: "interrupted",
      task,
      interrupts: error.interrupts,
      answers,
      nested,
      restarts: node.restarts?.(),
    });
    run.suspended = true;
  }
}
