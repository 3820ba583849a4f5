import type { Questions } from "../../journal/entries.js";
import { underConfig } from "../../tools/ambient-config.js";
import type { Ending, RunConfig, StepConfig } from "../host.js";
import type { CommandLike, Middleware } from "../middleware.js";
import { RUN_KEY } from "../middleware.js";
import type { Run } from "../run.js";
import type { Head } from "./checkpointer.js";
import type { StreamedConfig } from "./config.js";
import {
  interrupt,
  isGraphInterrupt,
  KEYS,
  newScratchpad,
  nodeMetadata,
  type Scratchpad,
  taskIdOf,
} from "./langgraph.js";
import type { StateFields } from "./state.js";
import type { Sink } from "./stream.js";
import { streamTask, streamUpdate, writerOf } from "./stream.js";
import type { Subagents } from "./subagents.js";
import { startSpan } from "./trace.js";

/** One run, with what LangGraph would keep for it. */
export interface Graph {
  readonly run: Run;
  readonly state: StateFields;
  readonly includeAgentName: "inline" | undefined;
  readonly sink: Sink | undefined;
  /** By interrupt id, the answers that this pass was started with. */
  readonly answers: Map<string, unknown>;
  /** The newest checkpoint, where the thread is in a checkpointer. */
  readonly head?: (() => Head | undefined) | undefined;
  /** That checkpoint's id when it was last streamed. */
  streamedHead?: string;
  /** The command with which a tool has handed over to the graph around the agent. */
  handoff?: CommandLike;
  config: RunConfig;
  /** A callback or a tracer listens, so each node gets a span. */
  traced: boolean;
  /** What the configs of all nodes have in common. */
  template: StepConfig | undefined;
}

export function graphOf(
  run: Run,
  { sink, timeout, ...config }: StreamedConfig,
  { state, includeAgentName, head }: Pick<Graph, "state" | "includeAgentName" | "head">,
): Graph {
  return { run, config, sink, state, includeAgentName, head, traced: false, answers: new Map(), template: undefined };
}

interface Node {
  /** In streams and traces. */
  name: string;
  /** What its interrupts are filed under, where several nodes of one name run at once. */
  task?: string;
  /** A tool call's place in the reply. */
  position?: number;
  callId?: string;
  /** Defaults to the whole state. */
  input?: Record<string, unknown>;
  tracePolicy?: Middleware["tracePolicy"];
}

/** What an agent that is invoked inside one of our nodes learns of it. */
export interface OuterNode {
  run: Run;
  callId: string | undefined;
  /** A graph in between hands down one of its own. */
  scratchpad: Scratchpad;
  /** The call was started before its turn. */
  isEarly?: true;
  waiting: Questions | undefined;
  subagents?: Subagents;
}

/** Like `RUN_KEY`, it holds a function. */
const NODE_KEY = "__oncall_harness_node";

export const outerNodeOf = ({ configurable }: Pick<RunConfig, "configurable">) =>
  (configurable[NODE_KEY] as (() => OuterNode) | undefined)?.();

/**
 * Runs one piece of the loop in the surroundings that LangGraph gives a node: a span, a config, and a place for
 * `interrupt()` to find its answers. `body` appends to the journal, and returns the update for `stream`.
 */
export async function runNode(graph: Graph, node: Node, body: (config: StepConfig) => Promise<Ending>): Promise<void> {
  const { thread } = graph.run;
  const { name, task = name } = node;
  const { config, outerNode, answers } = surroundingsOf(graph, node, thread.progress.run.interrupts.get(task));
  const span = graph.traced ? await openSpan(graph, node, config) : undefined;
  const streamEnd = streamTask(graph, config, node);
  let restarts = node.callId;
  try {
    const ending = await underConfig(config, () => body(config));
    if ("error" in ending) {
      if (!ending.mayRestart) restarts = undefined;
      throw ending.error;
    }
    if (span) await span.handleChainEnd(ending.update);
    streamUpdate(graph, name, ending.update);
    streamEnd?.({ result: ending.update });
  } catch (error) {
    await span?.handleChainError(error);
    streamEnd?.(isGraphInterrupt(error) ? { interrupts: error.interrupts } : { error });
    if (!isGraphInterrupt(error)) throw error;
    const { interrupts } = error;
    const nested = outerNode.scratchpad.interruptCounter < answers.length;
    const subagents = (await outerNode.subagents?.store()) ?? outerNode.waiting?.subagents;
    recordInterrupt(graph.run, task, { interrupts, answers, nested, ...(subagents && { subagents }) }, restarts);
    graph.run.suspend();
  }
}

