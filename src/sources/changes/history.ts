import type { Git } from "./git.js";

export interface Commit {
  id: string;
  /** The first parent. A first commit has none, and neither has the oldest commit of a shallow clone. */
  parent: string | undefined;
  /** When it was committed, in epoch milliseconds. A rebase keeps the author's date, which may be weeks earlier. */
  time: number;
  author: string;
  subject: string;
}

export interface ChangedFile {
  /** Relative to the repository's root. */
  path: string;
  /** Git's letter, such as A for added. */
  status: string;
  /** The ids of its content before and after, as `OLD..NEW`. */
  blobs: string;
}

/** Each line of a file, before and after a commit, led by `-`, `+` or a space. */
export type Comparison = string[];

/** A repository's attributes may name programs that show a file. */
const DIFF_FLAGS = ["-r", "--root", "--no-renames", "--no-ext-diff", "--no-textconv", "--submodule=short"];

/** What `git rev-list` selects, the newest first. It keeps to first parents, so a merged branch is one commit, dated by its merge. */
export async function listCommits(git: Git, selection: readonly string[]): Promise<Commit[]> {
  const format = ["--encoding=UTF-8", "--format=%x00%H%x00%P%x00%ct%x00%an%x00%s"];
  const rows = (await git("rev-list", ["--first-parent", ...format, ...selection])).split("\n");
  return rows.flatMap((row) => {
    const [, id, parents = "", seconds, author = "", subject = ""] = row.split("\0");
    return id ? { id, parent: parents.split(" ")[0] || undefined, time: Number(seconds) * 1_000, author, subject } : [];
  });
}

/** By the id of each commit, the files that it changed at or below `path`. One process serves them all. */
export async function listFiles(git: Git, commits: readonly Commit[], path: string) {
  const input = commits.map((commit) => `${withParent(commit)}\n`).join("");
  const output = await git("diff-tree", ["--stdin", "--raw", "-z", ...DIFF_FLAGS, "--", path], input);
  const files = new Map<string, ChangedFile[]>();
  let current: ChangedFile[] = [];
  const fields = output.split("\0").values();
  for (const field of fields) {
    if (field.startsWith(":")) {
      const [, , before, after, status = ""] = field.split(" ");
      current.push({ path: fields.next().value ?? "", status, blobs: `${before}..${after}` });
    } else {
      current = [];
      files.set(field, current);
    }
  }
  return files;
}

/**
 * Compares whole files, because the masker must see what surrounds a secret. The results go by `blobs`, since a patch spells
 * a path in several ways. Binary and large files have none.
 */
export async function compareFiles(git: Git, commit: Commit, paths: readonly string[]) {
  const flags = ["--stdin", "--patch", "--unified=1000000", "--full-index", "--no-color", ...DIFF_FLAGS];
  const output = await git("diff-tree", [...flags, "--", ...paths], `${withParent(commit)}\n`);
  const comparisons = new Map<string, Comparison>();
  for (const section of output.split("\ndiff --git ")) {
    const lines = section.split("\n");
    const blobs = lines.find((line) => line.startsWith("index "))?.split(" ")[1];
    const start = lines.findIndex((line) => line.startsWith("@@"));
    const content = lines.slice(start).filter((line) => /^[-+ ]/.test(line));
    if (blobs && start >= 0) comparisons.set(blobs, content);
  }
  return comparisons;
}

/** Without its parent named, git shows no diff of a merge. */
const withParent = ({ id, parent }: Commit) => (parent ? `${id} ${parent}` : id);
