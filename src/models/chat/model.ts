import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import type { BindToolsInput } from "@langchain/core/language_models/chat_models";
import type { BaseMessage, MessageContent } from "@langchain/core/messages";
import type { ChatGenerationChunk, ChatResult } from "@langchain/core/outputs";
import { ChatOpenAICompletions, type OpenAIClient } from "@langchain/openai";
import { messageOf } from "../../util/errors.js";
import { isOverflow, statusOf } from "../failures.js";
import { authorMark, historyFor, markEvents } from "../history.js";
import type { Provider } from "../provider.js";
import { createResponsesModel } from "../responses.js";
import { explainFailure, withRetries } from "../retry.js";
import { estimateTokens } from "../supervised.js";
import { clientOptions, errorInReply, notACompletion, toWellFormed } from "../transport.js";
import { repairReply, repairStream, type WireReply } from "./reply.js";
import { type Body, findAdaptation, shapeRequest } from "./request.js";

type Completion = OpenAIClient.ChatCompletion;
type Chunk = OpenAIClient.ChatCompletionChunk;
type Plain = OpenAIClient.ChatCompletionCreateParamsNonStreaming;
type Streamed = OpenAIClient.ChatCompletionCreateParamsStreaming;

/** LangChain's conversion loses reasoning, so it is given no messages, and they travel to the request in here. */
type RequestOptions = OpenAIClient.RequestOptions & { history?: readonly BaseMessage[] };

/** LangChain's Chat Completions model, with a provider's quirks and our retries between it and the wire. */
export class ProviderChatModel extends ChatOpenAICompletions {
  // This model could not be loaded again from JSON.
  override lc_serializable = false;

  constructor(private readonly provider: Provider) {
    const { max_tokens, max_completion_tokens } = provider.body;
    super({
      model: provider.model,
      maxTokens: Number(max_completion_tokens ?? max_tokens) || undefined,
      ...clientOptions(provider),
    });
  }

  /** `isLocal` reads this. */
  get servedLocally(): boolean {
    return this.provider.local;
  }

  override get profile() {
    const known = super.profile;
    return { ...known, maxInputTokens: this.provider.contextWindow ?? known.maxInputTokens };
  }

  override async getNumTokens(content: MessageContent): Promise<number> {
    return estimateTokens(content);
  }

  /** OpenAI's own tools, such as web search, exist only on Responses, so they go there also through a gateway. */
  override bindTools(tools: BindToolsInput[], options?: Parameters<ChatOpenAICompletions["bindTools"]>[1]) {
    if (!this.provider.hasResponses || !tools.some(isServerTool)) return super.bindTools(tools, options);
    const model = createResponsesModel({ ...this.provider, api: "responses" });
    model.maxTokens = this.maxTokens;
    return model.bindTools(tools, options);
  }

  override async _generate(
    history: BaseMessage[],
    options: this["ParsedCallOptions"],
    runManager?: CallbackManagerForLLMRun,
  ): Promise<ChatResult> {
    const { dialect } = this.provider;
    try {
      if (!dialect.streamOnly) return await super._generate([], { ...options, options: { history } }, runManager);
    } catch (error) {
      if (!dialect.streamOnly) throw error;
    }
    let whole: ChatGenerationChunk | undefined;
    for await (const chunk of this._streamResponseChunks(history, options, runManager)) {
      whole = whole?.concat(chunk) ?? chunk;
    }
    return { generations: whole ? [whole] : [] };
  }

  override _streamResponseChunks(
    history: BaseMessage[],
    options: this["ParsedCallOptions"],
    runManager?: CallbackManagerForLLMRun,
  ): AsyncGenerator<ChatGenerationChunk> {
    return super._streamResponseChunks([], { ...options, history }, runManager);
  }

  override _streamChatModelEvents(history: BaseMessage[], options: this["ParsedCallOptions"]) {
    return markEvents(super._streamChatModelEvents([], { ...options, history }), this.provider);
  }

