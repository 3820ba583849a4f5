import { backendSchema } from "../shared/backend.js";

export const prometheusSchema = backendSchema.safeExtend({
  /** Alertmanager gets none of Prometheus' credentials. */
  alertmanager: backendSchema.optional(),
});

export const MAX_ABOUT_CHARS = 1_000;
