import { randomUUID } from "node:crypto";
import type { RunnableConfig } from "@langchain/core/runnables";
import { tool } from "@langchain/core/tools";
import { z } from "zod";
import { runOf } from "../../runtime/middleware.js";
import type { Run } from "../../runtime/run.js";
import { withMeta } from "../../tools/meta.js";
import { artifactOf } from "../../tools/records.js";
import { LlmRecoverableError } from "../../util/errors.js";
import { type Computed, SCRIPT } from "../computed.js";
import { isEvidence, newestReads, resultsOf, type SourceText, sourceTextsOf } from "../source-texts.js";
import { lastRunOf } from "../state.js";
import type { QueryResult } from "./database.js";
import { runQuery } from "./pool.js";
import { render } from "./render.js";

const DESCRIPTION = `Runs one SQLite SELECT over all that was read so far, not only what you were shown: to count, group, join or compare. Rows can be quoted.
logs(time, service, level, message, pattern, trace_id, fields, source, line): level is debug, info, warning, error or fatal. fields has the line's own keys, and for a request status, method, path, endpoint (ids as :id).
points(time, service, metric, series, value, unit): counters as rates.
spans(time, service, operation, kind, duration_ms, error, trace_id, span_id, parent_id)
resources(kind, namespace, name, service, problem, fields, manifest, description): kind is pod, deployment, service, event, unit, disk… fields has labels, node, env, settings, restarts.count, containers[{name, image, limits, requests, isInit}]. manifest (from YAML or JSON) or description (from kubectl describe) is the whole object, as JSON.
changes(time, service, summary, diff)
JSON: fields->>'status' >= 500; FROM resources r, json_each(r.fields, '$.containers') c WHERE c.value->>'$.limits.cpu' = '1'
time is UTC text, as datetime() gives it. Saved logs may end before now: time > (SELECT datetime(max(time), '-5 minutes') FROM logs). REGEXP and percentile(x, 99) work.`;

const schema = z.object({ sql: z.string().max(20_000) });

const QUERY_MS = 10_000;
/** With the time to wait for a worker, and to fill the tables. */
const CALL_MS = 120_000;
const MAX_RESULT_CHARS = 8_000;

/** A random key for each run, by which a worker knows its tables. Evidence ids alone repeat from thread to thread. */
const runKeys = new WeakMap<Run, string>();

async function queryEvidence({ sql }: z.infer<typeof schema>, config: RunnableConfig) {
  const { root, limits, delegate } = runOf(config);
  const { inquiry, roles, incident, firstLook } = lastRunOf(root.thread);
  // A background job has a thread of its own, whose empty tables would pass for an answer.
  if (!firstLook) throw new LlmRecoverableError("There is no evidence here to query. Call this tool directly.");
  const reads = resultsOf(inquiry).filter(({ call, outcome }) => outcome === "done" && isEvidence(call, roles));
  const runKey = runKeys.get(root) ?? randomUUID();
  runKeys.set(root, runKey);

  const result = await runQuery({
    sql,
    key: [runKey, ...reads.map(({ evidence }) => evidence?.id)].join(),
    material: async () => ({
      sources: newestReads(await sourceTextsOf(root.thread, inquiry, roles), addsRows),
      services: incident.services ?? {},
      reference: incident.window?.until ?? inquiry[0]?.at ?? Date.now(),
    }),
    timeoutMs: Math.min(QUERY_MS, limits.toolTimeoutMs),
    signal: config.signal,
  });
  const room = { chars: Math.min(MAX_RESULT_CHARS, limits.maxResultChars), lines: limits.maxResultLines };
  const { text, lines, labels, notes } = render(result, firstLook.gaps, room);
  const computed: Computed = { lines, labels, ...(delegate === SCRIPT && forScript(result, notes)) };
  return [text, artifactOf({ computed })];
}

function forScript({ columns, rows, total }: QueryResult, notes: string[]) {
  return {
    rows: rows.map(({ cells }) => Object.fromEntries(columns.map((name, at) => [name, cells[at]]))),
    notes: rows.length === total ? notes : [`A query gave the script only its first ${rows.length} rows.`, ...notes],
  };
}

/** A stretch of time, which has a span, adds to a file that was read in part. A search's lines may be cut, and would count twice. */
const addsRows = ({ span }: SourceText, { isExcerpt }: SourceText) => Boolean(span && isExcerpt);

export const queryEvidenceTool = withMeta(
  tool(queryEvidence, {
    name: "query_evidence",
    description: DESCRIPTION,
    schema,
    responseFormat: "content_and_artifact",
  }),
  // It runs after the reads that stand before it in a reply, so that it sees them.
  { readOnly: true, concurrencySafe: false, timeoutMs: CALL_MS },
);
