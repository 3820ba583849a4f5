import { z } from "zod";
import { timeoutSchema } from "../shared/backend.js";
import { ENDPOINT_FORM, ENTRY_FORM, parseEndpoint, parseEntry } from "./addresses.js";

const MAX_ENDPOINTS = 50;

const endpoints = z
  .record(
    z.string().regex(/^\p{L}[\p{L}\d_.-]{0,62}$/u),
    z.string().trim().refine(parseEndpoint, `must be ${ENDPOINT_FORM}`),
    {
      error: ({ code }) => (code === "invalid_key" ? "must be named by one word that starts with a letter" : undefined),
    },
  )
  .refine(
    (all) => Object.keys(all).length <= MAX_ENDPOINTS,
    `cannot be more than ${MAX_ENDPOINTS}, since each diagnosis checks them all. Put the rest in hosts`,
  );

export const hostSchema = z.strictObject({
  /** Addresses that should always answer, by the name of their component. Checks may go to their hosts and ports. */
  endpoints: endpoints.optional(),
  /** Where else checks may go, as `HOST` or `HOST:PORT`, with `*`. With neither key, the checks are not offered. */
  hosts: z.array(z.string().trim().refine(parseEntry, `must be ${ENTRY_FORM}`)).optional(),
  /** For each check, redirects included. */
  timeoutMs: timeoutSchema,
});
