import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import type { Dispatcher } from "undici";
import { failureThrough, hostOf, loadUndici, loginOf, proxyFor } from "./proxy.js";

// For SDKs that open their own connections, such as WebSockets. Each connection follows the proxy variables for its own host.

const TIMEOUT_MS = 15_000;

/** For `node:http`, and so for axios and ws. `protocol` is that of the addresses that it will be used for. */
export function proxiedAgent(protocol: string): http.Agent {
  const agent = protocol === "http:" ? new http.Agent() : new https.Agent();
  agent.createConnection = ({ host, port }, done) => {
    const url = new URL(`${protocol}//${isIP(host ?? "") === 6 ? `[${host}]` : host}:${port}`);
    openSocket(url).then(
      (socket) => done?.(null, socket),
      (error) => done?.(error, undefined as never),
    );
    return undefined;
  };
  return agent;
}

/** For undici's WebSocket, which cannot close a socket whose peer has stalled. `signal` does. */
export async function proxiedDispatcher(signal: AbortSignal): Promise<Dispatcher> {
  const { Agent } = await loadUndici();
  return new Agent({
    connect({ protocol, host }, done) {
      openSocket(new URL(`${protocol}//${host}`)).then(
        (socket) => {
          done(null, socket);
          if (signal.aborted) socket.destroy();
          else signal.addEventListener("abort", () => socket.destroy());
        },
        (error) => done(error, null),
      );
    },
  });
}

async function openSocket(url: URL): Promise<Socket> {
  const isSecure = url.protocol === "https:";
  const [host, port] = [hostOf(url), Number(url.port) || (isSecure ? 443 : 80)];
  const proxy = proxyFor(url);
  const socket = await (proxy
    ? openTunnel(proxy, `${url.hostname}:${port}`)
    : opened(connectTcp({ host, port }), "connect"));
  if (!isSecure) return socket;
  return opened(connectTls({ socket, host, ...(!isIP(host) && { servername: host }) }), "secureConnect");
}

async function opened(socket: Socket, event: string): Promise<Socket> {
  const timer = setTimeout(() => socket.destroy(new Error("connecting timed out")), TIMEOUT_MS);
  await once(socket, event).finally(() => clearTimeout(timer));
  return socket;
}

async function openTunnel(proxy: URL, address: string): Promise<Socket> {
  const { Client } = await loadUndici();
  const client = new Client(proxy.origin, { headersTimeout: TIMEOUT_MS });
  try {
    const headers = { host: address, ...loginOf(proxy) };
    const { statusCode, socket } = await client.connect({ path: address, headers });
    if (statusCode === 200) return socket as Socket;
    socket.on("error", () => {}).destroy();
    throw new Error(`it answered HTTP ${statusCode}`);
  } catch (error) {
    throw failureThrough(proxy, error);
  } finally {
    await client.close();
  }
}
