import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { IMPLEMENTATION } from "../../tools/mcp/protocol.js";
import { excerpt } from "../shared/format.js";
import { elapsed, type Verdict } from "./network.js";

interface Request {
  method: "GET" | "HEAD";
  /** Throws for an address that checks may not go to. */
  admit(url: URL): void;
  signal: AbortSignal;
  /** Gets a line for each redirect, so that a later failure still shows the way there. */
  trail: string[];
}

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
const BODY = { readChars: 8_000, shownChars: 600, waitMs: 1_000 };
const SHOWN_HEADERS = ["server", "content-type", "retry-after"];

export async function checkHttp(first: URL, request: Request): Promise<Verdict> {
  const start = performance.now();
  let url = first;
  for (let redirects = 0; ; redirects++) {
    const response = await send(url, request);
    const { statusCode = 0, statusMessage = "", headers } = response;
    const status = `${statusCode} ${excerpt(statusMessage, 60)}`.trim();
    const timed = `${status} in ${elapsed(start)}`;
    if (!REDIRECTS.includes(statusCode) || !headers.location) {
      request.trail.push(...(await describeContent(response)));
      // A 404 or a 401 is as likely the check's own fault as the server's.
      return { outcome: statusCode >= 500 ? "failed" : statusCode >= 300 ? "answered" : "passed", detail: timed };
    }

    response.destroy();
    if (redirects === MAX_REDIRECTS) return { outcome: "failed", detail: `more than ${MAX_REDIRECTS} redirects` };
    const next = URL.parse(headers.location, url.href);
    if (!next) return { outcome: "failed", detail: `${timed}, redirecting to something that is no URL` };
    // A query often holds a token, as on the way to a login page.
    const target = excerpt(`${next.protocol}//${next.host}${next.pathname}`, 300);
    const obstacle = findObstacle(next, request);
    if (obstacle)
      return {
        outcome: "answered",
        detail: `${timed}, redirecting to ${target}, which was not followed because ${obstacle}`,
      };
    request.trail.push(`Redirected by ${status} to ${target}`);
    url = next;
  }
}

function findObstacle(url: URL, { admit }: Request): string | undefined {
  if (!/^https?:$/.test(url.protocol)) return "it is not HTTP";
  if (url.username || url.password) return "it holds credentials";
  try {
    admit(url);
    return undefined;
  } catch {
    return "the config does not list it";
  }
}

/** Uses `node:http`, because fetch refuses some ports, and its pool would hide a server that takes no new connection. */
function send(url: URL, { method, signal }: Request): Promise<IncomingMessage> {
  const headers = { accept: "*/*", "user-agent": `${IMPLEMENTATION.name}/${IMPLEMENTATION.version}` };
  return new Promise((resolve, reject) => {
    const client = url.protocol === "https:" ? https : http;
    client.request(url, { method, headers, signal, agent: false }, resolve).on("error", reject).end();
  });
}

async function describeContent(response: IncomingMessage): Promise<string[]> {
  let body = "";
  let remark = "";
  // The status is the result, so a body that never ends must not turn it into a timeout.
  const timer = setTimeout(() => response.destroy(), BODY.waitMs);
  try {
    for await (const chunk of response.setEncoding("utf8")) {
      body += chunk;
      if (body.length > BODY.readChars) break;
    }
  } catch {
    remark = " (incomplete)";
  } finally {
    clearTimeout(timer);
  }
  const headers = SHOWN_HEADERS.flatMap((name) => (response.headers[name] ? `${name}: ${response.headers[name]}` : []));
  const text = body.includes("\0") ? "not text" : excerpt(body, BODY.shownChars);
  return [
    ...(headers.length > 0 ? [`Headers: ${excerpt(headers.join("; "), 300)}`] : []),
    ...(text || remark ? [`Body${remark}: ${text}`] : []),
  ];
}
