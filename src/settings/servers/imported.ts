import { homedir } from "node:os";
import { basename, dirname, resolve, sep } from "node:path";
import { z } from "zod";
import { readVariables } from "../../models/secret-files.js";
import { findSecret } from "../../models/secrets.js";
import type { HttpServer, StdioServer } from "../../tools/mcp/config.js";
import { messageOf, UserFixableError } from "../../util/errors.js";
import { scalarSchema } from "../fields.js";

/** How to reach a server. A function, because the file may hold secrets, and settings are logged. */
export type Connection = (env: NodeJS.ProcessEnv) => StdioServer | HttpServer;

// Other keys are ignored. What the other program approves by itself, for one, says nothing about an unattended run.
const Entry = z
  .object({
    type: z.string().nullish(),
    command: z.string("must be text").optional(),
    args: z.array(scalarSchema).nullish(),
    env: z.record(z.string(), scalarSchema).nullish(),
    envFile: z.string().optional(),
    cwd: z.string().optional(),
    url: z.string("must be text").optional(),
    headers: z.record(z.string(), scalarSchema).nullish(),
    disabled: z.boolean().optional(),
  })
  .refine(({ command, url, disabled }) => command || url || disabled, 'needs a "command" or a "url"');

const File = z.object({ mcpServers: z.record(z.string(), Entry, "must be an object with the servers by name") });

/** The names under which Claude and Cursor keep their servers. */
export const isServersFile = (path: string) => /^(?:\.?mcp|claude_desktop_config)\.json$/.test(basename(path));

/** The servers in an `mcpServers` file of Claude or Cursor. No error quotes the file. */
export function importServers(json: string, path: string): Record<string, Connection> {
  const { data, error } = File.safeParse(parseFile(json, path));
  if (!data) {
    const [issue] = error.issues;
    throw new UserFixableError(`${path}: ${z.core.toDotPath(issue?.path ?? []) || "the file"}: ${issue?.message}.`);
  }
  const project = basename(dirname(path)) === ".cursor" ? dirname(dirname(path)) : dirname(path);
  const enabled = Object.entries(data.mcpServers).filter(([, { disabled }]) => !disabled);
  return Object.fromEntries(enabled.map(([name, entry]) => [name, (env) => connectionOf(name, entry, project, env)]));
}

function parseFile(json: string, path: string): unknown {
  try {
    return JSON.parse(json);
  } catch (error) {
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    const line = position ? `:${json.slice(0, Number(position)).split("\n").length}` : "";
    throw new UserFixableError(
      `${path}${line}: not valid JSON. It must be one object, with no comment and no comma after a last item.`,
    );
  }
}

function connectionOf(name: string, entry: z.output<typeof Entry>, project: string, env: NodeJS.ProcessEnv) {
  const variables: NodeJS.ProcessEnv = {
    ...env,
    userHome: env.HOME ?? homedir(),
    workspaceFolder: project,
    workspaceFolderBasename: basename(project),
    pathSeparator: sep,
    "/": sep,
  };
  const expand = (value: string, findElsewhere?: (variable: string) => string | undefined) =>
    value.replace(/\$\{(?:env:)?(\w+|\/)(?::-([^}]*))?\}/g, (_, variable: string, fallback?: string) => {
      const found = variables[variable] || findElsewhere?.(variable) || (fallback ?? variables[variable]);
      if (found !== undefined) return found;
      throw new UserFixableError(
        `MCP server "${name}" needs the environment variable ${variable}. Set it and try again.`,
      );
    });
  // The credentials file and a .env may fill in headers and variables, but not where the server is or what is run.
  const inLayers = (variable: string) => findSecret({ env: variable }, env)?.value;
  const expandAll = (values: Record<string, string> | null | undefined) =>
    Object.fromEntries(Object.entries(values ?? {}).map(([key, value]) => [key, expand(value, inLayers)]));

  if (!entry.command) {
    const url = expand(entry.url ?? "");
    // Cursor's files do not say which transport a server speaks.
    const isSse = entry.type ? entry.type === "sse" : /\/sse\/?(?:\?|$)/.test(url);
    return { url, headers: expandAll(entry.headers), type: isSse ? "sse" : "http" } satisfies HttpServer;
  }
  const fromFile = entry.envFile && readEnvFile(name, resolve(project, expand(entry.envFile)));
  return {
    command: expand(entry.command),
    args: (entry.args ?? []).map((arg) => expand(arg)),
    env: { ...fromFile, ...expandAll(entry.env) },
    cwd: resolve(project, expand(entry.cwd ?? ".")),
  } satisfies StdioServer;
}

function readEnvFile(server: string, path: string): Record<string, string> {
  try {
    return readVariables(path);
  } catch (error) {
    throw new UserFixableError(`MCP server "${server}" cannot read its envFile: ${messageOf(error)}.`);
  }
}
