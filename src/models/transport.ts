import { proxiedFetch } from "../util/proxy.js";
import type { Provider } from "./provider.js";

/** What a provider says of a failure, in one shape and with no secret in it. */
interface Complaint {
  message: string;
  code: string | undefined;
  type: string | undefined;
}

const KEPT_HEADERS = ["retry-after", "retry-after-ms", "x-should-retry", "x-request-id"];
const MAX_COMPLAINT_CHARS = 500;

/**
 * The `fetch` that the OpenAI client is given. The headers are ours alone, so the client never holds the key, and what
 * it finds in `OPENAI_*` variables reaches no other provider.
 */
export function createFetch(provider: Provider): typeof fetch {
  return async (_url, init) => {
    const { url, headers } = provider.target();
    const response = await proxiedFetch(url, {
      ...init,
      headers: { "content-type": "application/json", "user-agent": "oncall-harness", ...headers },
      // Following a redirect would hand secret headers to another host.
      redirect: "manual",
    });
    if (response.ok) return response;
    const error = readComplaint(parseBody(await response.text()), provider);
    const kept = [...response.headers].filter(([name]) => KEPT_HEADERS.includes(name));
    return Response.json({ error }, { status: response.status, headers: kept });
  };
}

/** Reads an error body: OpenAI's, Gemini's array of them, a bare message, or a gateway's page. */
export function readComplaint(body: unknown, provider: Provider): Complaint {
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

function parseBody(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return { message: /<title>([^<]{1,200})</i.exec(text)?.[1] ?? text };
  }
}

/** JSON for the wire. A lone surrogate, as left by cutting text inside an emoji, makes providers refuse it all. */
export function toWellFormed<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value, (_key, item) => (typeof item === "string" ? item.toWellFormed() : item)));
}
