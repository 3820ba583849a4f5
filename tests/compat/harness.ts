import { BaseMessage } from "@langchain/core/messages";
import { createAgent as createTheirs, tool } from "langchain";
import { expect } from "vitest";
import { z } from "zod";
import { createAgent as createOurs } from "../../src/index.js";
import { startOpenAiServer } from "../support/openai-server.js";

export { calling } from "../support/tools.js";
export { createOurs, createTheirs };

export const QUESTION = { messages: "Why is checkout slow?" };
export const THREAD = { configurable: { thread_id: "incident" } };

const schema = z.object({ service: z.string().default("checkout") });
export const toolOf = (name, body, fields = {}) => tool(body, { name, description: name, schema, ...fields });
export const logs = toolOf("logs", ({ service }) => `${service}: pool exhausted`);
export const restart = toolOf("restart", ({ service }) => `restarted ${service}`);
export const broken = toolOf("broken", () => Promise.reject(new Error("no such index")));

/**
 * Plays `scenario` with one `createAgent`, on a server of its own. The scenario gets `create`, which fills in the
 * model, and `note`, for what it sees on the way.
 */
export async function play(createAgent, script, scenario) {
  const server = await startOpenAiServer(script);
  const notes = [];
  const create = (params = {}) => createAgent({ model: server.model(), ...params });
  const note = (...facts) => void notes.push(normalise(facts));
  const outcome = await scenario({ create, note, server });
  return normalise({ outcome, notes, requests: server.requests, refusals: server.refusals });
}

export async function playBoth(script, scenario) {
  return { theirs: await play(createTheirs, script, scenario), ours: await play(createOurs, script, scenario) };
}

/**
 * A test that passes when both agents give the same outcome, notes and requests. So that a scenario cannot pass by
 * being broken under both, it may not throw, and a tool call in it fails only with `callsFail`.
 */
export const alike =
  (script, scenario, { callsFail = false } = {}) =>
  async () => {
    const { theirs, ours } = await playBoth(script, scenario);
    expect(ours).toEqual(theirs);
    expect(JSON.stringify(theirs).includes("<error>"), "a tool call failed").toBe(callsFail);
  };

/** The commonest scenario: one question to an agent with these parameters, which may be made from the setting. */
export const asking =
  (params, input = QUESTION, config = undefined) =>
  (setting) =>
    setting.create(typeof params === "function" ? params(setting) : params).invoke(input, config);

/** The error of something that must fail. */
export async function errorOf(work) {
  try {
    await work();
  } catch (error) {
    return error;
  }
  throw new Error("Expected a failure.");
}

/** The scenario must fail, and its outcome is the message. */
export const failing = (scenario) => async (setting) => (await errorOf(() => scenario(setting))).message;

export async function collect(stream) {
  const chunks = [];
  for await (const chunk of await stream) chunks.push(normalise(chunk));
  return chunks;
}

const ID = /(run-|chatcmpl-)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(-\d+-\d+|-(tool|out)-\w+)?|\b[0-9a-f]{32}\b/g;
/** How either agent words a failed call. */
const ERROR_TEXT = /^\[(failed|unavailable): |Please fix (your mistakes|the error)|is not a valid tool/;

/** Plain data, without what differs by chance (ids) or on purpose (error texts, the number in `extract-N`). */
function normalise(value) {
  if (typeof value === "string") {
    return ERROR_TEXT.test(value) ? "<error>" : value.replace(ID, "<id>").replace(/extract-\d+/g, "extract-N");
  }
  if (Array.isArray(value)) return value.map(normalise);
  if (value instanceof Error) return { error: normalise(value.message) };
  if (typeof value !== "object" || value === null) return typeof value === "function" ? "<function>" : value;
  const fields = BaseMessage.isInstance(value) ? fieldsOf(value) : value;
  return Object.fromEntries(Object.entries(fields).map(([key, field]) => [key, normalise(field)]));
}

function fieldsOf(message) {
  const { type, id, name, content, tool_calls, tool_call_id, status, artifact, additional_kwargs } = message;
  const hasUsage = message.usage_metadata !== undefined;
  return { type, id, name, content, tool_calls, tool_call_id, status, artifact, additional_kwargs, hasUsage };
}
