import { z } from "zod";
import { UserFixableError } from "../util/errors.js";
import { BASE_URL_RULE, type Endpoint, isAzure, isBaseUrl, REGION, resolveEndpoint } from "./endpoint.js";
import { APIS, DEFAULT_DIALECT, type Dialect, PRESET_NAMES, PRESETS, type Preset } from "./presets.js";
import {
  assertKeyIsFor,
  createKeyReader,
  findSecret,
  nameOf,
  resolveValues,
  secretSchema,
  type ValueOrSecret,
  valuesSchema,
} from "./secrets.js";
import { splitSpec } from "./spec.js";

const OWN_FIELDS = ["model", "messages", "input", "tools", "stream", "stream_options"];

const MAX_SILENCE_MS = 5 * 60_000;
/** A small model on two cores reads a dozen tokens a second, and says nothing until it has read them all. */
const LOCAL_MAX_SILENCE_MS = 30 * 60_000;

export const providerSchema = z
  .strictObject({
    baseUrl: z.string().refine(isBaseUrl, BASE_URL_RULE),
    api: z.enum(APIS),
    /** For Bedrock. */
    region: z.string().regex(REGION, "must be an AWS region, such as eu-west-1"),
    apiKey: secretSchema,
    headers: valuesSchema,
    /** In tokens. */
    contextWindow: z.int().min(1_000),
    /** Whether its models are small and slow, as on one's own machine. */
    local: z.boolean(),
    /** How long the provider may send nothing, before its reply or within it. */
    maxSilenceMs: z
      .int()
      .min(1_000)
      .max(24 * 3_600_000),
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
export interface Provider extends Endpoint {
  name: string;
  model: string;
  /** The setting that a message tells the operator to check. */
  keySetting: string;
  /** Without a key, Bedrock is reached with the AWS SDK's own credentials. */
  hasKey: boolean;
  maxSilenceMs: number;
  contextWindow: number | undefined;
  local: boolean;
  body: Record<string, unknown>;
  quotaCodes: readonly string[];
  /** Changes as the endpoint shows what it refuses. */
  dialect: Dialect;
  /** What a request needs beside its path: the query of the base URL, and the headers as they are now. */
  target(): { query: string; headers: Record<string, string> };
  hideSecrets(text: string): string;
}

/** Finds what `PROVIDER:NAME` stands for. The config wins over the environment, and that over a preset. */
export function resolveProvider(spec: string, { providers = {}, env = process.env }: ModelOptions): Provider {
  const { name, model } = parseSpec(spec, Object.keys(providers));
  const preset = PRESETS.get(name);
  const settings = providers[name] ?? {};
  const { query, ...endpoint } = resolveEndpoint(name, settings, env);
  const standing = preset?.yields && isElsewhere(preset, settings, endpoint) ? undefined : preset;
  const local = settings.local ?? standing?.local ?? false;

  const keys = createKeyReader(env, `The model ${name}:${model}`);
  const key = settings.apiKey ?? (standing && { env: standing.keyVariable ?? `${name.toUpperCase()}_API_KEY` });
  // An address from the config may need no key, or take it in `headers`.
  const isKeyOptional = !settings.apiKey && Boolean(preset?.local || settings.baseUrl || endpoint.api === "bedrock");
  const keyHeader: Record<string, ValueOrSecret> =
    endpoint.api === "anthropic" ? { "x-api-key": { ...key } } : { authorization: { ...key, prefix: "Bearer " } };
  const hasKey = () => key !== undefined && (!isKeyOptional || findSecret(key, env) !== undefined);
  const own = Object.fromEntries(
    Object.entries(settings.headers ?? {}).map(([key, value]) => [key.toLowerCase(), value]),
  );
  // Read for each request, so that a rotated key needs no restart, and now, so that a missing one shows at once.
  const readHeaders = () => {
    if (!key || !hasKey()) return resolveValues(own, keys.read);
    const { baseUrl, baseUrlSetting } = endpoint;
    if (!settings.baseUrl && !env[baseUrlSetting]?.trim()) assertKeyIsFor(baseUrl, key, baseUrlSetting, env);
    return resolveValues({ ...keyHeader, ...own }, keys.read);
  };
  readHeaders();

  return {
    name,
    model,
    ...endpoint,
    hasKey: hasKey(),
    maxSilenceMs: settings.maxSilenceMs ?? (local ? LOCAL_MAX_SILENCE_MS : MAX_SILENCE_MS),
    keySetting: key ? nameOf(key) : `providers.${name}.apiKey`,
    contextWindow:
      settings.contextWindow ?? (Number(preset?.windowVariable && env[preset.windowVariable]) || undefined),
    local,
    body: settings.body ?? {},
    quotaCodes: preset?.quotaCodes ?? ["insufficient_quota"],
    dialect: { ...DEFAULT_DIALECT, ...preset?.dialect, streamUsage: settings.streamUsage ?? true },
    target: () => ({ query, headers: readHeaders() }),
    hideSecrets: keys.hide,
  };
}

/** Whether the config's entry is a compatible endpoint that only shares the preset's name. */
function isElsewhere({ baseUrl: own, local }: Preset, { baseUrl, api }: ProviderSettings, endpoint: Endpoint): boolean {
  if (!baseUrl || api || isAzure(endpoint.baseUrl)) return false;
  return local || new URL(baseUrl).origin !== URL.parse(own ?? "")?.origin;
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
