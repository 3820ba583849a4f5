import type { RunnableConfig } from "@langchain/core/runnables";
import { tool } from "@langchain/core/tools";
import pLimit from "p-limit";
import { z } from "zod";
import { countOf, listSome, truncate } from "../../evidence/text.js";
import type { Call, ToolResultData } from "../../journal/entries.js";
import { readForModel } from "../../runtime/calls/direct.js";
import { LIMIT_REASONS } from "../../runtime/calls/dispatch.js";
import { runOf } from "../../runtime/middleware.js";
import type { Run } from "../../runtime/run.js";
import { withMeta } from "../../tools/meta.js";
import { artifactOf } from "../../tools/records.js";
import { groupBy } from "../../util/collections.js";
import { LlmRecoverableError, messageOf } from "../../util/errors.js";
import { BACKGROUND_TOOLS } from "../background/tasks.js";
import { type Computed, SCRIPT } from "../computed.js";
import { MAX_CALLS, runInSandbox } from "./sandbox.js";

const NAME = "run_script";
const DESCRIPTION = `Runs the body of an async JavaScript function, to make many reads in loops or with Promise.all and return only what you need. \`await tools.NAME({ ...arguments })\` calls one of your read-only tools or sub-agents and gives its whole text, or null if it failed; query_evidence gives an array of row objects. At most ${MAX_CALLS} calls; no imports, network or timers. Only lines that a call gave can be quoted, so return those unchanged.`;

const schema = z.object({ code: z.string().max(50_000) });

/** Scripts may not call these tools, which change the run or start work that would outlast the script. */
const NOT_IN_SCRIPTS = [NAME, "load_tools", "load_runbook", ...BACKGROUND_TOOLS];
const COMPUTE_MS = 10_000;
const MAX_NOTES = 8;

async function runScript({ code }: z.infer<typeof schema>, config: RunnableConfig) {
  const run = runOf(config);
  const ending = new AbortController();
  const signal = AbortSignal.any([ending.signal, config.signal ?? run.signal]);
  const tools = [...run.tools.profiles.keys()].filter((name) => !NOT_IN_SCRIPTS.includes(name));
  const pool = pLimit(run.limits.maxParallel);
  const made: Promise<unknown>[] = [];
  const results: ToolResultData[] = [];
  const notes = new Set<string>();

  async function read(call: Call): Promise<unknown> {
    signal.throwIfAborted();
    checkBudget(run);
    const result = await readForModel(run, { name: SCRIPT, call, tools, signal });
    results.push(result);
    checkBudget(run);
    if (result.outcome !== "done") return null;
    const { thread } = run.root;
    const { computed }: { computed?: Computed } = (await thread.readRecords(result.evidence)) ?? {};
    for (const note of computed?.notes ?? []) notes.add(note);
    return computed?.rows ?? (await thread.readEvidence(result.evidence?.id ?? "")) ?? "";
  }

  function call(name: string, args: unknown): Promise<unknown> {
    // The gate refuses arguments that are no object.
    const answer = pool(read, { id: `${Object(config).toolCallId}_${made.length}`, name, args: args as Call["args"] });
    // Only the call's end is kept, because its value may be a whole log.
    made.push(Promise.allSettled([answer]).then(() => {}));
    return answer;
  }

  const computeMs = Math.min(COMPUTE_MS, run.limits.toolTimeoutMs);
  const [outcome] = await Promise.allSettled([runInSandbox({ code, call, computeMs, signal })]);
  // No call may write to the journal after the script's own result.
  ending.abort(new Error("the script has ended"));
  await Promise.all(made);

  const remarks = [...describeCalls(results), ...[...notes].slice(0, MAX_NOTES)].map((note) => `[${note}]`);
  if (outcome.status === "rejected") {
    const { reason } = outcome;
    if (!(reason instanceof LlmRecoverableError)) throw reason;
    throw new LlmRecoverableError([messageOf(reason), ...remarks].join("\n"));
  }
  const computed: Computed = { lines: [] };
  return [
    [...remarks, outcome.value || "[The script gave nothing. End it with return.]"].join("\n"),
    artifactOf({ computed }),
  ];
}

function checkBudget(run: Run): void {
  if (run.limitReached() === "budget")
    throw new LlmRecoverableError(`The script was ended, because ${LIMIT_REASONS.budget}.`);
}

/** Which calls gave `null`, and why. */
function describeCalls(results: readonly ToolResultData[]): string[] {
  const failures = results.filter(({ outcome }) => outcome !== "done");
  if (failures.length === 0) return [];
  const spell = ({ call }: ToolResultData) => `${call.name}(${truncate(JSON.stringify(call.args) ?? "", 100)})`;
  const byReason = groupBy(failures, ({ outcome, reason = "" }) => `${outcome}: ${truncate(reason, 300)}`);
  const lines = [...byReason].map(([reason, same]) => `${listSome(same.map(spell), 3)} ${reason}`);
  const rest = lines.length > MAX_NOTES ? `, for ${lines.length} reasons. The first are` : "";
  return [`${failures.length} of ${countOf(results.length, "call")} gave null${rest}:`, ...lines.slice(0, MAX_NOTES)];
}

export const runScriptTool = withMeta(
  tool(runScript, { name: NAME, description: DESCRIPTION, schema, responseFormat: "content_and_artifact" }),
  // It runs alone, so that its calls keep to `maxParallel`, and its queries see the reads before it.
  { readOnly: true, concurrencySafe: false },
);
