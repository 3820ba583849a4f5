import { createHash } from "node:crypto";
import { join } from "node:path";
import { z } from "zod";
import { readSecret, resolveValues, secretSchema, type ValueOrSecret, valuesSchema } from "../models/secrets.js";
import { defaultNamespace, namespacesSchema } from "../sources/kubernetes/config.js";
import type { PresetCluster } from "../sources/kubernetes/preset.js";
import {
  type AnyServer,
  checkServers,
  hasAuthorizationHeader,
  type McpServerConfig,
  type OAuthOptions,
  REREAD,
} from "../tools/mcp/config.js";
import { loginsFolder } from "./paths.js";
import type { Connection } from "./servers/imported.js";
import { metaSchema, toToolMeta } from "./servers/meta.js";
import { applyPreset, denyRulesOf, PRESETS } from "./servers/presets.js";

const names = z.array(z.string()).optional();

/** Only what the file spells differently from `connectMcp`, or a preset reads. The check of `connectMcp` covers the rest. */
export const serverSchema = z.looseObject({
  preset: z.enum(PRESETS).optional(),
  /** With the preset `kubernetes`: what the first look reads beside the alerts' namespaces. */
  namespaces: namespacesSchema.optional(),
  args: z.array(z.union([z.string(), z.number().transform(String)], "must be text")).optional(),
  cwd: z.string().optional(),
  env: valuesSchema.optional(),
  headers: valuesSchema.optional(),
  oauth: z.looseObject({ clientSecret: secretSchema.optional(), tokenFile: z.string().min(1).optional() }).optional(),
  tools: z.strictObject({ include: names, exclude: names }).optional(),
  meta: z.record(z.string(), metaSchema).optional(),
});

// A symbol, so that no config can spell it.
const IMPORTED = Symbol("imported");

export type ServerSettings = z.output<typeof serverSchema> & { [IMPORTED]?: Connection };

type Servers = Record<string, ServerSettings>;

/** The config's own servers over the imported ones. One that says where it is replaces its namesake; any other adds to it. */
export function gatherServers(own: Servers, imported: Record<string, Connection>, absolute: (path: string) => string) {
  return mapValues({ ...mapValues(imported, () => ({})), ...own }, (given: ServerSettings, name): ServerSettings => {
    const { oauth } = given;
    const server = oauth?.tokenFile ? { ...given, oauth: { ...oauth, tokenFile: absolute(oauth.tokenFile) } } : given;
    if ("url" in server) return server;
    const connection = !("command" in server) && Object.hasOwn(imported, name) && imported[name];
    const cwd = server.cwd && absolute(server.cwd);
    return connection
      ? { ...server, ...(cwd && { cwd }), [IMPORTED]: connection }
      : { ...server, cwd: cwd || absolute(".") };
  });
}

export const presetRulesOf = (servers: Servers): string[] =>
  Object.entries(servers).flatMap(([name, { preset, tools }]) => (preset ? denyRulesOf(preset, name, tools) : []));

/** The servers as `connectMcp` takes them. Secrets are read only now, so that settings can be logged. */
export function resolveServers(servers: Servers, env: NodeJS.ProcessEnv = process.env) {
  return mapValues(servers, (server, name) => {
    const resolve: Resolve = (values) =>
      resolveValues(values, (secret) => readSecret(secret, env, `MCP server "${name}"`));
    const read = () => withTokenFile(toConfig(server, server[IMPORTED]?.(env), resolve, env), env);
    const readChecked = () => {
      const config = read();
      checkServers({ [name]: config });
      return config;
    };
    return Object.defineProperty(read(), REREAD, { value: readChecked });
  });
}

/** Any server with a URL may have a login. Its file goes by the URL, so that configs share it whatever they name the server. */
function withTokenFile(server: McpServerConfig, env: NodeJS.ProcessEnv): McpServerConfig {
  if (!("url" in server) || hasAuthorizationHeader(server)) return server;
  const name = createHash("sha256").update(String(server.url)).digest("hex").slice(0, 16);
  return { ...server, oauth: { tokenFile: join(loginsFolder(env), `${name}.json`), ...server.oauth } };
}

/** The servers with the preset `kubernetes`. The context of one that runs elsewhere is not known here. */
export function clustersOf(servers: Servers, env: NodeJS.ProcessEnv = process.env): PresetCluster[] {
  const presets = Object.entries(servers).filter(([, { preset }]) => preset === "kubernetes");
  return Object.entries(resolveServers(Object.fromEntries(presets), env)).map(([server, config]) => ({
    server,
    namespaces: servers[server]?.namespaces,
    fallback: "command" in config ? defaultNamespace({}, { HOME: env.HOME, ...config.env }) : "default",
  }));
}

/** Throws what `connectMcp` would, without needing any secret to be set. */
export function checkServerSettings(servers: Servers): void {
  const blank: Resolve = (values) => mapValues(values, (value) => (typeof value === "string" ? value : ""));
  const standIn = ({ headers, oauth }: ServerSettings) =>
    headers || oauth ? { url: "https://example.com" } : { command: "-" };
  checkServers(mapValues(servers, (server) => toConfig(server, server[IMPORTED] && standIn(server), blank, {})));
}

type Resolve = (values: Record<string, ValueOrSecret>) => Record<string, string>;

function toConfig(server: ServerSettings, base: AnyServer | undefined, resolve: Resolve, variables: NodeJS.ProcessEnv) {
  const { preset, namespaces, env, headers, oauth, meta, [IMPORTED]: _, ...rest } = server;
  const config: AnyServer = {
    ...base,
    ...rest,
    // On any other server the key stays, and is refused.
    ...(namespaces && preset !== "kubernetes" && { namespaces }),
    ...(env && { env: { ...base?.env, ...resolve(env) } }),
    ...(headers && { headers: { ...base?.headers, ...resolve(headers) } }),
    ...(oauth && {
      oauth: { ...oauth, ...(oauth.clientSecret && resolve({ clientSecret: oauth.clientSecret })) } as OAuthOptions,
    }),
    ...(meta && { meta: mapValues(meta, toToolMeta) }),
  };
  return (preset ? applyPreset(preset, config, variables) : config) as McpServerConfig;
}

const mapValues = <From, To>(record: Record<string, From>, change: (value: From, key: string) => To) =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