  override completionWithRetry(params: Streamed, options?: RequestOptions): Promise<AsyncIterable<Chunk>>;
  override completionWithRetry(params: Plain, options?: RequestOptions): Promise<Completion>;
  override completionWithRetry(params: Plain | Streamed, options: RequestOptions = {}): Promise<unknown> {
    const { max_tokens: _, max_completion_tokens: __, ...extraFields } = this.provider.body;
    const fields = { ...toWellFormed(extraFields), ...withoutUndefined(params) };
    return withRetries(() => this.sendAdapting(fields, options), this.provider, options);
  }

  protected override _convertCompletionsDeltaToBaseMessageChunk(delta: Body, chunk: Chunk) {
    const message = withExtras(super._convertCompletionsDeltaToBaseMessageChunk(delta, chunk), delta);
    // Only the last delta has the key. LangChain would join a mark that came twice.
    return "call_extras" in delta ? this.marked(message) : message;
  }

  protected override _convertCompletionsMessageToBaseMessage(
    message: OpenAIClient.ChatCompletionMessage,
    reply: Completion,
  ) {
    const converted = withExtras(super._convertCompletionsMessageToBaseMessage(message, reply), message);
    // LangChain keeps the usage as it came, with its cache writes, only for OpenAI itself.
    if (reply.usage) Object.assign(converted.response_metadata, { usage: reply.usage });
    return this.marked(converted);
  }

  private marked<Message extends BaseMessage>(message: Message): Message {
    Object.assign(message.response_metadata, authorMark(this.provider));
    return message;
  }

  /** Where the endpoint refuses a field that we can do without, changes the dialect for good and asks again. */
  private async sendAdapting(fields: Body, { history = [], signal }: RequestOptions): Promise<unknown> {
    const { dialect } = this.provider;
    const tried = new Set<string>();
    for (;;) {
      const body = toWellFormed(shapeRequest(fields, historyFor(this.provider, history), dialect));
      tried.add(JSON.stringify(dialect));
      try {
        return await (body.stream ? this.openStream(body, signal) : this.sendPlain(body, signal));
      } catch (error) {
        // llama.cpp answers 500 when a chat template refuses the messages.
        const refused = [400, 422, 500].includes(statusOf(error) ?? 0) && !isOverflow(error);
        const change = refused ? findAdaptation(messageOf(error), body, dialect) : undefined;
        if (!change || tried.has(JSON.stringify({ ...dialect, ...change }))) throw error;
        Object.assign(dialect, change);
        // `_generate` goes on with a stream.
        if (change.streamOnly) throw error;
      }
    }
  }

  private async sendPlain(body: Body, signal: RequestOptions["signal"]): Promise<object> {
    const reply: WireReply = Object(await super.completionWithRetry(body as unknown as Plain, { signal }));
    if (reply.error) throw errorInReply(reply.error, this.provider);
    if (!reply.choices?.length) throw notACompletion();
    return repairReply(reply, this.provider.dialect);
  }

  /** Waits for the first chunk, so that a failure before any output can still be retried. */
  private async openStream(body: Body, signal: RequestOptions["signal"]): Promise<AsyncIterable<object>> {
    const { provider } = this;
    const stream = await super.completionWithRetry(body as unknown as Streamed, { signal });
    const chunks = repairStream(stream, provider.dialect);
    const clean = (error: unknown) => (Object(error).error ? errorInReply(Object(error).error, provider) : error);
    const first = await chunks.next().catch((error) => Promise.reject(clean(error)));
    if (first.done) throw notACompletion();
    return (async function* () {
      try {
        yield first.value;
        yield* chunks;
      } catch (error) {
        signal?.throwIfAborted();
        throw explainFailure(clean(error), provider);
      } finally {
        await chunks.return(undefined);
      }
    })();
  }
}

function isServerTool(tool: BindToolsInput): boolean {
  const { type = "function", extras, metadata } = Object(tool);
  return type !== "function" || Boolean(extras?.providerToolDefinition ?? metadata?.customTool);
}

const withoutUndefined = (fields: object): Body =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));

function withExtras<Message extends BaseMessage>(
  message: Message,
  { call_extras }: object & { call_extras?: unknown },
) {
  if (call_extras) message.additional_kwargs.call_extras = call_extras;
  return message;
}
