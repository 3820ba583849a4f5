import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import { BaseChatModel, type BaseChatModelCallOptions } from "@langchain/core/language_models/chat_models";
import { AIMessage, AIMessageChunk, type BaseMessage, type MessageContent } from "@langchain/core/messages";
import type { ChatGenerationChunk, ChatResult } from "@langchain/core/outputs";
import { causeChain, messageOf } from "../util/errors.js";
import { isOverflow, statusOf } from "./failures.js";
import { authorMark, historyFor, markEvents, textIn, withoutReasoning } from "./history.js";
import type { Provider } from "./provider.js";
import { explainFailure, withRetries } from "./retry.js";
import { errorInReply, notACompletion } from "./transport.js";

/** What `supervised` must know of an API. */
interface ApiRules {
  /** A message of the history in the form that LangChain's conversion gets right. */
  prepare(message: BaseMessage): BaseMessage;
  /** Why the reply ended, if this reply or piece of one says so. */
  finishReason(metadata: Record<string, unknown>): unknown;
}

type Options = BaseChatModelCallOptions & { tools?: unknown[]; cache_control?: unknown; maxRetries?: number };

declare class ChatModel extends BaseChatModel<Options> {
  _llmType(): string;
  _generate(messages: BaseMessage[], options: Options, runManager?: CallbackManagerForLLMRun): Promise<ChatResult>;
}

const STALE_REASONING = /signature|encrypted.content|thinking.{0,40}blocks?\b|reasoningContent|type 'reasoning'/i;
const MAX_REFUSED = 10_000;

/**
 * One of LangChain's model classes with the promises of our own: one layer of retries, failures that name their fix,
 * no reasoning of other models, and no call that was cut off. Its client must use `createFetch`, and not retry.
 */
export function supervised<Class>(Base: Class, provider: Provider, rules: ApiRules): Class {
  const { dialect } = provider;
  /** The ids of replies whose reasoning the provider no longer accepts, such as after a compaction. */
  const refused = new Set<string | undefined>();

  function prepare(history: readonly BaseMessage[]): BaseMessage[] {
    return historyFor(provider, history)
      .map((message) =>
        AIMessage.isInstance(message) && refused.has(message.id) ? withoutReasoning(message) : message,
      )
      .map(rules.prepare)
      .filter((message) => !isEmptyReply(message));
  }

  /** Gives up what the provider refused, if that is something we can do without. */
  function adapt(error: unknown, history: readonly BaseMessage[]): boolean {
    if (![400, 403].includes(statusOf(error) ?? 0) || isOverflow(error)) return false;
    const complaint = messageOf(error);
    const drop = (feature: "toolChoice" | "cacheMarks" | "encryptedReasoning", words: RegExp) => {
      const helps = dialect[feature] && words.test(complaint);
      if (helps) dialect[feature] = false;
      return helps;
    };
    if (drop("toolChoice", /tool_?choice/i) || drop("cacheMarks", /cache_control|cachePoint|prompt caching/i))
      return true;
    if (drop("encryptedReasoning", /encrypted content is not supported/i)) return true;

    const ids = history.flatMap(({ type, id }) => (type === "ai" ? [id] : []));
    // Bedrock's 403 speaks of the request's own signature.
    if (statusOf(error) !== 400 || !STALE_REASONING.test(complaint) || ids.every((id) => refused.has(id))) return false;
    if (refused.size > MAX_REFUSED) refused.clear();
    for (const id of ids) refused.add(id);
    return true;
  }

  function send<Result>(
    history: readonly BaseMessage[],
    options: Options,
    request: (messages: BaseMessage[], options: Options) => Promise<Result>,
  ): Promise<Result> {
    const attempt = async (): Promise<Result> => {
      const hasTools = Boolean(options.tools?.length);
      const tool_choice = hasTools && dialect.toolChoice ? options.tool_choice : undefined;
      // A request with no tools is not sent again with more at its end, so writing it to the cache would only cost.
      const ownMark = hasTools && dialect.cacheMarks ? { type: "ephemeral" } : undefined;
      try {
        return await request(prepare(history), {
          ...options,
          tool_choice,
          cache_control: options.cache_control ?? ownMark,
          maxRetries: 0,
        });
      } catch (error) {
        if (adapt(error, history)) return attempt();
        throw clean(error);
      }
    };
    return withRetries(attempt, provider, options);
  }

  /** A failure inside a 200 has not passed `createFetch`, so it may hold the key. */
  function clean(error: unknown): unknown {
    const { error: body, $fault, name, message } = Object(causeChain(error).at(-1));
    if (statusOf(error) !== undefined || !(body || $fault)) return error;
    return errorInReply(body?.error ?? body ?? { message, type: name }, provider);
  }

  /** Returns whether `message` is the end of its reply. */
  function markEnd({ response_metadata: metadata, additional_kwargs }: BaseMessage): boolean {
    const finish_reason = rules.finishReason({ ...additional_kwargs, ...metadata });
    if (finish_reason) Object.assign(metadata, authorMark(provider), { finish_reason });
    return Boolean(finish_reason);
  }

  return class extends (Base as typeof ChatModel) {
    // This model could not be loaded again from JSON.
    override lc_serializable = false;
    readonly servedLocally = provider.local;

    override get profile() {
      const known = super.profile;
      return { ...known, maxInputTokens: provider.contextWindow ?? known.maxInputTokens };
    }

    override async getNumTokens(content: MessageContent): Promise<number> {
      return estimateTokens(content);
    }

    override _generate(history: BaseMessage[], options: Options): Promise<ChatResult> {
      return send(history, options, async (messages, shaped) => {
        const result = await super._generate(messages, shaped).catch((error) => {
          // LangChain stumbles over a 200 that is some other program's answer.
          const isUnreadable = error instanceof TypeError && !error.cause;
          throw isUnreadable || error instanceof SyntaxError ? notACompletion() : error;
        });
        const message = result.generations[0]?.message;
        if (!AIMessage.isInstance(message) || !markEnd(message)) throw notACompletion();
        distrustLastCall(message);
        return result;
      });
    }

    override async *_streamResponseChunks(
      history: BaseMessage[],
      options: Options,
      runManager?: CallbackManagerForLLMRun,
    ): AsyncGenerator<ChatGenerationChunk> {
      const chunks = await send(history, options, (messages, shaped) =>
        afterFirstOutput(super._streamResponseChunks(messages, shaped), saysSomething),
      );
      let ended = false;
      try {
        for await (const chunk of chunks) {
          ended = markEnd(chunk.message) || ended;
          // LangChain passes off Claude's tool arguments as text.
          chunk.text = textIn(chunk.message.content);
          yield chunk;
          await runManager?.handleLLMNewToken(chunk.text, undefined, undefined, undefined, undefined, { chunk });
        }
        if (!ended) throw new Error("the stream stopped before the reply's end");
      } catch (error) {
        options.signal?.throwIfAborted();
        throw explainFailure(clean(error), provider);
      }
    }

    override async *_streamChatModelEvents(history: BaseMessage[], options: Options) {
      const events = await send(history, options, (messages, shaped) =>
        afterFirstOutput(
          super._streamChatModelEvents(messages, shaped),
          ({ event }) => event === "content-block-start",
        ),
      );
      try {
        yield* markEvents(events, provider);
      } catch (error) {
        options.signal?.throwIfAborted();
        throw explainFailure(clean(error), provider);
      }
    }
  } as Class;
}

