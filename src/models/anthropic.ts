import { ChatAnthropic, type ChatAnthropicInput } from "@langchain/anthropic";
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage, SystemMessage } from "@langchain/core/messages";
import { LONGEST_TIMER_MS } from "../util/deadline.js";
import { blocksOf } from "./history.js";
import type { Provider } from "./provider.js";
import { supervised } from "./supervised.js";
import { createFetch, toWellFormed } from "./transport.js";

type Request = Parameters<ChatAnthropic["completionWithRetry"]>[0];

/** Claude on Anthropic's Messages API. Unlike the OpenAI-compatible endpoint, it has a cache and returns its thinking. */
export function createAnthropicModel(provider: Provider): BaseChatModel {
  const { max_tokens, thinking, output_config, ...invocationKwargs } = provider.body;
  provider.dialect.cacheMarks = true;
  // Before 1.6, LangChain's package gives only `stop_reason`.
  const finishReason = ({ finish_reason, stop_reason }: Record<string, unknown>) => finish_reason ?? stop_reason;

  class Model extends supervised(ChatAnthropic, provider, { prepare, finishReason }) {
    protected override createStreamWithRetry(
      ...[request, options]: Parameters<ChatAnthropic["createStreamWithRetry"]>
    ) {
      return super.createStreamWithRetry(forWire(request), options);
    }

    protected override completionWithRetry(...[request, options]: Parameters<ChatAnthropic["completionWithRetry"]>) {
      return super.completionWithRetry(forWire(request), options);
    }
  }

  return new Model({
    model: provider.model,
    maxTokens: Number(max_tokens) || undefined,
    thinking: thinking as ChatAnthropicInput["thinking"],
    outputConfig: output_config as ChatAnthropicInput["outputConfig"],
    invocationKwargs,
    maxRetries: 0,
    apiKey: "set-by-fetch",
    anthropicApiUrl: provider.baseUrl,
    clientOptions: { fetch: createFetch(provider), timeout: LONGEST_TIMER_MS, authToken: null, logLevel: "off" },
  });
}

function prepare(message: BaseMessage): BaseMessage {
  if (SystemMessage.isInstance(message)) return new SystemMessage({ content: blocksOf(message) });
  if (!AIMessage.isInstance(message)) return message;
  // LangChain's standard blocks call thinking `reasoning`.
  const content = blocksOf(message).map((block) =>
    block.type === "reasoning" && block.signature ? { ...block, type: "thinking", thinking: block.reasoning } : block,
  );
  return new AIMessage({ content, tool_calls: message.tool_calls });
}

/** The request's own mark covers the history. One more after the system prompt lets other threads share that part. */
function forWire<Body extends Pick<Request, "system" | "cache_control">>(request: Body): Body {
  const body = toWellFormed(request);
  const last = Array.isArray(body.system) ? body.system.at(-1) : undefined;
  if (last && body.cache_control) last.cache_control ??= body.cache_control;
  return body;
}
