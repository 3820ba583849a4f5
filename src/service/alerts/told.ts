import { z } from "zod";
import type { Alert } from "../../diagnosis/alert.js";
import { alertsIn, readAlertLine } from "../../diagnosis/alert-lines.js";
import { maskData } from "../../diagnosis/mask.js";
import { truncate } from "../../evidence/text.js";
import type { Entry } from "../../journal/entries.js";
import type { ThreadLog } from "../../journal/store.js";
import { fingerprint } from "../signatures.js";
import { ALERT_ID, requestsOf } from "../store/locked-thread.js";
import type { Db } from "../store/tables.js";
import { fires } from "./episodes.js";
import { episodesOf } from "./stored.js";

/** How many alerts a message spells out. */
export const MAX_NAMED = 10;
const MAX_LINE_CHARS = 800;

/** A line of JSON for each alert, for a run that is under way. */
export function listAlerts(alerts: readonly Alert[]): string[] {
  const lines = maskData(alerts.slice(0, MAX_NAMED)).map(
    (alert) => `- ${truncate(JSON.stringify(alert), MAX_LINE_CHARS)}`,
  );
  return alerts.length > MAX_NAMED ? [...lines, `and ${alerts.length - MAX_NAMED} more`] : lines;
}

const texts = z.record(z.string(), z.string());

export const alertSchema = z.object({
  name: z.string(),
  status: z.enum(["firing", "pending", "resolved"]),
  suppressed: z.boolean().optional(),
  labels: texts,
  annotations: texts.default({}),
  startsAt: z.string().optional(),
  expression: z.string().optional(),
}) satisfies z.ZodType<Alert>;

/** Reads `listAlerts` back, since an alert that joined a run is stored nowhere else. */
function listedIn(entry: Entry): Alert[] {
  if (entry.type !== "steered" || !entry.id.startsWith(ALERT_ID)) return [];
  const lines = entry.messages?.at(-1)?.text.match(/(?<=^- )[^\n]*/gm) ?? [];
  return lines.flatMap((json) => alertSchema.safeParse(readAlertLine(json)).data ?? []);
}

/** What a sender calls one alert, whenever it fires. */
export const sortedLabels = ({ labels }: Alert) => Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1));

/** Each alert of the thread with these labels once, with its present status. Those that fire come first. */
export async function alertsOf(db: Db | undefined, { threadId, entries }: ThreadLog, labels: Record<string, string>) {
  const told = entries.flatMap((entry) => [...alertsIn([entry]), ...listedIn(entry)]);
  const isFiring = new Map<string | undefined, boolean>();
  if (db) {
    told.push(...(await requestsOf(db, threadId)).flatMap(({ ask }) => ask.alerts ?? []));
    for (const episode of await episodesOf(db, threadId)) {
      isFiring.set(episode.identity, isFiring.get(episode.identity) || fires(episode));
    }
  }
  const latest = new Map(told.map((alert) => [fingerprint(sortedLabels(alert)), alert]));
  const isOver = ({ status }: Alert) => Number(status === "resolved");
  return [...latest]
    .map(([identity, alert]): Alert => {
      const firing = labels.alert !== "resolved" && isFiring.get(identity);
      return firing === undefined ? alert : { ...alert, status: firing ? "firing" : "resolved" };
    })
    .sort((a, b) => isOver(a) - isOver(b));
}
