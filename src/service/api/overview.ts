import { z } from "zod";
import { decideApproval } from "../store/decisions.js";
import { problem } from "./access.js";
import { type App, body, byId, type Context, json, PROBLEMS, threadIdSchema } from "./context.js";
import { approvalSchema, callerSchema, scheduleSchema, sourceSchema } from "./schemas.js";
import { approvalItem } from "./view.js";

const sources = z.object({ sources: z.array(sourceSchema) });

/** The routes that are about no single thread. */
export function addOverview(app: App, context: Context): void {
  const { journal, schedules } = context;
  const listing = <Schema extends z.ZodType>(path: string, summary: string, schema: Schema) =>
    ({ method: "get", path, summary, responses: { 200: json(summary, schema), ...PROBLEMS } }) as const;

  app.openapi(listing("/api/me", "Whose token this is", callerSchema), (c) => c.json(c.var.caller, 200));

  app.openapi(listing("/api/sources", "How the sources, the model and the chats are", sources), async (c) =>
    c.json({ sources: await context.health.read() }, 200),
  );

  app.openapi(
    {
      method: "post",
      path: "/api/sources/check",
      summary: "Check the sources and the model now, unless that was done in the last 5 seconds",
      responses: { 200: json("How they are.", sources), ...PROBLEMS },
    },
    async (c) => c.json({ sources: await context.health.read({ isAsked: true }) }, 200),
  );

  app.openapi(
    listing("/api/approvals", "The calls that wait for approval", z.object({ approvals: z.array(approvalSchema) })),
    async (c) => c.json({ approvals: (await journal.approvals()).map(approvalItem) }, 200),
  );

  app.openapi(
    {
      method: "post",
      path: "/api/approvals/{id}",
      summary: "Approve or reject a call. The first decision holds",
      request: {
        params: byId,
        body: body(
          z.strictObject({
            decision: z.enum(["approve", "reject"]),
            message: z.string().max(2_000).optional().describe("Tells the model why it was rejected."),
          }),
        ),
      },
      responses: { 200: json("This decision holds, and the run goes on.", threadIdSchema), ...PROBLEMS },
    },
    async (c) => {
      const { decision: type, message } = c.req.valid("json");
      const outcome = await decideApproval(context, c.req.valid("param").id, { type, message }, c.var.caller.name);
      if (outcome.problem || !outcome.threadId) throw problem(outcome.threadId ? 409 : 404, outcome.problem ?? "");
      return c.json({ threadId: outcome.threadId }, 200);
    },
  );

  app.openapi(listing("/api/schedules", "The schedules", z.object({ schedules: z.array(scheduleSchema) })), async (c) =>
    c.json({ schedules: await schedules.list() }, 200),
  );

  app.openapi(
    {
      method: "post",
      path: "/api/schedules/{name}/run",
      summary: "Run a schedule now",
      request: { params: z.object({ name: z.string() }) },
      responses: { 202: json("Stored.", threadIdSchema), ...PROBLEMS },
    },
    async (c) => {
      const { name } = c.req.valid("param");
      if (!schedules.has(name)) throw problem(404, "There is no such schedule. GET /api/schedules lists them.");
      const threadId = await schedules.fire(name, c.var.caller.name);
      if (!threadId) throw problem(409, "The last run of this schedule is not over.");
      return c.json({ threadId }, 202);
    },
  );
}
