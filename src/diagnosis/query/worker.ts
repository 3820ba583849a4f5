import { parentPort } from "node:worker_threads";
import initSqlJs from "sql.js";
import { EvidenceDatabase, type QueryResult } from "./database.js";
import type { Material } from "./evidence.js";

/** `prepare` comes before each `query`, with the material if the worker does not have it yet. */
export type Request = { type: "prepare"; sql: string; material: Material | undefined } | { type: "query"; sql: string };
export type Reply = { result?: QueryResult; error?: string };

const loading = initSqlJs({ useOldExtensionFunctions: false });
let database: EvidenceDatabase | undefined;

async function answer(request: Request): Promise<Reply> {
  if (request.type === "prepare") {
    if (request.material) {
      database?.close();
      database = new EvidenceDatabase(await loading, request.material);
    }
    database?.prepare(request.sql);
    return {};
  }
  try {
    return { result: database?.query(request.sql) };
  } catch (error) {
    // sql.js also throws strings.
    return { error: error instanceof Error ? error.message : String(error) };
  }
}

parentPort?.on("message", async (request: Request) => parentPort?.postMessage(await answer(request)));
