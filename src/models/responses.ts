import { isDeepStrictEqual } from "node:util";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { ChatOpenAIResponses, type OpenAIClient } from "@langchain/openai";
import { parseJson } from "../util/json.js";
import { textIn } from "./history.js";
import type { Provider } from "./provider.js";
import { supervised } from "./supervised.js";
import { clientOptions, errorInReply, toWellFormed } from "./transport.js";

type Reply = OpenAIClient.Responses.Response;
type Event = OpenAIClient.Responses.ResponseStreamEvent;
type Item = OpenAIClient.Responses.ResponseOutputItem;
type Plain = OpenAIClient.Responses.ResponseCreateParamsNonStreaming;
type Streamed = OpenAIClient.Responses.ResponseCreateParamsStreaming;

/** `kept` takes the usage as it came, because LangChain leaves the cache writes out of a plain reply. */
type RequestOptions = OpenAIClient.RequestOptions & { kept?: Pick<Reply, "usage"> };

/** The API refuses a lower cap. */
const MIN_OUTPUT_TOKENS = 16;

/** A model on OpenAI's Responses API. The provider stores nothing, so reasoning comes and goes back encrypted. */
export function createResponsesModel(provider: Provider): ChatOpenAIResponses {
  // A config that was written for Chat Completions keeps its meaning.
  const { max_tokens, max_completion_tokens, max_output_tokens, reasoning_effort, verbosity, ...body } = provider.body;
  const { reasoning = reasoning_effort && { effort: reasoning_effort }, text, include = [], ...modelKwargs } = body;

  class Model extends supervised(ChatOpenAIResponses, provider, { prepare, finishReason }) {
    override invocationParams(options?: this["ParsedCallOptions"]) {
      const params = super.invocationParams(options);
      const { tools, max_output_tokens: cap } = params;
      const choice = options?.tool_choice === "any" ? "required" : options?.tool_choice;
      const encrypted = provider.dialect.encryptedReasoning ? ["reasoning.encrypted_content"] : [];
      return {
        store: false,
        reasoning,
        ...params,
        include: [...new Set([...encrypted, ...(params.include ?? []), ...[include].flat()])],
        text: { ...params.text, verbosity: params.text?.verbosity ?? verbosity, ...Object(text) },
        max_output_tokens: cap && Math.max(cap, MIN_OUTPUT_TOKENS),
        // LangChain drops a choice that names no tool.
        tool_choice: tools && ["auto", "none", "required"].includes(String(choice)) ? choice : params.tool_choice,
      } as typeof params;
    }

    override completionWithRetry(body: Streamed, options?: RequestOptions): Promise<AsyncIterable<Event>>;
    override completionWithRetry(body: Plain, options?: RequestOptions): Promise<Reply>;
    /** LangChain's own method is not called, because its parser throws on JSON that was cut off. */
    override async completionWithRetry(body: Plain | Streamed, options: RequestOptions = {}): Promise<unknown> {
      // This call creates `this.client`.
      this._getClientOptions({});
      const reply = await this.client.responses.create(toWellFormed(body), { signal: options.signal });
      if (Symbol.asyncIterator in reply) return checkEvents(reply, provider);
      if (reply.error) throw errorInReply(reply.error, provider);
      if (options.kept) options.kept.usage = reply.usage;
      return reply;
    }

    override async _generate(history: BaseMessage[], options: this["ParsedCallOptions"]) {
      const kept = {};
      const result = await super._generate(history, { ...options, options: { kept } as RequestOptions });
      for (const { message } of result.generations) Object.assign(message.response_metadata, kept);
      return result;
    }
  }

  return new Model({
    model: provider.model,
    maxTokens: Number(max_output_tokens ?? max_completion_tokens ?? max_tokens) || undefined,
    modelKwargs,
    // Left unsaid, this API holds tools to a strict schema, in which no argument is optional.
    supportsStrictToolCalling: false,
    ...clientOptions(provider),
  });
}

/** LangChain overlooks a failure, and copies the last event into the message with the whole request that it echoes. */
async function* checkEvents(events: AsyncIterable<Event>, provider: Provider): AsyncGenerator<Event> {
  for await (const event of events) {
    if (event.type === "error") throw errorInReply(event, provider);
    if (event.type === "response.failed") throw errorInReply(event.response.error ?? "It gave no reason.", provider);
    if (event.type === "response.completed" || event.type === "response.incomplete") {
      const { id, status, incomplete_details, output, text, usage } = event.response;
      yield { ...event, response: { id, status, incomplete_details, output, text, usage } as Reply };
    } else yield event;
  }
}

function finishReason(metadata: Record<string, unknown>): string | undefined {
  const { status, incomplete_details, output } = metadata as Partial<Reply>;
  if (!output) return undefined;
  if (status === "incomplete") return incomplete_details?.reason === "content_filter" ? "content_filter" : "length";
  return output.some(({ type }) => type === "function_call") ? "tool_calls" : "stop";
}

/** A reply goes back item for item. Once its text or its calls were changed, it goes back with no reasoning. */
function prepare(message: BaseMessage): BaseMessage {
  if (!AIMessage.isInstance(message)) return message;
  const { tool_calls } = message;
  const { output } = message.response_metadata as Partial<Reply>;
  if (output && isWhole(output) && saysTheSame(output, message)) {
    return new AIMessage({ content: [], response_metadata: { output } });
  }
  return new AIMessage({ content: textIn(message.content) || [], tool_calls });
}

/** The API refuses reasoning that it would have to look up, and reasoning that nothing follows. */
const isWhole = (output: readonly Item[]) =>
  output.every((item, index) => item.type !== "reasoning" || (item.encrypted_content && index < output.length - 1));

function saysTheSame(output: readonly Item[], { content, tool_calls = [] }: AIMessage): boolean {
  const parts = output.flatMap((item) => (item.type === "message" ? item.content : []));
  const text = parts.map((part) => (part.type === "output_text" ? part.text : "")).join("");
  const calls = output.flatMap((item) => ("call_id" in item && item.type.endsWith("_call") ? item : []));
  const matches = (item: (typeof calls)[number], index: number) => {
    const { id, name, args } = tool_calls[index] ?? {};
    if (item.call_id !== id) return false;
    return item.type !== "function_call" || (item.name === name && isDeepStrictEqual(parseJson(item.arguments), args));
  };
  return text === textIn(content) && calls.length === tool_calls.length && calls.every(matches);
}
