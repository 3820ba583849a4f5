import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import { z } from "zod";
import { type Layer, layersOf } from "../models/secret-files.js";
import { isSecret, type Secret } from "../models/secrets.js";
import { oncallHome } from "./paths.js";

const credentialsFile = (env: NodeJS.ProcessEnv) => join(oncallHome(env), "credentials");

/** Where a secret is looked for after the environment, for a config in `folder`. */
export function layersFor(folder: string, env: NodeJS.ProcessEnv): Layer[] {
  const dotenvs = new Set([folder, oncallHome(env)].map((place) => join(place, ".env")));
  return [
    { path: credentialsFile(env), kind: "credentials" },
    ...[...dotenvs].map((path): Layer => ({ path, kind: ".env" })),
  ];
}

/** Each secret that parsed settings name, with its key. */
export function secretsIn(settings: unknown, path: string[] = []): { key: string; secret: Secret }[] {
  if (isSecret(settings)) return [{ key: z.core.toDotPath(path), secret: settings }];
  if (typeof settings !== "object" || settings === null) return [];
  return Object.entries(settings).flatMap(([key, value]) => secretsIn(value, [...path, key]));
}

/** The files that may hold the secrets of `settings`. No source may read them. */
export function secretPaths(settings: object, env: NodeJS.ProcessEnv = process.env): string[] {
  const layers = layersOf(env).map(({ path }) => path);
  const files = secretsIn(settings).flatMap(({ secret }) => (secret.file ? resolve(secret.file) : []));
  return [...new Set([credentialsFile(env), ...layers, ...files])].filter((path) => !isFolder(path));
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
