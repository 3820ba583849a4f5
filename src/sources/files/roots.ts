import type { Dirent, Stats } from "node:fs";
import { opendir, realpath, stat } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import { UserFixableError } from "../../util/errors.js";
import { isBundle, isClutter } from "./bundles.js";
import { type Content, explainReadError, onDisk, whyNotText } from "./content.js";
import { type GivenPath, type TextOptions, withItsOptions } from "./schema.js";
import type { Link } from "./spellings.js";

const MAX_ENTRIES = 10_000;

/** A path that the operator gave. */
export interface Root {
  /** Where it led when first looked at. Only this is served, wherever the given path leads later. */
  realPath: string;
  /** As it was given, made absolute. */
  path: string;
  isFolder: boolean;
  /** A file's name, or what the names of a folder's files start with. */
  label: string;
  options: TextOptions;
}

export interface Entry {
  name: string;
  /** For an entry of a bundle, the path that it would have if the bundle were a folder. */
  realPath: string;
  options: TextOptions;
  fault?: string | undefined;
  content?: Content | undefined;
  /** Set only for a file that has several hard links. */
  inode?: string | undefined;
}

/** Throws one line for a path that is missing, unreadable or not text. */
export async function resolveRoots(paths: readonly GivenPath[]): Promise<Root[]> {
  const roots = new Map<string, Root>();
  for (const { path, ...options } of paths.map(withItsOptions)) {
    const root = await resolveRoot(path, options).catch((error) => {
      throw new UserFixableError(`Cannot read ${JSON.stringify(path)}: ${explainReadError(error)}.`);
    });
    if (!roots.has(root.realPath)) roots.set(root.realPath, root);
  }
  return shortenLabels([...roots.values()]);
}

async function resolveRoot(path: string, options: TextOptions): Promise<Root> {
  const stats = await stat(path);
  const isFolder = stats.isDirectory();
  if (!isFolder && !stats.isFile()) throw new Error(`${describeSpecial(stats)}; save its output to a file first`);
  const realPath = await realpath(path);
  if (isFolder) await (await opendir(realPath)).close();
  const fault =
    isFolder || isBundle(path)
      ? undefined
      : await whyNotText({ name: path, ...options, ...onDisk(path, realPath, stats) });
  if (fault) throw new Error(fault);
  return { realPath, path: resolve(path), isFolder, label: resolve(path), options };
}

/** Keeps as few of a path's last parts as tell it from the others. A lone folder needs none. */
function shortenLabels(roots: Root[]): Root[] {
  const endings = roots.map(({ label }) => {
    const parts = label.split(sep).filter(Boolean);
    return parts.map((_, index) => parts.slice(-1 - index).join("/"));
  });
  const counts = new Map<string, number>();
  for (const ending of endings.flat()) counts.set(ending, (counts.get(ending) ?? 0) + 1);
  return roots.map((root, index) => {
    const own = endings[index] ?? [];
    const label = own.find((ending) => counts.get(ending) === 1) ?? own.at(-1) ?? "";
    return { ...root, label: root.isFolder && roots.length === 1 ? "" : label };
  });
}

/** The files below the roots, and the links among them. What is `hidden` is only named, as skipped. */
export async function walk(
  roots: readonly Root[],
  hidden: readonly string[],
): Promise<{ entries: Entry[]; links: Link[] }> {
  const entries: Entry[] = [];
  const links: Link[] = [];
  const seen = new Set<string>();
  const barred = await Promise.all(hidden.map((path) => realpath(path).catch(() => path)));
  let count = 0;
  /** A file gets the options of the nearest given path, so one in a given folder can have its own. */
  const nearestFirst = roots.toSorted((a, b) => b.realPath.length - a.realPath.length);
  const rootOf = (path: string) =>
    nearestFirst.find(
      ({ realPath, isFolder }) => path === realPath || (isFolder && path.startsWith(join(realPath, sep))),
    );

  function countEntry(): void {
    if (++count <= MAX_ENTRIES) return;
    const limit = MAX_ENTRIES.toLocaleString("en-US");
    throw new UserFixableError(`The given paths hold more than ${limit} files and folders. Give narrower ones.`);
  }

  async function childrenOf(folder: string): Promise<Dirent[]> {
    if ((await realpath(folder)) !== folder) throw new Error("it has been replaced by a link");
    const children: Dirent[] = [];
    for await (const child of await opendir(folder)) {
      if (isClutter(child.name)) continue;
      countEntry();
      children.push(child);
    }
    return children.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async function visit(name: string, realPath: string, type: "file" | "folder" | Dirent): Promise<void> {
    if (seen.has(realPath)) return;
    seen.add(realPath);
    const options = rootOf(realPath)?.options ?? {};
    try {
      if (barred.some((path) => join(realPath, sep).startsWith(join(path, sep))))
        throw new Error("it holds oncall's own credentials");
      if (type === "file") entries.push({ name, realPath, options });
      else if (type === "folder") {
        for (const child of await childrenOf(realPath)) {
          const childType = child.isFile() ? "file" : child.isDirectory() ? "folder" : child;
          await visit(name ? `${name}/${child.name}` : child.name, join(realPath, child.name), childType);
        }
      } else if (!type.isSymbolicLink()) throw new Error(describeSpecial(type));
      else {
        // A link that stays inside adds no entry: what it leads to is listed under its own name.
        const target = await realpath(realPath);
        if (!rootOf(target)) throw new Error("it is a link that leads out of the given paths");
        links.push({ path: realPath, target });
      }
    } catch (error) {
      if (error instanceof UserFixableError) throw error;
      entries.push({ name: name || ".", realPath, options, fault: explainReadError(error) });
    }
  }

  for (const { label, realPath, isFolder } of roots) {
    if (!isFolder) countEntry();
    await visit(label, realPath, isFolder ? "folder" : "file");
  }
  return { entries, links };
}

function describeSpecial(type: Stats | Dirent): string {
  return `it is a ${type.isFIFO() ? "pipe" : type.isSocket() ? "socket" : "device"}, not a file`;
}
