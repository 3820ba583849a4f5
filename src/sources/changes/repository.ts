import { realpath } from "node:fs/promises";
import { join } from "node:path";
import type { PermissionRules } from "../../governance/policy.js";
import { createFileGuard, type Restriction } from "../files/guard.js";
import { createSpeller } from "../files/spellings.js";
import { type Git, gitIn } from "./git.js";

/** A configured folder of a repository. Nothing outside the folder is shown. */
export interface Repository {
  name: string;
  folder: string;
  git: Git;
  /** The folder's path from the repository's root, with a final slash. Empty for the root itself. */
  prefix: string;
  isShallow: boolean;
  /** The rule that keeps `read_file` from a path, which starts at the repository's root. */
  restrictionOf(path: string): Restriction | undefined;
}

interface Surroundings {
  env: NodeJS.ProcessEnv;
  permissions: PermissionRules | undefined;
  signal: AbortSignal;
}

export async function openRepository(
  name: string,
  folder: string,
  { env, permissions, signal }: Surroundings,
): Promise<Repository> {
  const git = gitIn(folder, env, signal);
  const [shallow, prefix = ""] = (await git("rev-parse", ["--is-shallow-repository", "--show-prefix"])).split("\n");
  const target = await realpath(folder);
  const spell = createSpeller([folder, target], [{ path: folder, target }]);
  const guard = createFileGuard(permissions)("list_files", {});

  function restrictionOf(path: string): Restriction | undefined {
    if (!guard) return undefined;
    const inner = path.slice(prefix.length);
    const { aliases, outerPaths } = spell(inner, join(target, inner));
    // Any folder on the way may be one of `sources`, and `read_file` would then know the file by its path from there.
    const tails = path.split("/").map((_, at, parts) => parts.slice(at).join("/"));
    const verdicts = [path, ...aliases].map((name) => guard({ name, aliases: [...aliases, ...tails], outerPaths }));
    return verdicts.every(Boolean) ? verdicts[0] : undefined;
  }

  return { name, folder, git, prefix, isShallow: shallow === "true", restrictionOf };
}
