import { BaseMessage } from "@langchain/core/messages";
import { mergeConfigs } from "@langchain/core/runnables";
import type { Interrupt } from "../../journal/entries.js";
import { UserFixableError } from "../../util/errors.js";
import type { RunConfig, StepConfig } from "../host.js";
import type { StreamedConfig } from "./config.js";
import { KEYS, nodeMetadata, taskIdOf, triggersOf } from "./langgraph.js";
import type { Graph } from "./node.js";
import { MessagesHandler, ToolsHandler } from "./stream-handlers.js";
import { stateOfThread } from "./thread-state.js";

const STREAM_MODES = ["updates", "values", "messages", "custom", "tools", "tasks", "checkpoints", "debug"] as const;
export type StreamMode = (typeof STREAM_MODES)[number];

export interface StreamOptions {
  streamMode?: string | readonly string[];
  subgraphs?: boolean;
  encoding?: "text/event-stream" | undefined;
  /** For `streamEvents` v3, the class that makes its chunks of mode `messages`. */
  protocol?: typeof MessagesHandler;
}

export type Chunk = [namespace: string[], mode: string, payload: unknown];

/** The shape in which LangGraph hands a stream down, so that graphs inside us and around us can share one. */
export interface Sink {
  modes: ReadonlySet<string>;
  subgraphs?: boolean;
  isProtocol?: boolean;
  push(chunk: Chunk): void;
}

function send({ config, sink: own }: Graph, mode: StreamMode, payload: () => unknown): void {
  const outer = config.configurable[KEYS.stream] as Sink | undefined;
  if (own?.modes.has(mode)) own.push([namespaceOf(config), mode, payload()]);
  if (outer?.modes.has(mode)) outer.push([namespaceOf(config), mode, payload()]);
}

const wants = ({ config, sink }: Graph, mode: StreamMode) =>
  Boolean(sink?.modes.has(mode) || (config.configurable[KEYS.stream] as Sink | undefined)?.modes.has(mode));

/** Mode `debug` has the chunks of `tasks` and `checkpoints`, each with its type and time. */
function sendDetail(graph: Graph, type: "task" | "task_result" | "checkpoint", step: number, payload: object): void {
  send(graph, type === "checkpoint" ? "checkpoints" : "tasks", () => payload);
  send(graph, "debug", () => ({ step, type, timestamp: new Date().toISOString(), payload }));
}

const namespaceOf = ({ configurable }: RunConfig) =>
  String(configurable.checkpoint_ns ?? "")
    .split("|")
    .filter(Boolean);

export const streamUpdate = (graph: Graph, node: string, update: object) =>
  send(graph, "updates", () => ({ [node]: update }));

/** Calls that are closed without running have no node whose end a reader of messages would see. */
export function streamClosedCalls(graph: Graph, messages: readonly BaseMessage[]): void {
  const { run, config, sink } = graph;
  streamUpdate(graph, "tools", { messages });
  // Those of an earlier turn are not in this stream.
  if (!sink?.modes.has("messages") || sink.isProtocol || run.thread.progress.run.stopReason) return;
  const namespace = namespaceOf(config);
  const path = [...namespace, `tools:${taskIdOf(run.thread)}`].join("|");
  const metadata = nodeMetadata(config.metadata, "tools", 0, run.thread.progress.graphStep + 1, path);
  for (const message of messages) sink.push([namespace, "messages", [message, metadata]]);
}

export function streamValues(graph: Graph): void {
  streamCheckpoint(graph);
  const head = graph.sink?.isProtocol && graph.head?.();
  if (head) {
    // A client of the protocol learns with each state the checkpoint from which it could branch.
    const envelope = { id: head.id, ...(head.parentId && { parent_id: head.parentId }), ...head.metadata };
    graph.sink?.push([namespaceOf(graph.config), "checkpoints", envelope]);
  }
  send(graph, "values", () => ({ messages: [...graph.run.thread.messages], ...graph.run.thread.values }));
}

export function streamCheckpoint(graph: Graph): void {
  const head = (wants(graph, "checkpoints") || wants(graph, "debug")) && graph.head?.();
  if (!head || head.id === graph.streamedHead) return;
  graph.streamedHead = head.id;
  const { run, state, config } = graph;
  const at = (checkpoint_id: string) => ({
    configurable: { thread_id: run.thread.id, checkpoint_ns: config.configurable.checkpoint_ns, checkpoint_id },
  });
  const snapshot = stateOfThread(run.thread, { setup: run.setup, state }, at(head.id));
  const parentConfig = head.parentId === undefined ? undefined : at(head.parentId);
  sendDetail(graph, "checkpoint", head.metadata.step, { ...snapshot, metadata: head.metadata, parentConfig });
}

