import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const HEAD = { created: 0, model: "bench" };
const usage = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 };

/** A Chat Completions server that answers a question with `count` calls, one every `gapMs`, and their results with "done". */
export async function serveCalls(count: number, gapMs: number) {
  const calls = Array.from({ length: count }, (_, index) => ({
    index,
    id: `call_${index}`,
    type: "function",
    function: { name: "read", arguments: `{"n":${index}}` },
  }));

  async function stream(response: ServerResponse, id: string, calling: boolean) {
    const send = (delta: object, finish_reason: string | null = null) =>
      response.write(
        `data: ${JSON.stringify({ ...HEAD, id, choices: [{ index: 0, delta, finish_reason }], ...(finish_reason && { usage }) })}\n\n`,
      );
    response.writeHead(200, { "content-type": "text/event-stream" });
    send({ role: "assistant", content: calling ? "" : "done" });
    for (const call of calling ? calls : []) {
      await sleep(gapMs);
      send({ tool_calls: [call] });
    }
    send({}, calling ? "tool_calls" : "stop");
    response.end("data: [DONE]\n\n");
  }

  const server = createServer(async (request, response) => {
    const body = (await json(request)) as { messages: unknown[]; stream?: boolean };
    const [id, calling] = [crypto.randomUUID(), body.messages.length === 1];
    if (body.stream) return stream(response, id, calling);
    const message = { role: "assistant", ...(calling ? { content: null, tool_calls: calls } : { content: "done" }) };
    const choices = [{ index: 0, message, finish_reason: calling ? "tool_calls" : "stop" }];
    response
      .writeHead(200, { "content-type": "application/json" })
      .end(JSON.stringify({ ...HEAD, id, choices, usage }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, close: () => server.close() };
}
