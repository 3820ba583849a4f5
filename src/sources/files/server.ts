import { z } from "zod";
import { SEARCH_CHARS } from "../../evidence/excerpt.js";
import { countOf, truncate } from "../../evidence/text.js";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { defineServer, defineTool, withoutBlanks } from "../../tools/mcp/server.js";
import type { Arguments } from "../../tools/meta.js";
import { nearNames } from "../../tools/nearest.js";
import { LlmRecoverableError } from "../../util/errors.js";
import { timeInput } from "../shared/times.js";
import type { Bounds } from "../source.js";
import { createBundleLister } from "./bundles.js";
import { inMemory, MAX_SEARCH_CHARS, type TextFile } from "./content.js";
import { createFileGuard, type FileGuard, type Restriction } from "./guard.js";
import { withZones } from "./output.js";
import { readRange, readWhole } from "./read.js";
import { readSpan, spanOf } from "./read-span.js";
import { type Root, resolveRoots } from "./roots.js";
import { type Found, type FoundFile, type Scan, scan } from "./scan.js";
import type { GivenPath, GivenText } from "./schema.js";
import { search } from "./search.js";

const SPAN_BYTES = 2 ** 22;
const MAX_SPAN_BYTES = 2 ** 25;

interface FilesOptions extends Bounds {
  /** Files, folders and bundles. Nothing outside them is served. */
  paths: readonly GivenPath[];
  inline?: readonly GivenText[];
}

/** How many files one rule keeps from a call. Their names are withheld too. */
export interface Withheld extends Restriction {
  count: number;
}

export interface Inventory {
  files: FoundFile[];
  skipped: { name: string; reason: string }[];
  withheld: Withheld[];
}

type FileTool = Parameters<FileGuard>[0];

interface FilesServer extends BuiltInServer {
  /** What is served now. Throws a `UserFixableError` when a given path is missing, unreadable or not text. */
  inventory(): Promise<Inventory>;
  /** What the rules would keep from this call, beyond what they say of the call itself. */
  withheldFrom(tool: FileTool, args: Arguments): Promise<Withheld[]>;
}

/**
 * Lists, searches and reads the given files. A model's path is only ever looked up among the names that a scan found,
 * and never reaches the file system, so no spelling of it leads anywhere else.
 */
