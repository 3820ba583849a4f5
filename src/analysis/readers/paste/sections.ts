import { isLog } from "../../../evidence/logs/is-log.js";
import { isHeader } from "../../../evidence/tables/parse.js";
import { isRow } from "../rows.js";
import { type Command, findCommand, parseCommand } from "./commands.js";

type Form = "table" | "description" | "manifest" | "unit" | "disks" | "prose" | "text";

/** A run of lines that one reader can take. */
export interface Section {
  /** How many lines of the source come before it. */
  offset: number;
  lines: string[];
  form: Form;
  /** What printed it. Undefined where the paste does not say. */
  command: Command | undefined;
}

/** A source is a paste only if it shows signs of one within this many lines. */
const MAX_LEAD = 400;
/** A log of more lines than this that then holds a command is still one log, as of a CI job. */
const MAX_LOG_LEAD = 30;
const MAX_PROSE_CHARS = 2_000;

const FENCE = /^\s*(?:(?:```+|~~~)[\w -]{0,20}|\{(?:code(?::\w+)?|noformat)\}|<\/?pre>)\s*$/;
/** How `kubectl cluster-info dump` and `tail` of several files head each log. */
const HEADING = /^==== (?:START|END) logs for container \S+ of pod \S+\/(\S+) ====|^==> (\S+) <==$/;
/** The first line of a prompt of two: a frame, a path, `ops@box MINGW64 ~` or `infra on main`. */
const PROMPT_TOP =
  /^(?:[┌╭]|~(?:\/|\s|$)|(?:# )?[\w.-]+ ?@ ?[\w.-]+(?: |:[~/])|\S+ (?:on|via|in) [^\w\s]|[\w./-]+ on +\S+$)/u;
/** Lines that say nothing of health: a cut, markup, and kubectl's word that it did as told. */
const FILLER =
  /^\s*(?:[[(<]?(?:\.{3,6}|…|snip)[\])>]?|\^C|(?:<\/?(?:details|summary|p|br)>)+|[a-z][\w.]*\/\S+ (?:created|configured|unchanged|restarted|scaled))\s*$/;
const OPENINGS: [Form, RegExp][] = [
  ["manifest", /^\s{0,4}apiVersion: |^\{\s*$|^\{ ?"(?:kind|apiVersion)"/],
  ["description", /^\s*(?:Name: +\S+|(?:Events|Conditions|Containers):|(?:Last )?State: +[A-Z]\w+)\s*$/],
  ["description", /^\s*(?:Type +Reason +Age |(?:Normal|Warning) +[A-Z]\w+ +[\d<])/],
  ["unit", /^\s*[●○×*] \S+\.service(?: - |$)/],
  ["disks", /^\s*Filesystem .* Mounted on/],
];
const SPEECH =
  /(?:^|\s)(?:I|I'm|I've|[Mm]y|[Ww]e|[Oo]ur|[Hh]ere(?:'s)?|[Tt]h(?:e|is|ese)|[Aa]ny(?:one)?|someone|[Pp]lease|[Tt]hanks?|[Hh](?:i|ey|ello)|[Aa]nd|[Bb]ut|[Ii]t|is|are|shows?|says?)[\s,:!.]|\?$|^(?:#{2,4} |\*\*|<\w+>|<!--)|[，。：？]/;
/** A time, a level, a field's name or a table's cells. */
const MACHINE =
  /^\W{0,2}(?:\d|[A-Z]{4}|[A-Z]\d{4} |(?:[A-Z][\w.]* ?){1,3}: \S)|\S {3}|\t|\d\d:\d\d:\d\d|\w=\S| (?:True|False) /;

/** Splits a terminal's text, a bug report or a cluster's dump. Undefined for a source that is one output. */
export function splitPaste(source: readonly string[]): Section[] | undefined {
  if (!isPaste(source.slice(0, MAX_LEAD).map(unquote))) return undefined;
  const sections: Section[] = [];
  let open: Section | undefined;
  let command: Command | undefined;
  let isFenced = false;
  const lines = source.map(unquote);
  for (const [at, line] of lines.entries()) {
    const [, pod, path] = HEADING.exec(line) ?? [];
    // The logs of a dump end at their own mark, whatever they hold.
    const isDumped = !pod && lines[(open?.offset ?? 0) - 1]?.startsWith("==== START");
    const typed = isDumped || isContent(open, line) ? undefined : findCommand(line);
    if (isDumped) open?.lines.push(line);
    else if (pod || path) {
      open = undefined;
      command = line.startsWith("==== END") ? undefined : pod ? { isLog: true, name: pod } : { path };
    } else if (FENCE.test(line)) {
      // A command may stand above the fence that holds its output, or in a fence of its own.
      if (open) command = undefined;
      [open, isFenced] = [undefined, !isFenced];
    } else if (typed) [open, command] = [undefined, parseCommand(typed.text)];
    else if (PROMPT_TOP.test(line) && /^[└╰─━ ]*[$#%>❯λ➤]/.test(lines[at + 1] ?? "")) open = undefined;
    else if (line.trim() === "" || FILLER.test(line)) open?.lines.push("");
    else {
      const form = formOf(line, open, command, isFenced);
      if (!open || form) {
        if (open && open.form !== "prose" && (form !== "table" || open.form !== "table")) command = undefined;
        open = { offset: at, lines: [], form: form ?? "text", command };
        sections.push(open);
      }
      open.lines.push(line);
    }
  }
  return sections.map((section) => ({ ...section, lines: dedent(section.lines) }));
}

function isPaste(lines: readonly string[]): boolean {
  const start = lines.findIndex((line) => line.trim() !== "");
  const first = lines[start] ?? "";
  if (findCommand(first) || /^\s*"kind": "\w+List",/.test(lines[start + 1] ?? "")) return true;
  // A commit, a script or a config map may hold commands of its own.
  if (/^(?:commit [\da-f]{7}|#!|apiVersion: )/.test(first)) return lines.some(isTyped);
  const mark = lines.findIndex((line) => FENCE.test(line) || HEADING.test(line) || findCommand(line)?.isWellKnown);
  if (mark >= 0 && lines.slice(0, mark).includes("====")) return lines.some(isTyped);
  if (mark >= 0) return mark <= MAX_LOG_LEAD || !isLog(lines.slice(0, mark).join("\n"));
  const isMixed = lines.some((line) => (openingOf(line) ?? "table") !== "table" || isProse(line));
  return openingOf(first) === "table" ? isMixed : isProse(first) && lines.some(openingOf);
}

const isTyped = (line: string) => /^(?:\$ |\S+@|PS )/.test(line) && findCommand(line)?.isWellKnown === true;

/** A script in a manifest or among a container's arguments is not a command that was run. */
const isContent = (open: Section | undefined, line: string) =>
  (open?.form === "manifest" || open?.form === "description") && indentOf(line) > indentOf(open.lines[0] ?? "") + 1;

/** The form of the section that `line` begins. Undefined if it goes on with the open one. */
function formOf(line: string, open: Section | undefined, command: Command | undefined, isFenced: boolean) {
  const last = open?.lines.at(-1);
  const opening = openingOf(line);
  const isApart = !isFenced && last === "" && indentOf(line) === 0;
  if (open?.form === "prose") return opening ?? (isProse(line) || isPlain(line) ? undefined : "text");
  if (command?.isLog || command?.path) {
    if (!open) return command.path ? opening : undefined;
    if (isApart && isProse(line) && /[:?]$|^(?:#|\*\*|I |My |Any|Thanks)/.test(line)) return "prose";
    return last === "" && opening !== "manifest" && opening !== open.form ? opening : undefined;
  }
  if (!open)
    return opening ?? (!isFenced && (command ? isLeadIn(line) : isProse(line) || isPlain(line)) ? "prose" : undefined);
  if (isContent(open, line)) return undefined;
  // The lists of a dump follow each other with no mark between them.
  if (last === "}" && open.form === "manifest") return opening ?? (isProse(line) ? "prose" : "text");
  if (opening && opening !== open.form && (last === "" || open.form === "table")) return opening;
  const endsHere = isApart || (!isFenced && open.form === "table");
  if (!opening && endsHere && isProse(line)) return "prose";
  return !opening && open.form === "table" && last === "" && isLog(line) ? "text" : undefined;
}

function openingOf(line: string): Form | undefined {
  if ((/^\s*(?:name|container id|last seen)/i.test(line) && isHeader(line)) || isRow(line)) return "table";
  return OPENINGS.find(([, opening]) => opening.test(line))?.[0];
}

const isProse = (line: string) =>
  line.length < MAX_PROSE_CHARS &&
  indentOf(line) < 2 &&
  SPEECH.test(`${line.trim()} `.replace(/\? $/, "?")) &&
  !MACHINE.test(line.trim());

/** Words and nothing else, as in a greeting or a heading. */
const isPlain = (line: string) => /^[#*-]* ?\p{L}[\p{L} ,'’-]*[.:!?*]*\s*$/u.test(line);

/** Between a command and its output, as in "gives me this:". */
const isLeadIn = (line: string) => isPlain(line) && line.trimEnd().endsWith(":");

const indentOf = (line: string) => line.length - line.trimStart().length;

/** Mail and chat put `> ` before a quoted line, and web pages keep columns with no-break spaces. */
const unquote = (line: string) => line.replace(/^>(?: |$)/, "").replaceAll("\u00a0", " ");

function dedent(lines: readonly string[]): string[] {
  const own = lines.slice(0, lines.findLastIndex((line) => line !== "") + 1);
  const indent = own.reduce((least, line) => (line === "" ? least : Math.min(least, indentOf(line))), Infinity);
  return own.map((line) => line.slice(indent));
}
