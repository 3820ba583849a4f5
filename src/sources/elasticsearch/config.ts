import { z } from "zod";
import { secretSchema } from "../../models/secrets.js";
import { backendSchema } from "../shared/backend.js";

export const fieldName = z.string().trim().min(1).max(300);
export const queryString = z.string().trim().min(1).max(4_000);

const INDEX_FORM = "must be an index, an alias or a pattern, such as logs-*, or several with commas between";

export const schema = backendSchema
  .safeExtend({
    // It becomes part of a path, where a dot or an underscore in front would lead to another API.
    index: z
      .string(INDEX_FORM)
      .trim()
      .max(1_000)
      .regex(/^(?!_|\.+$)[^\s,]+(?:, ?[^\s,]+)*$/, INDEX_FORM)
      .default("logs-*"),
    /** The API key, in the encoded form that Elasticsearch gives on creating it. */
    apiKey: secretSchema.optional(),
    /** Every search is limited to the documents that match it. */
    filter: queryString.optional(),
    /** For fields that have none of the usual names. */
    fields: z
      .strictObject({ time: fieldName, message: fieldName, service: fieldName, level: fieldName })
      .partial()
      .optional(),
  })
  .refine(
    ({ apiKey, bearerToken, basicAuth, headers = {} }) =>
      !apiKey || !(bearerToken || basicAuth || Object.keys(headers).some((key) => /^authorization$/i.test(key))),
    "must have no other credentials beside apiKey",
  );

export type Config = z.output<typeof schema>;
