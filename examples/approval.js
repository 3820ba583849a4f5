// A write waits for a person. The run is suspended on its thread, so the answer could as well come from a web page.
//   OPENAI_API_KEY=… node examples/approval.js
import { createInterface } from "node:readline/promises";
import { tool } from "@langchain/core/tools";
import { Command, MemorySaver } from "@langchain/langgraph";
import { createAgent, withMeta } from "oncall-harness";
import { z } from "zod";

// Put your own restart here: this one changes nothing.
const restart = tool(({ service }) => `Restarted ${service}.`, {
  name: "restart",
  description: "Restarts a service.",
  schema: z.object({ service: z.string() }),
});

const agent = createAgent({
  model: `openai:${process.env.OPENAI_MODEL ?? "gpt-4o-mini"}`,
  tools: [withMeta(restart, { readOnly: false })],
  permissions: { mode: "ask_destructive", deny: ["restart(service=*-db)"] },
  checkpointer: new MemorySaver(),
});

const thread = { configurable: { thread_id: "incident-1" } };
let result = await agent.invoke({ messages: "checkout hangs. Restart it." }, thread);

while (result.__interrupt__) {
  const [{ id, value }] = result.__interrupt__;
  const [{ name, args }] = value.actionRequests;
  const type = (await confirm(`Run ${name} ${JSON.stringify(args)}?`)) ? "approve" : "reject";
  result = await agent.invoke(new Command({ resume: { [id]: { decisions: [{ type }] } } }), thread);
}
console.log(result.messages.at(-1).text);

async function confirm(question) {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const answer = await terminal.question(`${question} [y/N] `);
  terminal.close();
  return answer.trim().toLowerCase() === "y";
}
