import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import { ChatBedrockConverse, type ChatBedrockConverseInput } from "@langchain/aws";
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { proxiedFetch } from "../util/proxy.js";
import { blocksOf } from "./history.js";
import type { Provider } from "./provider.js";
import { supervised } from "./supervised.js";
import { createFetch, toWellFormed } from "./transport.js";

/** A Converse request, as far as we change it. */
interface Request {
  messages: { role: string; content: Block[] }[];
  toolConfig?: object;
}

interface Block {
  text?: string;
  reasoningContent?: { reasoningText?: { text: string } };
  toolUse?: { name: string; input: unknown };
  toolResult?: { content: Block[] };
}

/** A request as the AWS SDK hands it to its HTTP client, already signed. */
interface SignedRequest {
  method: string;
  protocol: string;
  hostname: string;
  port?: number;
  path: string;
  query?: Record<string, string>;
  headers: Record<string, string>;
  body?: string;
}

/** Stands in for reasoning that has a signature and no text, which LangChain would drop. */
const NO_TEXT = "\0";

/** A model on Amazon Bedrock's Converse API, with a Bedrock API key or else the AWS SDK's own credentials. */
export function createBedrockModel(provider: Provider): BaseChatModel {
  const { max_tokens, temperature, top_p, guardrailConfig, ...modelFields } = provider.body;
  provider.dialect.cacheMarks = /anthropic\.claude|amazon\.nova/.test(provider.model);

  class Model extends supervised(ChatBedrockConverse, provider, { prepare, finishReason }) {
    /** `withOutputLimit` reads this, to leave room for the thinking. */
    readonly thinking = modelFields.thinking;

    override invocationParams(options?: this["ParsedCallOptions"]) {
      return super.invocationParams({ ...options, tool_choice: toolChoiceOf(options?.tool_choice) });
    }
  }

  const model = new Model({
    model: provider.model,
    region: provider.region,
    maxTokens: Number(max_tokens) || undefined,
    ...({ temperature, topP: top_p, guardrailConfig } as ChatBedrockConverseInput),
    ...(Object.keys(modelFields).length > 0 &&
      ({ additionalModelRequestFields: modelFields } as ChatBedrockConverseInput)),
    // LangChain goes by a list of names. A model that refuses a choice is asked again without it.
    supportsToolChoiceValues: ["auto", "any", "tool"],
    streamIdleTimeout: 0,
    bedrockBearerToken: provider.hasKey ? "set-by-fetch" : "",
    clientOptions: {
      maxAttempts: 1,
      // In `auto`, the SDK would ask the metadata service where it runs.
      defaultsMode: "standard",
      endpointProvider: () => ({ url: new URL(provider.baseUrl) }),
      requestHandler: createHandler(provider),
    },
  });
  model.client.middlewareStack.add(
    (next) => (call) => next({ ...call, input: forWire(call.input as Request) as typeof call.input }),
    { step: "initialize" },
  );
  return model;
}

/** The SDK's HTTP client. Its credentials use it too, to assume a role, and those requests must not get the key. */
function createHandler(provider: Provider) {
  const fetchModel = createFetch(provider);
  return {
    async handle(request: SignedRequest, { abortSignal: signal }: { abortSignal?: AbortSignal } = {}) {
      const { method, protocol, hostname, port, path, query, body } = request;
      // `fetch` adds the same length itself, and then refuses to have two.
      const { "content-length": _, ...headers } = request.headers;
      const url = new URL(`${protocol}//${hostname}${port ? `:${port}` : ""}${path}`);
      url.search = String(new URLSearchParams(query));
      const isModel = url.href.startsWith(`${provider.baseUrl}/model/`);
      const response = await (isModel ? fetchModel : proxiedFetch)(url, { method, headers, body, signal });
      const { status } = response;
      if (isModel && !response.ok) {
        const { message } = await response.json();
        throw Object.assign(new Error(`${status} ${message}`), { status, headers: response.headers });
      }
      const stream = response.body ? Readable.fromWeb(response.body as ReadableStream) : Readable.from([]);
      return { response: { statusCode: status, headers: Object.fromEntries(response.headers), body: stream } };
    },
  };
}

/** Converse has no way to forbid calls. */
function toolChoiceOf(choice: unknown): string | undefined {
  if (choice === "none") return undefined;
  return choice === "required" ? "any" : (Object(choice).function?.name ?? choice);
}

const finishReason = ({ stopReason, messageStop }: Record<string, unknown>) =>
  stopReason ?? Object(messageStop).stopReason;

function prepare(message: BaseMessage): BaseMessage {
  if (!AIMessage.isInstance(message)) return message;
  const content = blocksOf(message).map((block) =>
    block.type === "reasoning" && block.signature && !block.reasoning ? { ...block, reasoning: NO_TEXT } : block,
  );
  return new AIMessage({ content, tool_calls: message.tool_calls });
}

/** Converse wants the roles to alternate, no blank text, and no call in the history of a request that has no tools. */
function forWire(given: Request): Request {
  const request = toWellFormed(given);
  const messages: Request["messages"] = [];
  for (const { role, content } of request.messages) {
    for (const { reasoningContent, toolResult } of content) {
      if (reasoningContent?.reasoningText?.text === NO_TEXT) reasoningContent.reasoningText.text = "";
      for (const part of toolResult?.content ?? []) if (part.text?.trim() === "") part.text = "(no output)";
    }
    const blocks = request.toolConfig ? content : content.flatMap(withoutTools);
    const last = messages.at(-1);
    if (last?.role === role) last.content.push(...blocks);
    else messages.push({ role, content: blocks });
  }
  return { ...request, messages };
}

function withoutTools(block: Block): Block[] {
  const { toolUse, toolResult } = block;
  if (toolUse) return [{ text: `[Called ${toolUse.name} with ${JSON.stringify(toolUse.input)}]` }];
  if (!toolResult) return [block];
  const parts = toolResult.content.map((part) => ("json" in part ? { text: JSON.stringify(part.json) } : part));
  return [{ text: "[The result of a tool call]" }, ...parts];
}
