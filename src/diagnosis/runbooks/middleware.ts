import { redact } from "../../evidence/redact.js";
import { truncate } from "../../evidence/text.js";
import { resultOf } from "../../journal/writes.js";
import { type Middleware, runOf } from "../../runtime/middleware.js";
import type { Run } from "../../runtime/run.js";
import { BACKGROUND_TOOLS } from "../background/tasks.js";
import { COMPUTING_TOOLS } from "../computing.js";
import { resultsOf } from "../source-texts.js";
import { lastRunOf } from "../state.js";
import { narrowTools } from "./checks.js";
import { findByName } from "./find.js";
import type { Runbooks } from "./load.js";
import type { Runbook } from "./runbook.js";
import { renderRunbook } from "./tools.js";

/** No runbook takes these tools away. They reach no system, and the model needs them to read what it was given. */
const ALWAYS_KEPT = ["load_runbook", "search_runbooks", "read_evidence", "load_tools", ...BACKGROUND_TOOLS];

/** The share of the context that loaded runbooks may keep, so that they cannot fill the room that compaction has just made. */
const KEPT_SHARE = 0.15;

/** Offers the runbooks' tools. One that the model loads narrows the run to its `tools`, and outlasts compaction. */
export function runbooksMiddleware({ all, tools }: Runbooks): Middleware {
  return {
    name: "runbooks",
    leavesCallsAlone: true,
    tools,
    wrapModelCall(request, handler) {
      const run = runOf(request.runtime);
      const lost = lostToCompaction(run, all).map(renderRunbook).join("\n\n");
      if (!lost) return handler(request);
      const kept = redact(truncate(lost, Math.floor(run.limits.compactAtChars * KEPT_SHARE)));
      return handler({ ...request, systemPrompt: `${request.systemPrompt}\n\n## Runbooks that you loaded\n${kept}` });
    },
    async wrapToolCall(request, handler) {
      const output = await handler(request);
      const { name, args } = request.toolCall;
      const runbook = name === "load_runbook" && findByName(all, String(args.name));
      if (runbook && "status" in output && output.status !== "error") narrowRun(runOf(request.runtime), runbook);
      return output;
    },
  };
}

/** The runbooks that this run loaded and whose text the model no longer sees whole, newest first. */
function lostToCompaction({ thread }: Run, all: Runbooks["all"]): Runbook[] {
  const { summarized, shrunk } = thread.progress.compaction;
  if (summarized.size + shrunk.size === 0) return [];
  const isLost = new Map<Runbook, boolean>();
  for (const result of resultsOf(lastRunOf(thread).entries).reverse()) {
    const { name, args } = result.call;
    const isLoad = name === "load_runbook" && !args.file && result.outcome === "done" && !result.by;
    const runbook = isLoad && findByName(all, String(args.name));
    const id = resultOf(result)?.id ?? "";
    if (runbook && !isLost.has(runbook)) isLost.set(runbook, summarized.has(id) || shrunk.has(id));
  }
  return [...isLost].flatMap(([runbook, lost]) => (lost ? runbook : []));
}

export function narrowRun(run: Run, runbook: Runbook): void {
  if (!runbook.tools) return;
  const kept = narrowTools(runbook, [...run.tools.profiles.values()]).map(({ name }) => name);
  // These are matched by identity, since a program's own tool of the same name may reach anything.
  for (const tool of COMPUTING_TOOLS) if (run.tools.offered.includes(tool)) kept.push(tool.name);
  run.thread.append({ type: "narrowed", tools: [...kept, ...ALWAYS_KEPT] });
}
