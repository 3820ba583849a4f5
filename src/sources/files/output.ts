import type { FileRecord } from "../../analysis/records.js";
import { UNIT_MS } from "../../evidence/clock.js";
import { splitLines } from "../../evidence/text.js";
import type { FoundTime } from "../../evidence/time.js";
import { MAX_OFFSET_MS } from "../../evidence/zones.js";
import type { Output } from "../source.js";
import type { TextFile } from "./content.js";

const HALF_HOUR = 30 * UNIT_MS.m;

interface Remarks extends Pick<FileRecord, "part"> {
  /** The time of the file's last line. */
  last?: FoundTime | undefined;
  note?: string;
  problems?: readonly string[];
}

/** The lines of a file, then any remarks in brackets. The records say which is which, and how to read the file's times. */
export function outputOf(file: TextFile, text: string, { last, part, note, problems = [] }: Remarks): Output {
  const remarks = [note ?? [], problems].flat();
  const facts = { timeZone: file.timeZone, skew: skewOf(file, last), part, remarks: remarks.length || undefined };
  if (Object.values(facts).every((fact) => fact === undefined)) return { text };
  const gap = remarks.length > 0 && text && !text.endsWith("\n") ? "\n" : "";
  return {
    text: text + gap + remarks.map((remark) => `[${splitLines(remark).join(" ")}]`).join("\n"),
    records: { files: [{ name: file.name, ...facts }], problem: problems.join(" ") || undefined },
  };
}

/** The output for numbered lines from these files. Its records give the files' time zones. */
export function withZones(text: string, files: readonly TextFile[]): Output {
  const zoned = files.flatMap(({ name, timeZone }) => (timeZone ? { name, timeZone } : []));
  return { text, records: zoned.length > 0 ? { files: zoned } : undefined };
}

/**
 * Infers how far a log's clock is from UTC. A log is last written at the time of its last line, so a difference of whole
 * half hours is a zone. A copy's time hardly ever fits so well.
 */
function skewOf({ modifiedAt, timeZone }: TextFile, last: FoundTime | undefined): number | undefined {
  if (!last?.isLocal || timeZone || modifiedAt === undefined) return undefined;
  const ahead = last.time - modifiedAt;
  const skew = Math.round(ahead / HALF_HOUR) * HALF_HOUR;
  if (Math.abs(skew) > MAX_OFFSET_MS) return undefined;
  return skew > 0 || Math.abs(ahead - skew) < (skew === 0 ? 10 * UNIT_MS.m : 3_000) ? skew : undefined;
}
