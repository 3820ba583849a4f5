import type { Dirent, Stats } from "node:fs";
import { opendir, realpath, stat } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import pLimit from "p-limit";
import { UserFixableError } from "../../../errors.js";
import { explainReadError, readBytes, type Source, whyNotText } from "./source.js";

const MAX_ENTRIES = 10_000;
const OPEN_AT_ONCE = 16;

/** A path that the operator gave. */
export interface Root {
  /** Where it led when first looked at. Only this is served, wherever the given path leads later. */
  realPath: string;
  isFolder: boolean;
  /** A file's name, or what the names of a folder's files start with. */
  label: string;
}

export interface Scan {
  files: Source[];
  skipped: { name: string; reason: string }[];
}

/** Throws one line for a path that is missing, unreadable or not text. */
export async function resolveRoots(paths: readonly string[]): Promise<Root[]> {
  const roots = new Map<string, Root>();
  for (const path of paths) {
    const root = await resolveRoot(path).catch((error) => {
      throw new UserFixableError(`Cannot read ${JSON.stringify(path)}: ${explainReadError(error)}.`);
    });
    if (!roots.has(root.realPath)) roots.set(root.realPath, root);
  }
  return shortenLabels([...roots.values()]);
}

async function resolveRoot(path: string): Promise<Root> {
  const stats = await stat(path);
  const isFolder = stats.isDirectory();
  if (!isFolder && !stats.isFile()) throw new Error(`${describeSpecial(stats)}; save its output to a file first`);
  const realPath = await realpath(path);
  if (isFolder) await (await opendir(realPath)).close();
  const fault = isFolder ? undefined : await whyNotText(fileSource(path, realPath, stats.size));
  if (fault) throw new Error(fault);
  return { realPath, isFolder, label: resolve(path) };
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

/** What the roots hold now, each file once and each name once. */
export async function scan(roots: readonly Root[], inline: readonly Source[]): Promise<Scan> {
  const names = new Set<string>();
  const nameOnce = (path: string) => {
    // A name starts a line of output, so it must not be able to forge another.
    const wanted = path.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, "?");
    let name = wanted;
    for (let copy = 2; names.has(name); copy++) name = `${wanted}~${copy}`;
    names.add(name);
    return name;
  };

  const found: Scan = { files: inline.map((source) => ({ ...source, name: nameOnce(source.name) })), skipped: [] };
  const entries = (await walk(roots)).map((entry) => ({ ...entry, name: nameOnce(entry.name) }));
  for (const outcome of await pLimit(OPEN_AT_ONCE).map(entries, inspect)) {
    if ("reason" in outcome) found.skipped.push(outcome);
    else found.files.push(outcome);
  }
  return found;
}

interface Entry {
  name: string;
  realPath: string;
  fault?: string;
}

async function inspect({ name, realPath, fault }: Entry): Promise<Source | Scan["skipped"][number]> {
  if (fault) return { name, reason: fault };
  try {
    const source = fileSource(name, realPath, (await stat(realPath)).size);
    const reason = await whyNotText(source);
    return reason ? { name, reason } : source;
  } catch (error) {
    return { name, reason: explainReadError(error) };
  }
}

async function walk(roots: readonly Root[]): Promise<Entry[]> {
  const entries: Entry[] = [];
  const seen = new Set<string>();
  let count = 0;
  const isServed = (path: string) =>
    roots.some(({ realPath, isFolder }) => path === realPath || (isFolder && path.startsWith(join(realPath, sep))));

  function countEntry(): void {
    if (++count <= MAX_ENTRIES) return;
    const limit = MAX_ENTRIES.toLocaleString("en-US");
    throw new UserFixableError(`The given paths hold more than ${limit} files and folders. Give narrower ones.`);
  }

  async function childrenOf(folder: string): Promise<Dirent[]> {
    if ((await realpath(folder)) !== folder) throw new Error("it has been replaced by a link");
    const children: Dirent[] = [];
    for await (const child of await opendir(folder)) {
      countEntry();
      children.push(child);
    }
    return children.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  async function visit(name: string, realPath: string, type: "file" | "folder" | Dirent): Promise<void> {
    if (seen.has(realPath)) return;
    seen.add(realPath);
    try {
      if (type === "file") entries.push({ name, realPath });
      else if (type === "folder") {
        for (const child of await childrenOf(realPath)) {
          const childType = child.isFile() ? "file" : child.isDirectory() ? "folder" : child;
          await visit(name ? `${name}/${child.name}` : child.name, join(realPath, child.name), childType);
        }
      } else if (!type.isSymbolicLink()) throw new Error(describeSpecial(type));
      // A link that stays inside adds nothing: what it leads to is listed under its own name.
      else if (!isServed(await realpath(realPath))) throw new Error("it is a link that leads out of the given paths");
    } catch (error) {
      if (error instanceof UserFixableError) throw error;
      entries.push({ name: name || ".", realPath, fault: explainReadError(error) });
    }
  }

  for (const { label, realPath, isFolder } of roots) {
    if (!isFolder) countEntry();
    await visit(label, realPath, isFolder ? "folder" : "file");
  }
  return entries;
}

function fileSource(name: string, realPath: string, bytes: number): Source {
  const isGzip = [name, realPath].some((path) => /\.gz$/i.test(path));
  return { name, bytes, read: (chunkBytes) => readBytes(realPath, isGzip, chunkBytes) };
}

function describeSpecial(type: Stats | Dirent): string {
  return `it is a ${type.isFIFO() ? "pipe" : type.isSocket() ? "socket" : "device"}, not a file`;
}
