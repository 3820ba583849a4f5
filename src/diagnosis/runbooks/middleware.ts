import { currentRun } from "../../runtime/current-run.js";
import type { Middleware } from "../../runtime/langchain/middleware.js";
import type { Run } from "../../runtime/run.js";
import { narrowTools } from "./checks.js";
import { findByName } from "./find.js";
import type { Runbooks } from "./load.js";
import type { Runbook } from "./runbook.js";

/** They reach no system, and the model needs them to read what it was given. */
const ALWAYS_KEPT = ["load_runbook", "search_runbooks", "read_evidence"];

/** Offers the runbooks' tools, and narrows the run to the `tools` of a runbook that the model loads. */
export function runbooksMiddleware({ all, tools }: Runbooks): Middleware {
  return {
    name: "runbooks",
    tools,
    async wrapToolCall(request, handler) {
      const output = await handler(request);
      const { name, args } = request.toolCall;
      const runbook = name === "load_runbook" && findByName(all, String(args.name));
      if (runbook && "status" in output && output.status !== "error") narrowRun(currentRun(), runbook);
      return output;
    },
  };
}

export function narrowRun(run: Run, runbook: Runbook): void {
  if (!runbook.tools) return;
  const kept = narrowTools(runbook, [...run.tools.profiles.values()]).map(({ name }) => name);
  run.thread.append({ type: "narrowed", tools: [...kept, ...ALWAYS_KEPT] });
}
