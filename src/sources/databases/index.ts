import type { Records } from "../../analysis/records.js";
import { type CheckResult, call, defineSource } from "../source.js";
import { databasesSchema } from "./config.js";

export const databases = defineSource({
  schema: databasesSchema,
  liveTools: ["database_status"],

  server: async (config, env) => (await import("./server.js")).databasesServer(config, env),

  firstLook: (config) => ({ calls: Object.keys(config).map((database) => call("database_status", { database })) }),

  probes: (config) =>
    Object.keys(config).map((database) => ({ ...call("database_status", { database, seconds: 0 }), judge })),
});

function judge(_: string, { problem, databases: [database] = [] }: Records): CheckResult {
  const subject = `${database?.name} at ${database?.address}`;
  if (!problem) return ["ok", `${subject} can be read.`];
  return [database?.historySeconds === undefined ? "FAIL" : "warn", `${subject}: ${problem}`];
}
