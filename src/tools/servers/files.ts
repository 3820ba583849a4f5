import { z } from "zod";
import { LlmRecoverableError } from "../../errors.js";
import { countOf, truncate } from "../../evidence/text.js";
import type { BuiltInServer } from "../mcp/protocol.js";
import type { Arguments } from "../meta.js";
import { defineServer, defineTool } from "./define.js";
import { nearNames } from "./files/near-names.js";
import { readRange, readWhole } from "./files/read.js";
import { type Root, resolveRoots, type Scan, scan } from "./files/scan.js";
import { search } from "./files/search.js";
import { MAX_SEARCH_CHARS, type Source } from "./files/source.js";

export interface FilesOptions {
  /** Files and folders. Nothing outside them is served. */
  paths: readonly string[];
  /** Text to serve as if it were a file, such as standard input. */
  inline?: readonly { name: string; text: string }[];
}

interface Inventory {
  /** By the names that the tools take. `bytes` is the size as stored, so before gunzip. */
  files: { name: string; bytes: number }[];
  skipped: { name: string; reason: string }[];
}

export interface FilesServer extends BuiltInServer {
  /** What is served now. Throws a `UserFixableError` when a given path is missing, unreadable or not text. */
  inventory(): Promise<Inventory>;
}

/**
 * Lists, searches and reads the given files. A model's path is only ever looked up among the names that a scan found,
 * and never reaches the file system, so no spelling of it leads anywhere else.
 */
export function filesServer({ paths, inline = [] }: FilesOptions): FilesServer {
  const texts = inline.map(({ name, text }): Source => {
    return { name, bytes: Buffer.byteLength(text), read: () => [Buffer.from(text)] };
  });
  let roots: Root[] | undefined;
  let latest: Scan | undefined;

  async function rescan(): Promise<Scan> {
    roots ??= await resolveRoots(paths);
    latest = await scan(roots, texts);
    return latest;
  }

  async function fileNamed(path: string): Promise<Source> {
    const isIt = ({ name }: Source) => name === path;
    const known = latest?.files.find(isIt);
    if (known) return known;
    const found = await rescan();
    return found.files.find(isIt) ?? refuse(path, found);
  }

  const line = z.int().min(1).optional();
  const server = defineServer("files", {
    list_files: defineTool({
      description: "Lists the files that can be searched and read, with their sizes.",
      input: {},
      readOnly: true,
      async run() {
        const { files, skipped } = await rescan();
        const listed = files.map(({ name, bytes }) => `${name} (${countOf(bytes, "byte")})`);
        return [...(listed.length > 0 ? listed : ["There are no files to read."]), ...skipped.map(skipNote)].join("\n");
      },
    }),

    search_files: defineTool({
      description: "Finds the lines that hold a text. Literal, not a pattern; letter case is ignored.",
      input: {
        text: z.string().min(1).max(MAX_SEARCH_CHARS),
        path: z.string().optional().describe("A file or folder from list_files. Leave out to search all."),
      },
      readOnly: true,
      meta: { prepareArguments: tidyPath },
      async run({ text, path }, { signal }) {
        const found = await rescan();
        const files = found.files.filter(({ name }) => !path || name === path || name.startsWith(`${path}/`));
        return path && files.length === 0 ? refuse(path, found) : search(files, text, signal);
      },
    }),

    read_file: defineTool({
      description: "Reads a whole file, or its lines from `from` to `to`.",
      input: { path: z.string().describe("A name from list_files."), from: line, to: line },
      readOnly: true,
      meta: { prepareArguments: (args) => tidyRange(tidyPath(args)) },
      async run({ path, from, to }, { signal }) {
        const file = await fileNamed(path);
        return from || to ? readRange(file, from ?? 1, to ?? Infinity, signal) : readWhole(file, signal);
      },
    }),
  });

  return {
    ...server,
    async inventory() {
      const { files, skipped } = await rescan();
      return { files: files.map(({ name, bytes }) => ({ name, bytes })), skipped };
    },
  };
}

const skipNote = ({ name, reason }: Scan["skipped"][number]) => `[${name} is skipped: ${reason}.]`;

/** Mends `./app.log`, `logs/`, and `.` for everything. This comes before the rules, so they see the real name. */
function tidyPath({ path, ...others }: Arguments): Arguments {
  const steps = typeof path === "string" ? path.split("/").filter((step) => step !== "" && step !== ".") : undefined;
  if (path == null || path === "*" || steps?.length === 0) return others;
  const isRelative = steps && !String(path).startsWith("/");
  return { path: isRelative ? steps.join("/") : path, ...others };
}

/** Small models count from 0, and write `null` for what they leave out. */
function tidyRange({ from, to, ...others }: Arguments): Arguments {
  return { ...others, ...(from != null && { from: from === 0 ? 1 : from }), ...(to != null && { to }) };
}

function refuse(path: string, { files, skipped }: Scan): never {
  const skip = skipped.find(({ name }) => name === path || path.startsWith(`${name}/`));
  if (skip) throw new LlmRecoverableError(`${skip.name} is skipped: ${skip.reason}.`);
  const names = files.map(({ name }) => name);
  const advice = names.length > 0 ? `The nearest names: ${nearNames(path, names).join(", ")}.` : "There are no files.";
  throw new LlmRecoverableError(`No file is named ${JSON.stringify(truncate(path, 200))}. ${advice}`);
}
