import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createServer, get, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";

type Log = (level: "INFO" | "WARN" | "ERROR", message: string) => void;

export interface Service {
  url: string;
  log: Log;
  stop(): Promise<void>;
}

/** An HTTP server on loopback that logs each request to `logFile`. When `handle` throws, it answers 500. */
export async function startService(logFile: string, handle: (request: IncomingMessage) => unknown): Promise<Service> {
  const log: Log = (level, message) => appendFileSync(logFile, `${new Date().toISOString()} ${level} ${message}\n`);
  const server = createServer(async (request, response) => {
    const startedAt = Date.now();
    try {
      await handle(request);
      log("INFO", `${request.method} ${request.url} 200 in ${Date.now() - startedAt}ms`);
    } catch (error) {
      log("ERROR", (error as Error).message);
      response.statusCode = 500;
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  log("INFO", `listening on ${host}`);
  return { url: `http://${host}`, log, stop: () => new Promise((resolve) => server.close(() => resolve())) };
}

/** Resolves with the status of the reply. */
export async function call(url: string): Promise<number | undefined> {
  const [response] = (await once(get(url, { agent: false }), "response")) as [IncomingMessage];
  return response.resume().statusCode;
}
