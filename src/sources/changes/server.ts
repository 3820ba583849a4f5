import { z } from "zod";
import { formatTime } from "../../evidence/clock.js";
import { countOf } from "../../evidence/text.js";
import type { PermissionRules } from "../../governance/policy.js";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { defineServer, readTool } from "../../tools/mcp/server.js";
import { LlmRecoverableError, UserFixableError } from "../../util/errors.js";
import { describeWindow, type TimeRange } from "../shared/times.js";
import type { Output } from "../source.js";
import { MAX_COMMITS, nameFolders } from "./config.js";
import { describeCommits } from "./describe.js";
import { GitError } from "./git.js";
import { listCommits } from "./history.js";
import { openRepository, type Repository } from "./repository.js";
import { parseRange, rangeInput } from "./times.js";

/** The most lines of one commit's diff. */
const MAX_LINES = { log: 40, show: 400, showPath: 2_000 };

const pathInput = z
  .string()
  .max(1_000)
  .refine(
    (path) => !/^[\\/]|^\w:|\0|(?:^|[\\/])\.\.(?:[\\/]|$)/.test(path),
    "must be a path inside the repository, as a diffstat shows it",
  )
  .optional()
  .describe("Only this file or folder.");

/** Reads the history of local git repositories. A model's text reaches git only as a hexadecimal id, or as a path after `--`. */
export function gitServer(paths: readonly string[], env = process.env, permissions?: PermissionRules): BuiltInServer {
  const folders = nameFolders(paths);
  const names = z.enum([...folders.keys()]);
  const [first = ""] = folders.keys();
  const repository = folders.size === 1 ? names.default(first) : names;
  const open = (name: string, signal: AbortSignal) =>
    openRepository(name, folders.get(name) as string, { env, permissions, signal });

  return defineServer("changes", {
    git_log: readTool({
      description: "Lists a repository's commits, the newest first, each with its files and the start of its diff.",
      input: {
        repository,
        ...rangeInput,
        path: pathInput,
        limit: z.int().min(1).max(MAX_COMMITS).default(50),
      },
      async run({ repository: name, path, limit, ...times }, { signal }) {
        const window = parseRange(times);
        const opened = await open(name, signal);
        return readLog(opened, window, pathIn(opened, path), limit);
      },
    }),

    git_show: readTool({
      description: "Shows the diff of one commit.",
      input: {
        commit: z.string().regex(/^[0-9a-f]{4,64}$/i, "must be a commit's id, in hexadecimal"),
        repository,
        path: pathInput,
      },
      async run({ commit: id, repository: name, path }, { signal }) {
        const opened = await open(name, signal);
        const commits = await listCommits(opened.git, ["--max-count=1", `${id}^{commit}`, "--"]).catch((error) => {
          if (!isUnknownRevision(error)) throw error;
          throw new LlmRecoverableError(`${name} has no one commit ${id}. Take an id from git_log.`);
        });
        const maxLines = path ? MAX_LINES.showPath : MAX_LINES.show;
        const heading = `One commit of ${name}${path ? `, in the given path only` : ""}.`;
        return describeCommits(opened, commits, { heading, path: pathIn(opened, path), maxLines });
      },
    }),
  });
}

/** A diffstat gives paths from the repository's root, and git takes them from the folder that it runs in. */
const pathIn = ({ prefix }: Repository, path = ".") =>
  `${path}/`.startsWith(prefix) ? path.slice(prefix.length) || "." : path;

const isUnknownRevision = (error: unknown) => error instanceof GitError && error.stderr.includes("bad revision");

async function readLog(repository: Repository, window: TimeRange, path: string, limit: number): Promise<Output> {
  const { name, folder, git, isShallow } = repository;
  const select = (...limits: string[]) => listCommits(git, [...limits, "HEAD", "--", path]);
  const [newest] = await select("--max-count=1").catch((error) =>
    isUnknownRevision(error) ? [] : Promise.reject(error),
  );
  // To say "no commits" here would rule out a change that was never looked for.
  if (!newest && path !== ".") throw new LlmRecoverableError(`No commit of ${name} has ever touched that path.`);
  if (!newest) throw new UserFixableError(`Nothing in ${folder} was ever committed. Mend changes.git in the config.`);

  const [from, to] = [window.start, window.end].map((time) => Math.max(Math.floor(time / 1_000), 0));
  // A shallow clone's last commit may lie after the window, and must still show that the history is cut.
  const edge = isShallow ? await select("--max-parents=0", `--max-age=${from}`) : [];
  const found = await select(`--max-age=${from}`, `--min-age=${to}`, `--max-count=${limit + 1}`);
  const commits = found.filter(({ id }) => !edge.some((cut) => cut.id === id));
  const shown = commits.slice(0, limit);
  const branch = (await git("rev-parse", ["--abbrev-ref", "HEAD"])).trim();
  const count = shown.length > 0 ? countOf(shown.length, "commit") : "no commit";
  return describeCommits(repository, [...shown, ...edge], {
    heading: `${name} (${branch}) has ${count} ${describeWindow(window)}. Its newest is of ${formatTime(newest.time)}.`,
    path,
    maxLines: MAX_LINES.log,
    problems:
      commits.length > limit ? [`Only the newest ${countOf(limit, "commit")} were read. Ask for less time.`] : [],
  });
}
