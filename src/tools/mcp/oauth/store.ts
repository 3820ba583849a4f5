import { randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { AuthorizationServerMetadata, OAuthClientInformation, OAuthTokens } from "@modelcontextprotocol/client";
import { messageOf, UserFixableError } from "../../../util/errors.js";
import { parseJson } from "../../../util/json.js";

/** A lock that is older was left by a process that died. A request to the authorization server takes at most half as long. */
const STALE_LOCK_MS = 30_000;

/** What a login leaves behind: its tokens, and all that it takes to renew them. */
export interface Login {
  /** The MCP server that the tokens are for, without its query. */
  url: string;
  authorizationServerUrl: string;
  metadata?: AuthorizationServerMetadata | undefined;
  resource?: string | undefined;
  /** Set only for a client that the login registered. A secret from the config is not copied here. */
  client?: OAuthClientInformation | undefined;
  tokens: OAuthTokens;
  /** When the access token expires. `writeLogin` sets it. */
  expiresAt?: number | undefined;
}

export function addressOf(url: string | URL): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

/** A file that is missing, damaged or for another server counts as no login. */
export async function readLogin(file: string, url: string | URL): Promise<Login | undefined> {
  const text = await readFile(file, "utf8").catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT") return "";
    throw new UserFixableError(`its login cannot be read (${messageOf(error)})`);
  });
  const login = parseJson(text) as Partial<Login> | null | undefined;
  const isUsable = login?.url === addressOf(url) && typeof login.tokens?.access_token === "string";
  return isUsable ? (login as Login) : undefined;
}

/** Replaces the file in one step, so that no reader sees half of it, and nobody else can ever read it. */
export async function writeLogin(file: string, login: Login): Promise<void> {
  const draft = `${file}.${randomUUID()}`;
  const { expires_in: seconds } = login.tokens;
  const text = JSON.stringify({ ...login, expiresAt: seconds ? Date.now() + seconds * 1000 : undefined });
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(draft, text, { mode: 0o600, flag: "wx", flush: true });
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw new UserFixableError(`its login cannot be stored (${messageOf(error)})`);
  }
}

/** Runs `renew` in one process at a time. An authorization server may end a login whose refresh token is used twice. */
export async function withLock(file: string, renew: () => Promise<void>): Promise<void> {
  const lock = `${file}.lock`;
  const take = () =>
    writeFile(lock, "", { flag: "wx" }).then(
      () => true,
      (error: NodeJS.ErrnoException) => {
        if (error.code === "EEXIST") return false;
        throw new UserFixableError(`its login cannot be stored (${messageOf(error)})`);
      },
    );
  while (!(await take())) {
    const takenAt = (await stat(lock).catch(() => undefined))?.mtimeMs ?? Date.now();
    if (Math.abs(Date.now() - takenAt) > STALE_LOCK_MS) await rm(lock, { force: true });
    else await sleep(50);
  }
  await renew().finally(() => rm(lock, { force: true }));
}
