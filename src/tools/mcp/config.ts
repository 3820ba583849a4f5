import { z } from "zod";
import { LONGEST_TIMER_MS } from "../../util/deadline.js";
import { UserFixableError } from "../../util/errors.js";
import type { ToolMeta } from "../meta.js";

export interface ServerOptions {
  /** You vouch for the server's `readOnlyHint`, so its reads need no approval and may be retried. */
  trusted?: boolean;
  /** The deadline of each call. Overrides `limits.toolTimeoutMs`. */
  timeoutMs?: number;
  /** Which tools to take, by the server's own names. `exclude` wins. */
  tools?: { include?: readonly string[]; exclude?: readonly string[] };
  /** Metadata by the server's own tool names. It wins over the server's hints. */
  meta?: Record<string, ToolMeta>;
}

export interface StdioServer extends ServerOptions {
  type?: "stdio";
  command: string;
  args?: readonly string[];
  /** Added to `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM` and `USER`. Nothing else is inherited. */
  env?: Record<string, string>;
  cwd?: string;
}

export interface HttpServer extends ServerOptions {
  /** `http`, the default, is Streamable HTTP. `sse` is the transport before it. */
  type?: "http" | "sse";
  url: string | URL;
  headers?: Record<string, string>;
  oauth?: OAuthOptions;
}

export interface OAuthOptions {
  /** Default: `client_credentials` if there is a `clientSecret`, and else a login with `authorization_code`. */
  grant?: "client_credentials" | "authorization_code";
  /** Without it, a login registers a client. */
  clientId?: string;
  clientSecret?: string;
  /** The one authorization server that may be sent the `clientSecret`. */
  issuer?: string;
  /** Default: what the server asks for. */
  scope?: string;
  /** Where a login's tokens are stored. */
  tokenFile?: string;
  /** The loopback port that a login is redirected to. Default: a free one. */
  callbackPort?: number;
}

export const usesClientCredentials = ({ oauth }: { oauth?: OAuthOptions | undefined }): boolean =>
  oauth?.grant ? oauth.grant === "client_credentials" : oauth?.clientSecret !== undefined;

export const hasAuthorizationHeader = ({ headers = {} }: { headers?: object | undefined }): boolean =>
  Object.keys(headers).some((name) => name.toLowerCase() === "authorization");

/** The key of a function that gives a server of the config again, with its secrets as they are now. */
export const REREAD = Symbol("reread");

/** `server` as it is now. One that a program gave never changes. */
export const reread = <Server extends object>(server: Server): Server =>
  (server as { [REREAD]?: () => Server })[REREAD]?.() ?? server;

/** The keys of a stdio server and of an HTTP server, for code that does not care which it has. */
export type AnyServer = Partial<Omit<StdioServer, "type"> & Omit<HttpServer, "type">>;

/** A connected `Client` of the 1.x or the 2.x line of the MCP SDK. */
export interface McpClient {
  request(request: never, resultSchema: never, options?: never): Promise<unknown>;
  onclose?: (() => void) | undefined;
  fallbackNotificationHandler?(notification: { method: string }): Promise<void>;
}

interface ConnectedServer extends ServerOptions {
  /** The client stays yours: `close()` leaves it open. */
  client: McpClient;
}

export type McpServerConfig = StdioServer | HttpServer | ConnectedServer;

const names = z.array(z.string()).optional();
const timeoutMs = z.number().positive().max(LONGEST_TIMER_MS).optional();
const isFunction = (value: unknown) => typeof value === "function";
const flag = z.custom((value) => typeof value === "boolean" || isFunction(value), "expected a boolean or a function");

const meta = z.strictObject({
  readOnly: flag.optional(),
  concurrencySafe: flag.optional(),
  destructive: flag.optional(),
  needsApproval: flag.optional(),
  mainArgument: z.string().optional(),
  shell: z.union([z.string(), z.literal(false)]).optional(),
  maxResultChars: z.number().positive().optional(),
  maxResultLines: z.number().positive().optional(),
  timeoutMs,
  prepareArguments: z.custom(isFunction, "expected a function").optional(),
} satisfies Record<Exclude<keyof ToolMeta, "trusted">, z.ZodType>);

const common = z.strictObject({
  trusted: z.boolean().optional(),
  timeoutMs,
  tools: z.strictObject({ include: names, exclude: names }).optional(),
  meta: z.record(z.string(), meta).optional(),
});

// Checked here, because the errors of spawn and fetch would quote the value, which may be a secret.
const processText = z.string().regex(/^[^\0]*$/, "must not hold a NUL character");
const headerValue = z.string().regex(/^[\t\x20-\x7e\x80-\xff]*$/, "must be one line of Latin-1 text");
const parseUrl = (url: unknown) => (URL.canParse(String(url)) ? new URL(String(url)) : undefined);

const address = z.custom(
  (url) => /^https?:$/.test(parseUrl(url)?.protocol ?? ""),
  "expected an http:// or https:// address",
);
const text = z.string().min(1, "must not be empty").optional();

const oauth = z
  .strictObject({
    grant: z.enum(["client_credentials", "authorization_code"]).optional(),
    clientId: text,
    clientSecret: z.string().optional(),
    issuer: z.string().and(address).optional(),
    scope: text,
    tokenFile: text,
    callbackPort: z.int().min(1).max(65_535).optional(),
  } satisfies Record<keyof OAuthOptions, z.ZodType>)
  .refine(
    ({ grant, clientId, clientSecret, issuer }) =>
      clientSecret === undefined ? grant !== "client_credentials" : clientId && issuer,
    "client credentials need clientId, clientSecret and issuer, which is the address of the authorization server",
  );

const SCHEMAS = {
  command: common.extend({
    type: z.literal("stdio").optional(),
    command: processText.min(1, "must not be empty"),
    args: z.array(processText).optional(),
    env: z.record(z.string(), processText).optional(),
    cwd: processText.optional(),
  }),
  url: common
    .extend({
      type: z.enum(["http", "sse"]).optional(),
      url: address.refine(
        (url) => !parseUrl(url)?.username && !parseUrl(url)?.password,
        'move the credentials to "headers"',
      ),
      headers: z.record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/), headerValue).optional(),
      oauth: oauth.optional(),
    })
    .refine((server) => !server.oauth || !hasAuthorizationHeader(server), {
      path: ["oauth"],
      error: 'cannot go with an Authorization in "headers"',
    }),
  client: common.extend({
    client: z.custom((client) => isFunction(Object(client).request), "expected a connected MCP client"),
  }),
};

/** Throws one line that names the server, the key and the fix. It never quotes a value. */
export function checkServers(servers: Record<string, McpServerConfig>): void {
  if (!z.record(z.string().min(1), z.unknown()).safeParse(servers).success) {
    throw new UserFixableError('Give MCP servers by name, as in { logs: { command: "npx", args: ["…"] } }.');
  }
  for (const [name, server] of Object.entries(servers)) {
    const [kind, ...others] = Object.entries(SCHEMAS).filter(([key]) => key in Object(server));
    if (!kind || others.length > 0) {
      throw new UserFixableError(`MCP server "${name}" needs exactly one of "command", "url" and "client".`);
    }
    const [, schema] = kind;
    const issue = schema.safeParse(server).error?.issues[0];
    if (!issue) continue;
    const problem =
      issue.path.length > 0
        ? `${issue.path.join(".")}: ${issue.message}`
        : `${issue.message}. It takes: ${Object.keys(schema.shape).join(", ")}`;
    throw new UserFixableError(`MCP server "${name}": ${problem}.`);
  }
}
