import { joinWithAnd, truncate } from "../../evidence/text.js";
import { parseTime } from "../../evidence/time.js";
import { unique } from "../../util/collections.js";
import type { Change } from "../changes.js";
import type { Document } from "../document.js";
import type { Reading } from "./index.js";

/** A change whose entity is still to be found, from its paths or its subject. */
export interface Commit extends Change {
  id: string;
  /** The name of its folder, where that is known. */
  repository?: string;
  paths: string[];
  subject: string;
}

/** A commit as the git tools hand it over. */
export interface CommitRecord extends Required<Pick<Commit, "id" | "repository" | "paths" | "subject">> {
  time: number;
  line: number;
  /** The first and the last line of its diff in the tool's text. */
  diffLines: [from: number, to: number];
}

const COMMIT = /^commit ([0-9a-f]{7,64})\b/;
const PATH = /^diff --git \S+ "?b\/(.+?)"?$|^ (\S+) +\| +(?:\d|Bin)|^[AMD]\t(.+)/;
const EDIT = /^[+-](?![+-]{2} )/;
/** A name and its value, as JSON, YAML, INI, env files and nginx write them. */
const SETTING =
  /([A-Za-z_][\w.-]{0,80})["']?(?: ?[:=] *| +(?=[^\s=:]+;))("[^"]{0,200}"|'[^']{0,200}'|[^\s,;{}]{1,200})/g;
/** In a program, only a line that gives a name a literal value is a setting. */
const CONSTANT =
  /^\s*(?:\w+ ){0,4}["']?([A-Za-z_][\w.]{0,80})["']? ?(?::=|[:=]) *(-?\d[\w.]{0,30}|true|false|"[^"]{0,200}"|'[^']{0,200}')[,;]?\s*(?:(?:#|\/\/).*)?$/gi;
const PROGRAM = /\.(?:[cm]?[jt]sx?|py|go|rb|java|kt|scala|cs|php|rs|swift|exs?|c|cc|cpp|h|hpp|vue|svelte)$/;
const NO_SETTINGS = /\.(?:sql|md|mdx|rst|adoc|html|svg|lock|sum|snap)$|-lock\.\w+$/;
const SCHEMA_CHANGE = /^\+\s*((?:ALTER|DROP|CREATE(?: UNIQUE)?) (?:TABLE|INDEX) [^;]{1,500})/i;
const COMMENT = /^\s*(?:#|\/\/|;)/;
/** The start of a file's edits, as git and as the git tools write it. */
const FILE = /^(?:diff --git .* "?b\/(.+?)"?|@@ (.+):\d+)$/;
const MAX_DIFF = { lines: 20, chars: 200 };
const MAX_SETTINGS = 3;
/** In a commit with more edits than this, an added or removed setting is seldom the point. */
const MAX_SMALL_EDITS = 10;

/** Reads `git log`, with or without `-p` and `--stat`. */
export function readGitLog(document: Document): Reading | undefined {
  const { lines } = document;
  const starts = lines.flatMap((line, at) =>
    COMMIT.test(line) && /^(?:Author|Merge): /.test(lines[at + 1] ?? "") ? at : [],
  );
  // A prompt may stand before the first commit.
  if ((starts[0] ?? Infinity) > 2) return undefined;
  const commits = starts.map((start, at) => readCommit(lines.slice(start, starts[at + 1]), start + 1, document));
  if (commits.every(({ time }) => time !== undefined)) return { commits };
  return { problem: "It is a git log whose dates cannot be read. Save it with git log -p --date=iso." };
}

function readCommit(lines: readonly string[], line: number, document: Document): Commit {
  const date = lines.findLast((line) => /^(?:Commit|Author)?Date: /.test(line)) ?? "";
  const commit = {
    id: COMMIT.exec(lines[0] ?? "")?.[1] ?? "",
    // Git's own spelling has the year between the clock and the zone.
    time: parseTime(date.replace(/(\w{3} +\d+) ([\d:]{8}) (\d{4})/, "$1 $3 $2")),
    subject: lines.find((line) => /^ {4}\S/.test(line))?.trim() ?? "",
    paths: unique(lines.flatMap((line) => PATH.exec(line)?.slice(1).find(Boolean) ?? [])),
  };
  return toCommit({ ...commit, line, diffLines: [line, line + lines.length - 1] }, document);
}

type Found = Omit<CommitRecord, "time" | "repository"> & Pick<Commit, "time" | "repository">;

/** Says what a commit did, from the lines of its diff. */
export function toCommit({ line, diffLines: [from, to], ...commit }: Found, document: Document): Commit {
  const lines = document.lines.slice(from - 1, to);
  const edits = lines.filter((line) => EDIT.test(line));
  const settings = describeSettings(lines, edits.length);
  const did = settings || describeMigration(edits);
  const added = lines.findIndex((line) => EDIT.test(line) && line.startsWith("+"));
  const name = `commit ${commit.id.slice(0, 7)}`;
  const subject = truncate(commit.subject, 120);
  const shown = edits.slice(0, MAX_DIFF.lines).map((line) => truncate(line, MAX_DIFF.chars));
  const cut = edits.length > shown.length ? [`… and ${edits.length - shown.length} more lines`] : [];
  return {
    ...commit,
    entity: undefined,
    summary: did ? `${name} ${did} ("${subject}")` : `${name} "${subject}"`,
    kind: commit.paths.some((path) => PROGRAM.test(path)) ? "code" : settings ? "config" : undefined,
    diff: [...shown, ...cut].join("\n") || undefined,
    evidence: [line, ...(added < 0 ? [] : [from + added])].map((at) => document.cite(at)),
  };
}

/** What the edits did to settings. A commit that only adds or only removes many is better told by its subject. */
function describeSettings(lines: readonly string[], editCount: number): string {
  const [before, after] = [new Map<string, string>(), new Map<string, string>()];
  let path = "";
  for (const line of lines) {
    path = FILE.exec(line.slice(0, 2_000))?.slice(1).find(Boolean) ?? path;
    const text = line.slice(1, 2_000);
    if (!EDIT.test(line) || COMMENT.test(text) || NO_SETTINGS.test(path)) continue;
    for (const [, name = "", value = ""] of text.matchAll(PROGRAM.test(path) ? CONSTANT : SETTING))
      (line.startsWith("-") ? before : after).set(name, truncate(value.replace(/^["']|["']$/g, ""), 60));
  }
  const changed = unique([...after.keys(), ...before.keys()]).filter((name) => before.get(name) !== after.get(name));
  const replaced = changed.filter((name) => before.has(name) && after.has(name));
  const isSmall = changed.length <= MAX_SETTINGS && editCount <= MAX_SMALL_EDITS;
  const clauses = (isSmall ? changed : replaced).slice(0, MAX_SETTINGS).map((name) => {
    const [old, now] = [before.get(name), after.get(name)];
    if (now === undefined) return `removed ${name}`;
    if (/^(?:true|on|yes)$/i.test(now)) return `turned on ${name}`;
    if (/^(?:false|off|no)$/i.test(now)) return `turned off ${name}`;
    return old === undefined ? `set ${name} to ${now}` : `changed ${name} from ${old} to ${now}`;
  });
  return joinWithAnd(clauses);
}

function describeMigration(edits: readonly string[]): string {
  const [statement] = edits.flatMap((line) => SCHEMA_CHANGE.exec(line.slice(0, 2_000))?.[1] ?? []);
  return statement ? `added the statement ${truncate(statement.trim(), 120)}` : "";
}
