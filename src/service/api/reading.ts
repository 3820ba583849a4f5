import { streamSSE } from "hono/streaming";
import { z } from "zod";
import { Thread } from "../../journal/thread.js";
import { messageOf } from "../../util/errors.js";
import { othersOfIncident } from "../store/linked.js";
import { problem } from "./access.js";
import type { ThreadChanges } from "./changes.js";
import { type App, byId, type Context, findThread, json, PROBLEMS, pageSize, text } from "./context.js";
import { waitingOn } from "./incident.js";
import { entrySchema, threadViewSchema } from "./schemas.js";
import { plainEntry, threadView } from "./view.js";

const seq = z.coerce.number<string>().int().min(0);

export function addReading(app: App, context: Context, changes: ThreadChanges): void {
  const { journal, store } = context;

  app.openapi(
    {
      method: "get",
      path: "/api/threads/{id}",
      summary: "Read a thread and its report",
      request: {
        params: byId,
        query: z.object({ at: z.string().optional().describe("An entry's id: the branch as it was up to there.") }),
      },
      responses: { 200: json("The thread.", threadViewSchema), ...PROBLEMS },
    },
    async (c) => {
      const item = await findThread(context, c.req.valid("param").id);
      const { at } = c.req.valid("query");
      const log = await journal.peek(item.id);
      if (at !== undefined && !log.entries.some(({ id }) => id === at))
        throw problem(404, "The thread has no such entry.");
      const messages = (await log.outside?.inbox()) ?? [];
      const waiting = await waitingOn(store.db, item.id, messages);
      const approvals = await journal.approvals({ threadId: item.id });
      const inbox = at === undefined ? messages : [];
      const view = await threadView(item, new Thread(log, at), { approvals, waiting, inbox });
      return c.json({ ...view, linked: await othersOfIncident(store.db, item.id) }, 200);
    },
  );

  app.openapi(
    {
      method: "get",
      path: "/api/threads/{id}/entries",
      summary: "Read the entries of all branches, in the order that they were written",
      request: { params: byId, query: z.object({ after: seq.default(0), limit: pageSize(1_000, 10_000) }) },
      responses: {
        200: json(
          "`next` is the `after` of the next page, or null.",
          z.object({ entries: z.array(entrySchema), next: z.number().nullable() }),
        ),
        ...PROBLEMS,
      },
    },
    async (c) => {
      const { id } = await findThread(context, c.req.valid("param").id);
      const { after, limit } = c.req.valid("query");
      const entries = await journal.read(id, { after });
      const page: z.infer<typeof entrySchema>[] = entries.slice(0, limit).map(plainEntry);
      return c.json({ entries: page, next: entries.length > limit ? after + limit : null }, 200);
    },
  );

  app.openapi(
    {
      method: "get",
      path: "/api/threads/{id}/events",
      summary: "Follow a thread",
      request: {
        params: byId,
        query: z.object({ after: seq.default(0) }),
        headers: z.object({ "last-event-id": seq.optional() }),
      },
      responses: {
        200: text("`entry` events, whose id is their `seq`, and a `thread` event at each change.", "text/event-stream"),
        ...PROBLEMS,
      },
    },
    async (c) => {
      const { id } = await findThread(context, c.req.valid("param").id);
      let after = c.req.valid("header")["last-event-id"] ?? c.req.valid("query").after;
      c.header("X-Accel-Buffering", "no");
      return streamSSE(c, async (stream) => {
        let told = "";
        try {
          for await (const _ of changes.follow(id, c.req.raw.signal)) {
            const thread = await findThread(context, id);
            for (const entry of thread.entries > after ? await journal.read(id, { after }) : []) {
              await stream.writeSSE({ event: "entry", id: String(entry.seq), data: JSON.stringify(plainEntry(entry)) });
              after = entry.seq;
            }
            const data = JSON.stringify(thread);
            await (data === told ? stream.write(":\n\n") : stream.writeSSE({ event: "thread", data }));
            told = data;
          }
        } catch (error) {
          context.logger.warn({ threadId: id }, `An event stream has ended: ${messageOf(error)}`);
        }
      });
    },
  );

  app.openapi(
    {
      method: "get",
      path: "/api/threads/{id}/evidence/{evidenceId}",
      summary: "Read a tool's whole output",
      request: { params: byId.extend({ evidenceId: z.string() }) },
      responses: { 200: text("The output.", "text/plain"), ...PROBLEMS },
    },
    async (c) => {
      const { id, evidenceId } = c.req.valid("param");
      const output = await journal.readEvidence(id, evidenceId);
      if (output === undefined) throw problem(404, "There is no such thread, or it has no evidence with this id.");
      return c.text(output, 200);
    },
  );
}
