import { z } from "zod";
import type { Records } from "../../analysis/records.js";
import { readSecret, secretSchema } from "../../models/secrets.js";
import { defineServer, readTool } from "../../tools/mcp/server.js";
import { type CheckResult, call, defineSource } from "../source.js";
import { inspect } from "./inspect.js";
import { parseTarget, targetOf, URL_FORM } from "./target.js";

/** PostgreSQL's sessions publish their counters about once a second, so a shorter sample would miss scans. */
const SAMPLE_SECONDS = 3;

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

const schema = z
  .record(
    z.string().regex(/^\w[\w.-]{0,62}$/, "must be a name of letters, digits, dots, dashes and underscores"),
    z.strictObject({ url }),
  )
  .refine((all) => Object.keys(all).length > 0, "must name a database, as in orders: { url: { env: ORDERS_DB_URL } }");

export const databases = defineSource({
  schema,
  liveTools: ["database_status"],

  server(config, env) {
    const targetNamed = (name: string) => {
      const { url = "" } = config[name] ?? {};
      return targetOf(name, typeof url === "string" ? url : readSecret(url, env, `databases.${name}`));
    };
    // Each call reads its URL anew. Reading them now makes a bad one stop the start.
    for (const name of Object.keys(config)) targetNamed(name);
    return defineServer("databases", {
      database_status: readTool({
        description:
          "Samples a database as it is now: lock holders and who waits, long transactions, connections, replication, costly statements, table scans, memory and evictions. It takes no SQL.",
        input: {
          database: z.enum(Object.keys(config)),
          seconds: z.int().min(0).max(20).default(SAMPLE_SECONDS).describe("For how long to sample."),
        },
        run: ({ database, seconds }) => inspect(database, targetNamed(database), seconds),
      }),
    });
  },

  firstLook: (config) => ({ calls: Object.keys(config).map((database) => call("database_status", { database })) }),

  probes: (config) =>
    Object.keys(config).map((database) => ({ ...call("database_status", { database, seconds: 0 }), judge })),
});

function judge(_: string, { problem, databases: [database] = [] }: Records): CheckResult {
  const subject = `${database?.name} at ${database?.address}`;
  if (!problem) return ["ok", `${subject} can be read.`];
  return [database?.historySeconds === undefined ? "FAIL" : "warn", `${subject}: ${problem}`];
}
