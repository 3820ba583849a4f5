import { z } from "zod";
import type { Entry } from "../journal/entries.js";
import type { Thread } from "../journal/thread.js";
import type { Alert } from "./alert.js";
import type { Findings } from "./first-look/findings.js";
import type { BlindSpot } from "./report/report.js";
import type { Window } from "./window.js";

/** What was asked, with credentials masked. */
export interface Incident {
  question: string;
  alerts: Alert[];
  window?: Window | undefined;
}

/** What a reader of the journal must know of the tools, to tell which results are evidence. */
export interface ToolRoles {
  /** `read_file`, `search_files` and `list_files` are the built-in ones. */
  hasFiles: boolean;
  /** Tools that return a runbook, a model's words or an earlier result. */
  secondHand: string[];
}

export interface FirstLook {
  findings: Findings;
  /** Skipped files and checks, and servers that were down. */
  gaps: BlindSpot[];
  /** The one that the alert matched. */
  runbook?: { name: string; path?: string } | undefined;
  /** By evidence id, the characters of it that the model was shown. */
  shown: Record<string, number>;
}

/** All that a diagnosis keeps beside its messages. It is plain JSON, so a report can be rebuilt from a stored thread. */
export const stateSchema = z.object({
  incident: z.custom<Incident>(),
  roles: z.custom<ToolRoles>(),
  firstLook: z.custom<FirstLook>().optional(),
  /** The system prompt. */
  instructions: z.string().optional(),
});

/** The entries of one run, and the state that they alone set. */
export type RunRecord = z.infer<typeof stateSchema> & { entries: readonly Entry[] };

export function lastRunOf(thread: Thread): RunRecord {
  const entries = thread.entries.slice(thread.entries.findLastIndex(({ type }) => type === "run_started"));
  const values = entries.map((entry) => (entry.type === "run_started" || entry.type === "update") && entry.values);
  return { ...Object.assign({}, ...values), entries };
}
