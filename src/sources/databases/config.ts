import { z } from "zod";
import { secretSchema } from "../../models/secrets.js";
import { parseTarget, URL_FORM } from "./target.js";

const url = z
  .union([z.string(), secretSchema], "must be { env: NAME }, { file: PATH }, or a URL with no password")
  .superRefine((text, context) => {
    if (typeof text !== "string") return;
    const target = parseTarget(text);
    if (!target) context.addIssue(`is not valid. ${URL_FORM}`);
    else if (target.password) {
      context.addIssue("cannot hold a password. Put the URL in an environment variable and write { env: NAME }");
    }
  });

export const databasesSchema = z
  .record(
    z.string().regex(/^\w[\w.-]{0,62}$/, "must be a name of letters, digits, dots, dashes and underscores"),
    z.strictObject({ url }),
  )
  .refine((all) => Object.keys(all).length > 0, "must name a database, as in orders: { url: { env: ORDERS_DB_URL } }");
