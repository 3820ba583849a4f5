import { onTestFinished } from "vitest";
import { createModel } from "../../../src/models/create.js";
import type { ProviderSettings } from "../../../src/models/provider.js";
import { anthropic } from "./anthropic.js";
import { bedrock } from "./bedrock.js";
import { gemini } from "./gemini.js";
import { responses } from "./responses.js";
import { type Protocol, type Step, serve } from "./server.js";

export const KEY = "sk-live/4f9a0c1b7d2e";

interface Row {
  protocol: Protocol<never>;
  model: string;
  variables: [url: string, key: string];
  path?: string;
  settings?: ProviderSettings;
}

export const PROVIDERS = {
  openai: {
    protocol: responses,
    model: "gpt-6",
    variables: ["OPENAI_BASE_URL", "OPENAI_API_KEY"],
    path: "/v1",
    settings: { api: "responses" },
  },
  azure: {
    protocol: responses,
    model: "my-deployment",
    variables: ["AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"],
    settings: { api: "responses" },
  },
  anthropic: { protocol: anthropic, model: "claude-opus-5", variables: ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"] },
  gemini: {
    protocol: gemini,
    model: "gemini-3-pro",
    variables: ["GEMINI_BASE_URL", "GEMINI_API_KEY"],
    path: "/v1beta/openai/",
  },
  bedrock: {
    protocol: bedrock,
    model: "eu.anthropic.claude-opus-5-v1:0",
    variables: ["BEDROCK_BASE_URL", "AWS_BEARER_TOKEN_BEDROCK"],
    settings: { region: "eu-west-1" },
  },
} as Record<string, Row>;

interface Options {
  model?: string;
  settings?: ProviderSettings;
  env?: NodeJS.ProcessEnv;
  window?: number;
}

/** The preset `name` with its stand-in behind it, reached as a user would: through its variables. */
export async function connect(name: string, script: readonly Step[], options: Options = {}) {
  const { protocol, model, variables, path = "", settings } = PROVIDERS[name] as Row;
  const server = await serve(protocol, script, options);
  onTestFinished(() => server.close());
  const env = { [variables[0]]: server.url + path, [variables[1]]: KEY, ...options.env };
  const providers = { [name]: { ...settings, ...options.settings } };
  const create = () => createModel(`${name}:${options.model ?? model}`, { env, providers });
  /** The body of a request as text, by default of the last. */
  const sent = (index = -1) => JSON.stringify(server.requests.at(index)?.body);
  return { server, env, sent, create, model: await create() };
}
