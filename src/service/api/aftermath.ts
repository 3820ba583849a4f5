import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { draftPostmortem } from "../../diagnosis/memory/postmortem.js";
import { verdictSchema } from "../../journal/aftermath.js";
import { judgeThread } from "../incidents/verdicts.js";
import { problem } from "./access.js";
import {
  type App,
  body,
  byId,
  type Context,
  findThread,
  json,
  onceOnly,
  PROBLEMS,
  text,
  threadIdSchema,
} from "./context.js";

/** How long a deletion waits for a worker to let go of a thread on which nothing runs. */
const PATIENCE = { times: 20, everyMs: 100 };

/** The routes for what follows a diagnosis. */
export function addAftermath(app: App, context: Context): void {
  const { journal } = context;

  app.openapi(
    {
      method: "post",
      path: "/api/threads/{id}/verdict",
      summary: "Say whether the first suspect was right, and what was true. It replaces any earlier verdict",
      request: {
        params: byId,
        body: body(
          z.strictObject({
            ...verdictSchema.pick({ verdict: true, suspect: true, cause: true, fix: true }).shape,
            id: onceOnly,
          }),
        ),
      },
      responses: { 200: json("The verdict that holds.", z.object({ verdict: verdictSchema })), ...PROBLEMS },
    },
    async (c) => {
      const { id } = await findThread(context, c.req.valid("param").id);
      return c.json(
        { verdict: await judgeThread(context, id, { ...c.req.valid("json"), by: c.var.caller.name }) },
        200,
      );
    },
  );

  app.openapi(
    {
      method: "get",
      path: "/api/threads/{id}/postmortem",
      summary: "Draft a postmortem from the journal",
      request: { params: byId },
      responses: { 200: text("The draft.", "text/markdown"), ...PROBLEMS },
    },
    async (c) => {
      const { id } = await findThread(context, c.req.valid("param").id);
      return c.body(await draftPostmortem(journal, id), 200, { "Content-Type": "text/markdown; charset=UTF-8" });
    },
  );

  app.openapi(
    {
      method: "delete",
      path: "/api/threads/{id}",
      summary: "Delete a thread, its evidence and all that is remembered of it",
      request: { params: byId },
      responses: { 200: json("Deleted.", threadIdSchema), ...PROBLEMS },
    },
    async (c) => {
      const { id: threadId } = c.req.valid("param");
      for (let times = 1; ; times++) {
        const { state, queued, unsettled } = await findThread(context, threadId);
        if (unsettled > 0) throw problem(409, "A write of this thread has an unknown outcome. Settle it first.");
        // An alert that waits for its diagnosis would be lost.
        const isIdle = queued === 0 && state !== "running" && state !== "waiting";
        if (!isIdle) throw problem(409, "Something runs or waits on this thread. Cancel it, or wait for its end.");
        try {
          await journal.delete(threadId);
          break;
        } catch (error) {
          if (times === PATIENCE.times) throw error;
          await sleep(PATIENCE.everyMs);
        }
      }
      context.logger.info({ threadId, by: c.var.caller.name }, "A thread was deleted.");
      return c.json({ threadId }, 200);
    },
  );
}
