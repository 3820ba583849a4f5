import { UserFixableError } from "../util/errors.js";
import { type Api, PRESETS } from "./presets.js";

export const BASE_URL_RULE = "must be an http or https URL with no password in it, such as http://localhost:8000/v1";
export const REGION = /^[a-z]{2,4}(-[a-z]+)+-\d+$/;

const OPENAI_ADDRESS = /^https:\/\/(\w+\.)?api\.openai\.com\/v1$/;
const AZURE_ORIGIN = /^https:\/\/[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$/;

/** A config whose `body` has one of these stays on Chat Completions, since Responses would refuse it. */
const CHAT_ONLY_FIELDS = [
  ...["seed", "stop", "n", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs"],
  ...["response_format", "tool_choice", "prediction", "modalities", "audio", "web_search_options"],
];

interface Settings {
  baseUrl?: string | undefined;
  api?: Api | undefined;
  region?: string | undefined;
  body?: object | undefined;
}

/** Where a provider is, and what it speaks. */
export interface Endpoint {
  api: Api;
  /** Whether a request that Chat Completions cannot serve may go to Responses at the same address. */
  hasResponses: boolean;
  /** The address without its query, so that it is fit to show. */
  baseUrl: string;
  /** The setting that a message tells the operator to check. */
  baseUrlSetting: string;
  region: string | undefined;
}

/** The config wins over the environment, and that over a preset. */
export function resolveEndpoint(
  name: string,
  settings: Settings,
  env: NodeJS.ProcessEnv,
): Endpoint & { query: string } {
  const preset = PRESETS.get(name);
  const variables = preset && !settings.baseUrl ? (preset.urlVariables ?? [`${name.toUpperCase()}_BASE_URL`]) : [];
  const variable = variables.find((one) => env[one]?.trim());
  const baseUrlSetting = variable ?? variables[0] ?? `providers.${name}.baseUrl`;
  // A base URL in the config is an OpenAI-compatible one, whatever the provider's name, unless `api` says otherwise.
  const named = settings.api ?? (settings.baseUrl || preset?.api === "responses" ? undefined : preset?.api);
  const region = named === "bedrock" ? regionOf(name, settings, env) : undefined;

  const text =
    settings.baseUrl ?? (variable ? env[variable]?.trim() : preset?.baseUrl?.replace("{region}", `${region}`));
  if (!text && preset) {
    throw new UserFixableError(
      `The provider ${name} needs the address of your resource, such as https://NAME.openai.azure.com. Set ${baseUrlSetting} in the environment, or providers.${name}.baseUrl.`,
    );
  }
  if (!text || !isBaseUrl(text)) throw new UserFixableError(`${baseUrlSetting} ${BASE_URL_RULE}.`);
  const { origin, pathname, search: query } = new URL(text);
  let path = pathname.replace(
    named === "anthropic" ? /(\/v1(\/messages)?)?\/?$/ : /(\/chat\/completions|\/responses)?\/?$/,
    "",
  );
  // Azure's portal shows a resource's address with no path.
  if (!path && (baseUrlSetting === "AZURE_OPENAI_ENDPOINT" || isAzure(origin))) path = "/openai/v1";
  const baseUrl = origin + path;

  const isOwnAddress = OPENAI_ADDRESS.test(baseUrl) || (isAzure(origin) && path === "/openai/v1");
  const needsChat = CHAT_ONLY_FIELDS.some((field) => field in (settings.body ?? {}));
  const api = named ?? (isOwnAddress && !needsChat ? "responses" : "chat");
  return { api, hasResponses: !named && preset?.api === "responses", baseUrl, baseUrlSetting, region, query };
}

function regionOf(name: string, settings: Settings, env: NodeJS.ProcessEnv): string {
  const region = settings.region ?? (env.AWS_REGION?.trim() || env.AWS_DEFAULT_REGION?.trim());
  if (region && REGION.test(region)) return region;
  throw new UserFixableError(
    `The provider ${name} needs an AWS region, such as eu-west-1. Set AWS_REGION or providers.${name}.region.`,
  );
}

export const isAzure = (url: string): boolean => AZURE_ORIGIN.test(new URL(url).origin);

export function isBaseUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password } = new URL(text);
  return ["http:", "https:"].includes(protocol) && !username && !password;
}
