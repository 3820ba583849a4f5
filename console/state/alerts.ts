import { listSome } from "../../src/evidence/text.js";
import { withServices } from "../../src/journal/services.js";
import type { IncidentView } from "../../src/service/api/schemas.js";

export type ShownAlert = IncidentView["alerts"][number];

/** The labels that several alerts all have, and those that each has besides. An alert's name is shown apart. */
export function splitLabels(alerts: readonly ShownAlert[]) {
  const pairsOf = ({ name, labels }: ShownAlert) =>
    Object.entries(labels).filter(([key, value]) => key !== "alertname" || value !== name);
  const [first, second] = alerts;
  const shared =
    first && second ? pairsOf(first).filter(([key, value]) => alerts.every(({ labels }) => labels[key] === value)) : [];
  const keys = new Set(shared.map(([key]) => key));
  return { shared, ownOf: (alert: ShownAlert) => pairsOf(alert).filter(([key]) => !keys.has(key)) };
}

const MAX_NAMED = 3;

/** The first few services that the alerts name, in an order that stays when one resolves. */
export function spellServices(alerts: readonly ShownAlert[]): string | undefined {
  const names = withServices(undefined, alerts)?.split(",");
  return names && listSome(names.sort(), MAX_NAMED);
}
