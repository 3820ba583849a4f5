import { z } from "zod";
import { readSecret, secretSchema } from "../models/secrets.js";
import { UserFixableError } from "../util/errors.js";

const SHAPE = "must be the path of a file, or { env: NAME } for a variable that holds a postgres:// URL";

export const journalSchema = z
  .union([z.string().trim().min(1, SHAPE), secretSchema], SHAPE)
  .refine((journal) => typeof journal !== "string" || !/:\/\/|\bpassword=/.test(journal), SHAPE);

/** What `openJournal` takes. The URL is read only now, so that settings can be logged. */
export function locateJournal(journal: z.output<typeof journalSchema>, env: NodeJS.ProcessEnv = process.env): string {
  if (typeof journal === "string") return journal;
  const url = readSecret(journal, env, "The journal");
  if (/^postgres(ql)?:\/\//i.test(url)) return url;
  const holder = journal.env ? `The environment variable ${journal.env}` : journal.file;
  throw new UserFixableError(`${holder} must hold a postgres:// URL.`);
}
