import { readFileSync, statSync } from "node:fs";
import { getBOMEncoding, TextDecoder } from "@exodus/bytes/encoding-lite.js";
import { parse } from "dotenv";
import { messageOf, UserFixableError } from "../util/errors.js";

/** A file of `NAME=value` lines that stands behind the environment. */
export interface Layer {
  path: string;
  /** A `.env` may have come with a checkout, and may be another program's, so it is trusted with less. */
  kind: "credentials" | ".env";
}

const MAX_BYTES = 1_000_000;
const layersByEnv = new WeakMap<NodeJS.ProcessEnv, readonly Layer[]>();

/** From now on, a secret that `env` lacks is looked for in `layers`, in order. Nothing is ever copied into `env`. */
export const setLayers = (env: NodeJS.ProcessEnv, layers: readonly Layer[]): void => void layersByEnv.set(env, layers);

export const layersOf = (env: NodeJS.ProcessEnv): readonly Layer[] => layersByEnv.get(env) ?? [];

/** What the layer holds now. A credentials file that cannot be used throws, and such a `.env` gives its `problem`. */
export function readLayer({ path, kind }: Layer): { values: Record<string, string>; problem?: string } {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    // Python's virtual environments are often named .env.
    if (!stats || (kind === ".env" && stats.isDirectory())) return { values: {} };
    if (kind === "credentials" && stats.isFile() && stats.mode & 0o077 && process.platform !== "win32") {
      const mode = (stats.mode & 0o777).toString(8).padStart(4, "0");
      throw new UserFixableError(`${path} has mode ${mode}, which lets others at its secrets. Run chmod 600 on it.`);
    }
    return { values: readVariables(path) };
  } catch (error) {
    const problem = error instanceof UserFixableError ? error.message : `${path} cannot be read: ${whyNot(error)}.`;
    if (kind === "credentials") throw new UserFixableError(problem);
    return { values: {}, problem };
  }
}

export const readVariables = (path: string): Record<string, string> => parse(readSmallFile(path));

/** Windows PowerShell writes UTF-16, with a byte order mark. */
export function readSmallFile(path: string): string {
  const stats = statSync(path);
  // Reading a pipe could wait for ever, and would give its secret only once.
  if (!stats.isFile()) throw new Error("it is not a regular file");
  if (stats.size > MAX_BYTES) throw new Error("it is larger than 1 MB");
  const bytes = readFileSync(path);
  const text = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8").decode(bytes);
  if (text.includes("\0")) throw new Error("it is not UTF-8 text");
  return text;
}

/** Node's message without the code before it and the call after it. */
export const whyNot = (error: unknown): string => messageOf(error).replace(/^E[A-Z]+: ([^,]+),.*/s, "$1");
