import { setTimeout as sleep } from "node:timers/promises";
import { within } from "../../util/deadline.js";
import { classifyError, errorOfKind, messageOf, NoReplyError, ToolUnavailableError } from "../../util/errors.js";
import type { Arguments } from "../meta.js";
import type { HttpServer } from "./config.js";
import { SessionExpiredError } from "./http.js";
import { listTools, type ToolDefinition } from "./listing.js";
import { Authorizer } from "./oauth/authorizer.js";
import { RECORDS_KEY, type TextWithRecords } from "./protocol.js";
import { readResult } from "./result.js";
import { followSecrets, type Mask } from "./secrets.js";
import { type RequestOptions, type ServerConfig, Session, type SessionEvents } from "./session.js";

/** How long a caller waits for a server to start: `timeoutMs`, kept within these bounds. */
const PATIENCE_MS = { min: 5_000, max: 30_000 };
/** How long a start may go on in the background. The first run of `npx` downloads the server. */
const START_MS = 120_000;
const RETRY_MS = { first: 500, max: 30_000 };
/** Nothing else shows that an HTTP server with no open stream has died. */
const PING_MS = { every: 30_000, wait: 10_000 };
const RELIST_PAUSE_MS = 100;
const RELIST_WAIT_MS = 2_000;

interface LinkEvents {
  toolsChanged(): void;
  warn(message: string): void;
}

/** The connection to one server, across its restarts. It opens a session whenever it has none: for a call, or in the background. */
export class Link {
  /** The tools are kept while the server is down, so that a call says "unavailable" and not "no such tool". */
  definitions: readonly ToolDefinition[] = [];
  downBecause: string | undefined;

  readonly #mask: Mask;
  readonly #current: () => ServerConfig;
  readonly #authorizer: Authorizer | undefined;
  readonly #pings: NodeJS.Timeout | undefined;
  readonly #closed = new AbortController();
  readonly #sessions = new Set<Session>();
  readonly #warned = new Set<string>();
  #session?: Session;
  #opening?: Promise<Session>;
  #openedAt = 0;
  #retry?: NodeJS.Timeout;
  #retryMs = RETRY_MS.first;
  #relisting?: Promise<void>;
  #isListStale = false;

  constructor(
    readonly name: string,
    readonly server: ServerConfig,
    private readonly events: LinkEvents,
  ) {
    const { current, mask } = followSecrets(server);
    this.#current = current;
    this.#mask = (text) => mask(this.#authorizer?.hide(text) ?? text);
    if (!("url" in server)) return;
    this.#authorizer = new Authorizer(name, server, current as () => HttpServer);
    this.#pings = setInterval(() => void this.#ping(), PING_MS.every).unref();
  }

  /** Resolves when the server is up or known to be down. */
  async start(signal?: AbortSignal): Promise<void> {
    await this.#ready(signal).catch(() => signal?.throwIfAborted());
  }

