import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { defaultSocket } from "../../sources/containers/config.js";
import type { LiveConfig } from "../../sources/index.js";
import { findTarget } from "../../sources/kubernetes/config.js";
import { backendSchema } from "../../sources/shared/backend.js";
import { UserFixableError } from "../../util/errors.js";

interface Place {
  env: NodeJS.ProcessEnv;
  cwd: string;
  /** Of the config file, to which paths are relative. */
  folder: string;
}

/** Each gives its source's settings, or nothing if the environment does not name it. It throws for what cannot be used. */
const FINDERS = {
  prometheus({ env: { PROMETHEUS_URL: url } }) {
    if (!url) return undefined;
    const { data, error } = backendSchema.safeParse({ url });
    // The value is not quoted, because it may hold a password.
    if (error) throw new UserFixableError(`PROMETHEUS_URL ${error.issues[0]?.message}.`);
    return data;
  },

  containers: ({ env }) => (env.DOCKER_HOST ? { socket: defaultSocket(env) } : undefined),

  kubernetes({ env, cwd }) {
    const named = (env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
    if (named.length === 0 && !existsSync(join(homeOf(env), ".kube", "config"))) return undefined;
    const [only, ...others] = named.map((path) => resolve(cwd, path));
    // With the context written down, a later `kubectl config use-context` does not move diagnoses to another cluster.
    const { context } = findTarget({}, env);
    return { ...(only && others.length === 0 && { kubeconfig: only }), context };
  },

  changes({ env, cwd, folder }) {
    const root = findRepository(cwd);
    // A home folder under git holds dotfiles.
    if (!root || root === homeOf(env)) return undefined;
    const path = relative(folder, root) || ".";
    return { git: [path.startsWith(".") || isAbsolute(path) ? path : `./${path}`] };
  },
} satisfies { [Key in keyof LiveConfig]?: (place: Place) => LiveConfig[Key] };

const homeOf = (env: NodeJS.ProcessEnv) => resolve(env.HOME || homedir());

function findRepository(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : findRepository(dirname(folder));
}

/** The sources that variables and files name. Nothing is connected to, and no program is run. */
export function findSources(place: Place) {
  const found: [key: string, settings: object][] = [];
  const problems: string[] = [];
  for (const [key, find] of Object.entries(FINDERS)) {
    try {
      const settings = find(place);
      if (settings) found.push([key, settings]);
    } catch (error) {
      if (!(error instanceof UserFixableError)) throw error;
      problems.push(`Left ${key} off: ${error.message}`);
    }
  }
  return { found, problems };
}

/** Sets a key in the place of its commented example, whose other lines stay comments. JSON is YAML too. */
export function switchOn(example: string, key: string, settings: object): string {
  return example.replace(new RegExp(`^# ${key}:.*\\n((?:# {3}.*\\n)*)`, "m"), (_, body: string) => {
    const own = Object.entries(settings).map(([name, value]) => `  ${name}: ${JSON.stringify(value)}\n`);
    const others = body
      .split(/^/m)
      .filter((line) => !Object.keys(settings).some((name) => line.startsWith(`#   ${name}:`)));
    return [`${key}:\n`, ...own, ...others].join("");
  });
}
