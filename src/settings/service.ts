import { z } from "zod";
import { secretSchema } from "../models/secrets.js";
import { addressSchema } from "./fields.js";

const count = (least = 1) => z.int(`must be a whole number of at least ${least}`).min(least);

/** What `oncall serve` needs besides a diagnoser. */
export const serviceSchema = z.strictObject({
  host: z.string().trim().min(1).default("127.0.0.1"),
  port: count(0).max(65_535).default(8484),
  /** Where people reach the service. Links in chat start with it. */
  publicUrl: addressSchema.optional(),
  /** Names that requests may give as Host, besides that of `publicUrl`, localhost and IP addresses. */
  allowedHosts: z
    .array(
      z
        .string()
        .toLowerCase()
        .regex(/^[\w.-]+$/, "must be a host's name, with no scheme and no port"),
    )
    .default([]),
  /** The API's tokens, by the name under which the journal records their use. */
  tokens: z.record(z.string().min(1), secretSchema.extend({ role: z.enum(["viewer", "approver"]) })).default({}),
  /** Runs that may call the model at once, in one process. */
  maxRuns: count().max(64).default(4),
  /** Diagnoses that may wait to start. More are refused. */
  maxQueued: count().default(1_000),
  /** For the text of all uploaded files that the journal keeps. With 0, none are taken. */
  maxUploadedMb: count(0).default(2_000),
  maxTokensPerDay: count(0).default(10_000_000),
  maxCostUsdPerDay: z.number().nonnegative().optional(),
  /** How long to wait before each look at whether an incident is over. With none, nothing is checked. */
  recoveryWaitsMs: z.array(count().max(86_400_000)).max(20).default([60_000, 120_000, 240_000, 300_000]),
  /** How long runs may go on after SIGTERM. */
  drainMs: count(0).max(3_600_000).default(20_000),
  logLevel: z.enum(["debug", "info", "warn", "error", "silent"]).default("info"),
});

export type ServiceSettings = z.output<typeof serviceSchema>;
