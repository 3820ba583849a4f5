import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export const sse = (response, message, id?) => {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  const data = message ? JSON.stringify({ jsonrpc: "2.0", ...message }) : "";
  response.write(`${id ? `id: ${id}\nretry: 10\n` : ""}data: ${data}\n\n`);
};

/** A Streamable HTTP server with one tool, `work`. `intercept` may answer any request itself, by returning true. */
export async function startHttpServer(intercept = (_exchange): unknown => false) {
  const state = { sessions: new Set(), requests: [], ran: 0, tools: ["work"] };
  const server = createServer(async (request, response) => {
    const message = request.method === "POST" ? await json(request) : {};
    const exchange = { request, response, message, verb: request.method, isCall: message.method === "tools/call" };
    state.requests.push(exchange);
    if ((await intercept(exchange)) === true) return;
    const reply = (result, headers = {}) =>
      response
        .writeHead(200, { "content-type": "application/json", ...headers })
        .end(JSON.stringify({ jsonrpc: "2.0", id: message.id, result }));

    if (message.method === "initialize") {
      const id = randomUUID();
      state.sessions.add(id);
      const serverInfo = { name: "t", version: "1" };
      const { protocolVersion } = message.params;
      reply({ protocolVersion, capabilities: { tools: {} }, serverInfo }, { "mcp-session-id": id });
    } else if (!state.sessions.has(request.headers["mcp-session-id"])) response.writeHead(404).end("<h1>Gone</h1>");
    else if (request.method === "GET") response.writeHead(405).end();
    else if (message.method === "tools/list") reply({ tools: state.tools.map((name) => ({ name })) });
    else if (exchange.isCall) reply({ content: [{ type: "text", text: `run ${++state.ran}` }] });
    else response.writeHead(202).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  };
  onTestFinished(stop);
  return Object.assign(state, {
    url: `http://127.0.0.1:${server.address().port}/mcp`,
    calls: () => state.requests.filter(({ isCall }) => isCall),
    stop,
  });
}