/** `restarts` names a call that will start again. The journals around the run have seen it start, so they are told too. */
export function recordInterrupt(run: Run, task: string, questions: Questions, restarts: string | undefined): void {
  run.thread.append({ type: "interrupted", task, restarts, ...questions });
  for (const { run: outer } of restarts ? run.outerRuns : [])
    outer.thread.append({ type: "interrupted", task, restarts, ...NO_QUESTIONS, by: run.label });
}

export const NO_QUESTIONS: Questions = { interrupts: [], answers: [], nested: true };

/** Runs `work` under the config that `node` would have, but outside the loop: with no span, update or interrupt. */
export function besideNodes<Result>(graph: Graph, node: Node, work: (config: StepConfig) => Result): Result {
  const { config, outerNode } = surroundingsOf(graph, node, undefined);
  outerNode.isEarly = true;
  return underConfig(config, () => work(config));
}

async function openSpan({ run: { thread } }: Graph, { name, input, tracePolicy: policy }: Node, config: StepConfig) {
  const tags = [`graph:step:${thread.progress.graphStep + 1}`];
  const span = await startSpan(config, name, input ?? { messages: [...thread.messages], ...thread.values }, {
    tags,
    policy,
  });
  config.callbacks = span?.getChild() ?? config.callbacks;
  return span;
}

function surroundingsOf(graph: Graph, { name, position, input, callId }: Node, waiting: Questions | undefined) {
  const { run } = graph;
  const { thread } = run;
  graph.template ??= templateOf(graph);
  const { template } = graph;
  const state = Object.assign({ messages: thread.messages }, thread.values);
  const taskId = taskIdOf(thread, position);
  const outer = template.configurable.checkpoint_ns;
  const namespace = `${outer ? `${outer}|` : ""}${name}:${taskId}`;
  const given = waiting ? takeAnswers(graph, waiting) : {};
  const answers = waiting ? [...waiting.answers, ...(waiting.nested ? [] : Object.values(given))] : [];
  const scratchpad = newScratchpad(answers, Object.assign({}, state, input));
  const outerNode: OuterNode = { run, callId, scratchpad, waiting };

  const configurable = { ...template.configurable };
  configurable.checkpoint_ns = namespace;
  configurable[NODE_KEY] = () => outerNode;
  configurable[KEYS.taskId] = taskId;
  configurable[KEYS.scratchpad] = scratchpad;
  configurable[KEYS.read] = (keys: string | string[]) => (Array.isArray(keys) ? state : Reflect.get(state, keys));
  configurable[KEYS.resuming] = waiting !== undefined;
  configurable[KEYS.resumeMap] = given;
  const config = { ...template };
  config.configurable = configurable;
  config.metadata = nodeMetadata(template.metadata, name, position, thread.progress.graphStep + 1, namespace);
  return { config, outerNode, answers };
}

/** It has every key that a node sets, because V8 copies an object whole many times faster than it adds a key. */
function templateOf(graph: Graph): StepConfig {
  const { run, config, sink } = graph;
  const ofNode = [NODE_KEY, KEYS.taskId, KEYS.scratchpad, KEYS.read, KEYS.resuming, KEYS.resumeMap];
  const unset = [...ofNode, KEYS.send, "checkpoint_id", ...(run.thread.durable ? [] : [KEYS.checkpointer])];
  const configurable = Object.assign({}, config.configurable);
  for (const key of unset) configurable[key] = undefined;
  configurable.checkpoint_ns = config.configurable.checkpoint_ns;
  configurable[RUN_KEY] = () => run;
  if (sink?.subgraphs) configurable[KEYS.stream] = sink;
  const own = { signal: run.signal, interrupt, writer: writerOf(graph), metadata: config.metadata, configurable };
  return Object.assign({}, config, own);
}

/** Takes from the run the answers to the questions that a node is waiting on, by the id of each. */
function takeAnswers({ answers }: Graph, { interrupts }: Questions): Record<string, unknown> {
  const taken = interrupts.filter(({ id }) => answers.has(id)).map(({ id }) => [id, answers.get(id)] as const);
  for (const [id] of taken) answers.delete(id);
  return Object.fromEntries(taken);
}
