import { setTimeout as sleep } from "node:timers/promises";
import { tool } from "@langchain/core/tools";
import { z } from "zod";
import { createAgent, withMeta } from "../../src/index.js";
import { startOpenAiServer } from "./openai-server.js";

const anyArguments = z.looseObject({});

export const plain = (name, body, schema = anyArguments) => tool(body, { name, description: name, schema });
export const read = (name, body, schema?) => withMeta(plain(name, body, schema), { readOnly: true });
export const write = (name, body, schema?) => withMeta(plain(name, body, schema), { readOnly: false });

export const never = () => new Promise(() => {});

/** A restart tool that remembers what it restarted. */
export function restarter({ delayMs = 0 } = {}) {
  const restarted = [];
  const restart = write(
    "restart",
    async ({ container }) => {
      restarted.push(container);
      await sleep(delayMs);
      return `restarted ${container}`;
    },
    z.object({ container: z.string() }),
  );
  return { restart, restarted };
}

/** A reply of the model that makes these calls, each a name or `[name, args]`. */
export const calling = (...calls) => ({
  calls: calls.map((call) => (typeof call === "string" ? { name: call, args: {} } : { name: call[0], args: call[1] })),
});

export const resultsOf = ({ messages }) => messages.filter(({ type }) => type === "tool").map(({ text }) => text);
export const answerOf = ({ messages }) => messages.at(-1).text;

/** An agent on real `ChatOpenAI` and a scripted server. With `streamed`, it listens for events, and so streams. */
export async function agentOn(script, { server: options, streamed = true, ...params } = {}) {
  const server = await startOpenAiServer(script, options);
  const events = [];
  const agent = createAgent({
    model: server.model(),
    ...(streamed && { onEvent: (event) => events.push(event) }),
    ...params,
  });
  return {
    agent,
    server,
    events,
    eventsOf: (type) => events.filter((event) => event.type === type),
    ask: (question = "What is wrong?", config?) => agent.invoke({ messages: question }, config),
  };
}

/** Asks once, and makes sure that the provider refused no request. */
export async function runOn(script, params?) {
  const setting = await agentOn(script, params);
  const result = await setting.ask();
  if (setting.server.refusals.length > 0 && !params?.server) throw new Error(`Refused: ${setting.server.refusals}`);
  return { ...setting, result };
}
