import { z } from "@hono/zod-openapi";
import { CAUSE_KINDS } from "../../analysis/anomaly.js";
import type { Report } from "../../diagnosis/report/report.js";
import { recoverySchema, verdictSchema } from "../../journal/aftermath.js";
import { STANDING_NAMES } from "../../journal/standing.js";
import { THREAD_STATES } from "../../journal/summary.js";
import { alertSchema } from "../alerts/told.js";

const time = z.number().describe("Milliseconds since 1970.");
const json = z.record(z.string(), z.unknown());
const status = z.enum(["findings", "clear", "inconclusive"]);
const standing = z
  .enum(STANDING_NAMES)
  .describe("Its state, stop reason and status in one word, as people are shown it.");

export const problemSchema = z.object({ error: z.string() }).openapi("Problem");

export const callerSchema = z.object({ name: z.string(), role: z.enum(["viewer", "approver"]) }).openapi("Caller");

const usageSchema = z
  .object({
    inputTokens: z.number(),
    outputTokens: z.number(),
    totalTokens: z.number(),
    estimated: z.boolean(),
    costUsd: z.number().optional(),
  })
  .openapi("Usage");

const quoteSchema = z.object({
  evidenceId: z.string(),
  source: z.string(),
  line: z.number(),
  text: z.string(),
  verified: z.boolean(),
  derived: z.boolean().optional().describe("Code computed the text from the evidence at that place."),
  ofAlert: z.boolean().optional().describe("It quotes an alert, and so supports no claim."),
});

const unsupported = z.boolean().optional().describe("A model said it, and no quote bears on it.");

const claimSchema = z
  .object({
    name: z.string(),
    why: z.string(),
    evidence: z.array(quoteSchema),
    cause: z.object({ kind: z.enum(CAUSE_KINDS), detail: z.string(), unsupported }).optional(),
    confidence: z.enum(["high", "medium", "low"]).optional(),
    chain: z.array(z.string()).optional().describe("From this entity to the symptom."),
  })
  .openapi("Claim");

const changeSchema = z.object({
  at: z.string(),
  entity: z.string().optional(),
  summary: z.string(),
  diff: z.string().optional(),
  unsupported,
  evidence: z.array(quoteSchema),
});

const reportSchema = z
  .object({
    version: z.literal(1),
    threadId: z.string(),
    status,
    basis: z.enum(["model", "checks"]),
    window: z.object({ since: z.string(), until: z.string() }).optional(),
    summary: z.string(),
    answer: z
      .object({ text: z.string(), evidence: z.array(quoteSchema) })
      .optional()
      .describe("For a question that is no incident. Its text is Markdown from a model."),
    suspects: z.array(claimSchema),
    onset: z.string().optional(),
    changes: z.array(changeSchema),
    alsoWrong: z.array(claimSchema),
    ruledOut: z.array(claimSchema),
    seenBefore: z
      .array(
        z.object({
          threadId: z.string(),
          at: z.string(),
          suspect: z.string(),
          cause: z.string(),
          fix: z.string().optional(),
          verdict: z.enum(["right", "wrong", "none"]),
          refuted: z.object({ suspect: z.string(), cause: z.string() }).optional(),
        }),
      )
      .describe(
        "Earlier incidents with the same evidence. Suspect, cause and fix are empty unless a person gave them.",
      ),
    nextSteps: z.array(z.string()),
    actions: z.array(
      z.object({
        tool: z.string(),
        args: z.unknown(),
        status: z.enum(["proposed", "done", "denied", "failed", "unknown"]),
        approval: z.enum(["rejected", "expired", "withdrawn"]).optional().describe("Why it was denied."),
        reason: z.string().optional(),
        writeId: z.string().optional().describe("Of a write whose outcome is or was unknown."),
        settled: z.object({ by: z.string().optional() }).optional().describe("A person has said how it ended."),
      }),
    ),
    blindSpots: z.array(z.object({ source: z.string(), reason: z.string() })),
    stopReason: z.string(),
    usage: usageSchema,
  })
  .openapi("Report") satisfies z.ZodType<Omit<Report, "usage">>;