export function filesServer({ paths, inline = [], permissions, hidden = [], ...bounds }: FilesOptions): FilesServer {
  const guard = createFileGuard(permissions);
  const texts = inline.map(({ name, text, timeZone, encoding }): TextFile => {
    return {
      name,
      timeZone,
      encoding: typeof text === "string" ? undefined : encoding,
      ...inMemory(Buffer.from(text)),
    };
  });
  const listBundles = createBundleLister();
  let roots: Root[] | undefined;
  let latest: Scan | undefined;

  async function rescan(): Promise<Scan> {
    roots ??= await resolveRoots(paths);
    latest = await scan(roots, texts, listBundles, hidden);
    return latest;
  }

  /** The part of a scan that a call names, less what the rules keep from it. */
  function reachOf({ files, skipped }: Scan, tool: FileTool, args: Arguments = {}): Inventory {
    const { path } = args;
    const restrictionOf = guard(tool, args);
    const withheld = new Map<string, Withheld>();
    const isReached = ({ name, spellings }: Found) => {
      if (path && name !== path && !(tool === "search_files" && name.startsWith(`${path}/`))) return false;
      const restriction = restrictionOf?.(spellings());
      if (!restriction) return true;
      const { list, rule } = restriction;
      withheld.set(list + rule, { list, rule, count: (withheld.get(list + rule)?.count ?? 0) + 1 });
      return false;
    };
    return { files: files.filter(isReached), skipped: skipped.filter(isReached), withheld: [...withheld.values()] };
  }

  /** The gate matches only the path in the call, so this catches an ask rule that names the same file another way. */
  const needsApproval = (args: Arguments) =>
    latest !== undefined &&
    guard("read_file", args) !== undefined &&
    reachOf(latest, "read_file", args).withheld.some(({ list }) => list === "ask");

  async function fileToRead(args: Arguments & { path: string }): Promise<TextFile> {
    const known = latest?.files.find(({ name }) => name === args.path);
    if (known && needsApproval(args)) return known;
    const found = known && latest ? latest : await rescan();
    const { files, withheld } = reachOf(found, "read_file", args);
    if (withheld[0]) throw new LlmRecoverableError(describeWithheld(withheld[0]));
    return files.find(({ name }) => name === args.path) ?? refuse(args.path, reachOf(found, "list_files"));
  }

  const line = z.int().min(1).optional();
  const server = defineServer("files", {
    list_files: defineTool({
      description: "Lists the files that can be searched and read, with their sizes.",
      input: {},
      readOnly: true,
      async run() {
        const { files, skipped, withheld } = reachOf(await rescan(), "list_files");
        const notes = [...skipped.map(skipNote), ...withheld.map(withheldNote)];
        const listed = files.map(({ name, bytes }) => `${name} (${countOf(bytes, "byte")})`);
        return [...(listed.length > 0 ? listed : ["There are no files to read."]), ...notes].join("\n");
      },
    }),

    search_files: defineTool({
      description: "Finds the lines that hold a text. Literal, not a pattern; letter case is ignored.",
      input: {
        text: z.string().min(1).max(MAX_SEARCH_CHARS),
        path: z.string().optional().describe("A file or folder from list_files. Leave out to search all."),
      },
      readOnly: true,
      meta: { prepareArguments: tidyPath, maxResultChars: Math.min(SEARCH_CHARS, bounds.maxResultChars ?? Infinity) },
      async run({ text, path }, { signal }) {
        const found = await rescan();
        const { files, withheld } = reachOf(found, "search_files", { text, path });
        if (path && files.length + withheld.length === 0) refuse(path, reachOf(found, "list_files"));
        return withZones([await search(files, text, signal), ...withheld.map(withheldNote)].join("\n"), files);
      },
    }),

    read_file: defineTool({
      description: "Reads a whole file, its lines from `from` to `to`, or a log of any size from `since` to `until`.",
      input: {
        path: z.string().describe("A name from list_files."),
        from: line,
        to: line,
        since: timeInput.describe("An age such as 15m, or a time such as 2025-03-01T09:30:00Z."),
        until: timeInput,
        baseline: z.boolean().optional().describe("Also read what came just before `since`."),
        maxBytes: z.int().min(1).max(MAX_SPAN_BYTES).optional().describe("With no times, reads the end."),
      },
      readOnly: true,
      meta: { needsApproval, prepareArguments: (args) => tidyRange(tidyPath(withoutBlanks(args))) },
      async run(args, { signal }) {
        const { from, to, since, until, baseline = false, maxBytes } = args;
        const file = await fileToRead(args);
        if (!since && !until && !maxBytes) {
          return from || to
            ? withZones(await readRange(file, from ?? 1, to ?? Infinity, signal), [file])
            : readWhole(file, signal);
        }
        if (from || to) throw new LlmRecoverableError("Give either from and to, or since, until and maxBytes.");
        return readSpan(file, { ...spanOf(since, until), baseline, maxBytes: maxBytes ?? SPAN_BYTES }, signal);
      },
    }),
  });

  return {
    ...server,
    inventory: async () => reachOf(await rescan(), "list_files"),
    withheldFrom: async (tool, args) => reachOf(await rescan(), tool, args).withheld,
  };
}

export function describeWithheld({ list, rule, count }: Withheld): string {
  const why = {
    deny: `by the deny rule ${rule}`,
    allow: `because allow rules limit read_file to ${rule}`,
    ask: `by the ask rule ${rule}, as nobody was asked`,
  };
  return `${countOf(count, "file")} ${count === 1 ? "is" : "are"} withheld ${why[list]}.`;
}

const withheldNote = (withheld: Withheld) => `[${describeWithheld(withheld)}]`;
const skipNote = ({ name, reason }: Inventory["skipped"][number]) => `[${name} is skipped: ${reason}.]`;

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

function refuse(path: string, { files, skipped }: Inventory): never {
  const skip = skipped.find(({ name }) => name === path || path.startsWith(`${name}/`));
  if (skip) throw new LlmRecoverableError(`${skip.name} is skipped: ${skip.reason}.`);
  const names = files.map(({ name }) => name);
  const advice = names.length > 0 ? `The nearest names: ${nearNames(path, names).join(", ")}.` : "There are no files.";
  throw new LlmRecoverableError(`No file is named ${JSON.stringify(truncate(path, 200))}. ${advice}`);
}
