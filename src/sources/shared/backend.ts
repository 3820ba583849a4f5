import { z } from "zod";
import { redact } from "../../evidence/redact.js";
import {
  hideSecrets,
  readSecret,
  resolveValues,
  type Secret,
  secretSchema,
  valuesSchema,
} from "../../models/secrets.js";
import { within } from "../../util/deadline.js";
import {
  causeChain,
  classifyError,
  errorOfKind,
  LlmRecoverableError,
  messageOf,
  ToolUnavailableError,
  TransientError,
  UserFixableError,
} from "../../util/errors.js";
import { parseJson } from "../../util/json.js";
import { proxiedFetch } from "../../util/proxy.js";
import { excerpt } from "./format.js";

export const timeoutSchema = z.int().min(1).max(3_600_000).optional();

/** User names and tenants are often all digits, which YAML reads as a number. */
const accountSchema = z.union([z.string().trim().min(1), z.int().transform(String)], "must be text");

export const basicAuthSchema = z.strictObject({ username: accountSchema, password: secretSchema });

const url = z
  .string()
  .trim()
  .superRefine((text, context) => {
    const url = URL.parse(text);
    if (!url || !/^https?:$/.test(url.protocol)) context.addIssue("must start with http:// or https://");
    else if (url.username || url.password) context.addIssue("cannot hold credentials. Put them in basicAuth");
    else if (/[?#]/.test(text)) context.addIssue("must be the base address, with nothing from ? or # on");
  });

/** The address of an HTTP API, and its credentials. */
export const backendSchema = z
  .strictObject({
    url,
    bearerToken: secretSchema.optional(),
    basicAuth: basicAuthSchema.optional(),
    headers: valuesSchema.optional(),
    tenant: accountSchema.optional(),
    timeoutMs: timeoutSchema,
  })
  .refine(({ bearerToken, basicAuth, headers = {} }) => {
    const header = Object.keys(headers).find((key) => key.toLowerCase() === "authorization");
    return [bearerToken, basicAuth, header].filter(Boolean).length <= 1;
  }, "must have only one of bearerToken, basicAuth and an Authorization header");

export type BackendConfig = z.output<typeof backendSchema>;

/** How one product's API differs from the usual. */
interface Dialect {
  /** The headers that carry `tenant`. Default: `X-Scope-OrgID`. */
  tenantHeaders?: readonly string[];
  /** The word before `bearerToken` in the Authorization header. Default: `Bearer`. */
  scheme?: string;
}

type Parameters = Record<string, string | number | bigint | undefined>;

export interface Backend {
  timeoutMs: number;
  get<Reply>(path: string, parameters: Parameters, shape: z.ZodType<Reply>, signal: AbortSignal): Promise<Reply>;
  /** For a search that is sent as JSON. The caller sees to it that `path` leads to nothing that writes. */
  post<Reply>(path: string, json: object, shape: z.ZodType<Reply>, signal: AbortSignal): Promise<Reply>;
}

/** HTTP 404. Unless a source expects it, it means that the url is wrong. */
class NotFoundError extends UserFixableError {}

/** The reply, or undefined for HTTP 404. */
export const ifFound = <Reply>(request: Promise<Reply>): Promise<Reply | undefined> =>
  request.catch((error) => (error instanceof NotFoundError ? undefined : Promise.reject(error)));

export class ReplyTooLargeError extends LlmRecoverableError {}

const MAX_REPLY_MIB = 16;
const Cause = z.object({ reason: z.string() }).transform(({ reason }) => reason);
/** Prometheus and Loki say what is wrong in a string, Elasticsearch in a list of causes, and Jaeger in a message. */
const ErrorReply = z.object({
  error: z.union([
    z.string(),
    z.object({ root_cause: z.tuple([Cause], z.unknown()) }).transform(({ root_cause }) => root_cause[0]),
    z.object({ message: z.string() }).transform(({ message }) => message),
  ]),
  errorType: z.string().optional(),
});

/** Reads from a JSON API. Each error's class tells who can fix it, and its message holds no secret. */
export function openBackend(product: string, config: BackendConfig, env = process.env, dialect: Dialect = {}): Backend {
  const { timeoutMs = 30_000 } = config;
  const base = new URL(config.url.replace(/\/?$/, "/"));
  const name = `${product} at ${base.origin}${base.pathname.slice(0, -1)}`;
  // Each request reads them anew. Reading them now makes a missing one stop the start.
  readCredentials(product, config, env, dialect);

  async function send(url: URL, json: object | undefined, { headers, quote }: Credentials, signal: AbortSignal) {
    const payload = json && {
      method: "POST",
      headers: { ...Object.fromEntries(headers), "content-type": "application/json" },
      body: JSON.stringify(json),
    };
    try {
      // A redirect is never followed, so the credentials go nowhere else.
      const response = await proxiedFetch(url, { headers, ...payload, signal, redirect: "manual" });
      return { response, body: await readBody(response.body, MAX_REPLY_MIB) };
    } catch (error) {
      const reason = quote(messageOf(causeChain(error).at(-1)));
      if (/certificate|SSL routines/i.test(messageOf(error))) {
        throw new UserFixableError(
          `${name} has no TLS connection that can be trusted: ${reason}. Check its url and its certificate. For a private authority, set NODE_EXTRA_CA_CERTS.`,
        );
      }
      const kind = classifyError(error) === "transient" ? "transient" : "tool_unavailable";
      throw errorOfKind(kind, `${name} cannot be reached: ${reason}.`);
    }
  }

  function refusal({ status, headers }: Response, body: string, { secrets, quote }: Credentials): Error {
    const own = ErrorReply.safeParse(parseJson(body)).data;
    const said = `HTTP ${status}${body.trim() ? `: ${quote(own?.error ?? redact(hideSecrets(body, secrets)).replace(/<\/?[a-z!][^<>]*>/gi, " "))}` : ""}`;
    if (status < 400) {
      const target = quote(headers.get("location")?.replace(/[?#].*/, "") ?? "nowhere");
      return new UserFixableError(
        `${name} redirects to ${target}, and redirects are not followed. Set its url to the final address or, if that is a login page, set bearerToken or basicAuth.`,
      );
    }
    if (/no org id|missing tenant/i.test(body))
      return new UserFixableError(`${name} needs a tenant. Set tenant in its config.`);
    if ([401, 403, 407].includes(status)) {
      return new UserFixableError(
        `${name} refused access (HTTP ${status}). Set bearerToken, basicAuth or headers in its config to credentials that may read it.`,
      );
    }
    if (status === 404) return wrongAddress("has no such API (HTTP 404)", NotFoundError);
    if (status === 405) return wrongAddress("has no such API (HTTP 405)");
    if (own?.errorType === "timeout" || [408, 499, 504].includes(status)) {
      return new TransientError(`${name} did not finish in time (${said}). Ask for less, or for a shorter time.`);
    }
    if (status === 502 || status === 503) return new ToolUnavailableError(`${name} is not available (${said}).`);
    if (status === 429 || status >= 500) return new TransientError(`${name} could not answer (${said}).`);
    if (/HTTP request (?:to an|was sent to) HTTPS/.test(body)) return wrongAddress("expects https");
    return new LlmRecoverableError(`${product} refused the query (${said}). Mend it and try again.`);
  }

  const wrongAddress = (problem: string, Kind = UserFixableError) =>
    new Kind(`${name} ${problem}. Check its url: it must be the base address, with any path prefix.`);

  async function ask<Reply>(url: URL, json: object | undefined, shape: z.ZodType<Reply>, parent: AbortSignal) {
    const timeoutError = () => new ToolUnavailableError(`${name} gave no reply in ${timeoutMs / 1000} s.`);
    const credentials = readCredentials(product, config, env, dialect);
    const { response, body } = await within({ timeoutMs, timeoutError, signal: parent }, (signal) =>
      send(url, json, credentials, signal),
    );
    if (!response.ok) throw refusal(response, body ?? "", credentials);
    if (body === undefined) {
      throw new ReplyTooLargeError(
        `The reply of ${product} is over ${MAX_REPLY_MIB} MiB. Ask for less: add filters, aggregate, or shorten the time.`,
      );
    }
    const reply = shape.safeParse(parseJson(body));
    if (!reply.success) throw wrongAddress(`does not answer as ${product} does`);
    return reply.data;
  }

  return {
    timeoutMs,
    async get(path, parameters, shape, signal) {
      const url = new URL(path, base);
      for (const [key, value] of Object.entries(parameters)) {
        if (value !== undefined) url.searchParams.set(key, String(value));
      }
      return ask(url, undefined, shape, signal);
    },
    post: async (path, json, shape, signal) => ask(new URL(path, base), json, shape, signal),
  };
}

type Credentials = ReturnType<typeof readCredentials>;

function readCredentials(product: string, config: BackendConfig, env: NodeJS.ProcessEnv, dialect: Dialect) {
  const { tenantHeaders = ["X-Scope-OrgID"], scheme = "Bearer" } = dialect;
  const { bearerToken, basicAuth, headers: given = {}, tenant } = config;
  const secrets: string[] = [];
  const read = (secret: Secret) => {
    const value = readSecret(secret, env, product);
    secrets.push(value);
    return value;
  };
  const basic = basicAuth && Buffer.from(`${basicAuth.username}:${read(basicAuth.password)}`).toString("base64");
  const headers = checkHeaders(product, {
    accept: "application/json",
    ...resolveValues(given, read),
    ...(bearerToken && { Authorization: `${scheme} ${read(bearerToken)}` }),
    ...(basic && { Authorization: `Basic ${basic}` }),
    ...(tenant && Object.fromEntries(tenantHeaders.map((header) => [header, tenant]))),
  });
  if (basic) secrets.push(basic);
  // A proxy may echo a request's headers in its error.
  return { headers, secrets, quote: (text: string) => excerpt(hideSecrets(text, secrets), 600) };
}

function checkHeaders(product: string, given: Record<string, string>): Headers {
  const headers = new Headers();
  for (const [name, value] of Object.entries(given)) {
    try {
      headers.set(name, value);
    } catch {
      // The original error is dropped, because it quotes the value.
      throw new UserFixableError(
        `The header ${JSON.stringify(name)} for ${product} holds a line break or another character that HTTP does not allow. Check its name and its value.`,
      );
    }
  }
  return headers;
}

/** The text of a reply, or undefined if it is over `maxMib` after decompression. */
export async function readBody(body: AsyncIterable<Uint8Array> | null, maxMib: number): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes > maxMib * 2 ** 20) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}
