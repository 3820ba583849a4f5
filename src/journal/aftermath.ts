import { z } from "zod";
import { UserFixableError } from "../util/errors.js";

const MAX_VERDICT_CHARS = 2_000;

const said = z
  .string()
  .trim()
  .min(1, "it is empty")
  .max(MAX_VERDICT_CHARS, `it is over ${MAX_VERDICT_CHARS} characters`);

export const verdictSchema = z.object({
  verdict: z.enum(["right", "wrong"], 'say "right" or "wrong"'),
  /** The true suspect, cause and fix, in the author's words. */
  suspect: said.optional(),
  cause: said.optional(),
  fix: said.optional(),
  /** The first suspect of the report that was judged. A later run on the thread may say something else. */
  judged: z.object({ suspect: z.string(), cause: z.string() }).optional(),
  by: z.string().optional(),
  at: z.number(),
});

/** A person's word on a thread's diagnosis. The latest replaces the earlier ones whole. */
export type Verdict = z.infer<typeof verdictSchema>;

export const recoverySchema = z.object({
  at: z.number(),
  outcome: z.enum(["recovered", "still_failing", "cannot_tell"]),
  recoveredAt: z.number().optional(),
  /** What led to the check: a write, that the alerts resolved, or that a person asked. */
  trigger: z.enum(["write", "resolved", "asked"]),
  summary: z.string(),
  /** Quotes, as a report has them. */
  evidence: z.array(
    z.object({
      evidenceId: z.string(),
      source: z.string(),
      line: z.number(),
      text: z.string(),
      verified: z.boolean(),
      derived: z.boolean().optional(),
    }),
  ),
});

/** What code saw when it looked at a thread's anomalies again. Times are epoch milliseconds. */
export type RecoveryCheck = z.infer<typeof recoverySchema>;

/** What recall compares. The journal looks it up by `key`, and only the diagnoser reads the rest. */
export interface StoredFingerprint {
  key: string;
}

/** A thread whose evidence may be like today's. */
export interface PastIncident {
  threadId: string;
  /** When the thread was created. */
  at: number;
  fingerprint: StoredFingerprint;
  verdict: Verdict | undefined;
}

/** What is learnt of an incident after its diagnosis. A verdict keeps the fingerprint of the evidence that it speaks of. */
export type Aftermath =
  | { type: "verdict"; verdict: Verdict; fingerprint?: StoredFingerprint | undefined }
  | { type: "recovery_checked"; check: RecoveryCheck };

function check<Value>(schema: z.ZodType<Value>, what: string, given: unknown): Value {
  const { data, error } = schema.safeParse(given);
  const [issue] = error?.issues ?? [];
  if (issue) throw new UserFixableError(`The ${what} is not valid. ${[...issue.path, issue.message].join(": ")}.`);
  return data as Value;
}

export const checkVerdict = (given: unknown): Verdict => check(verdictSchema, "verdict", given);
export const checkRecovery = (given: unknown): RecoveryCheck => check(recoverySchema, "recovery check", given);
