import { createModel } from "../../src/models/create.js";
import { startOpenAiServer } from "../support/openai-server.js";

export const KEY = "sk-live/4f9a0c1b7d2e";

/** The provider `name` with a scripted server behind it, reached as a user would: through its two variables. */
export async function connect(name, script, { settings = {}, model = "m", ...options } = {}) {
  const server = await startOpenAiServer(script, options);
  const env = { [`${name.toUpperCase()}_BASE_URL`]: server.url, [`${name.toUpperCase()}_API_KEY`]: KEY };
  return { server, model: await createModel(`${name}:${model}`, { env, providers: { [name]: settings } }) };
}

export async function streamed(model, input, options = {}) {
  const chunks = [];
  for await (const chunk of await model.stream(input, options)) chunks.push(chunk);
  return chunks.reduce((whole, chunk) => whole.concat(chunk));
}

/** Both ways to call a model. */
export const WAYS = [
  ["plain", (model, input, options = {}) => model.invoke(input, options)],
  ["streamed", streamed],
] as const;

export const failure = (status, error = {}, headers = {}) => ({
  status,
  body: { error: { message: "no", ...error } },
  headers,
});

/** A stream of exactly these chunks. */
export const events = (...chunks) => ({
  status: 200,
  headers: { "content-type": "text/event-stream" },
  body: chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join(""),
});
