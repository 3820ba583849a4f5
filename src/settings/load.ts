import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { IgnoreRule } from "../analysis/ignore.js";
import type { Services } from "../analysis/services.js";
import { checkLimits, type Limits, type Prices } from "../governance/limits.js";
import { createPolicy, type PermissionMode, type PermissionRules } from "../governance/policy.js";
import type { ProviderSettings } from "../models/provider.js";
import { setLayers } from "../models/secret-files.js";
import type { GivenPath } from "../sources/files/schema.js";
import { type LiveConfig, liveConfigOf } from "../sources/index.js";
import { messageOf, UserFixableError } from "../util/errors.js";
import type { Notes } from "./notes.js";
import { parseConfig } from "./parse.js";
import { loginPaths, oncallHome, resolvePath } from "./paths.js";
import type { Config } from "./schema.js";
import { layersFor, secretPaths, secretsIn } from "./secrets.js";
import { importServers, isServersFile } from "./servers/imported.js";
import { checkServerSettings, gatherServers, presetRulesOf, type ServerSettings } from "./servers.js";

/** The config with the command's defaults filled in and its paths made absolute. It holds no secret. */
export interface Settings extends LiveConfig, Pick<Config, "service" | "webhooks" | "chat" | "schedules"> {
  /** The file that was read, if any. */
  file: string | undefined;
  model: string | undefined;
  providers: Record<string, ProviderSettings>;
  limits: Limits;
  prices: Prices;
  permissions: PermissionRules & { mode: PermissionMode };
  /** `resolveServers` turns these into what `connectMcp` takes. */
  mcpServers: Record<string, ServerSettings>;
  /** The paths that no source may read. */
  hidden: string[];
  runbooks: string[];
  notes: Notes;
  services?: Services | undefined;
  ignore?: IgnoreRule[] | undefined;
  sources: GivenPath[];
  /** A file, or the variable that holds a URL. */
  journal: NonNullable<Config["journal"]>;
}

interface LoadOptions {
  /** From `--config`. */
  file?: string | undefined;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

const COMMAND_LIMITS: Limits = { maxTokens: 300_000, maxDurationMs: 600_000, toolTimeoutMs: 60_000 };
const DEFAULT_FILES = ["oncall.yaml", "oncall.yml"];
const MAX_CONFIG_BYTES = 1_000_000;

/**
 * Reads `file`, else `ONCALL_CONFIG`, else `oncall.yaml` in `cwd`. With none of them, the defaults apply. From then on, a
 * secret that `env` lacks is looked for in the credentials file and the `.env` files.
 */
export function loadSettings({ file, env = process.env, cwd = process.cwd() }: LoadOptions = {}): Settings {
  const name = file ?? (env.ONCALL_CONFIG || DEFAULT_FILES.find((found) => existsSync(join(cwd, found))));
  if (name === undefined) return { file: undefined, ...withDefaults({}, cwd, env) };

  const path = resolvePath(cwd, name, env);
  const config = isServersFile(path) ? { mcpFiles: [path] } : parseConfig(readConfig(path, name), name);
  const settings = { file: path, ...withDefaults(config, dirname(path), env) };
  try {
    checkLimits(settings.limits, settings.prices);
    createPolicy(settings.permissions, env);
    checkServerSettings(settings.mcpServers);
  } catch (cause) {
    throw new UserFixableError(`${name}: ${messageOf(cause)}`, { cause });
  }
  return settings;
}

export const defaultJournal = (env: NodeJS.ProcessEnv = process.env) => join(oncallHome(env), "oncall.db");

function withDefaults(config: Config, folder: string, env: NodeJS.ProcessEnv): Omit<Settings, "file"> {
  const absolute = (path: string) => resolvePath(folder, path, env);
  setLayers(env, layersFor(folder, env));
  for (const { secret } of secretsIn(config)) secret.file &&= absolute(secret.file);
  const { journal = defaultJournal(env) } = config;
  const imported = (config.mcpFiles ?? []).map(absolute).map((path) => importServers(readConfig(path, path), path));
  const mcpServers = gatherServers(config.mcpServers ?? {}, Object.assign({}, ...imported), absolute);
  const { mode = "ask_destructive", ...rules } = config.permissions ?? {};
  const deny = [...(rules.deny ?? []), ...presetRulesOf(mcpServers)];
  return {
    model: env.ONCALL_MODEL?.trim() || config.model,
    providers: config.providers ?? {},
    limits: { ...COMMAND_LIMITS, ...config.limits },
    prices: config.prices ?? {},
    permissions: { ...rules, mode, ...(deny.length > 0 && { deny }) },
    mcpServers,
    hidden: [...loginPaths(mcpServers, env), ...secretPaths(config, env)],
    runbooks: (config.runbooks ?? []).map(absolute),
    notes: config.notes ?? {},
    services: config.services,
    ignore: config.ignore,
    sources: (config.sources ?? []).map((given) =>
      typeof given === "string" ? absolute(given) : { ...given, path: absolute(given.path) },
    ),
    journal: typeof journal === "string" ? absolute(journal) : journal,
    service: config.service,
    webhooks: config.webhooks,
    chat: config.chat,
    schedules: config.schedules,
    ...liveConfigOf(config, absolute),
  };
}

function readConfig(path: string, name: string): string {
  const refuse = (problem: string) => new UserFixableError(`The config ${name} ${problem}`);
  if (!existsSync(path)) throw refuse("does not exist. Check the path, or write one with `oncall init`.");
  const stats = statSync(path);
  if (stats.isDirectory()) throw refuse("is a folder. Name the file in it.");
  if (stats.size > MAX_CONFIG_BYTES) throw refuse("is larger than 1 MB. Check the path.");
  const text = new TextDecoder().decode(readFileSync(path));
  if (text.includes("\0")) throw refuse("is not UTF-8 text. Save it as UTF-8.");
  return text;
}
