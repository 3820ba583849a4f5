import { fieldsOf } from "../util/collections.js";

export type AlertStatus = "firing" | "pending" | "resolved";

/** What Alertmanager, Grafana and Prometheus say of an alert, each under its own names. Values are not yet checked. */
interface AlertFields {
  name: string | undefined;
  /** The status in the sender's own word. */
  state: unknown;
  /** Undefined for a `state` that no sender uses. */
  status: AlertStatus | undefined;
  /** It fires, but is silenced or inhibited, so it does not say what an incident is about. */
  isSuppressed: boolean;
  labels: unknown;
  annotations: unknown;
  startsAt: unknown;
}

const STATUSES = new Map<string, AlertStatus>([
  ...["firing", "alerting", "active", "suppressed", "unprocessed", "recovering", "nodata", "error"].map(
    (state) => [state, "firing"] as const,
  ),
  ...["resolved", "ok", "normal", "inactive"].map((state) => [state, "resolved"] as const),
  ["pending", "pending"],
]);

export function readAlertFields(alert: Record<string, unknown>): AlertFields {
  const { labels, annotations } = alert;
  const state = fieldsOf(alert.status).state ?? alert.status ?? alert.state ?? "firing";
  // Grafana adds the reason, as in "Normal (NoData)".
  const [word = ""] = typeof state === "string" ? state.trim().toLowerCase().split(" ") : [];
  const { alertname } = fieldsOf(labels);
  return {
    name: (typeof alertname !== "object" && String(alertname ?? "")) || undefined,
    state,
    status: STATUSES.get(word),
    isSuppressed: word === "suppressed",
    labels,
    annotations,
    startsAt: alert.startsAt ?? alert.activeAt,
  };
}
