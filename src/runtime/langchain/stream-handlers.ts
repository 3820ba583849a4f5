import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { AIMessageChunk, BaseMessage } from "@langchain/core/messages";
import type { ChatGeneration, LLMResult } from "@langchain/core/outputs";
import { isGraphInterrupt, nodeIn } from "./langgraph.js";
import type { Chunk } from "./stream.js";

type Metadata = Record<string, unknown>;

export interface Scope {
  push(chunk: Chunk): void;
  /** Whether agents and graphs below ours are streamed too. */
  subgraphs: boolean;
  /** How deep our own namespace is. */
  depth: number;
  /** `streamEvents` v3 files a chunk under its node, and not under its graph. */
  isProtocol: boolean;
}

/** The namespace of the graph that a span belongs to; undefined when that is not streamed. */
function namespaceIn({ subgraphs, depth, isProtocol }: Scope, metadata: Metadata | undefined): string[] | undefined {
  const { namespace: path } = nodeIn(metadata);
  if (typeof path !== "string") return undefined;
  if (isProtocol) return path.split("|");
  const namespace = path.split("|").slice(0, -1);
  return subgraphs || namespace.length <= depth ? namespace : undefined;
}

const messagesIn = (state: object) =>
  Object.values(state)
    .flat()
    .filter((value) => BaseMessage.isInstance(value));

export interface MessageSpan {
  namespace: string[];
  metadata: Metadata;
  /** The id of the reply, once a piece of it has been streamed. */
  streamedAs?: string;
}

/** Stream mode `messages`: the tokens of every model below the run, and each other message when its node ends. */
export class MessagesHandler extends BaseCallbackHandler {
  override name = "oncall_harness_messages";
  override awaitHandlers = true;
  readonly lc_prefer_streaming = true;
  readonly #spans = new Map<string, MessageSpan>();
  readonly #seen = new Set<string | undefined>();

  constructor(protected readonly scope: Scope) {
    super();
  }

  override handleChatModelStart(
    ...[, , runId, , , tags = [], metadata, name]: Parameters<Required<BaseCallbackHandler>["handleChatModelStart"]>
  ): void {
    if (!tags.includes("nostream") && !tags.includes("langsmith:nostream"))
      this.#open(runId, { tags, name, ...metadata });
  }

  override handleLLMNewToken(
    ...[token, , runId, , , fields]: Parameters<Required<BaseCallbackHandler>["handleLLMNewToken"]>
  ): void {
    const span = this.#spans.get(runId);
    if (!span) return;
    const chunk = fields?.chunk && "message" in fields.chunk ? fields.chunk.message : new AIMessageChunk(token);
    // A provider names the reply in its first chunk, and core makes up a name for the others.
    const madeUp = `run-${runId}`;
    span.streamedAs ??= chunk.id ?? madeUp;
    if ((chunk.id ?? madeUp) === madeUp) chunk._updateId(span.streamedAs);
    this.#emit(runId, chunk);
  }

  override handleLLMEnd({ generations }: LLMResult, runId: string): void | Promise<void> {
    const { message } = (generations[0]?.[0] ?? {}) as Partial<ChatGeneration>;
    if (message && !this.#spans.get(runId)?.streamedAs) this.#emit(runId, message);
    this.#spans.delete(runId);
  }

  override handleChainStart(
    _chain: unknown,
    inputs: object,
    runId: string,
    _parent?: string,
    tags: string[] = [],
    metadata?: Metadata,
    _type?: string,
    name?: string,
  ): void {
    if (name === undefined || name !== nodeIn(metadata).name || tags.includes("langsmith:hidden")) return;
    this.#open(runId, { tags, name, ...metadata });
    for (const { id } of messagesIn(inputs)) this.#seen.add(id);
  }

  override handleChainEnd(outputs: object, runId: string): void {
    if (!this.#spans.has(runId)) return;
    for (const message of messagesIn(outputs))
      if (!message.id || !this.#seen.has(message.id)) this.#emit(runId, message);
    this.#spans.delete(runId);
  }

  #open(runId: string, metadata: Metadata): void {
    const namespace = namespaceIn(this.scope, metadata);
    if (namespace) this.#spans.set(runId, { namespace, metadata });
  }

  #emit(runId: string, message: BaseMessage): void {
    const span = this.#spans.get(runId);
    if (!span) return;
    this.#seen.add(message.id);
    this.send(message, span, runId);
  }

  protected send(message: BaseMessage, { namespace, metadata }: MessageSpan, _runId: string): void {
    this.scope.push([namespace, "messages", [message, metadata]]);
  }
}

/** Stream mode `tools`. */
export class ToolsHandler extends BaseCallbackHandler {
  override name = "oncall_harness_tools";
  override awaitHandlers = true;
  readonly #spans = new Map<string, { namespace: string[]; toolCallId: string | undefined; name: string }>();

  constructor(private readonly scope: Scope) {
    super();
  }

  override handleToolStart(
    ...[, input, runId, , tags, metadata, name = "unknown", toolCallId]: Parameters<
      Required<BaseCallbackHandler>["handleToolStart"]
    >
  ): void {
    const namespace = namespaceIn(this.scope, metadata);
    if (!namespace || tags?.includes("langsmith:hidden")) return;
    this.#spans.set(runId, { namespace, toolCallId, name });
    this.#emit(runId, "on_tool_start", { input });
  }

  override handleToolEvent(data: unknown, runId: string): void {
    this.#emit(runId, "on_tool_event", { data });
  }

  override handleToolEnd(output: unknown, runId: string): void {
    this.#emit(runId, "on_tool_end", { output });
  }

  override handleToolError(error: unknown, runId: string): void {
    if (!isGraphInterrupt(error)) this.#emit(runId, "on_tool_error", { error });
  }

  #emit(runId: string, event: string, details: object): void {
    const span = this.#spans.get(runId);
    if (span)
      this.scope.push([span.namespace, "tools", { event, toolCallId: span.toolCallId, name: span.name, ...details }]);
  }
}
