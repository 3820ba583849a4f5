import { UNIT_MS } from "../../../evidence/clock.js";
import { isFrame } from "../../../evidence/logs/traces.js";
import { severityOfLevel } from "../../../evidence/severity.js";
import { findTime } from "../../../evidence/time.js";
import type { Document } from "../../document.js";
import type { Reading, Window } from "../index.js";
import { type LogRecord, readLogRecords } from "../log-records.js";
import { sampleOf } from "./entries.js";
import { graveLevel } from "./fields.js";
import { programOf } from "./subjects.js";

const CLOCK = String.raw`\d\d:\d\d:\d\d(?:[.,]\d{1,9})?`;
const UPTIME = String.raw`\[ *\d+\.\d{6}[ <>\d.*]{0,24}\]`;
/** RFC 3164's date in any language, perhaps with a weekday or a year. */
const BSD = String.raw` ?(?:[\p{L}\p{M}.]{1,12} ){0,2}(?:\d\d?[月월]? )? ?\d\d? (?:\d{4} )?${CLOCK}(?: \d{4})?`;
const ISO = String.raw`(?:\p{L}{2,4} )?\d{4}-\d\d-\d\d[T ]${CLOCK}(?:Z| ?[+-][\d:]{2,5}| [A-Z]{3,5})?`;
const PRIORITY = String.raw`<(?<priority>\d{1,3})>`;

const lineOf = (source: string) => new RegExp(`^${source}`, "iu");
const RFC_5424 = lineOf(
  String.raw`(?:\d+ )?${PRIORITY}1 (?<stamp>\S+) \S+ (?<tag>\S+) (?<pid>\S+) \S+ (?:-|(?:\[(?:[^\]\\]|\\.){1,2000}\]){1,20})(?: |$)`,
);
/** BusyBox puts the facility and the level after the host. */
const TAGGED = lineOf(
  String.raw`(?:${PRIORITY})?(?<stamp>${BSD}|${ISO}|${UPTIME}|\d{10}\.\d{6}) (?:(?<host>[\w.-]{1,255}) )??(?:\w+\.(?<level>[a-z]{3,7}) (?=\S+: ))?(?<tag>[\w./@()\\-]{1,200})(?:\[(?<pid>\d+)\])?:(?: |$)`,
);
const DMESG = lineOf(
  String.raw`(?:${PRIORITY}|\w{3,8} *:(?<level>\w{3,6}) *: )?(?<stamp>${UPTIME}|\[${BSD}\]|\[(?:\p{L}+\d\d \d\d:\d\d| *\+\d+\.\d{6})\]|\d{4}-\d\d-\d\dT[\d:]{8},\d{6}[+-][\d:]{4,5})(?: |$)`,
);
/** journalctl's own remarks, and the explanations of `-x`. */
const REMARK = /^(?:--(?: |$)|░░|Hint: You are currently not seeing| {6}(?:Users in groups|Pass -q to))/;
/** A leap year, in which dates that have no year can be compared with each other. */
const ANY_YEAR = Date.UTC(2024, 6, 2);
const HALF_YEAR = 183 * UNIT_MS.d;

/** Reads syslog, journalctl's short forms and dmesg. Undefined when the source is none of them. */
export function readSyslog(document: Document, window: Window): Reading | undefined {
  const sample = sampleOf(document.lines).filter((line) => !REMARK.test(line));
  if (sample.length === 0 && /^-- No entries --/m.test(document.text)) {
    return { problem: "The journal had no entries. Check the unit's name, the time, and that you may read it." };
  }
  const heads = sample.filter((line) => !/^\s\s|^\t/.test(line) && !isFrame(line));
  const isKernel = !isSyslog(heads);
  if (isKernel && !isDmesg(heads, document.name)) return undefined;

  const entries = splitEntries(document.lines, isKernel);
  const timeOf = (stamp = "", reference?: number) => findTime(stamp, reference, document.timeZone)?.time;
  const stamps = [entries.find(({ stamp }) => stamp)?.stamp ?? "", entries.at(-1)?.stamp];
  const [first, last] = stamps.map((stamp) => timeOf(stamp, ANY_YEAR));
  // Times that lack their year cannot be sorted later. Half a year backwards is a log that runs over New Year.
  const back = (first ?? 0) - (last ?? Infinity);
  if (back > 0 && back < HALF_YEAR) entries.reverse();
  const records = entries.flatMap(({ stamp, lines, ...head }) => {
    const time = timeOf(stamp, window.until ?? window.since);
    return lines.map((own): LogRecord => ({ ...head, ...own, time }));
  });
  const reading = readLogRecords(document, records, window, { isVerbatim: true });
  if (first !== undefined || !/\d:\d\d:\d/.test(stamps[0] ?? "")) return reading;
  const problem = `The date "${stamps[0]?.trim()}" cannot be read. Capture it with LC_ALL=C, or with -o short-iso.`;
  return { ...reading, problem };
}

interface SyslogEntry extends Pick<LogRecord, "service"> {
  stamp?: string;
  lines: Pick<LogRecord, "line" | "message" | "level">[];
}

function splitEntries(lines: readonly string[], isKernel: boolean): SyslogEntry[] {
  const entries: SyslogEntry[] = [{ lines: [] }];
  let indent = "";
  for (const [at, text] of lines.entries()) {
    const found = isKernel ? DMESG.exec(text) : (RFC_5424.exec(text) ?? TAGGED.exec(text));
    if (found) {
      const { stamp, tag = "kernel", level: word, priority } = found.groups ?? {};
      indent = " ".repeat(found[0].length);
      // rsyslog escapes line feeds and tabs.
      const message = text.slice(indent.length).replaceAll("#012", "\n").replaceAll("#011", "\t");
      const level = graveLevel(priority ? `${Number(priority) % 8}` : word);
      entries.push({ stamp, service: programOf(tag), lines: [{ line: at + 1, message, level }] });
    } else if (!REMARK.test(text)) {
      // journalctl lines up the further lines of a message with its first.
      entries.at(-1)?.lines.push({ line: at + 1, message: text.startsWith(indent) ? text.slice(indent.length) : text });
    }
  }
  return entries;
}

/** A program's own "TIME word word: text" looks alike, but has neither process ids nor syslog's date before a host. */
function isSyslog(lines: readonly string[]): boolean {
  const heads = lines.map((line) => (RFC_5424.exec(line) ?? TAGGED.exec(line))?.groups).filter((head) => !!head);
  const sure = heads.filter(({ stamp = "", host, tag = "", pid, priority }) => {
    if (severityOfLevel(host ?? tag) && !pid) return false;
    return pid ?? priority ?? (tag === "kernel" || (host && !/^\[|\d{4}/.test(stamp.replace(/\.\d+$/, ""))));
  });
  return heads.length >= 0.6 * lines.length && sure.length > 0.2 * heads.length;
}

/** Other programs also put a date in brackets, so that alone does not make it the kernel's. */
function isDmesg(lines: readonly string[], name: string): boolean {
  const heads = lines.map((line) => DMESG.exec(line)?.groups).filter((head) => !!head);
  const isSure =
    /dmesg|kern/i.test(name) ||
    heads.some(({ stamp = "", level }) => level ?? /^(?!\[\p{L}).*\d[.,]\d{6}/u.test(stamp)) ||
    lines.some((line) =>
      /\] (?:Linux version|Out of memory: Kill|Memory cgroup|audit: |EXT4-fs|XFS \(|eth\d)/.test(line),
    );
  return isSure && heads.length > 0.6 * lines.length;
}