/** Tells of a node's start, and returns the function that tells of its end. */
export function streamTask(
  graph: Graph,
  config: StepConfig,
  node: { name: string; position?: number; input?: object },
) {
  if (!wants(graph, "tasks") && !wants(graph, "debug")) return undefined;
  const { thread } = graph.run;
  const { name, position, input = { messages: [...thread.messages], ...thread.values } } = node;
  const task = { id: config.configurable[KEYS.taskId], name, interrupts: [] };
  const step = thread.progress.graphStep + 1;
  const { metadata } = graph.config;
  sendDetail(graph, "task", step, { ...task, input, triggers: triggersOf(name, position), metadata });
  return (ending: { result?: object; interrupts?: Interrupt[]; error?: unknown }) =>
    sendDetail(graph, "task_result", step, { ...task, result: {}, error: null, ...ending });
}

export function streamInterrupts(graph: Graph, interrupts: readonly Interrupt[]): void {
  send(graph, "updates", () => ({ __interrupt__: interrupts }));
  send(graph, "values", () => ({ __interrupt__: interrupts }));
}

/** `runtime.writer`. A graph around us has handed down its own. */
export function writerOf({ config, sink }: Graph): (chunk: unknown) => void {
  return (chunk) => {
    config.writer?.(chunk);
    if (sink?.modes.has("custom")) sink.push([namespaceOf(config), "custom", chunk]);
  };
}

/** Starts a run and yields its chunks in the form that `options` ask for. Leaving the loop early aborts the run. */
export async function* streamRun(
  config: RunConfig,
  options: StreamOptions,
  start: (config: StreamedConfig) => Promise<unknown>,
): AsyncGenerator<unknown> {
  const { streamMode = "updates", subgraphs = false, encoding, protocol } = options;
  const isProtocol = protocol !== undefined;
  const modes = new Set([streamMode].flat().map(checkMode));
  const queue: Chunk[] = [];
  let wake = () => {};
  const push = (chunk: Chunk) => {
    queue.push(chunk);
    wake();
  };

  const controller = new AbortController();
  const scope = { push, subgraphs, depth: namespaceOf(config).length, isProtocol };
  const callbacks = [
    ...(modes.has("messages") ? [new (protocol ?? MessagesHandler)(scope)] : []),
    ...(modes.has("tools") ? [new ToolsHandler(scope)] : []),
  ];
  const merged = mergeConfigs(config, { signal: controller.signal, ...(callbacks.length > 0 && { callbacks }) });
  let ended = false;
  const running = start({ ...config, ...merged, sink: { modes, subgraphs, isProtocol, push } });
  const settled = Promise.allSettled([running]).then(() => {
    ended = true;
    wake();
  });

  try {
    while (!ended || queue.length > 0) {
      if (queue.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      for (const [namespace, mode, payload] of queue.splice(0)) {
        if (encoding) yield serverSentEvent([mode, ...(subgraphs ? namespace : [])].join("|"), payload);
        else if (Array.isArray(streamMode)) yield subgraphs ? [namespace, mode, payload] : [mode, payload];
        else yield subgraphs ? [namespace, payload] : payload;
      }
    }
    await running;
  } catch (error) {
    if (!encoding || !(error instanceof Error)) throw error;
    yield serverSentEvent("error", { error: error.name, message: error.message });
  } finally {
    if (!ended) controller.abort(new DOMException("The stream was closed by its reader.", "AbortError"));
    await settled;
  }
}

function checkMode(mode: string): string {
  if (STREAM_MODES.some((known) => known === mode)) return mode;
  throw new UserFixableError(`There is no stream mode "${mode}". Use one of: ${STREAM_MODES.join(", ")}.`);
}

function serverSentEvent(event: string, payload: unknown): Uint8Array {
  // `this[key]`, because `value` has been through the message's toJSON already.
  const data = JSON.stringify(payload, function (this: Record<string, unknown>, key, value) {
    const raw = this[key];
    return BaseMessage.isInstance(raw) ? { ...raw.toDict().data, type: raw.type } : value;
  });
  return new TextEncoder().encode(`event: ${event}\ndata: ${data}\n\n`);
}
