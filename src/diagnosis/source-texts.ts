import type { Source } from "../analysis/analyse.js";
import type { FileRecord, Records } from "../analysis/records.js";
import { countLineFeeds, splitLines, truncate } from "../evidence/text.js";
import type { Call, Entry, ToolResultData } from "../journal/entries.js";
import type { Thread } from "../journal/thread.js";
import { groupBy } from "../util/collections.js";
import { FIRST_LOOK } from "./first-look/gather.js";
import { SEARCH_PAST } from "./memory/hearsay.js";
import type { ToolRoles } from "./state.js";

/** Text that a system wrote: a tool's output, or one file's share of it. Only this can back a claim. */
export interface SourceText extends Source, Pick<FileRecord, "skew"> {
  /** When the text is some lines of a file: the number of each in that file, or 0 where it is not known. */
  lineNumbers?: number[];
  /** A search or a range picked its lines, so a read of the whole file is preferred to it. */
  isPicked?: boolean;
  /** For a part of a log, when the whole log begins and ends. */
  span?: { since: number; until: number } | undefined;
  /** The built-in server read it from a file, so it cannot be an echo of a call. */
  isFile: boolean;
  /** It holds the rows of a query, which code computed from other evidence. */
  isComputed?: boolean;
  /** The output of a call that is not known to be read-only. */
  isOfWrite: boolean;
}

/** The source texts of the calls that succeeded among `entries`, oldest first. */
export async function sourceTextsOf(
  thread: Thread,
  entries: readonly Entry[],
  roles: ToolRoles,
): Promise<SourceText[]> {
  const sourceTexts: SourceText[] = [];
  // The zones are taken from the records, because a run may be resumed with another config.
  const zones = new Map<string, string>();
  for (const { call, evidence, outcome, write, by } of resultsOf(entries)) {
    if (outcome !== "done" || !evidence || !isEvidence(call, roles)) continue;
    const text = (await thread.readEvidence(evidence.id)) ?? "";
    const isFile = roles.hasFiles && (call.name === "read_file" || call.name === "search_files");
    const records: Records | undefined = await thread.readRecords(evidence);
    // A thread that an earlier release began does not have queries and scripts among its roles.
    if (records && "computed" in records) continue;
    const whole = { evidenceId: evidence.id, name: labelOf(call, roles), text, records, isFile, isOfWrite: write };
    if (!isFile) {
      sourceTexts.push(whole);
      continue;
    }
    for (const { name, timeZone } of records?.files ?? []) if (timeZone) zones.set(name, timeZone);
    const isMain = by === FIRST_LOOK && call.args.baseline === true;
    const own = readsPlainText(call, roles)
      ? withoutRemarks(whole, records?.files?.[0], isMain)
      : pickLines(whole, call);
    sourceTexts.push(...own.map((one) => ({ ...one, records: undefined, timeZone: zones.get(one.name) })));
  }
  return sourceTexts;
}

/** The newest whole read of each source, and the picked lines of those that have none. `adds` lets further picked lines in. */
export function newestReads(
  sourceTexts: readonly SourceText[],
  adds: (picked: SourceText, whole: SourceText) => boolean = () => false,
): SourceText[] {
  const reads = sourceTexts.filter(({ isOfWrite }) => !isOfWrite);
  const newest = new Map(reads.filter(({ isPicked }) => !isPicked).map((one) => [one.name, one]));
  const picked = reads.filter((one) => {
    const whole = newest.get(one.name);
    return one.isPicked && (!whole || adds(one, whole));
  });
  return [...newest.values(), ...picked];
}

export const resultsOf = (entries: readonly Entry[]): ToolResultData[] =>
  entries.filter((entry) => entry.type === "tool_result");

export const isEvidence = ({ name }: Call, { hasFiles, secondHand }: ToolRoles): boolean =>
  name !== SEARCH_PAST && !secondHand.includes(name) && !(hasFiles && name === "list_files");

const readsPlainText = ({ name, args }: Omit<Call, "id">, { hasFiles }: ToolRoles): boolean =>
  hasFiles && name === "read_file" && typeof args.path === "string" && !args.from && !args.to;

/** A file's name, or the call as `tool(key=value)`. */
export function labelOf(call: Omit<Call, "id">, roles: ToolRoles): string {
  if (readsPlainText(call, roles)) return String(call.args.path);
  const args = Object.entries(call.args).map(
    ([key, value]) => `${key}=${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  return `${call.name}(${truncate(args.join(", ").replace(/\s+/g, " "), 200)})`;
}

/** The tool in a label such as `loki_query(limit=10)`. Empty for the name of a file. */
export const toolOf = (label: string) => /^([\w-]+)\(/.exec(label)?.[1] ?? "";

/** Turns a line number in a source text into that in its source. Both count from 1. */
export const placeOf = (sourceText: SourceText | undefined, line: number): number =>
  sourceText?.lineNumbers?.[line - 1] ?? line;

/** A file's text without the server's closing remarks. `isMain` marks the first look's read around the window. */
function withoutRemarks(output: SourceText, record: FileRecord | undefined, isMain: boolean): SourceText[] {
  const { remarks = 0, skew, part } = record ?? {};
  let end = output.text.length;
  for (let count = 0; count < remarks; count++) end = Math.max(output.text.lastIndexOf("\n", end - 1), 0);
  const text = output.text.slice(0, end);
  if (!part) return [{ ...output, text, skew }];
  if (!text) return [];
  const { firstLine, hasHeader, holds, span } = part;
  const lineNumbers = Array.from({ length: countLineFeeds(text) + 1 }, (_, at) => {
    return hasHeader && at === 0 ? 1 : firstLine ? firstLine + at - Number(hasHeader) : 0;
  });
  return [{ ...output, text, skew, span, lineNumbers, isExcerpt: true, ...(isMain ? { holds } : { isPicked: true }) }];
}

/** A search gives `file:12: text` and a range `12: text`. Any other line is the server's own remark. */
function pickLines(output: SourceText, { name, args }: Call): SourceText[] {
  const row = name === "search_files" ? /^(?<file>.+?):(?<line>\d+): (?<text>.*)$/s : /^(?<line>\d+): (?<text>.*)$/s;
  const rows = splitLines(output.text)
    .map((line) => row.exec(line)?.groups)
    .filter((groups) => groups !== undefined);
  return [...groupBy(rows, ({ file }) => file ?? String(args.path))].map(([file, own]) => ({
    ...output,
    name: file,
    isExcerpt: true,
    isPicked: true,
    text: own.map(({ text }) => text).join("\n"),
    lineNumbers: own.map(({ line }) => Number(line)),
  }));
}
