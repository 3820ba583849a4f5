import { z } from "zod";
import { resolveValues, type ValueOrSecret, valuesSchema } from "../models/secrets.js";
import { checkServers, type McpServerConfig } from "../tools/mcp/config.js";

/** Only what the file spells differently from `connectMcp`, whose own check covers the rest. */
export const serverSchema = z.looseObject({
  args: z.array(z.union([z.string(), z.number().transform(String)], "must be text")).optional(),
  cwd: z.string().optional(),
  env: valuesSchema.optional(),
  headers: valuesSchema.optional(),
});

export type ServerSettings = z.output<typeof serverSchema>;

type Resolve = (values: Record<string, ValueOrSecret>, server: string) => Record<string, string>;

/** The servers as `connectMcp` takes them. Secrets are read only now, so that settings can be logged. */
export function resolveServers(servers: Record<string, ServerSettings>, env: NodeJS.ProcessEnv = process.env) {
  return mapValues(servers, (values, server) => resolveValues(values, env, `MCP server "${server}"`));
}

/** Throws what `connectMcp` would, without needing any secret to be set. */
export function checkServerSettings(servers: Record<string, ServerSettings>): void {
  const blank = ([name, value]: [string, ValueOrSecret]) => [name, typeof value === "string" ? value : ""];
  checkServers(mapValues(servers, (values) => Object.fromEntries(Object.entries(values).map(blank))));
}

function mapValues(servers: Record<string, ServerSettings>, resolve: Resolve): Record<string, McpServerConfig> {
  return Object.fromEntries(
    Object.entries(servers).map(([name, { env, headers, ...rest }]) => [
      name,
      {
        ...rest,
        ...(env && { env: resolve(env, name) }),
        ...(headers && { headers: resolve(headers, name) }),
      } as McpServerConfig,
    ]),
  );
}
