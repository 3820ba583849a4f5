import type { Client as StatelessClient, Tool } from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport, SseError } from "@modelcontextprotocol/sdk/client/sse.js";
import type { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import type { FetchLike, Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { z } from "zod";
import { LONGEST_TIMER_MS } from "../../util/deadline.js";
import {
  causeChain,
  classifyError,
  errorOfKind,
  messageOf,
  NoReplyError,
  ToolUnavailableError,
} from "../../util/errors.js";
import { proxiedFetch } from "../../util/proxy.js";
import type { Arguments } from "../meta.js";
import type { HttpServer, McpClient, McpServerConfig, StdioServer } from "./config.js";
import { HttpTransport } from "./http.js";
import type { ToolDefinition } from "./listing.js";
import { type BuiltInServer, IMPLEMENTATION, RPC_CODE, STATELESS_REVISION } from "./protocol.js";
import type { Mask } from "./secrets.js";
import { StdioTransport } from "./stdio.js";

export type ServerConfig = McpServerConfig | BuiltInServer;

export interface RequestOptions {
  /** Must be this request's own signal: the SDK never takes its listener off, and would cancel a finished request. */
  signal: AbortSignal;
  onprogress?(progress: { progress: number; total?: number; message?: string }): void;
}

export interface SessionEvents {
  toolsChanged(): void;
  /** No new request should be sent. Those under way may still be answered. */
  lost(reason: string): void;
}

// The SDK's own schemas refuse a whole list for one odd tool, and a whole result for one odd block.
const ANY_RESULT = z.looseObject({});

type Result = Record<string, unknown>;

/** One connection to a server, from its handshake to its end. It is never opened twice. */
export class Session {
  #client: McpClient;
  /** The same client, if the server speaks only revision 2026-07-28. */
  #stateless?: StatelessClient;
  readonly #requests = new Set<Promise<unknown>>();
  #transport?: Transport;
  #lostBecause?: string;
  #isClosed = false;
  #stopListening = () => {};

  constructor(
    private readonly server: ServerConfig,
    private readonly mask: Mask,
    private readonly events: SessionEvents,
    private readonly fetch: FetchLike = proxiedFetch,
  ) {
    this.#client = "client" in server ? server.client : new Client(IMPLEMENTATION);
  }

  /** Tries the handshake first, because some servers of the older revisions exit at any other first request. */
  async open(): Promise<void> {
    const { server } = this;
    if ("client" in server) return this.#listen();
    try {
      await this.#connect(server);
    } catch (refusal) {
      if (!isRefusal(refusal)) throw this.#lostBecause ? new ToolUnavailableError(this.#lostBecause) : refusal;
      if ("serve" in server || server.type === "sse") throw refusal;
      await this.#openStateless(server).catch((error) => {
        if (Object(refusal).code !== RPC_CODE.unsupportedVersion) throw refusal;
        const { supported } = Object(error.data ?? Object(refusal).data);
        const isUnknown = Array.isArray(supported) && !supported.includes(STATELESS_REVISION);
        throw isUnknown ? new Error(`it speaks only the protocol revisions ${supported.join(", ")}`) : error;
      });
    }
  }

  async #openStateless(server: StdioServer | HttpServer): Promise<void> {
    this.#stopListening();
    const [{ createClient, followTools, StreamableHTTPClientTransport }] = await Promise.all([
      import("./stateless.js"),
      this.#transport?.close(),
    ]);
    if (this.#isClosed) throw new ToolUnavailableError("the connection was closed");
    this.#lostBecause = undefined;
    this.#client = this.#stateless = createClient();
    // The transports of the two SDKs have the same methods, and differ only in their private parts.
    await this.#connect(server, StreamableHTTPClientTransport as never);
    await followTools(this.#stateless, () => this.#isClosed || this.events.toolsChanged());
  }

  async #connect(server: StdioServer | HttpServer | BuiltInServer, Inner?: typeof StreamableHTTPClientTransport) {
    const { mask, fetch } = this;
    this.#listen();
    if ("command" in server) this.#transport = new StdioTransport(server, mask, this.#lose);
    else if ("serve" in server) this.#transport = await serveInProcess(server);
    else if (server.type === "sse") this.#transport = sseTransport(server, this.#lose, fetch);
    else this.#transport = new HttpTransport(server, mask, this.#lose, fetch, Inner);
    await (this.#client as Client).connect(this.#transport, { timeout: LONGEST_TIMER_MS });
  }

  /** Rejects with the signal's reason, or with an error whose class tells whether the server may have acted. */
  request(method: string, params: object, options: RequestOptions): Promise<Result> {
    const request = { method, params: { ...params } };
    return this.#track(
      (this.#client as Client).request(request, ANY_RESULT, { ...options, timeout: LONGEST_TIMER_MS }),
      options,
    );
  }

  callTool({ name, inputSchema }: ToolDefinition, args: Arguments, options: RequestOptions): Promise<Result> {
    const params = { name, arguments: args };
    if (!this.#stateless) return this.request("tools/call", params, options);
    // The schema says which arguments go in headers too. With it at hand, the SDK never sends a call again.
    const toolDefinition = { name, inputSchema } as Tool;
    const settings = { ...options, toolDefinition, allowInputRequired: true, timeout: LONGEST_TIMER_MS };
    return this.#track(this.#stateless.callTool(params, settings), options);
  }

  /** Resolves if the server answers a harmless request, also with an error of the protocol. */
  async probe(method: "ping" | "tools/list", options: RequestOptions): Promise<void> {
    await this.request(method === "ping" && this.#stateless ? "server/discover" : method, {}, options).catch(
      (error) => {
        if (!causeChain(error).some(({ rpcCode, status }) => rpcCode !== undefined || status !== undefined))
          throw error;
      },
    );
  }

  get isBusy(): boolean {
    return this.#requests.size > 0;
  }

  async #track(reply: Promise<Result>, { signal }: RequestOptions): Promise<Result> {
    this.#requests.add(reply);
    try {
      return await reply;
    } catch (error) {
      signal.throwIfAborted();
      throw this.#explain(error);
    } finally {
      this.#requests.delete(reply);
    }
  }

  throwIfLost(): void {
    if (this.#lostBecause) throw new ToolUnavailableError(this.#lostBecause);
  }

  get lastOutput(): string {
    return this.#transport instanceof StdioTransport ? this.#transport.lastOutput : "";
  }

  /** Resolves when no request is under way. */
  async drain(): Promise<void> {
    await Promise.allSettled(this.#requests);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#stopListening();
    await this.#transport?.close();
  }

  readonly #lose = (reason: string): void => {
    if (this.#lostBecause) return;
    this.#lostBecause = reason;
    this.events.lost(reason);
  };

  /** Listens through the two hooks that both lines of the SDK have, and keeps whatever the client's owner had put there. */
  #listen(): void {
    const client = this.#client;
    const { onclose, fallbackNotificationHandler } = client;
    const ours = {
      onclose: () => {
        this.#lose("the connection was closed");
        onclose?.call(client);
      },
      fallbackNotificationHandler: async (notification: { method: string }) => {
        if (notification.method === "notifications/tools/list_changed") this.events.toolsChanged();
        await fallbackNotificationHandler?.call(client, notification);
      },
    };
    Object.assign(client, ours);
    this.#stopListening = () => {
      if (client.onclose === ours.onclose) Object.assign(client, { onclose, fallbackNotificationHandler });
    };
  }

  #explain(error: unknown): Error {
    const { code, kind, name } = Object(error);
    const text = messageOf(error);
    if (kind) return error as Error;
    if (text === "Not connected") return new ToolUnavailableError(this.#lostBecause ?? "its client is not connected");
    const isRpcError = typeof code === "number" && (code <= -32_000 || name === "McpError" || name === "ProtocolError");
    // A closed connection is told by its text, since servers use the SDK's code for it for their own errors too.
    if (!isRpcError || code === RPC_CODE.timedOut || text.endsWith("Connection closed"))
      return new NoReplyError(this.#lostBecause ?? text);
    const isBadCall = code === RPC_CODE.methodNotFound || code === RPC_CODE.invalidParams;
    return errorOfKind(isBadCall ? "llm_recoverable" : classifyError(text), text, { cause: { rpcCode: code } });
  }
}

/** The server is there, and has answered the handshake with an error. */
function isRefusal(error: unknown): boolean {
  const { name, message, cause } = Object(error);
  return name === "McpError" ? !message.endsWith("Connection closed") : cause?.status === 400;
}

async function serveInProcess(server: BuiltInServer): Promise<Transport> {
  const [ours, theirs] = InMemoryTransport.createLinkedPair();
  await server.serve(theirs);
  return ours;
}

/** The transport from before Streamable HTTP, which many `mcpServers` files still name. */
function sseTransport({ url, headers }: HttpServer, onLost: (reason: string) => void, fetch: FetchLike): Transport {
  const transport = new SSEClientTransport(new URL(url), {
    requestInit: { headers },
    // The event stream would hide why a token could not be had.
    fetch: (to, init) =>
      fetch(to, init).catch((error) => {
        if (error.kind && init?.method !== "POST") onLost(error.message);
        throw error;
      }),
  });
  // By itself it would open a new stream, whose session nobody has set up, and leave open requests waiting.
  transport.onerror = (error) => {
    if (!(error instanceof SseError)) return;
    onLost(`its event stream failed (${error.code ? `HTTP ${error.code}` : "no connection"})`);
    void transport.close();
  };
  return transport;
}
