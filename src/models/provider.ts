import { z } from "zod";
import { UserFixableError } from "../util/errors.js";
import { DEFAULT_DIALECT, type Dialect, PRESET_NAMES, PRESETS } from "./presets.js";
import {
  assertKeyIsFor,
  createKeyReader,
  findSecret,
  nameOf,
  resolveValues,
  secretSchema,
  valuesSchema,
} from "./secrets.js";
import { splitSpec } from "./spec.js";

const BASE_URL_RULE = "must be an http or https URL with no password in it, such as http://localhost:8000/v1";
const OWN_FIELDS = ["model", "messages", "tools", "stream", "stream_options"];

export const providerSchema = z
  .strictObject({
    baseUrl: z.string().refine(isBaseUrl, BASE_URL_RULE),
    apiKey: secretSchema,
    headers: valuesSchema,
    /** In tokens. */
    contextWindow: z.int().min(1_000),
    /** Whether its models are small and slow, as on one's own machine. */
    local: z.boolean(),
    /** Whether to ask for usage at the end of a stream. */
    streamUsage: z.boolean(),
    /** Further fields for every request, such as `temperature`. */
    body: z
      .record(z.string(), z.unknown())
      .refine((body) => !OWN_FIELDS.some((field) => field in body), `cannot set ${OWN_FIELDS.join(", ")}`),
  })
  .partial();

export type ProviderSettings = z.infer<typeof providerSchema>;

export interface ModelOptions {
  /** Further providers, and changes to the presets. */
  providers?: Record<string, ProviderSettings> | undefined;
  env?: NodeJS.ProcessEnv | undefined;
}

/** One model at one endpoint. Its secrets live in closures, so printing or serialising it shows none. */
export interface Provider {
  name: string;
  model: string;
  /** Without its query, so that it is fit to show. */
  baseUrl: string;
  /** The settings that a message tells the operator to check. */
  baseUrlSetting: string;
  keySetting: string;
  contextWindow: number | undefined;
  local: boolean;
  body: Record<string, unknown>;
  quotaCodes: readonly string[];
  /** Changes as the endpoint shows what it refuses. */
  dialect: Dialect;
  target(): { url: string; headers: Record<string, string> };
  hideSecrets(text: string): string;
}

/** Finds what `PROVIDER:NAME` stands for. The config wins over the environment, and that over a preset. */
export function resolveProvider(spec: string, { providers = {}, env = process.env }: ModelOptions): Provider {
  const { name, model } = parseSpec(spec, Object.keys(providers));
  const preset = PRESETS.get(name);
  const settings = providers[name] ?? {};
  const prefix = name.toUpperCase();

  const baseUrlSetting = preset && !settings.baseUrl ? `${prefix}_BASE_URL` : `providers.${name}.baseUrl`;
  const url = parseBaseUrl(
    settings.baseUrl ?? (preset && (env[baseUrlSetting]?.trim() || preset.baseUrl)),
    baseUrlSetting,
  );
  const baseUrl = url.origin + url.pathname.replace(/(\/chat\/completions)?\/?$/, "");

  const keys = createKeyReader(env, `The model ${name}:${model}`);
  const key = settings.apiKey ?? (preset && { env: `${prefix}_API_KEY` });
  const own = Object.fromEntries(
    Object.entries(settings.headers ?? {}).map(([key, value]) => [key.toLowerCase(), value]),
  );
  // Read for each request, so that a rotated key needs no restart, and now, so that a missing one shows at once.
  const readHeaders = () => {
    const keyless = !key || (preset?.local && !settings.apiKey && !findSecret(key, env));
    if (!keyless && !settings.baseUrl && !env[baseUrlSetting]?.trim())
      assertKeyIsFor(baseUrl, key, baseUrlSetting, env);
    return resolveValues({ ...(!keyless && { authorization: { ...key, prefix: "Bearer " } }), ...own }, keys.read);
  };
  readHeaders();

  return {
    name,
    model,
    baseUrl,
    baseUrlSetting,
    keySetting: key ? nameOf(key) : `providers.${name}.apiKey`,
    contextWindow:
      settings.contextWindow ?? (Number(preset?.windowVariable && env[preset.windowVariable]) || undefined),
    local: settings.local ?? preset?.local ?? false,
    body: settings.body ?? {},
    quotaCodes: preset?.quotaCodes ?? ["insufficient_quota"],
    dialect: { ...DEFAULT_DIALECT, ...preset?.dialect, streamUsage: settings.streamUsage ?? true },
    target: () => ({ url: `${baseUrl}/chat/completions${url.search}`, headers: readHeaders() }),
    hideSecrets: keys.hide,
  };
}

function parseSpec(spec: string, configured: readonly string[]): { name: string; model: string } {
  const names = [...new Set([...PRESET_NAMES, ...configured])];
  const { provider: given, model } = splitSpec(spec);
  if (!model) {
    throw new UserFixableError(`Write the model "${spec}" as PROVIDER:NAME. The providers are: ${names.join(", ")}.`);
  }
  const name = names.find((known) => known.toLowerCase() === given.toLowerCase());
  if (name) return { name, model };
  throw new UserFixableError(
    `Unknown provider "${given}". Use one of ${names.join(", ")}, or give its baseUrl under providers in the config.`,
  );
}

function parseBaseUrl(text: string | undefined, setting: string): URL {
  if (!text || !isBaseUrl(text)) throw new UserFixableError(`${setting} ${BASE_URL_RULE}.`);
  return new URL(text);
}

function isBaseUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password } = new URL(text);
  return ["http:", "https:"].includes(protocol) && !username && !password;
}
