import pLimit from "p-limit";
import type { CommitRecord } from "../../analysis/readers/git.js";
import { formatTime } from "../../evidence/clock.js";
import { countOf } from "../../evidence/text.js";
import { groupBy, sumBy } from "../../util/collections.js";
import { messageOf } from "../../util/errors.js";
import type { Restriction } from "../files/guard.js";
import { describeWithheld } from "../files/server.js";
import { excerpt } from "../shared/format.js";
import type { Output } from "../source.js";
import { type ChangedFile, type Commit, type Comparison, compareFiles, listFiles } from "./history.js";
import { formatPatch, isEdit } from "./patch.js";
import type { Repository } from "./repository.js";

/** For each commit, how many files are listed and compared, and how many paths are kept to tie it to a service. */
const MAX_FILES = 25;
const MAX_PATHS = 200;
/** Only this many of the newest commits get a diff. Older ones are listed with their files alone. */
const MAX_COMPARED = 50;
const PROCESSES = 4;
const STATUSES: Record<string, string> = { A: "added", D: "deleted" };

export interface View {
  /** The first line of the text. */
  heading: string;
  /** The file or folder to show, relative to the configured folder. */
  path: string;
  /** The most lines of each commit's diff. */
  maxLines: number;
  problems?: readonly string[];
}

/** Each commit with its diffstat and then its diff, masked and bounded, and without the files that a rule withholds. */
export async function describeCommits(repository: Repository, all: readonly Commit[], view: View): Promise<Output> {
  const { name, git, isShallow, restrictionOf } = repository;
  const problems = new Set(view.problems);
  // At the edge of a shallow clone, git shows every file as new.
  const commits = all.filter(({ parent }) => parent || !isShallow);
  if (commits.length < all.length)
    problems.add(`${name} is a shallow clone that does not reach back so far. Run git fetch --unshallow in it.`);

  const changed = await listFiles(git, commits, view.path);
  const withheld = new Map<string, Restriction>();
  const parts = await pLimit(PROCESSES).map(commits, async (commit, index) => {
    const touched = changed.get(commit.id) ?? [];
    const restrictions = touched.map(({ path }) => restrictionOf(path));
    const byContent = new Map(
      touched.flatMap(({ blobs }, at) => (restrictions[at] ? [[blobs.split("..")[1], restrictions[at]]] : [])),
    );
    const files = touched.filter(({ path, status, blobs }, at) => {
      // A file that was moved behind a rule would show in full as the one that was deleted.
      const restriction = restrictions[at] ?? (status === "D" ? byContent.get(blobs.split("..")[0]) : undefined);
      if (restriction) withheld.set(path, restriction);
      return !restriction;
    });
    const compared = index < MAX_COMPARED ? files.slice(0, MAX_FILES) : [];
    const comparisons = await compare(repository, commit, compared).catch((error) => {
      problems.add(`A diff is missing. ${messageOf(error)}`);
      return new Map<string, Comparison>();
    });
    const stat = formatStat(files, touched.length - files.length, comparisons);
    return { commit, files, stat, diff: formatDiff(compared, comparisons, view.maxLines) };
  });
  for (const [first, ...others] of groupBy(withheld.values(), ({ list, rule }) => list + rule).values())
    if (first) problems.add(describeWithheld({ ...first, count: others.length + 1 }));

  const lines = [view.heading, ...[...problems].map((problem) => `[${problem}]`)];
  const records = parts.map(({ commit: { id, time, ...commit }, files, stat, diff }): CommitRecord => {
    const subject = excerpt(commit.subject, 200);
    const line = lines.push(
      "",
      `commit ${id.slice(0, 12)} ${formatTime(time)} ${excerpt(commit.author, 80)}: ${subject}`,
    );
    const diffLine = lines.push(...stat) + 1;
    lines.push(...diff);
    const paths = files.slice(0, MAX_PATHS).map(({ path }) => path);
    return { id, time, subject, repository: name, paths, line, diffLines: [diffLine, lines.length] };
  });
  return { text: lines.join("\n"), records: { commits: records, problem: [...problems].join(" ") || undefined } };
}

async function compare({ git, prefix }: Repository, commit: Commit, files: readonly ChangedFile[]) {
  const paths = files.map(({ path }) => path.slice(prefix.length));
  return paths.length > 0 ? compareFiles(git, commit, paths) : new Map<string, Comparison>();
}

function formatStat(files: readonly ChangedFile[], withheld: number, comparisons: ReadonlyMap<string, Comparison>) {
  const rows = files.slice(0, MAX_FILES).map(({ path, status, blobs }) => {
    const lines = comparisons.get(blobs);
    const counts = lines && ["+", "-"].map((sign) => sign + lines.filter((line) => line.startsWith(sign)).length);
    return `  ${excerpt(path, 300)} | ${STATUSES[status] ?? "changed"}, ${counts?.join(" ") ?? "not compared"}`;
  });
  return [
    ...rows,
    ...(files.length > rows.length ? [`  [And ${countOf(files.length - rows.length, "more file")}.]`] : []),
    ...(withheld > 0 ? [`  [${countOf(withheld, "file")} withheld.]`] : []),
  ];
}

/** The smallest edits come first, so that a lock file does not crowd out a changed setting. */
function formatDiff(files: readonly ChangedFile[], comparisons: ReadonlyMap<string, Comparison>, maxLines: number) {
  const edited = files
    .map(({ path, blobs }) => ({ path, lines: comparisons.get(blobs) ?? [] }))
    .map((file) => ({ ...file, edits: file.lines.filter(isEdit).length }))
    .sort((a, b) => a.edits - b.edits);
  let diff: string[] = [];
  for (const { path, lines } of edited)
    if (diff.length < maxLines)
      diff = diff.concat(formatPatch(excerpt(path, 300), lines).slice(0, maxLines - diff.length));
  const left = sumBy(edited, ({ edits }) => edits) - diff.filter(isEdit).length;
  return left > 0
    ? [...diff, `[${countOf(left, "more changed line")}. git_show gives more, above all with a path.]`]
    : diff;
}
