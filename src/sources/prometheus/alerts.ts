import { z } from "zod";
import { formatTime, UNIT_MS } from "../../evidence/clock.js";
import type { Backend } from "../shared/backend.js";
import { excerpt, firstOf, formatTable, jsonLines } from "../shared/format.js";
import { Labels } from "../shared/metrics.js";

const MAX_ALERTS = 500;
const MAX_SILENCES = 500;

const Time = z.string().transform(Date.parse).pipe(z.number());
const Annotations = Labels.catch({});
const Ids = z.array(z.string()).catch([]);

const AlertsReply = z.object({
  data: z.object({
    alerts: z
      .array(
        z.object({
          labels: Labels,
          annotations: Annotations,
          state: z.string(),
          activeAt: Time,
          value: z.string().optional(),
        }),
      )
      // Thanos has null for none.
      .nullable(),
  }),
});

const RoutedAlertsReply = z.array(
  z.object({
    labels: Labels,
    annotations: Annotations,
    startsAt: Time,
    status: z.object({ state: z.string(), silencedBy: Ids, inhibitedBy: Ids }),
  }),
);

const Matcher = z.object({
  name: z.string(),
  value: z.string(),
  isRegex: z.boolean(),
  isEqual: z.boolean().default(true),
});

const SilencesReply = z.array(
  z.object({
    id: z.string(),
    status: z.object({ state: z.string() }),
    matchers: z.array(Matcher),
    startsAt: Time,
    endsAt: Time,
    createdBy: z.string(),
    comment: z.string(),
  }),
);

export async function listAlerts(prometheus: Backend, signal: AbortSignal): Promise<string> {
  const { data } = await prometheus.get("api/v1/alerts", {}, AlertsReply, signal);
  const alerts = (data.alerts ?? []).map(({ state, activeAt, labels, annotations, value }) => {
    return { state, since: formatTime(activeAt), labels, annotations, value };
  });
  return formatAlerts(alerts, "firing", "Query ALERTS with label filters for the rest.");
}

export async function listRoutedAlerts(alertmanager: Backend, filter: string | undefined, signal: AbortSignal) {
  const matcher = filter?.trim().replace(/^\{(.*)\}$/s, "$1") || undefined;
  const reply = await alertmanager.get("api/v2/alerts", { filter: matcher }, RoutedAlertsReply, signal);
  const alerts = reply.map(({ status: { state, silencedBy, inhibitedBy }, startsAt, labels, annotations }) => ({
    state,
    since: formatTime(startsAt),
    labels,
    annotations,
    ...(silencedBy.length > 0 && { silencedBy }),
    ...(inhibitedBy.length > 0 && { inhibited: true }),
  }));
  return formatAlerts(alerts, "active", "Narrow it with filter.");
}

/** Alerts in the state `urgent` come first, and the newest first within a state. */
function formatAlerts(alerts: { state: string; since: string }[], urgent: string, advice: string): string {
  alerts.sort((a, b) => Number(b.state === urgent) - Number(a.state === urgent) || b.since.localeCompare(a.since));
  const [shown, [note]] = firstOf(alerts, MAX_ALERTS, advice);
  return `{${note ? `"note":${JSON.stringify(note)},` : ""}"alerts":${jsonLines(shown)}}`;
}

export async function listSilences(alertmanager: Backend, signal: AbortSignal): Promise<string> {
  const reply = await alertmanager.get("api/v2/silences", {}, SilencesReply, signal);
  // A silence that has just ended explains an alert that has just begun.
  const recent = reply.filter(({ endsAt }) => endsAt > Date.now() - UNIT_MS.d);
  if (recent.length === 0) return "No silence holds now, will hold, or ended in the last day.";
  const [shown, more] = firstOf(recent, MAX_SILENCES, "Alertmanager lists the active ones first.");
  const rows = shown.map(({ id, status, matchers, startsAt, endsAt, createdBy, comment }) => [
    id,
    status.state,
    formatTime(startsAt),
    formatTime(endsAt),
    excerpt(matchers.map(formatMatcher).join(", "), 300),
    excerpt(createdBy, 60),
    excerpt(comment, 300),
  ]);
  return [formatTable(["ID", "STATE", "STARTS", "ENDS", "MATCHERS", "BY", "COMMENT"], rows), ...more].join("\n");
}

function formatMatcher({ name, value, isRegex, isEqual }: z.output<typeof Matcher>): string {
  const operator = isEqual ? (isRegex ? "=~" : "=") : isRegex ? "!~" : "!=";
  return name + operator + JSON.stringify(value);
}
