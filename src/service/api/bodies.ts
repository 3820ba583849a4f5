import type { MiddlewareHandler } from "hono";
import { problem } from "./access.js";

const MB = 1_000_000;
/** A client that is cut off while it sends never reads the refusal, so up to this much is read and thrown away. */
const MAX_DISCARDED = 32 * MB;

export function limitBody(megabytes: number): MiddlewareHandler {
  const limit = megabytes * MB;
  return async (c, next) => {
    const declared = Number(c.req.header("content-length") ?? 0);
    if (declared <= limit && !c.req.header("transfer-encoding")) return next();

    const kept: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of (declared <= MAX_DISCARDED && c.req.raw.body?.values({ preventCancel: true })) || []) {
      size += chunk.length;
      if (size <= limit) kept.push(chunk);
      if (size > MAX_DISCARDED) break;
    }
    if (Math.max(size, declared) > limit) {
      c.header("Connection", "close");
      throw problem(413, `The body is over ${megabytes} MB. Send less at a time.`);
    }
    const { url, method, headers, signal } = c.req.raw;
    if (size > 0) c.req.raw = new Request(url, { method, headers, signal, body: Buffer.concat(kept) });
    return next();
  };
}

/** Else the body would be read as an empty one, and the error would name a field that was sent. */
export const requireJson: MiddlewareHandler = (c, next) => {
  const type = c.req.header("content-type");
  const hasBody = Number(c.req.header("content-length") ?? 0) > 0 || (type && c.req.header("transfer-encoding"));
  if (!hasBody || /^application\/json\b/i.test(type ?? "")) return next();
  throw problem(415, "Send JSON, with the header Content-Type: application/json.");
};