  async call(tool: ToolDefinition, args: Arguments, options: RequestOptions): Promise<TextWithRecords> {
    const send = async () => {
      const session = await this.#ready(options.signal);
      return session.callTool(tool, args, options).catch((error) => {
        if (error instanceof SessionExpiredError) this.#drop(session);
        throw error;
      });
    };
    const result = await send()
      .catch((error) => (error instanceof SessionExpiredError ? send() : Promise.reject(error)))
      .catch((error) => Promise.reject(options.signal.aborted ? options.signal.reason : this.#describe(error)));
    // A call that changed the list should be followed by a turn that sees the change.
    if (this.#relisting) await Promise.race([this.#relisting, sleep(RELIST_WAIT_MS, undefined, { ref: false })]);
    // The analysis trusts the shape of records, so only our own servers may hand them over.
    const records = "serve" in this.server ? Object(result._meta)[RECORDS_KEY] : undefined;
    const text = readResult(result, this.#mask);
    return { text: this.#authorizer?.hide(text) ?? text, records };
  }

  async close(): Promise<void> {
    this.#closed.abort(new ToolUnavailableError("the connection was closed"));
    clearTimeout(this.#retry);
    clearInterval(this.#pings);
    this.#session = undefined;
    await Promise.all([...this.#sessions].map((session) => session.close()));
  }

  async #ready(parent?: AbortSignal): Promise<Session> {
    this.#closed.signal.throwIfAborted();
    if (this.#session) return this.#session;
    const ms = Math.min(Math.max(this.server.timeoutMs ?? Infinity, PATIENCE_MS.min), PATIENCE_MS.max);
    const timeoutError = () => {
      const starting = [...this.#sessions].at(-1);
      return this.#markDown(`it has not answered in ${ms / 1000} s${starting?.lastOutput ?? ""}`);
    };
    return within({ timeoutMs: ms, signal: parent, timeoutError }, () => this.#connect());
  }

  #connect(): Promise<Session> {
    this.#opening ??= this.#open().finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  async #open(): Promise<Session> {
    clearTimeout(this.#retry);
    const events: SessionEvents = {
      toolsChanged: () => {
        this.#isListStale = true;
        this.#relist();
      },
      lost: (reason) => {
        if (this.#drop(session)) this.#markDown(reason);
      },
    };
    let server: ServerConfig;
    try {
      server = this.#current();
    } catch (error) {
      this.#retryLater();
      throw this.#markDown(messageOf(error));
    }
    const session: Session = new Session(server, this.#mask, events, this.#authorizer?.fetch);
    this.#sessions.add(session);
    try {
      const definitions = await this.#inTime(session, async (signal) => {
        await session.open();
        return this.#list(session, signal);
      });
      this.#closed.signal.throwIfAborted();
      session.throwIfLost();
      this.#session = session;
      this.#openedAt = Date.now();
      this.downBecause = undefined;
      this.#publish(definitions);
      this.#relist();
      return session;
    } catch (error) {
      void this.#discard(session);
      this.#retryLater();
      throw this.#markDown(messageOf(error));
    }
  }

  /** A server that is busy with a call is left alone, as it may be slow to answer. */
  async #ping(): Promise<void> {
    const session = this.#session;
    if (!session || session.isBusy) return;
    const timeoutError = () => new Error(`no answer in ${PING_MS.wait / 1000} s`);
    const bounds = { timeoutMs: PING_MS.wait, signal: this.#closed.signal, timeoutError };
    await within(bounds, (signal) => session.probe("ping", { signal }))
      // Some servers ignore a ping, and one may meet a connection that has just closed.
      .catch(() => within(bounds, (signal) => session.probe("tools/list", { signal })))
      .catch((error) => {
        const isDown = this.#drop(session) && !(error instanceof SessionExpiredError);
        if (isDown) this.#markDown(`it failed a ping: ${messageOf(error)}`);
      });
  }

  /** Takes a session out of use. False if it was not in use. */
  #drop(session: Session): boolean {
    if (session !== this.#session) return false;
    this.#session = undefined;
    // The wait is reset only after a long session, so that a server which dies at each start is started ever more slowly.
    if (Date.now() - this.#openedAt > RETRY_MS.max) this.#retryMs = RETRY_MS.first;
    void session.drain().then(() => this.#discard(session));
    this.#retryLater();
    return true;
  }

  async #discard(session: Session): Promise<void> {
    await session.close();
    this.#sessions.delete(session);
  }

  #retryLater(): void {
    if (this.#closed.signal.aborted) return;
    this.#retry = setTimeout(() => this.#connect().catch(() => {}), this.#retryMs).unref();
    this.#retryMs = Math.min(this.#retryMs * 2, RETRY_MS.max);
  }

  /** Warns once for each outage, and returns the error for whoever is waiting. */
  #markDown(reason: string): Error {
    const wasUp = this.downBecause === undefined;
    const masked = this.#mask(reason).replace(/\s+/g, " ");
    if (!this.#closed.signal.aborted) {
      this.downBecause = masked;
      if (wasUp) this.events.warn(`MCP server "${this.name}" is down: ${masked}`);
    }
    return new ToolUnavailableError(masked);
  }

  #list(session: Session, signal: AbortSignal): Promise<ToolDefinition[]> {
    this.#isListStale = false;
    const fetchPage = (params: object) => session.request("tools/list", params, { signal: AbortSignal.any([signal]) });
    return listTools(fetchPage, this.server, (message) => this.#warnOnce(message));
  }

  /** However many notices come, one listing runs at a time, and the last one starts after the last notice. */
  #relist(): void {
    const session = this.#session;
    if (!session || !this.#isListStale || this.#relisting) return;
    this.#relisting = this.#inTime(session, (signal) => this.#list(session, signal))
      .then((definitions) => {
        if (session === this.#session) this.#publish(definitions);
      })
      .catch((error) => {
        // A new session lists again.
        if (this.#drop(session)) this.#markDown(`it could not list its changed tools: ${messageOf(error)}`);
      })
      .finally(() => {
        this.#relisting = undefined;
        if (this.#isListStale) setTimeout(() => this.#relist(), RELIST_PAUSE_MS).unref();
      });
  }

  #inTime<Result>(session: Session, work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const ms = Math.max(this.server.timeoutMs ?? 0, START_MS);
    const timeoutError = () => new Error(`it did not answer in ${ms / 1000} s${session.lastOutput}`);
    return within({ timeoutMs: ms, signal: this.#closed.signal, timeoutError }, work);
  }

  #publish(definitions: readonly ToolDefinition[]): void {
    this.definitions = definitions;
    this.events.toolsChanged();
  }

  #warnOnce(message: string): void {
    if (this.#warned.has(message)) return;
    this.#warned.add(message);
    this.events.warn(`MCP server "${this.name}" ${message}.`);
  }

  /** A new error with no cause, so that nothing unmasked goes with it. */
  #describe(error: unknown): Error {
    const server = `MCP server "${this.name}"`;
    const reason = this.#mask(messageOf(error));
    if (error instanceof NoReplyError) return new NoReplyError(`${server} gave no reply: ${reason}`);
    const kind = classifyError(error);
    return errorOfKind(kind, `${server} ${kind === "tool_unavailable" ? "is unavailable" : "refused"}: ${reason}`);
  }
}
