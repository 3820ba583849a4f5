import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { ChatOpenAI, type ChatOpenAIFields } from "@langchain/openai";
import { type ChatRequest, findRefusal } from "./openai-rules.js";

interface Call {
  name: string;
  /** An object is sent as JSON; a string and `null` are sent as they are. */
  args?: object | string | null;
  /** Made up when absent. `null` leaves the id out. */
  id?: string | null;
  /** Sent as the call's `extra_content`. */
  extra?: object;
}

interface Ending {
  /** `null` sends none. */
  finishReason?: string | null;
  /** By default a token for every four characters. `null` sends none. */
  usage?: { input: number; output: number; cached?: number } | null;
  delayMs?: number;
}

interface Answer extends Ending {
  content?: string;
  calls?: Call[];
  reasoning?: string;
}

interface ExactStream extends Ending {
  deltas: object[];
  /** Cuts the connection after the deltas. */
  drop?: true;
}

/** A string `body` is sent as it is, anything else as JSON. */
interface RawResponse {
  status: number;
  body?: unknown;
  headers?: Record<string, string>;
}

export type Reply = string | Answer | ExactStream | RawResponse | { hang: true };

/** A refused request uses up no reply and does not advance `index`. */
export type Script = readonly Reply[] | ((request: ChatRequest, index: number) => Reply | Promise<Reply>);

export interface ServerOptions {
  /** A provider's own strictness: returns why it answers 400, or nothing. */
  refuse?: (request: ChatRequest) => string | undefined | false;
  /** In tokens of four characters. A longer request is refused as OpenAI words it. */
  contextWindow?: number;
}