/** An estimate, where LangChain would download a tokenizer. */
export const estimateTokens = (content: MessageContent) => Math.ceil(Buffer.byteLength(textIn(content)) / 4);

/** Providers refuse a reply that is empty, or only reasoning. One that goes back as the items of Responses is neither. */
const isEmptyReply = (message: BaseMessage) =>
  AIMessage.isInstance(message) &&
  !(message.tool_calls?.length || textIn(message.content).trim() || "output" in message.response_metadata);

const saysSomething = ({ message }: ChatGenerationChunk) =>
  message.content.length > 0 || (AIMessageChunk.isInstance(message) && Boolean(message.tool_call_chunks?.length));

/** Waits until the model has said something, so that a failure before that can still be retried. */
async function afterFirstOutput<Chunk>(
  chunks: AsyncGenerator<Chunk>,
  isOutput: (chunk: Chunk) => boolean,
): Promise<AsyncIterable<Chunk>> {
  const opening: Chunk[] = [];
  for (let next = await chunks.next(); !next.done; next = await chunks.next()) {
    opening.push(next.value);
    if (isOutput(next.value)) break;
  }
  if (opening.length === 0) throw notACompletion();
  return (async function* () {
    try {
      yield* opening;
      yield* chunks;
    } finally {
      await chunks.return(undefined);
    }
  })();
}

/** These APIs give arguments as an object, also when the output limit cut them short. */
function distrustLastCall(message: AIMessage): void {
  const wasCutOff = ["length", "max_tokens"].includes(String(message.response_metadata.finish_reason));
  const last = wasCutOff && !message.invalid_tool_calls?.length ? message.tool_calls?.pop() : undefined;
  if (last) message.invalid_tool_calls = [{ ...last, type: "invalid_tool_call", args: "", error: "It was cut off." }];
}
