import { randomUUID } from "node:crypto";
import { HumanMessage } from "@langchain/core/messages";
import { UserFixableError } from "../util/errors.js";
import type { Entry, ForkData } from "./entries.js";
import { pathTo } from "./thread.js";
import { cutOff, openWritesOf } from "./writes.js";

export interface ForkOptions {
  /** The id of the last entry that the new branch keeps. */
  at: string;
  /** What the model is told about the branch that is left. */
  summary?: string | undefined;
  /** The model of the new branch, as PROVIDER:NAME. */
  model?: string | undefined;
  by?: string | undefined;
  /** The id of the branch's first entry. If the thread has that entry, nothing is forked again. */
  id?: string | undefined;
}

const MAX_SUSPECT_CHARS = 200;

type Write = ForkData["writes"][number];

/** The first entry of a branch that leaves `entries` after the one named by `at`. */
export function forkOf(entries: readonly Entry[], { at, summary, by }: ForkOptions): ForkData {
  const path = pathTo(entries, at);
  const left = entries.at(-1);
  if (!left || path.length === 0) throw new UserFixableError(`The thread has no entry "${at}" to fork at.`);
  const writes = writesOff(new Set(path), entries);
  const content = [summary && `Summary of a branch of this thread that was left:\n${summary}`, accountOf(writes)]
    .filter(Boolean)
    .join("\n\n");
  return {
    type: "forked",
    left: left.id,
    writes,
    unsettled: cutOff(openWritesOf(pathTo(entries, left.id))),
    lastEvidence: entries.reduce((last, entry) => Math.max(last, evidenceNumberOf(entry)), 0),
    ...(content && { messages: [new HumanMessage({ id: randomUUID(), content })] }),
    ...(by && { from: by }),
  };
}

/** The labels that a list shows of the reports on `path`, which replace those of the branch that was left. */
export function labelsOf(path: readonly Entry[]) {
  const reports: { status?: string; suspects?: { name: string }[] }[] = path.flatMap(
    (entry) => (entry.type === "run_ended" && entry.report) || [],
  );
  const suspect = reports.flatMap(({ suspects }) => suspects?.[0]?.name ?? []).at(-1);
  return { status: reports.at(-1)?.status, suspect: suspect?.slice(0, MAX_SUSPECT_CHARS).toWellFormed() };
}

/** Whether the run that `at` belongs to is guarded on any branch. A fork must not keep a guest's words and lose that. */
export function isGuardedAt(entries: readonly Entry[], at: string): boolean {
  const runs = new Map<string | undefined, string | undefined>();
  for (const { id, parentId, type } of entries) runs.set(id, type === "run_started" ? id : runs.get(parentId));
  return entries.some(({ id, type }) => type === "guarded" && runs.get(id) === runs.get(at));
}

/** The writes that started anywhere in the thread and whose end `path` does not show. */
function writesOff(path: ReadonlySet<Entry>, entries: readonly Entry[]): Write[] {
  const writes = new Set<Write>();
  const running = new Map<string, Write>();
  const started = new Map<string, Write>();
  for (const entry of entries) {
    // A result on a later branch only closes the call. It does not tell how the write went.
    if (entry.type === "forked") running.clear();
    const settled = entry.type === "settled" && started.get(entry.writeId);
    if (settled) settled.outcome = entry.happened ? "done" : "failed";
    if (entry.type !== "tool_started" && entry.type !== "tool_result") continue;
    const key = JSON.stringify([entry.by, entry.call.id]);
    const write = running.get(key) ?? { call: entry.call, outcome: "unknown" };
    if (entry.type === "tool_started") {
      running.set(key, write);
      started.set(entry.id, write);
      writes.add(write);
    } else {
      running.delete(key);
      write.outcome = entry.outcome;
      if (path.has(entry)) writes.delete(write);
    }
  }
  return [...writes];
}

function accountOf(writes: readonly Write[]): string {
  if (writes.length === 0) return "";
  const lines = writes.map(({ call, outcome }) => `- ${call.name} ${JSON.stringify(call.args)}: outcome ${outcome}`);
  return ["These writes were made on another branch of this thread, and were not undone:", ...lines].join("\n");
}

function evidenceNumberOf(entry: Entry): number {
  const id = entry.type === "delegated" ? entry.history : entry.type === "tool_result" && entry.evidence?.id;
  return id ? Number(id.slice(1)) : 0;
}
