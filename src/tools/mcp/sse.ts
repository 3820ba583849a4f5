import { SSEClientTransport, SseError } from "@modelcontextprotocol/sdk/client/sse.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { HttpServer } from "./config.js";

/** The transport from before Streamable HTTP, which many `mcpServers` files still name. */
export function sseTransport({ url, headers }: HttpServer, onLost: (reason: string) => void): Transport {
  const transport = new SSEClientTransport(new URL(url), { requestInit: { headers } });
  // By itself it would open a new stream, whose session nobody has set up, and leave open requests waiting.
  transport.onerror = (error) => {
    if (!(error instanceof SseError)) return;
    onLost(`its event stream failed (${error.code ? `HTTP ${error.code}` : "no connection"})`);
    void transport.close();
  };
  return transport;
}
