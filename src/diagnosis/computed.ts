import { splitLines } from "../evidence/text.js";
import type { Entry } from "../journal/entries.js";
import type { Thread } from "../journal/thread.js";
import { labelOf, resultsOf, type SourceText } from "./source-texts.js";
import type { ToolRoles } from "./state.js";

/** The `by` of the journal entries of a script's calls, and the `delegate` of their events. */
export const SCRIPT = "script";

/** Stored as `computed` in the records of an output that a query or a script made of other evidence. */
export interface Computed {
  /** The lines that may be quoted, from 1. */
  lines: number[];
  /** The cells of those lines that the query made up, such as `before`. They show no cause. */
  labels?: string[];
  /** For a query that a script made: the rows that the script gets, and the notes that the model gets. */
  rows?: Record<string, unknown>[];
  notes?: string[];
}

type ComputedText = SourceText & { labels: string[] };

/** The rows of queries that can back a claim. Unlike source texts, they are never analysed, and feed no table. */
export async function computedTextsOf(
  thread: Thread,
  entries: readonly Entry[],
  roles: ToolRoles,
): Promise<ComputedText[]> {
  const texts: ComputedText[] = [];
  for (const { call, evidence, outcome } of resultsOf(entries)) {
    if (outcome !== "done" || !evidence || call.name !== "query_evidence") continue;
    const { computed }: { computed?: Computed } = (await thread.readRecords(evidence)) ?? {};
    if (!computed) continue;
    const lines = splitLines((await thread.readEvidence(evidence.id)) ?? "");
    texts.push({
      evidenceId: evidence.id,
      name: labelOf(call, roles),
      text: computed.lines.map((line) => lines[line - 1]).join("\n"),
      lineNumbers: computed.lines,
      labels: computed.labels ?? [],
      isPicked: true,
      isComputed: true,
      isFile: false,
      isOfWrite: false,
    });
  }
  return texts;
}
