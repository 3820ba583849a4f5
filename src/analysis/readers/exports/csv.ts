import { parse } from "csv-parse/sync";
import { DateColumn, TIME_OF_DAY } from "../../../evidence/series/dates.js";
import { countLineFeeds } from "../../../evidence/text.js";
import type { Document } from "../../document.js";
import { type Format, toRecords } from "./entries.js";
import { roleOf } from "./fields.js";

const SEPARATORS = [",", ";", "\t", "|"];
/** The header is looked for this far down, below a title and empty rows. */
const PROBE_LINES = 12;
const HEADING = /^[\p{L}\d@_ .()/#-]{0,200}$/u;

interface Header {
  names: string[];
  separator: string;
  /** Counted from 1. */
  line: number;
}

/** Reads a table that has a column of times and one of messages, as Kibana, Datadog, CloudWatch and others export it. */
export const readCsvExport: Format = (document) => {
  const header = findHeader(document);
  if (!header) return undefined;
  const { rows, problem } = readRows(document, header);
  const timeAt = header.names.flatMap((name, at) => (roleOf(name) === "time" ? at : []));
  const dates = new DateColumn(document.timeZone);
  const entries = rows.map(({ line, cells }) => {
    const clock = timeAt.map((at) => cells[at]?.trim() ?? "").find((cell) => TIME_OF_DAY.test(cell));
    // A spreadsheet may have the date in one column, and the time of day in another.
    for (const at of timeAt) {
      if (clock) cells[at] = cells[at]?.trim() === clock ? "" : `${cells[at]} ${clock}`;
      dates.see(cells[at] ?? "");
    }
    return { line, fields: Object.fromEntries(header.names.map((name, at) => [name, cells[at]])) };
  });
  const { records, mute } = toRecords(entries, (cell) => (dates.problem ? undefined : dates.read(cell)));
  // A table of metrics may have a column of remarks, or one that counts log lines.
  if (records.filter(({ message }) => /\p{L}/u.test(message)).length < rows.length / 2) return undefined;
  return { records, mute, problem: problem ?? dates.problem };
};

function findHeader({ lines }: Document): Header | undefined {
  for (const [at, text] of lines.slice(0, PROBE_LINES).entries()) {
    for (const separator of SEPARATORS) {
      const names = text.split(separator, 2_000).map((name) => name.trim().replace(/^"|"$/g, ""));
      if (!names.every((name) => HEADING.test(name))) continue;
      const roles = names.map(roleOf);
      if (roles.includes("time") && roles.includes("message")) return { names, separator, line: at + 1 };
    }
  }
  return undefined;
}

function readRows({ lines }: Document, { names, separator, line: above }: Header) {
  const rows: { line: number; cells: string[] }[] = [];
  const isMessageLast = roleOf(names.at(-1) ?? "") === "message";
  let line = above + 1;
  const take = (cells: string[]) => {
    while (lines[line - 1] === "") line++;
    // Where nobody quoted the message, its own commas have split it.
    if (isMessageLast && cells.length > names.length) cells.push(cells.splice(names.length - 1).join(separator));
    if (cells.some((cell) => /[^\s-]/.test(cell))) rows.push({ line, cells });
    line += 1 + countLineFeeds(cells.join(""));
    return null;
  };
  try {
    const options = { delimiter: separator, record_delimiter: "\n", relax_quotes: true, relax_column_count: true };
    parse(lines.slice(above).join("\n"), { ...options, skip_empty_lines: true, on_record: take });
    return { rows };
  } catch {
    return { rows, problem: `The row at line ${line} is cut off, or its quote is not closed. Export it again, whole.` };
  }
}
