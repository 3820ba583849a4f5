import { Cron } from "croner";
import { z } from "zod";
import { limitsSchema } from "../governance/limits.js";

const CRON = 'must be five fields (minute, hour, day, month, weekday) in quotes, such as "0 9 * * mon-fri"';

function fires(cron: string, timezone = "UTC"): boolean {
  try {
    return new Cron(cron, { timezone }).nextRun() !== null;
  } catch {
    return false;
  }
}

const scheduleSchema = z
  .strictObject({
    cron: z
      .string(CRON)
      .transform((text) => text.trim().split(/\s+/))
      .refine((fields) => fields.length === 5, CRON)
      .transform((fields) => fields.join(" "))
      .refine(fires, "names no time that exists. Check the form and the range of each field"),
    timezone: z
      .string()
      .refine((zone) => /^[a-z]/i.test(zone) && fires("* * * * *", zone), "must be a time zone such as Europe/Berlin")
      .default("UTC"),
    question: z.string().trim().min(1).optional(),
    runbook: z.string().trim().min(1).optional(),
    /** How far back each run looks, such as `1h`. */
    since: z.string().optional(),
    /** In place of a diagnosis, posts what has happened in this much time, such as `12h`, and what is still open. */
    handover: z.string("must be an age such as 12h").optional(),
    limits: limitsSchema.optional(),
    mode: z.enum(["read_only", "ask_destructive", "normal"]).default("read_only"),
  })
  .refine(
    ({ question, runbook, handover }) => question || runbook || handover,
    "needs a question or a runbook, or handover",
  )
  .refine(
    ({ question, runbook, since, handover }) => !handover || !(question || runbook || since),
    "takes handover without question, runbook and since. Give the diagnosis a schedule of its own",
  );

export const schedulesSchema = z.record(z.string().regex(/^[a-z0-9][a-z0-9_-]{0,39}$/), scheduleSchema, {
  error: ({ code }) =>
    code === "invalid_key" ? "must be named in up to 40 small letters, digits, - and _" : undefined,
});

export type ScheduleSettings = z.output<typeof scheduleSchema>;
