// Stands in for a model in docs/guides/service.md, so that an approval can be tried with no API key.
// It diagnoses nothing: it asks for one harmless command, and then repeats what came of it.
//   node examples/scripted-model.js [PORT]
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

function replyTo(messages) {
  const last = messages.at(-1);
  if (last.role === "tool") {
    return { content: JSON.stringify({ answer: { text: `The command's result: ${last.content}`, evidence: [] } }) };
  }
  const call = { name: "Bash", arguments: JSON.stringify({ command: "echo rolled back payments" }) };
  return { tool_calls: [{ index: 0, id: randomUUID(), type: "function", function: call }] };
}

const server = createServer(async (request, response) => {
  const body = await json(request).catch(() => undefined);
  if (!body?.messages?.length) return response.writeHead(400).end("Send a Chat Completions request.\n");

  const message = { role: "assistant", ...replyTo(body.messages) };
  const choice = { index: 0, finish_reason: message.tool_calls ? "tool_calls" : "stop" };
  if (body.stream) {
    const chunk = JSON.stringify({ choices: [{ ...choice, delta: message }] });
    response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${chunk}\n\ndata: [DONE]\n\n`);
  } else {
    const completion = JSON.stringify({ choices: [{ ...choice, message }] });
    response.writeHead(200, { "content-type": "application/json" }).end(completion);
  }
});

server.listen(Number(process.argv[2] ?? 8485), "127.0.0.1", () => {
  console.log(`A scripted model listens on http://127.0.0.1:${server.address().port}/v1`);
});
