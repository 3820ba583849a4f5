import { redact } from "../../evidence/redact.js";
import type { Mail } from "../../journal/entries.js";
import type { ThreadLog } from "../../journal/store.js";
import { alertsOf } from "../alerts/told.js";
import { othersOfIncident } from "../store/linked.js";
import { requestsOf } from "../store/locked-thread.js";
import type { Db } from "../store/tables.js";
import { type App, byId, type Context, findThread, json, PROBLEMS } from "./context.js";
import { type IncidentView, incidentSchema, type WaitingItem } from "./schemas.js";

const MAX_ALERTS = 1_000;

/** The messages that no run has read yet, in the order in which they will be. */
export async function waitingOn(db: Db, threadId: string, inbox: readonly Mail[]): Promise<WaitingItem[]> {
  const requests = (await requestsOf(db, threadId)).filter(({ takenAfter }) => takenAfter === null);
  return [
    ...inbox.flatMap((one) =>
      one.type === "steering" || one.type === "follow_up"
        ? { id: one.id, type: one.type, text: redact(one.text), by: one.by }
        : [],
    ),
    ...requests.flatMap(({ id, ask: { question: text, by } }) =>
      text ? { id, type: "follow_up" as const, text, by } : [],
    ),
  ];
}

/** What surrounds a thread's report. `db` is missing for a journal that no service has used. */
export async function incidentView(
  db: Db | undefined,
  log: ThreadLog,
  labels: Record<string, string>,
): Promise<IncidentView> {
  const { threadId } = log;
  const all = await alertsOf(db, log, labels);
  const alerts = { alerts: all.slice(0, MAX_ALERTS), alertCount: all.length };
  if (!db) return { ...alerts, linked: [], waiting: [], isCheckingRecovery: false };
  const checks = db.selectFrom("oncall_recoveries").select("due_at").where("thread_id", "=", threadId);
  return {
    ...alerts,
    linked: await othersOfIncident(db, threadId),
    waiting: await waitingOn(db, threadId, (await log.outside?.inbox()) ?? []),
    isCheckingRecovery: (await checks.where("due_at", "is not", null).execute()).length > 0,
  };
}

export function addIncident(app: App, context: Context): void {
  const { journal, store } = context;
  app.openapi(
    {
      method: "get",
      path: "/api/threads/{id}/incident",
      summary: "Read a thread's alerts, its linked threads and what waits on it, without building its report",
      request: { params: byId },
      responses: { 200: json("What surrounds the thread's report.", incidentSchema), ...PROBLEMS },
    },
    async (c) => {
      const { id, labels } = await findThread(context, c.req.valid("param").id);
      return c.json(await incidentView(store.db, await journal.peek(id), labels), 200);
    },
  );
}
