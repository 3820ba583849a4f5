import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { onTestFinished, vi } from "vitest";

/** Sets exactly these proxy variables for the length of the test. */
export function setProxyVariables(values: Record<string, string>) {
  for (const name of ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].flatMap((name) => [name, name.toLowerCase()]))
    vi.stubEnv(name, values[name]);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** A forward proxy that reaches only loopback. `seen` has the method and the target of all that it let through. */
export async function startProxy({ login }: { login?: string } = {}) {
  const seen: string[] = [];
  const sockets = new Set();
  const admits = ({ headers }) => !login || headers["proxy-authorization"] === `Basic ${btoa(login)}`;
  const server = createServer((asked, response) => {
    if (!admits(asked)) return response.writeHead(407).end();
    seen.push(`${asked.method} ${asked.url}`);
    const { port, pathname, search } = new URL(asked.url);
    const { "proxy-authorization": _, ...headers } = asked.headers;
    const onward = request(
      { host: "127.0.0.1", port, path: pathname + search, method: asked.method, headers },
      (reply) => {
        response.writeHead(reply.statusCode, reply.headers).flushHeaders();
        reply.pipe(response);
      },
    );
    asked.pipe(onward.on("error", () => response.destroy()));
    response.on("close", () => onward.destroy());
  });
  server.on("connect", (asked, client) => {
    if (!admits(asked)) return client.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
    seen.push(`CONNECT ${asked.url}`);
    const onward = connect(Number(asked.url.split(":").at(-1)), "127.0.0.1", () => {
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client.pipe(onward).pipe(client);
    });
    for (const socket of [client, onward]) sockets.add(socket.on("error", () => client.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => {
    for (const socket of sockets) socket.destroy();
    return new Promise((resolve) => server.close(resolve).closeAllConnections());
  };
  onTestFinished(close);
  const host = `127.0.0.1:${server.address().port}`;
  return { host, url: `http://${host}`, seen, close };
}
