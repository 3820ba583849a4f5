import type { OpenAPIHono } from "@hono/zod-openapi";
import { z } from "zod";
import type { DiagnoserOptions } from "../../diagnosis/options.js";
import type { Journal } from "../../journal/journal.js";
import type { AgentLogger } from "../../runtime/events.js";
import type { Outbox } from "../chat/outbox.js";
import type { Health } from "../health.js";
import type { Schedules } from "../schedules/schedules.js";
import type { Ask } from "../store/locked-thread.js";
import type { Summaries } from "../store/summaries.js";
import type { WorkStore } from "../store/work-store.js";
import { type Env, problem } from "./access.js";
import { problemSchema, type ThreadItem } from "./schemas.js";
import { threadItem } from "./view.js";

export type App = OpenAPIHono<Env>;

/** What the routes work with. */
export interface Context {
  journal: Journal;
  summaries: Summaries;
  store: WorkStore;
  outbox: Outbox;
  schedules: Schedules;
  logger: AgentLogger;
  /** Aborts once no run of this process goes on, so that the requests which wait for one end. */
  stopped: AbortSignal;
  resolveModel: DiagnoserOptions["resolveModel"];
  /** Throws for a request that could never run. */
  validate(ask: Ask): void;
  health: Health;
}

export const byId = z.object({ id: z.string() });

export const onceOnly = z
  .string()
  .min(1)
  .max(200)
  .optional()
  .describe("A second request with the same id does nothing.");

export const pageSize = (usual: number, most: number) =>
  z.coerce.number<string>().int().min(1).max(most).default(usual);

export const threadIdSchema = z.object({ threadId: z.string() });

export const body = <Schema extends z.ZodType>(schema: Schema) => ({
  required: true,
  content: { "application/json": { schema } },
});

export const json = <Schema extends z.ZodType>(description: string, schema: Schema) => ({
  description,
  content: { "application/json": { schema } },
});

export const text = (description: string, type: string) => ({
  description,
  content: { [type]: { schema: z.string() } },
});

export const PROBLEMS = {
  "4XX": json("Refused, and nothing was stored.", problemSchema),
  503: json("Overloaded or stopping, or the database is down. Try again.", problemSchema),
};

export async function findThread({ summaries }: Context, id: string): Promise<ThreadItem> {
  const summary = await summaries.thread(id);
  if (!summary) throw problem(404, "There is no such thread. GET /api/threads lists those that exist.");
  return threadItem(summary);
}
