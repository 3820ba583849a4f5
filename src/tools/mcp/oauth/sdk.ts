import { within } from "../../../util/deadline.js";
import { causeChain, messageOf, ToolUnavailableError, UserFixableError } from "../../../util/errors.js";
import { proxiedFetch } from "../../../util/proxy.js";

const TIMEOUT_MS = 15_000;
const SHOWN_CHARS = 300;

/** The SDK would write its warnings to the console. Each of them is followed by an error that says the same. */
export const QUIET = { warn() {} };

/** A `fetch` with a deadline, for the authorization server, which gets none of the MCP server's headers. */
export const fetchInTime = (url: string | URL, init?: RequestInit): Promise<Response> =>
  within({ timeoutMs: TIMEOUT_MS, timeoutError: () => new Error(`no answer in ${TIMEOUT_MS / 1000} s`) }, (signal) =>
    proxiedFetch(url, { ...init, signal }).then(async (response) => {
      const body = await response.text();
      return new Response(body || null, response);
    }),
  ).catch((error) => {
    // It must be a TypeError, or the SDK's discovery would take it for a server that has no metadata.
    throw new TypeError(`cannot reach ${new URL(url).origin}: ${messageOf(error.cause ?? error)}`);
  });

/** An authorization server that is down is an outage. Anything else is a refusal, which `fix` mends. */
export function explainOAuthError(error: unknown, fix: string): Error {
  const { code, kind } = causeChain(error)[0] ?? {};
  if (kind) return error as Error;
  const text = messageOf(error).replace(/\s+/g, " ").slice(0, SHOWN_CHARS).toWellFormed().replace(/\.$/, "");
  if (error instanceof TypeError || code === "server_error" || code === "temporarily_unavailable") {
    return new ToolUnavailableError(`its authorization server failed (${text})`);
  }
  return new UserFixableError(
    `OAuth failed (${typeof code === "string" && code !== text ? `${code}: ` : ""}${text}); ${fix}`,
  );
}
