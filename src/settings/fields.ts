import { z } from "zod";
import { secretSchema } from "../models/secrets.js";

export const addressSchema = z.url({ protocol: /^https?$/, error: "must start with http:// or https://" });

/** User names and tenants are often all digits, which YAML reads as a number. */
export const accountSchema = z.union([z.string().trim().min(1), z.int().transform(String)], "must be text");

export const basicAuthSchema = z.strictObject({ username: accountSchema, password: secretSchema });

/** Text that its writer may have left unquoted, such as `500` or `true`. */
export const scalarSchema = z.union([z.string(), z.number(), z.boolean()], "must be text").transform(String);

export const timeoutSchema = z.int().min(1).max(3_600_000).optional();