/** A scripted Chat Completions server on loopback that refuses what OpenAI refuses. The caller closes it. */
export async function serveOpenAi(script: Script, options: ServerOptions = {}) {
  const requests: ChatRequest[] = [];
  const headers: IncomingHttpHeaders[] = [];
  const refusals: string[] = [];
  const faults: unknown[] = [];
  let replies = 0;

  async function handle(incoming: IncomingMessage, response: ServerResponse) {
    if (incoming.url !== "/v1/chat/completions") return sendError(response, 404, `No route ${incoming.url}`);
    const request = (await json(incoming)) as ChatRequest;
    requests.push(request);
    headers.push(incoming.headers);

    const refusal = findRefusal(request) || options.refuse?.(request) || findOverflow(request, options);
    if (refusal) {
      refusals.push(refusal);
      return sendError(response, 400, refusal);
    }
    const index = replies++;
    const reply = typeof script === "function" ? await script(request, index) : script[index];
    if (reply === undefined) throw new Error(`The script is exhausted: it has no reply number ${index + 1}.`);
    await send(response, request, typeof reply === "string" ? { content: reply } : reply, index);
  }

  const server = createServer((incoming, response) =>
    handle(incoming, response).catch((error) => {
      if (response.destroyed) return;
      faults.push(error);
      sendError(response, 400, String(error));
    }),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;

  return {
    /** The base URL, ending in `/v1`. */
    url,
    /** Every request's body, refused ones too. */
    requests,
    /** Every request's headers, in the same order. */
    headers,
    refusals,
    /** What the script threw, and requests past its end. */
    faults,
    model: (fields: ChatOpenAIFields = {}) =>
      new ChatOpenAI({
        model: "scripted",
        apiKey: "test-key",
        maxRetries: 0,
        ...fields,
        configuration: { baseURL: url, ...fields.configuration },
      }),
    close: () =>
      new Promise<void>((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

const countTokens = (value: unknown) => Math.ceil(JSON.stringify(value).length / 4);
const inputTokens = ({ messages, tools = [] }: ChatRequest) => countTokens([...messages, ...tools]);

function findOverflow(request: ChatRequest, { contextWindow }: ServerOptions): string | undefined {
  if (contextWindow === undefined || inputTokens(request) <= contextWindow) return undefined;
  return `This model's maximum context length is ${contextWindow} tokens, and the request has ${inputTokens(request)}.`;
}

async function send(response: ServerResponse, request: ChatRequest, reply: Exclude<Reply, string>, index: number) {
  if ("hang" in reply) return;
  if ("status" in reply) return sendRaw(response, reply);
  if (reply.delayMs) await sleep(reply.delayMs, undefined, { ref: false });

  const message = "deltas" in reply ? undefined : toMessage(reply, index);
  const deltas = "deltas" in reply ? reply.deltas : toDeltas(toMessage(reply, index));
  const called = deltas.some((delta) => "tool_calls" in delta);
  const { finishReason: finish_reason = called ? "tool_calls" : "stop" } = reply;
  const { usage: tokens = { input: inputTokens(request), output: countTokens(message ?? deltas) } } = reply;
  const usage = tokens
    ? {
        prompt_tokens: tokens.input,
        completion_tokens: tokens.output,
        total_tokens: tokens.input + tokens.output,
        ...(tokens.cached && { prompt_tokens_details: { cached_tokens: tokens.cached } }),
      }
    : undefined;
  const head = { id: `chatcmpl-${crypto.randomUUID()}`, created: 0, model: request.model };

  if (!request.stream) {
    if (!message) throw new Error(`Reply number ${index + 1} is an exact stream, but the request is not streamed.`);
    const choices = [{ index: 0, message, finish_reason }];
    return sendRaw(response, { status: 200, body: { ...head, object: "chat.completion", choices, usage } });
  }

  const event = (fields: object) =>
    `data: ${JSON.stringify({ ...head, object: "chat.completion.chunk", ...fields })}\n\n`;
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const delta of deltas) response.write(event({ choices: [{ index: 0, delta, finish_reason: null }] }));
  if ("drop" in reply && reply.drop) {
    // A reset discards what the client has not read yet.
    await sleep(50);
    return void response.destroy();
  }
  if (finish_reason) response.write(event({ choices: [{ index: 0, delta: {}, finish_reason }] }));
  if (usage && request.stream_options?.include_usage) response.write(event({ choices: [], usage }));
  response.end("data: [DONE]\n\n");
}

function toMessage({ content, calls, reasoning }: Answer, index: number) {
  const tool_calls = calls?.map(({ name, args = {}, id, extra }, position) => ({
    id: id === null ? undefined : (id ?? `call_${index}_${position}`),
    type: "function",
    function: { name, arguments: args === null || typeof args === "string" ? args : JSON.stringify(args) },
    extra_content: extra,
  }));
  return {
    role: "assistant",
    content: content ?? null,
    reasoning_content: reasoning,
    tool_calls: tool_calls?.length ? tool_calls : undefined,
  };
}

/** As OpenAI streams: the role, then text in pieces, then each call's head and its arguments in pieces. */
function toDeltas({ content, reasoning_content, tool_calls = [] }: ReturnType<typeof toMessage>): object[] {
  return [
    { role: "assistant", content: "" },
    ...pieces(reasoning_content).map((piece) => ({ reasoning_content: piece })),
    ...pieces(content).map((piece) => ({ content: piece })),
    ...tool_calls.flatMap(({ function: { name, arguments: args }, ...call }, index) => [
      { tool_calls: [{ index, ...call, function: { name, arguments: args === null ? null : "" } }] },
      ...pieces(args).map((piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] })),
    ]),
  ];
}

/** At most three. */
function pieces(text: string | null | undefined): string[] {
  return text?.match(new RegExp(`.{1,${Math.max(8, Math.ceil(text.length / 3))}}`, "gsu")) ?? [];
}

function sendError(response: ServerResponse, status: number, message: string) {
  sendRaw(response, { status, body: { error: { message, type: "invalid_request_error" } } });
}

function sendRaw(response: ServerResponse, { status, body, headers }: RawResponse) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof body === "string" ? body : JSON.stringify(body ?? { error: { message: `HTTP ${status}` } }));
}
