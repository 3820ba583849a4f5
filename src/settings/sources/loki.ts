import type { z } from "zod";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { lokiServer } from "../../tools/servers/loki.js";
import { backendSchema, resolveBackend } from "./backend.js";

export const lokiSchema = backendSchema;

export function lokiFromConfig(
  config: z.output<typeof lokiSchema>,
  env: NodeJS.ProcessEnv = process.env,
): BuiltInServer {
  return lokiServer(resolveBackend("Loki", config, env));
}
