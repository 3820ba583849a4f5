// A LangChain program in which only the import of createAgent has changed.
//   OPENAI_API_KEY=… node examples/migration.js
import { ChatOpenAI } from "@langchain/openai";
import { modelRetryMiddleware, tool } from "langchain";
import { createAgent } from "oncall-harness";
import { z } from "zod";

const percentFailing = { checkout: 12, cart: 0, payments: 31 };

const errorRate = tool(({ service }) => `${service}: ${percentFailing[service]}% of requests fail`, {
  name: "error_rate",
  description: "The share of a service's requests that failed in the last five minutes.",
  schema: z.object({ service: z.enum(Object.keys(percentFailing)) }),
});

const agent = createAgent({
  model: new ChatOpenAI({ model: process.env.OPENAI_MODEL ?? "gpt-4o-mini" }),
  systemPrompt: "You help an on-call engineer. checkout calls cart and payments.",
  tools: [errorRate],
  middleware: [modelRetryMiddleware({ maxRetries: 2 })],
});

const { messages, run } = await agent.invoke({ messages: [{ role: "user", content: "Why is checkout failing?" }] });

console.log(messages.at(-1).text);
// `run` is the one addition to LangChain's result.
console.log(`${run.stopReason} after ${run.steps} steps and ${run.usage.totalTokens} tokens`);
