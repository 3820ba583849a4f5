import { randomBytes } from "node:crypto";
import { isIP } from "node:net";
import type { HttpBindings } from "@hono/node-server";
import type { MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { truncate } from "../../evidence/text.js";
import { findSecret, readSecret } from "../../models/secrets.js";
import type { ServiceSettings } from "../../settings/service.js";
import { UserFixableError } from "../../util/errors.js";
import { isSameSecret } from "../signatures.js";
import type { Caller } from "./schemas.js";

export interface Env {
  Bindings: HttpBindings;
  Variables: { caller: Caller };
}

/** `read` gives the secret as it is now, and throws if that is gone. */
export type Token = Caller & { read(): string };

export const problem = (status: ContentfulStatusCode, message: string) => new HTTPException(status, { message });

/** The config's tokens, else `ONCALL_TOKEN`, else one that is made now and returned as `made`. */
export function tokensOf(settings: ServiceSettings, env: NodeJS.ProcessEnv): { tokens: Token[]; made?: string } {
  const named = Object.entries(settings.tokens).map(([name, { role, ...secret }]) => ({
    name,
    role,
    read: () => readSecret(secret, env, `service.tokens.${name}`),
  }));
  const secrets = named.map(({ read }) => read());
  const twin = named[secrets.findIndex((secret, index) => secrets.indexOf(secret) < index)];
  if (twin)
    throw new UserFixableError(`service.tokens.${twin.name} has the value of another token. Give each its own.`);
  if (named.length > 0) return { tokens: named };
  // The config does not name this variable, so no .env may give it.
  const given = () => findSecret({ env: "ONCALL_TOKEN" }, env, { dotenv: false })?.value ?? "";
  const made = given() ? undefined : randomBytes(24).toString("base64url");
  return { tokens: [{ name: "operator", role: "approver", read: () => made ?? given() }], ...(made && { made }) };
}

/** A token whose secret is gone lets nobody in, and the others go on working. */
function secretOf({ read }: Token): string | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Whose token the request bears, or what is wrong with it. */
export function identify(tokens: readonly Token[], headers: Headers): Caller | string {
  const [, given] = /^bearer +(.+)$/i.exec(headers.get("authorization") ?? "") ?? [];
  if (!given) return "The Authorization header is missing. Send a bearer token in it.";
  const secrets = tokens.map(secretOf);
  const [token, twin] = tokens.filter((_, index) => isSameSecret(given, secrets[index] ?? ""));
  if (twin) return "Two entries of service.tokens have this value. Give each its own.";
  if (token) return { name: token.name, role: token.role };
  return secrets.every(Boolean)
    ? "The token is wrong. See service.tokens or ONCALL_TOKEN."
    : "The token is wrong, or is one that the service can no longer read. Run oncall doctor where it runs.";
}

export const onlyReads = ({ name }: Caller) =>
  `The token of ${name} is a viewer's, which only reads. Use an approver's.`;

export function requireToken(tokens: readonly Token[]): MiddlewareHandler<Env> {
  return (c, next) => {
    const caller = identify(tokens, c.req.raw.headers);
    if (typeof caller === "string") {
      c.header("WWW-Authenticate", "Bearer");
      throw problem(401, caller);
    }
    if (caller.role === "viewer" && !["GET", "HEAD"].includes(c.req.method)) throw problem(403, onlyReads(caller));
    c.set("caller", caller);
    return next();
  };
}

/** Keeps out the pages of other sites, also one that has pointed its own name at this address. */
export function requireOwnAddress({ publicUrl, allowedHosts, host }: ServiceSettings): MiddlewareHandler {
  const own = publicUrl === undefined ? undefined : new URL(publicUrl);
  const names = new Set(["localhost", host.toLowerCase(), own?.hostname, ...allowedHosts]);
  return (c, next) => {
    const asked = new URL(c.req.url);
    if (!names.has(asked.hostname) && !isIP(asked.hostname.replace(/^\[|\]$/g, ""))) {
      const name = truncate(asked.hostname, 100);
      throw problem(
        403,
        `The Host ${name} is not one of this service's. If it should be, add it to service.allowedHosts.`,
      );
    }
    const origin = c.req.header("origin");
    if (origin !== undefined && origin !== own?.origin && URL.parse(origin)?.host !== asked.host) {
      throw problem(403, "Pages of another Origin may not call this service. Behind a proxy, set service.publicUrl.");
    }
    return next();
  };
}
