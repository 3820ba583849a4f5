import { OpenAPIHono } from "@hono/zod-openapi";
import type { MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { z } from "zod";
import { redact } from "../../evidence/redact.js";
import { countOf, truncate } from "../../evidence/text.js";
import { DiskFullError } from "../../journal/sql/failures.js";
import type { ServiceSettings } from "../../settings/service.js";
import { IMPLEMENTATION } from "../../tools/mcp/protocol.js";
import { classifyError, messageOf } from "../../util/errors.js";
import { consoleRoutes } from "../console.js";
import { TooLargeError } from "../uploads/unpack.js";
import { type Env, identify, problem, requireOwnAddress, requireToken } from "./access.js";
import { addActing } from "./acting.js";
import { addAftermath } from "./aftermath.js";
import { limitBody, requireJson } from "./bodies.js";
import type { ThreadChanges } from "./changes.js";
import type { App, Context } from "./context.js";
import { addIncident } from "./incident.js";
import { addListing } from "./listing.js";
import { addMessages } from "./messages.js";
import { addOverview } from "./overview.js";
import { addReading } from "./reading.js";
import { UploadBudget } from "./upload-budget.js";
import { addUploads } from "./uploads.js";
import { addWebhooks, type Senders } from "./webhooks.js";

interface AppOptions extends Senders {
  settings: ServiceSettings;
  changes: ThreadChanges;
  /** Throws when the service should be sent nothing. */
  assertReady(): Promise<void>;
}

/** All routes. Middleware applies to those added after it, so the order here is the order of the checks. */
export function createApp(context: Context, options: AppOptions): App {
  const { settings, tokens, metrics, changes, assertReady } = options;
  const app = new OpenAPIHono<Env>({
    defaultHook(result) {
      const [issue] = result.success ? [] : result.error.issues;
      if (issue) throw problem(400, describeIssue(issue));
    },
  });

  app.get("/healthz", (c) => c.json({ status: "ok" }));
  app.get("/readyz", (c) =>
    assertReady().then(
      () => c.json({ status: "ok" }),
      (error) => c.json({ error: whyNotReady(error) }, 503),
    ),
  );

  app.use(requireOwnAddress(settings));
  app.route("/", consoleRoutes());

  const budget = new UploadBudget();
  const unlessKnown = (headers: Headers) =>
    typeof identify(tokens, headers) === "string" ? budget.admit() : undefined;
  app.use("/webhooks/*", limitBody(4, { shareOf: unlessKnown }));
  app.use("/chat/*", limitBody(1, { shareOf: unlessKnown }));
  addWebhooks(app, context, options);

  app.use("/metrics", requireToken(tokens));
  app.get("/metrics", async (c) => c.text(await metrics.read(), 200, { "Content-Type": metrics.contentType }));

  app.use("/api/*", keepPrivate, requireToken(tokens));
  addUploads(app, context, settings);
  app.use("/api/*", limitBody(1), requireJson);
  addListing(app, context);
  addReading(app, context, changes);
  addIncident(app, context);
  addActing(app, context);
  addAftermath(app, context);
  addOverview(app, context);
  addMessages(app, context, changes);
  app.openAPIRegistry.registerComponent("securitySchemes", "token", { type: "http", scheme: "bearer" });
  const info = { title: "oncall", version: IMPLEMENTATION.version };
  app.doc31("/api/openapi.json", { openapi: "3.1.0", info, security: [{ token: [] }] });

  app.notFound((c) => c.json({ error: "There is no such route. GET /api/openapi.json lists them." }, 404));
  app.onError((error, c) => {
    const status = statusOf(error);
    const facts = { method: c.req.method, path: truncate(c.req.path, 200), status };
    const message = truncate(redact(messageOf(error)), 500);
    if (status === 500) context.logger.error({ ...facts, stack: redact(error.stack ?? "") }, message);
    else context.logger.warn(facts, message);
    if (status === 503) c.header("Retry-After", "5");
    return c.json({ error: status === 500 ? "The service has failed at this request. See its log." : message }, status);
  });
  return app;
}

/** A text of the wrong length is a person's doing, and the console shows them this. The rest is for programmers. */
function describeIssue(issue: z.core.$ZodIssue): string {
  const field = issue.path.join(".");
  if (issue.code === "too_big" && issue.origin === "string") {
    return `The ${field} is over ${countOf(Number(issue.maximum), "character")}. Shorten it.`;
  }
  if (issue.code === "too_small" && issue.origin === "string") return `The ${field} is empty.`;
  return `${field || "The request"}: ${issue.message}.`;
}

/** Anyone may ask, so the answer names no path and no host. */
const whyNotReady = (error: unknown) =>
  error instanceof DiskFullError
    ? "The journal cannot be written: the disk is full. Free some space."
    : "The service is stopping, or its database does not answer.";

function statusOf(error: Error): ContentfulStatusCode {
  if (error instanceof HTTPException) return error.status;
  if (error instanceof TooLargeError) return 413;
  const kind = classifyError(error);
  if (kind === "transient" || kind === "tool_unavailable") return 503;
  // With a cause it is the system's trouble, such as a full disk, and not the request's.
  return kind === "user_fixable" ? (error.cause ? 503 : 400) : 500;
}

/** Evidence is text from logs, and no browser may take it for a page. */
const keepPrivate: MiddlewareHandler = (c, next) => {
  c.header("Cache-Control", "no-store");
  c.header("X-Content-Type-Options", "nosniff");
  return next();
};
