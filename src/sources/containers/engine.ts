import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";

import { z } from "zod";
import { within } from "../../util/deadline.js";
import {
  HarnessError,
  LlmRecoverableError,
  messageOf,
  NoReplyError,
  ToolUnavailableError,
  TransientError,
  UserFixableError,
} from "../../util/errors.js";
import { parseJson } from "../../util/json.js";
import { readBody } from "../shared/backend.js";
import { excerpt } from "../shared/format.js";
import { parseSocket, SOCKET_FORM } from "./config.js";

/** The newest revision of the API whose replies this code knows. */
const KNOWN_VERSION = "1.47";
const MAX_REPLY_MIB = 32;

const version = z.string().regex(/^\d+\.\d+$/);
const VersionReply = z.object({ ApiVersion: version, MinAPIVersion: version.optional() });
const ErrorReply = z.object({ message: z.string() });

export class NotFoundError extends LlmRecoverableError {}

interface Call {
  signal: AbortSignal;
  query?: Record<string, string | number | boolean | undefined>;
  method?: "GET" | "POST";
  /** Time that this call may take beyond the engine's timeout. */
  extraMs?: number;
}

export interface Engine {
  /** `read` runs under the call's deadline. */
  send<Result>(path: string, call: Call, read: (body: IncomingMessage) => Promise<Result>): Promise<Result>;
  get<Reply>(path: string, call: Call, shape: z.ZodType<Reply>): Promise<Reply>;
}

/** A client of the Docker Engine API. Each error's class tells who can fix it. */
export function openEngine(socket: string, timeoutMs = 30_000): Engine {
  const address = parseSocket(socket);
  if (!address) throw new UserFixableError(`The socket of containers must be ${SOCKET_FORM}.`);
  const name = `The container engine at ${socket}`;
  let apiVersion: string | undefined;

  function exchange<Result>(path: string, call: Call, read: (body: IncomingMessage) => Promise<Result>) {
    const { method = "GET", query = {}, extraMs = 0 } = call;
    const search = Object.entries(query).flatMap(([key, value]) =>
      value === undefined ? [] : `${key}=${encodeURIComponent(value)}`,
    );
    const Silence = method === "GET" ? ToolUnavailableError : NoReplyError;
    const timeoutError = () => new Silence(`${name} gave no reply in ${(timeoutMs + extraMs) / 1000} s.`);

    return within({ signal: call.signal, timeoutMs: timeoutMs + extraMs, timeoutError }, async (signal) => {
      // No pool, so a failure to connect always proves that nothing was sent.
      const sent = request({ ...address, method, path: `${path}?${search.join("&")}`, signal, agent: false }).end();
      try {
        const [response] = (await once(sent, "response")) as [IncomingMessage];
        const status = response.statusCode ?? 0;
        if (status >= 300) throw refusal(status, await readText(response));
        return await read(response);
      } catch (error) {
        // The daemon may come back as another version.
        if (!(error instanceof NotFoundError)) apiVersion = undefined;
        throw error instanceof HarnessError ? error : breakdown(error as NodeJS.ErrnoException);
      } finally {
        sent.on("error", () => {}).destroy();
      }
    });
  }

  function refusal(status: number, body: string): Error {
    const own = ErrorReply.safeParse(parseJson(body)).data?.message;
    const said = `HTTP ${status}: ${excerpt(own ?? body, 600)}`;
    if (status === 401 || status === 403) return new UserFixableError(`${name} refused access (${said}).`);
    // A proxy may give up on a restart that the daemon goes on with.
    if (status === 502 || status === 504) return new NoReplyError(`${name} gave no reply (${said}).`);
    if (status === 503) return new ToolUnavailableError(`${name} is not available (${said}).`);
    if (own === undefined) return notAnEngine();
    if (status === 500) return new TransientError(`${name} failed (${said}).`);
    return new (status === 404 ? NotFoundError : LlmRecoverableError)(`${name} refused the call (${said}).`);
  }

  function breakdown(error: NodeJS.ErrnoException): Error {
    if (error.code === "EACCES") {
      return new UserFixableError(`${name} does not let this user in. Add the user to the group that owns the socket.`);
    }
    const { syscall } = error instanceof AggregateError ? error.errors[0] : error;
    return syscall === "connect" || syscall === "getaddrinfo"
      ? new ToolUnavailableError(`${name} cannot be reached (${error.code}). Is it running?`)
      : new NoReplyError(`${name} broke off its reply: ${messageOf(error)}.`);
  }

  const notAnEngine = () => new UserFixableError(`${name} does not answer as Docker does. Check containers.socket.`);

  const json = <Reply>(shape: z.ZodType<Reply>) => {
    return async (body: IncomingMessage) => {
      const reply = shape.safeParse(parseJson(await readText(body)));
      if (!reply.success) throw notAnEngine();
      return reply.data;
    };
  };

  async function negotiate(signal: AbortSignal): Promise<string> {
    const { ApiVersion, MinAPIVersion = "1.0" } = await exchange("/version", { signal }, json(VersionReply));
    const isOlder = (a: string, b: string) => a.localeCompare(b, "en", { numeric: true }) < 0;
    if (isOlder(ApiVersion, KNOWN_VERSION)) return ApiVersion;
    return isOlder(KNOWN_VERSION, MinAPIVersion) ? MinAPIVersion : KNOWN_VERSION;
  }

  const send: Engine["send"] = async (path, call, read) => {
    apiVersion ??= await negotiate(call.signal);
    return exchange(`/v${apiVersion}${path}`, call, read);
  };
  return { send, get: (path, call, shape) => send(path, call, json(shape)) };
}

async function readText(body: IncomingMessage): Promise<string> {
  const text = await readBody(body, MAX_REPLY_MIB);
  if (text !== undefined) return text;
  throw new ToolUnavailableError(`The reply of the container engine is over ${MAX_REPLY_MIB} MiB.`);
}
