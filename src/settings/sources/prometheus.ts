import type { z } from "zod";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { prometheusServer } from "../../tools/servers/prometheus.js";
import { backendSchema, resolveBackend } from "./backend.js";

export const prometheusSchema = backendSchema.safeExtend({ alertmanager: backendSchema.optional() });

export function prometheusFromConfig(
  { alertmanager, ...prometheus }: z.output<typeof prometheusSchema>,
  env: NodeJS.ProcessEnv,
): BuiltInServer {
  return prometheusServer({
    ...resolveBackend("Prometheus", prometheus, env),
    alertmanager: alertmanager && resolveBackend("Alertmanager", alertmanager, env),
  });
}
