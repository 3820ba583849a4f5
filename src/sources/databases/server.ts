import { z } from "zod";
import { readSecret } from "../../models/secrets.js";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { defineServer, readTool } from "../../tools/mcp/server.js";
import type { databasesSchema } from "./config.js";
import { inspect } from "./inspect.js";
import { targetOf } from "./target.js";

/** PostgreSQL's sessions publish their counters about once a second, so a shorter sample would miss scans. */
const SAMPLE_SECONDS = 3;

export function databasesServer(config: z.output<typeof databasesSchema>, env: NodeJS.ProcessEnv): BuiltInServer {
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
}
