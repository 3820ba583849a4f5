import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { diagnosisOf } from "../../diagnosis/memory/diagnosis.js";
import { draftPostmortem } from "../../diagnosis/memory/postmortem.js";
import { reportOf } from "../../diagnosis/report/build.js";
import type { Report } from "../../diagnosis/report/report.js";
import { readExport } from "../../journal/export.js";
import { Journal } from "../../journal/journal.js";
import { memoryLog } from "../../journal/store.js";
import { Thread } from "../../journal/thread.js";
import { incidentView } from "../../service/api/incident.js";
import type { IncidentView, ThreadItem } from "../../service/api/schemas.js";
import { type PlainEntry, plainEntry, threadItem } from "../../service/api/view.js";
import { policyOf, readConsoleFile } from "../../service/console.js";
import type { Db, Tables } from "../../service/store/tables.js";
import { escapeInJson } from "../../tools/display.js";
import { findThread } from "./find.js";

/** All that the exported page knows, except the outputs: each of those is unpacked only when it is opened. */
export interface Snapshot {
  thread: ThreadItem;
  entries: PlainEntry[];
  /** By the id of the entry that ends a turn or a branch. */
  reports: Record<string, Report>;
  incident: IncidentView;
  /** Missing for a thread with no diagnosis. */
  postmortem?: string | undefined;
  exportedAt: number;
}

/** The console's page of one thread, as a file that loads nothing and can send nothing. */
export async function renderHtml(journal: Journal, threadId: string): Promise<string> {
  const [script, style, worker, icon] = await Promise.all([
    readConsoleFile("console.js"),
    readConsoleFile("console.css"),
    readConsoleFile("worker.js"),
    readConsoleFile("console.svg"),
  ]);
  const { snapshot, outputs } = await collect(journal, threadId);
  const policy = policyOf({
    "script-src": hashOf(script),
    "style-src": hashOf(style),
    "img-src": "data:",
    "worker-src": "blob:",
  });
  return [
    "<!doctype html>",
    '<html lang="en">',
    '<meta charset="utf-8">',
    `<meta http-equiv="Content-Security-Policy" content="${policy}">`,
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    "<title>oncall</title>",
    `<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(icon)}">`,
    `<style>${style}</style>`,
    "<body>",
    "<noscript>This page needs JavaScript.</noscript>",
    dataBlock("snapshot", snapshot),
    ...[...outputs].map(([id, text]) => outputBlock(id, text)),
    dataBlock("worker", worker),
    `<script type="module">${script}</script>`,
  ].join("\n");
}

const hashOf = (source: string) => `'sha256-${createHash("sha256").update(source).digest("base64")}'`;

/** With no "<", nothing in it can end the element. Nor does it hold what a terminal would obey, should it be printed. */
function dataBlock(id: string, value: unknown): string {
  const json = escapeInJson(JSON.stringify(value), /[<\x7f-\x9f\p{Bidi_Control}]/gu);
  return `<script type="application/json" id="${id}">${json}</script>`;
}

/** Packed, because a browser reads the whole file at once, and so that it can be mailed. */
const outputBlock = (id: string, text: string) =>
  `<script type="application/gzip" id="evidence-${encodeURIComponent(id)}">${gzipSync(text).toString("base64")}</script>`;

/** The service makes its tables when it first starts. The one that it added last stands for them all. */
async function serviceDbOf(journal: Journal): Promise<Db | undefined> {
  const { db } = Journal.databaseOf<Tables>(journal);
  const probe = db.selectFrom("oncall_recoveries").select("looks").limit(1);
  return (await probe.execute().catch(() => undefined)) && db;
}

async function collect(journal: Journal, threadId: string) {
  const summary = await findThread(journal, threadId);
  const { entries, evidence } = readExport(await journal.export(threadId));
  const log = memoryLog(threadId, entries, evidence);
  const leaves = [...entries.flatMap((entry) => (entry.type === "forked" ? entry.left : [])), entries.at(-1)?.id];
  const turnEnds = entries.flatMap((entry) => (entry.type === "run_started" && entry.parentId) || []);

  const reports = new Map<string | undefined, Report>();
  for (const id of new Set([...turnEnds, ...leaves])) reports.set(id, await reportOf(new Thread(log, id)));

  const outputs = new Map<string, string>();
  // From the end of a branch, because middleware may have redacted a result after it was written.
  for (const branch of leaves.toReversed().map((leaf) => new Thread(log, leaf))) {
    for (const entry of branch.entries) {
      if (entry.type !== "tool_result" || !entry.evidence || outputs.has(entry.evidence.id)) continue;
      const { id, hasRecords, cut } = entry.evidence;
      const text = (await branch.readEvidence(id)) ?? "";
      outputs.set(id, text);
      if (!hasRecords) continue;
      // The records would bring back what such middleware took out.
      const isRedacted = !cut && !entry.messages?.some((message) => message.text === text);
      outputs.set(`${id}.records`, JSON.stringify((!isRedacted && (await branch.readRecords(entry.evidence))) || null));
    }
  }

  for (const { evidenceId } of summary.recovery?.evidence ?? []) {
    outputs.set(evidenceId, (await journal.readEvidence(threadId, evidenceId)) ?? "");
  }

  const snapshot: Snapshot = {
    thread: threadItem(summary),
    entries: entries.map((entry, index) => plainEntry({ ...entry, seq: index + 1 })),
    reports: Object.fromEntries(reports),
    incident: await incidentView(await serviceDbOf(journal), log, summary.labels),
    postmortem: (await diagnosisOf(log)) && (await draftPostmortem(journal, threadId)),
    exportedAt: Date.now(),
  };
  return { snapshot, outputs };
}
