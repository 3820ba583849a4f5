import type { IncomingMessage } from "node:http";
import type { MiddlewareHandler } from "hono";
import { within } from "../../util/deadline.js";
import { MB } from "../uploads/limits.js";
import { type Env, problem } from "./access.js";
import type { Share } from "./upload-budget.js";

/** A client that is cut off while it sends never reads the refusal, so up to this much is read and thrown away. */
const MAX_DISCARDED = 32 * MB;

interface Options {
  /** Gives a share of memory to a request that needs one. */
  shareOf?(headers: Headers): Share | undefined;
  /** What to say of a body past the limit. */
  refusal?: string | undefined;
}

/** Reads the whole body, for the routes behind it. */
export function limitBody(megabytes: number, { shareOf, refusal }: Options = {}): MiddlewareHandler<Env> {
  return async (c, next) => {
    const { url, method, headers, signal } = c.req.raw;
    if (method === "GET" || method === "HEAD") return next();
    const share = shareOf?.(headers);
    try {
      const body = await readBody(c.env.incoming, megabytes, share);
      if (!body) throw problem(413, refusal ?? `The body is over ${megabytes} MB. Send less at a time.`);
      c.req.raw = new Request(url, { method, headers, signal, body: body.length > 0 ? body : null });
    } catch (error) {
      c.header("Connection", "close");
      throw error;
    } finally {
      share?.release();
    }
    return next();
  };
}

/** Undefined for a body past the limit. */
async function readBody(incoming: IncomingMessage, megabytes: number, share: Share | undefined) {
  const limit = megabytes * MB;
  const declared = Number(incoming.headers["content-length"] ?? 0);
  const kept: Buffer[] = [];
  let size = 0;
  async function read(signal: AbortSignal) {
    for await (const chunk of incoming.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (signal.aborted || size > MAX_DISCARDED) break;
      if (Math.max(size, declared) > limit) continue;
      kept.push(chunk);
      share?.add(chunk.length);
    }
  }
  try {
    if (declared <= MAX_DISCARDED) await within({ signal: share?.signal }, read);
    return Math.max(size, declared) > limit ? undefined : Buffer.concat(kept);
  } finally {
    // A read that was given up waits for as long as its socket lives, and would keep the chunks.
    kept.length = 0;
  }
}

/** Without this check the body would be read as an empty one, and the error would name a field that was sent. */
export const requireJson: MiddlewareHandler = (c, next) => {
  const type = c.req.header("content-type");
  const hasBody = Number(c.req.header("content-length") ?? 0) > 0 || (type && c.req.header("transfer-encoding"));
  if (!hasBody || /^application\/json\b/i.test(type ?? "")) return next();
  throw problem(415, "Send JSON, with the header Content-Type: application/json.");
};
