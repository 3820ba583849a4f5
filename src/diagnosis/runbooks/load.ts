import { realpath, stat } from "node:fs/promises";
import { basename, dirname, join, posix, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { ClientTool } from "@langchain/core/tools";
import { messageOf, UserFixableError } from "../../util/errors.js";
import type { Alert } from "../alert.js";
import { listFiles, readText } from "./files.js";
import { findByAlert, foldName } from "./find.js";
import { parseRunbook, type Runbook } from "./runbook.js";
import { catalogueOf, toolsFor } from "./tools.js";

export interface Runbooks {
  /** The user's, in the order of their paths, then the shipped ones. */
  all: readonly Runbook[];
  /** For the operator: files skipped, names that clash, keys with no effect. */
  warnings: readonly string[];
  /** For the system prompt: names and descriptions, in at most 6,000 characters. */
  catalogue: string;
  /** `load_runbook` and `search_runbooks`, both read-only. */
  tools: readonly ClientTool[];
  /** By `runbook_url`, then by the alert's name, then by `match`. The user's runbooks come before the shipped ones. */
  findRunbook(alert: Alert): Runbook | undefined;
}

type Warn = (warning: string) => void;

// This file is three folders below the package's root, in src/ and in dist/ alike.
const SHIPPED = fileURLToPath(new URL("../../../config/runbooks", import.meta.url));
const MAX_RUNBOOKS = 2_000;

/** The shipped runbooks are read once in a process, as they change only with the package. */
let shipped: readonly Runbook[] | undefined;

/**
 * Loads Markdown files, folders of them and Agent Skills folders, and the shipped runbooks. Throws UserFixableError for
 * a path that cannot be read, and for a fault in `match`, `checks` or `tools`.
 */
export async function loadRunbooks(paths: readonly string[] = []): Promise<Runbooks> {
  const warnings: string[] = [];
  const warn: Warn = (warning) => warnings.push(warning);
  const byName = new Map<string, Runbook>();
  const seen = new Set<string>();

  for (const path of paths) {
    for (const runbook of await readRunbooks(resolve(path), warn)) {
      const real = await realpath(runbook.path);
      if (seen.has(real)) continue;
      seen.add(real);
      const name = freeName(runbook, byName, warn);
      byName.set(foldName(name), { ...runbook, name });
    }
  }
  shipped ??= await readRunbooks(SHIPPED, warn);
  for (const runbook of shipped) {
    const replacement = byName.get(foldName(runbook.name));
    if (!replacement) byName.set(foldName(runbook.name), { ...runbook, shipped: true });
    // The alerts that would have found the shipped one find its replacement.
    else if (replacement.match.length === 0) replacement.match = runbook.match;
  }

  const all = [...byName.values()];
  const findRunbook = (alert: Alert) => findByAlert(all, alert);
  return { all, warnings, catalogue: catalogueOf(all), tools: toolsFor(all), findRunbook };
}

async function readRunbooks(root: string, warn: Warn): Promise<Runbook[]> {
  const sources = await findSources(root, warn);
  if (sources.length > MAX_RUNBOOKS) {
    throw new UserFixableError(`${root} holds more than ${MAX_RUNBOOKS} runbooks. Give only the folders you need.`);
  }
  const runbooks: Runbook[] = [];
  for (const { path, files } of sources) {
    const text = await readText(path).catch((error) => warn(`${path} is skipped: ${messageOf(error)}.`));
    if (typeof text !== "string") continue;
    const runbook = parseRunbook(path, text, warn);
    // Site generators leave pages that hold front matter alone.
    const isEmpty = !runbook.body && runbook.checks.length === 0 && runbook.match.length === 0;
    if (!isEmpty) runbooks.push({ ...runbook, files });
  }
  if (runbooks.length === 0) warn(`${root} holds no runbook. A runbook is a Markdown file with some text.`);
  return runbooks;
}

const isSkill = (path: string) => basename(path).toLowerCase() === "skill.md";

/** Everything below a SKILL.md belongs to that skill, and is no runbook of its own. */
async function findSources(root: string, warn: Warn): Promise<{ path: string; files: string[] }[]> {
  const kind = await stat(root).catch((error) => {
    const why = error.code === "ENOENT" ? "it does not exist" : messageOf(error);
    throw new UserFixableError(`Cannot read runbooks from ${root}: ${why}. Give a Markdown file or a folder.`);
  });
  if (kind.isFile() && !isSkill(root)) return [{ path: root, files: [] }];

  const folder = kind.isFile() ? dirname(root) : root;
  const files = await listFiles(folder, warn);
  const skills = new Map(files.filter(isSkill).map((file) => [posix.dirname(file), file]));
  const skillOf = (file: string): string | undefined => {
    const parent = posix.dirname(file);
    return skills.get(parent) ?? (parent === "." ? undefined : skillOf(parent));
  };
  const sources = new Map<string, string[]>(
    files.filter((file) => isSkill(file) || (/\.(md|markdown|mdx)$/i.test(file) && !skillOf(file))).map((f) => [f, []]),
  );
  for (const file of files) {
    const skill = skillOf(file);
    if (skill && skill !== file) sources.get(skill)?.push(posix.relative(posix.dirname(skill), file));
  }
  return Array.from(sources, ([file, others]) => ({ path: join(folder, file), files: others }));
}

/** Of two runbooks with one name, the later goes by its folder too, so that neither is lost. */
function freeName({ name, path }: Runbook, taken: ReadonlyMap<string, Runbook>, warn: Warn): string {
  const rival = taken.get(foldName(name));
  if (!rival) return name;
  const folder = basename(dirname(isSkill(path) ? dirname(path) : path));
  let free = `${folder}/${name}`;
  for (let count = 2; taken.has(foldName(free)); count++) free = `${folder}/${name}-${count}`;
  warn(`${path} has the name of ${rival.path}, so it goes by ${free}. Give one of them another name.`);
  return free;
}
