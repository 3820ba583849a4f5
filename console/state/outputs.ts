import type { State } from "../../src/diagnosis/state.js";
import type { RecoveryCheck } from "../../src/journal/aftermath.js";
import type { Call, EvidenceRef } from "../../src/journal/entries.js";
import { type Entry, type EntryOf, resultTextOf, textOf } from "./entry.js";
import { spellArguments } from "./format.js";

export const FIRST_LOOK = "first_look";
const RECOVERY = "recovery_check";

/** A tool's stored output. */
export interface Output extends EvidenceRef {
  call: Call;
  label: string;
  at: number;
  /** The sub-agent that read it. */
  by: string | undefined;
  /** Its result's text: the whole output, or a digest. */
  result: string;
}

export function outputsOf(entries: readonly Entry[], recovery?: RecoveryCheck): Map<string, Output> {
  const outputs = new Map((recovery ? readAgain(recovery) : []).map((output) => [output.id, output]));
  for (const entry of entries) {
    if (entry.type !== "tool_result" || !entry.evidence) continue;
    const { call, evidence, at, by } = entry;
    outputs.set(evidence.id, { ...evidence, call, at, by, label: labelOf(call), result: resultTextOf(entry) });
  }
  return outputs;
}

/** Of the outputs of a recovery check, the journal knows only what the check quotes. */
const readAgain = (check: RecoveryCheck): Output[] =>
  check.evidence.map(({ evidenceId: id, source }) => ({
    ...{ id, chars: 0, shownChars: 0, cut: false, result: "", by: RECOVERY, at: check.at },
    call: { id, name: RECOVERY, args: {} },
    label: `${source}, read again`,
  }));

const labelOf = ({ name, args }: Call) =>
  name === "read_file" && typeof args.path === "string" && !args.from && !args.to
    ? args.path
    : `${name}(${spellArguments(args)})`;

const firstLookOf = (entry: Entry) => (entry.type === "update" ? (entry.values as State)?.firstLook : undefined);

export const isDiagnosed = (path: readonly Entry[]): boolean => path.some(firstLookOf);

/** The text that a model got for this output, or nothing if none did. */
export function seenByModel(entries: readonly Entry[], { id, by, result }: Output): string | undefined {
  /** Only a call that was paid for shows that a model got what was prepared for it. */
  const isReadAfter = (prepared: Entry, reader?: string) =>
    entries.some((entry) => entry.type === "spend" && entry.by === reader && entry.seq > prepared.seq);
  if (by !== FIRST_LOOK) {
    const read = entries.find((entry) => entry.type === "tool_result" && entry.evidence?.id === id);
    return read && isReadAfter(read, by) ? result : undefined;
  }
  const briefing = entries.find((entry): entry is EntryOf<"update"> => firstLookOf(entry)?.shown?.[id] !== undefined);
  const { shown, digests } = (briefing && firstLookOf(briefing)) ?? {};
  if (!briefing || !shown || !isReadAfter(briefing)) return undefined;
  if (digests) return digests[id];

  // A thread of an early format has them only inside its briefing.
  const text = textOf(briefing.messages?.at(-1));
  const heading = text.indexOf(`\n\n## ${id} `);
  if (heading < 0) return undefined;
  const start = text.indexOf("\n", heading + 2) + 1;
  // Colour codes were removed after the digest was measured, so it may end sooner.
  const ids = Object.keys(shown);
  const next = ids[ids.indexOf(id) + 1];
  const marks = next ? [`\n\n## ${next} `] : ["\n\nRead but not shown;", "\n\n</first_look>"];
  const ends = marks.map((mark) => text.indexOf(mark, start)).filter((end) => end >= 0);
  return text.slice(start, Math.min(start + (shown[id] ?? 0), ...ends));
}

/** What a search or a range puts before line `line` of `source`. Other outputs have the source's own numbering. */
export function prefixOfLine({ name, args }: Call, source: string, line: number): string | undefined {
  if (name === "search_files") return `${source}:${line}: `;
  return name === "read_file" && (args.from || args.to) ? `${line}: ` : undefined;
}
