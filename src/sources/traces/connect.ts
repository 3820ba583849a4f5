import { unique } from "../../util/collections.js";
import { classifyError, UserFixableError } from "../../util/errors.js";
import { type BackendConfig, openBackend } from "../shared/backend.js";
import type { TimeRange } from "../shared/times.js";
import { jaegerV1, jaegerV3 } from "./jaeger.js";
import type { TraceStore } from "./store.js";
import { tempoStore } from "./tempo.js";

/** Finds out which API the server has, by asking each for its services. The one that answered last is asked first. */
export function connectToStore(config: BackendConfig, env: NodeJS.ProcessEnv) {
  const backend = openBackend("Jaeger or Tempo", config, env, { tenantHeaders: ["X-Scope-OrgID", "x-tenant"] });
  // A Jaeger that has both APIs may have an early form of v3.
  let stores = [jaegerV1(backend), jaegerV3(backend), tempoStore(backend)];

  return async (range: TimeRange, signal: AbortSignal): Promise<{ store: TraceStore; services: string[] }> => {
    let refusal: unknown;
    for (const store of stores) {
      try {
        const services = await store.services(range, signal);
        if (!services) continue;
        stores = unique([store, ...stores]);
        return { store, services: services.sort() };
      } catch (error) {
        // To a path that they lack, Jaeger answers with its page and gateways with any refusal. An outage ends the search.
        if (!["user_fixable", "llm_recoverable"].includes(classifyError(error))) throw error;
        refusal ??= error;
      }
    }
    const fix = "Check traces.url: it must be the base address, often with port 16686 for Jaeger and 3200 for Tempo.";
    throw refusal ?? new UserFixableError(`${config.url} has neither Jaeger's API nor Tempo's (HTTP 404). ${fix}`);
  };
}
