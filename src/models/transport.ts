import { LONGEST_TIMER_MS } from "../util/deadline.js";
import { causeChain } from "../util/errors.js";
import { parseJson } from "../util/json.js";
import { proxiedFetch } from "../util/proxy.js";
import type { Provider } from "./provider.js";

/** What a provider says of a failure, in one shape and with no secret in it. */
interface Complaint {
  message: string;
  code: string | undefined;
  type: string | undefined;
}

const KEPT_HEADERS = ["retry-after", "retry-after-ms", "x-should-retry", "x-request-id"];
/** The failures inside a stream that a quick retry does not mend, as OpenAI, Anthropic and Bedrock name them. */
const STATUS_BY_NAME = new Map<unknown, number>([
  ...["rate_limit_exceeded", "rate_limit_error", "ThrottlingException"].map((name) => [name, 429] as const),
  ...["invalid_prompt", "invalid_request_error", "ValidationException"].map((name) => [name, 400] as const),
]);
const MAX_COMPLAINT_CHARS = 500;

/** The headers of a client that go out. Bedrock's without a key are signed, so they all do. */
const CLIENT_HEADERS = /^anthropic-(version|beta)$/;

/**
 * The `fetch` that a provider's client is given. The headers are ours, so the client never holds the key, and what it
 * finds in variables such as `OPENAI_ORGANIZATION` reaches no other provider.
 */
export function createFetch(provider: Provider): typeof fetch {
  return async (input, init) => {
    const { query, headers } = provider.target();
    const url = new URL(String(input));
    url.search = [url.search, query].flatMap((part) => part.slice(1) || []).join("&");
    const given = [...new Headers(init?.headers)].filter(
      ([name]) => provider.api === "bedrock" || CLIENT_HEADERS.test(name),
    );
    const request: RequestInit = {
      ...init,
      headers: {
        "content-type": "application/json",
        "user-agent": "oncall-harness",
        ...Object.fromEntries(given),
        ...headers,
      },
      // Following a redirect would hand secret headers to another host.
      redirect: "manual",
    };
    const response = await proxiedFetch(url, request, provider.maxSilenceMs).catch((error) => {
      // The clients replace an error that speaks of a timeout with one that does not say which.
      throw isSilence(error) ? Object.assign(new Error("no reply came"), { code: "UND_ERR_HEADERS_TIMEOUT" }) : error;
    });
    if (response.ok) return response;
    const error = readComplaint(parseBody(await response.text()), provider);
    const kept = [...response.headers].filter(([name]) => KEPT_HEADERS.includes(name));
    // OpenAI's client reads `error`, and the others `message`.
    return Response.json({ error, message: error.message }, { status: response.status, headers: kept });
  };
}

/** The fields that give one of LangChain's OpenAI models our `fetch`, and no retries or timeout of its own: `maxSilenceMs` is the only limit. */
export const clientOptions = (provider: Provider) => ({
  maxRetries: 0,
  timeout: LONGEST_TIMER_MS,
  apiKey: "set-by-fetch",
  configuration: { baseURL: provider.baseUrl, fetch: createFetch(provider), logLevel: "off" as const },
});

/** Whether a request was given up after `maxSilenceMs`. */
export const isSilence = (error: unknown): boolean =>
  causeChain(error).some(({ code }) => code === "UND_ERR_HEADERS_TIMEOUT" || code === "UND_ERR_BODY_TIMEOUT");

/** For a failure that is reported inside a 200. Routers give the real status as its code. */
export function errorInReply(body: unknown, provider: Provider): Error {
  const { message, code, type } = readComplaint({ error: body }, provider);
  const status = /^[45]\d\d$/.test(code ?? "") ? Number(code) : STATUS_BY_NAME.get(code ?? type);
  return Object.assign(new Error(message), { code, type, status });
}

export const notACompletion = () => Object.assign(new Error("200 with no reply of a model"), { status: 200 });

/** Reads an error body: OpenAI's, Gemini's array of them, a bare message, or a gateway's page. */
function readComplaint(body: unknown, provider: Provider): Complaint {
  const outer = Object([body].flat()[0]);
  const error = outer.error ?? outer;
  const { message = outer.detail ?? error, code, type, metadata } = Object(error);
  const clean = (value: unknown) =>
    provider
      .hideSecrets(typeof value === "string" || value instanceof String ? String(value) : JSON.stringify(value))
      .replace(/[\s\p{Cc}]+/gu, " ")
      .trimStart()
      .slice(0, MAX_COMPLAINT_CHARS)
      .toWellFormed()
      .trimEnd();
  return {
    // A router puts the words of the provider behind it in `metadata.raw`.
    message: [message, metadata?.raw].filter(Boolean).map(clean).join(": "),
    code: code == null ? undefined : clean(code),
    type: type == null ? undefined : clean(type),
  };
}

const parseBody = (text: string) => parseJson(text) ?? { message: /<title>([^<]{1,200})</i.exec(text)?.[1] ?? text };

/** A copy for the wire. A lone surrogate, as left by cutting text inside an emoji, makes providers refuse it all. */
export function toWellFormed<Value>(value: Value): Value {
  if (typeof value === "string") return value.toWellFormed() as Value;
  if (Array.isArray(value)) return value.map(toWellFormed) as Value;
  if (typeof value !== "object" || value === null || value instanceof Uint8Array || "toJSON" in value) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, toWellFormed(field)])) as Value;
}