export const threadSchema = z
  .object({
    id: z.string(),
    title: z.string(),
    state: z.enum(THREAD_STATES),
    stopReason: z.string().optional(),
    standing,
    services: z.array(z.string()).describe("Those that its alerts name, its first suspect, and that of its verdict."),
    source: z.string().optional().describe("Who began it: alert, chat, schedule, api, upload, or a command."),
    status: status.optional().describe("Of its last report."),
    suspect: z.string().optional().describe("The first suspect of its last report."),
    alert: z.enum(["firing", "resolved"]).optional(),
    queued: z.number().describe("How many questions and messages wait for a run."),
    unsettled: z.number().describe("How many of its writes wait for a person to say whether they took effect."),
    verdict: verdictSchema.optional().describe("The latest word of a person on its diagnosis."),
    recovery: recoverySchema.optional().describe("The latest check of whether its incident is over."),
    usage: usageSchema,
    labels: z.record(z.string(), z.string()),
    entries: z.number().describe("The sequence number of its last entry."),
    createdAt: time,
    updatedAt: time,
  })
  .openapi("Thread");

export const filtersSchema = z
  .object({ services: z.array(z.string()), sources: z.array(z.string()) })
  .openapi("Filters");

export const approvalSchema = z
  .object({
    id: z.string(),
    threadId: z.string(),
    tool: z.string(),
    args: json.describe("Exactly what the tool will act on."),
    reason: z.string(),
    requestedAt: time,
    expiresAt: time,
  })
  .openapi("Approval");

const waitingSchema = z.object({
  id: z.string(),
  type: z.enum(["steering", "follow_up"]),
  text: z.string(),
  by: z.string().optional(),
});

const linkedSchema = z
  .array(z.object({ id: z.string(), title: z.string(), isFiring: z.boolean(), isLead: z.boolean() }))
  .describe("The other threads with the same cause and onset. The lead is the one that told chat of it.");

export const incidentSchema = z
  .object({
    alerts: z.array(alertSchema).describe("Up to 1,000, each with its present status. Those that fire come first."),
    alertCount: z.number(),
    linked: linkedSchema,
    waiting: z.array(waitingSchema),
    isCheckingRecovery: z.boolean().describe("A check of whether it has recovered has begun, and has no outcome yet."),
  })
  .openapi("Incident");

export const threadViewSchema = z
  .object({
    thread: threadSchema,
    report: reportSchema.optional().describe("Of the last run on the branch. Missing until one has begun."),
    limits: z.record(z.string(), z.number()).describe("The finite limits of that run."),
    approvals: z.array(approvalSchema),
    waiting: z.array(waitingSchema),
    unsettled: z.array(z.object({ id: z.string(), tool: z.string(), args: json, at: time })),
    linked: linkedSchema.optional(),
  })
  .openapi("ThreadView");

export const entrySchema = z
  .object({ seq: z.number(), id: z.string(), parentId: z.string().optional(), at: time, type: z.string() })
  .openapi("Entry", { description: "An entry of the journal. Its other fields depend on its type." });

export const scheduleSchema = z
  .object({
    name: z.string(),
    cron: z.string(),
    timezone: z.string(),
    next: time.optional(),
    last: z
      .object({
        threadId: z.string(),
        at: time,
        standing,
        status: status.optional().describe("Missing while it runs."),
        changed: z.boolean().optional(),
      })
      .optional(),
  })
  .openapi("Schedule");

export const sourceSchema = z
  .object({
    name: z.string(),
    kind: z.enum(["source", "model", "chat"]),
    status: z.enum(["ok", "warn", "down", "unknown"]),
    detail: z.string(),
    checkedAt: time,
  })
  .openapi("Source");

export type Caller = z.infer<typeof callerSchema>;
export type ThreadItem = z.infer<typeof threadSchema>;
export type FilterChoices = z.infer<typeof filtersSchema>;
export type ApprovalItem = z.infer<typeof approvalSchema>;
export type WaitingItem = z.infer<typeof waitingSchema>;
export type IncidentView = z.infer<typeof incidentSchema>;
export type ThreadView = Omit<z.infer<typeof threadViewSchema>, "report"> & { report?: Report | undefined };
export type ScheduleItem = z.infer<typeof scheduleSchema>;
export type SourceItem = z.infer<typeof sourceSchema>;
