import { z } from "zod";
import { type Alert, parseAlerts } from "../../diagnosis/alert.js";
import { UserFixableError } from "../../util/errors.js";
import { fingerprint } from "../signatures.js";
import { type AlertGroup, type Delivery, type Reading, readJson, refuse } from "./delivery.js";
import { sortedLabels } from "./told.js";

const texts = z.record(z.string(), z.string());

const bodySchema = z.object({
  groupKey: z.string().nullish(),
  externalURL: z.string().nullish(),
  orgId: z.number().nullish(),
  groupLabels: texts.nullish(),
  truncatedAlerts: z.int().min(0).nullish(),
  alerts: z.array(
    z.object({
      status: z.string().nullish(),
      labels: texts,
      annotations: texts.nullish(),
      startsAt: z.string().nullish(),
      generatorURL: z.unknown().optional(),
      values: z.unknown().optional(),
    }),
  ),
});

const EXPECTED = {
  alertmanager: "the body of an Alertmanager webhook",
  grafana: "the default body of a Grafana webhook, with no custom payload",
};

/** Grafana sends Alertmanager's body with a few more fields. */
export function readAlertmanager({ body, origin }: Delivery, sender: keyof typeof EXPECTED): Reading {
  return readJson(body, bodySchema, EXPECTED[sender], (sent) => {
    if (sent.alerts.length === 0) return { type: "ignored", reason: "The group holds no alerts." };
    if (sender === "grafana" && sent.alerts.every(isGrafanaTest)) {
      return { type: "ignored", reason: "Grafana's test notification has arrived. It starts no diagnosis." };
    }
    try {
      return { type: "group", group: { ...groupOf(sender, sent, parseAlerts(JSON.stringify(sent.alerts))), origin } };
    } catch (error) {
      if (error instanceof UserFixableError) return refuse(400, error.message);
      throw error;
    }
  });
}

/** The Test button of a contact point sends these labels, with a new group key at each click. */
const isGrafanaTest = ({ labels }: Pick<Alert, "labels">) =>
  labels.alertname === "TestAlert" && labels.instance === "Grafana";

function groupOf(sender: keyof typeof EXPECTED, sent: z.output<typeof bodySchema>, alerts: Alert[]): AlertGroup {
  const { alertname, ...scope } = sent.groupLabels ?? {};
  const names = alertname || [...new Set(alerts.map(({ name }) => name))].slice(0, 3).join(", ");
  const labels = Object.entries(scope).map(([name, value]) => `${name}=${value}`);
  return {
    sender,
    // A body written by hand, to try the service out, often has no key.
    key: `${sender}:${fingerprint(sent.orgId, sent.groupKey || sent.groupLabels || alerts[0]?.labels)}`,
    address: fingerprint(sent.externalURL).slice(0, 12),
    title: labels.length > 0 ? `${names} (${labels.join(", ")})` : names,
    alerts: alerts.map((alert) => {
      const sorted = sortedLabels(alert);
      return { identity: fingerprint(sorted), episode: fingerprint(sorted, alert.startsAt), alert };
    }),
    truncated: sent.truncatedAlerts ?? 0,
  };
}
