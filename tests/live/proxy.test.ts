import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { WebSocketServer } from "ws";
import { scratchFolder } from "../support/cli.js";
import { startProxy } from "../support/proxy.js";
import { createAuthority } from "./support/certificates.js";

// A process of its own, because Node reads NODE_EXTRA_CA_CERTS at its start, and has no global dispatcher until first use.
const PROGRAM = `
import { once } from "node:events";
import Ws from "ws";
import { proxiedFetch } from "./dist/util/proxy.js";
import { proxiedAgent, proxiedDispatcher } from "./dist/util/tunnel.js";
const [, host] = process.argv;
const failed = () => "failed";
const fetched = await proxiedFetch("https://" + host).then((response) => response.text(), failed);
const ws = await once(new Ws("wss://" + host, { agent: proxiedAgent("https:") }), "message").then(([data]) => String(data), failed);
const { Agent, WebSocket, getGlobalDispatcher } = await import("undici");
const socket = new WebSocket("wss://" + host, { dispatcher: await proxiedDispatcher(AbortSignal.timeout(60000)) });
const undici = await new Promise((done) => Object.assign(socket, { onmessage: ({ data }) => done(data), onerror: () => done("failed") }));
console.log(JSON.stringify({ replies: [fetched, ws, undici], isGlobalOurs: getGlobalDispatcher() instanceof Agent }));
process.exit();`;

it("takes TLS and both kinds of WebSocket through a tunnel, and still checks the certificate", async () => {
  const authority = createAuthority(scratchFolder());
  const { cert, key } = authority.issue("server", 30);
  const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (_, response) =>
    response.end("hi"),
  );
  new WebSocketServer({ server }).on("connection", (socket) => socket.on("error", () => {}).send("hi"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  const proxy = await startProxy({ login: "me:word" });
  const run = async (env) => {
    const args = ["--input-type=module", "-e", PROGRAM, host];
    return JSON.parse((await promisify(execFile)(process.execPath, args, { env })).stdout);
  };
  const behindProxy = { HTTPS_PROXY: `http://me:word@${proxy.host}`, NO_PROXY: "other.test" };
  const trusting = { NODE_EXTRA_CA_CERTS: authority.root };

  expect(await run({ ...behindProxy, ...trusting })).toEqual({ replies: ["hi", "hi", "hi"], isGlobalOurs: false });
  expect((await run(trusting)).replies).toEqual(["hi", "hi", "hi"]);
  expect(proxy.seen).toEqual(Array(3).fill(`CONNECT ${host}`));
  expect((await run(behindProxy)).replies).toEqual(["failed", "failed", "failed"]);
});
