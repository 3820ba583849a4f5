import { z } from "zod";
import { type Alert, parseAlerts } from "../../diagnosis/alert.js";
import { UserFixableError } from "../../errors.js";
import { fingerprint } from "../signatures.js";
import { type AlertGroup, type Delivery, type Reading, readJson, refuse } from "./delivery.js";

const texts = z.record(z.string(), z.string());

const bodySchema = z.object({
  groupKey: z.string().nullish(),
  orgId: z.number().nullish(),
  groupLabels: texts.nullish(),
  truncatedAlerts: z.int().min(0).nullish(),
  alerts: z.array(
    z.object({
      status: z.string().nullish(),
      labels: texts,
      annotations: texts.nullish(),
      startsAt: z.string().nullish(),
    }),
  ),
});

const EXPECTED = {
  alertmanager: "the body of an Alertmanager webhook",
  grafana: "the default body of a Grafana webhook, with no custom payload",
};

/** Grafana sends Alertmanager's body with a few more fields. */
export function readAlertmanager({ body }: Delivery, sender: keyof typeof EXPECTED): Reading {
  return readJson(body, bodySchema, EXPECTED[sender], (sent) => {
    if (sent.alerts.length === 0) return { type: "ignored", reason: "The group holds no alerts." };
    try {
      return { type: "group", group: groupOf(sender, sent, parseAlerts(JSON.stringify(sent.alerts))) };
    } catch (error) {
      if (error instanceof UserFixableError) return refuse(400, error.message);
      throw error;
    }
  });
}

function groupOf(sender: keyof typeof EXPECTED, sent: z.output<typeof bodySchema>, alerts: Alert[]): AlertGroup {
  const truncated = sent.truncatedAlerts ?? 0;
  const { alertname, ...scope } = sent.groupLabels ?? {};
  const names = alertname || [...new Set(alerts.map(({ name }) => name))].slice(0, 3).join(", ");
  const labels = Object.entries(scope).map(([name, value]) => `${name}=${value}`);
  return {
    sender,
    // A body written by hand, to try the service out, often has no key.
    key: `${sender}:${fingerprint(sent.orgId, sent.groupKey || sent.groupLabels || alerts[0]?.labels)}`,
    title: labels.length > 0 ? `${names} (${labels.join(", ")})` : names,
    // The sender works out its own status after the cut, so it may say "resolved" while the rest still fire.
    status: truncated === 0 && alerts.every(({ status }) => status === "resolved") ? "resolved" : "firing",
    alerts: alerts.map((alert) => ({ episode: episodeOf(alert), alert })),
    truncated,
  };
}

/** An alert's labels are its identity. */
const episodeOf = ({ labels, startsAt }: Alert) =>
  fingerprint(
    Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1)),
    startsAt,
  );
