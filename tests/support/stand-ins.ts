import { once } from "node:events";
import { createServer } from "node:http";
import { connect, createServer as createTcpServer } from "node:net";
import { onTestFinished } from "vitest";

/** An HTTP server on loopback for the length of the test. What `answer` returns is sent as JSON. */
export async function standIn(answer) {
  const requests = [];
  const server = createServer((request, response) => {
    const { pathname: path, searchParams } = new URL(request.url, "http://stand-in");
    const asked = { path, query: Object.fromEntries(searchParams), headers: request.headers, method: request.method };
    requests.push(asked);
    const reply = answer(asked, response);
    if (reply !== undefined && reply !== response) response.end(JSON.stringify(reply));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  onTestFinished(close);
  const { port } = server.address();
  return { url: `http://127.0.0.1:${port}`, port, requests, close };
}

/** A server of the test that has just gone, so its port refuses connections. */
export async function deadServer() {
  const server = createTcpServer((socket) => socket.resume());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  // An open connection keeps the system from giving the port to another test's server.
  const holder = connect(port, "127.0.0.1");
  onTestFinished(() => void holder.end());
  await once(server, "connection");
  server.close();
  return { url: `http://127.0.0.1:${port}`, port };
}

export const success = (data, more = {}) => ({ status: "success", data, ...more });

/** Loki as its HTTP API is documented. Each entry is `[nanoseconds, labels, line, metadata?]`. Of a query, only a filter on the line is evaluated. */
export const lokiWith = (entries, { maxEntries = 5_000 } = {}) =>
  standIn(({ path, query, headers }, response) => {
    const time = (text) => BigInt(text) * (text.length <= 10 ? 1_000_000_000n : 1n);
    const inside = entries.filter(([at]) => at >= time(query.start) && at < time(query.end));
    if (path.endsWith("/labels")) {
      const names = [...new Set(inside.flatMap(([, labels]) => Object.keys(labels)))];
      return names.length > 0 ? success(names) : { status: "success" };
    }
    const limit = Number(query.limit ?? 100);
    if (limit > maxEntries) {
      const text = `max entries limit per query exceeded, limit > max_entries_limit_per_query (${limit} > ${maxEntries})`;
      return response.writeHead(400).end(text);
    }
    const [, operator, words] = /\} ([|!]~) "\(\?i\)(.*?)"/.exec(query.query) ?? [];
    const matching = inside.filter(([, , line]) => !words || new RegExp(words, "i").test(line) === (operator === "|~"));
    const ordered = matching.toSorted(([a], [b]) => Number(a - b));
    const streams = new Map();
    const isCategorized = headers["x-loki-response-encoding-flags"] === "categorize-labels";
    const page = (query.direction === "forward" ? ordered : ordered.reverse()).slice(0, limit);
    for (const [at, labels, line, structuredMetadata] of page) {
      const stream = isCategorized ? labels : { ...labels, ...structuredMetadata };
      const key = JSON.stringify(stream);
      if (!streams.has(key)) streams.set(key, { stream, values: [] });
      streams.get(key).values.push([String(at), line, ...(isCategorized ? [{ structuredMetadata }] : [])]);
    }
    return success({ resultType: "streams", result: [...streams.values()] });
  });

export const secondsAgo = (seconds) => BigInt(Date.now() - seconds * 1000) * 1_000_000n;
