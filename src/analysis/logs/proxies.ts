import { readHeader } from "../../evidence/logs/header.js";
import { parseJson } from "../../util/json.js";

/** The server behind a proxy that a line of the proxy's log blames. */
export interface Upstream {
  /** What the proxy calls it, such as a backend or a cluster. Else its address. */
  name: string;
  address?: string | undefined;
  /** What went wrong, in the words that `findCause` knows. Missing where the line says so itself. */
  failure?: string;
  /** Set if a health check took the server out. It matches the line that puts the server back. */
  upAgain?: RegExp;
}

/** What went wrong, by Envoy's response flag or HAProxy's termination state. */
const FAILURES: Readonly<Record<string, string>> = {
  UH: "no healthy upstream",
  UF: "could not connect",
  UC: "connection reset",
  UR: "connection reset",
  UT: "timed out",
  UO: "no free connections",
  SC: "could not connect",
  SH: "connection reset",
  sC: "timed out while connecting",
  sH: "timed out waiting for the answer",
  sQ: "timed out in the queue",
};
const BY_STATUS: Readonly<Record<string, string>> = { 502: "bad gateway", 504: "timed out" };

/** Access lines with a status of 5xx. */
const ACCESS_LINES = [
  // HAProxy
  /\] \S+ (?<name>[\w.:-]+)\/(?<address>[\w.:<>-]+) (?:[+-]?\d+\/){4}\+?\d+ (?<status>5\d\d) \+?\d+ \S+ \S+ (?<flag>\S\S)/,
  // Envoy and Istio
  /" (?<status>5\d\d) (?<flag>-|[A-Z]{2,5})[A-Z,]* .{0,700} "(?<host>[^" ]+)" "(?<address>[^" ]+)"(?: (?<name>\w+\|\d+\|\S+)|$)/,
  // ingress-nginx
  /" (?<status>5\d\d) .{0,700} \[(?<name>[\w.-]+)\] \[[^\]]*\] (?<address>[^\s,]+)/,
  // Traefik
  /" (?<status>5\d\d) .{0,700} "(?<name>[\w.-]+)@\w+" "(?:\w+:\/\/)?(?<address>[^" ]+)" \d+ms/,
  // nginx with $upstream_addr in its format
  /" (?<status>5\d\d) .{0,700}\bupstream(?:_addr)?[=:] ?"?(?<address>[\w.-]+:\d+)/,
];
const FIELDS = {
  status: /^(?:status|response_?code|DownstreamStatus)$/i,
  flag: /^response_?flags$/i,
  name: /^(?:upstream_?cluster|proxy_upstream_name|backend(?:_name)?|ServiceName)$/,
  address: /^(?:upstream_?(?:host|addr)|ServiceAddr)$/i,
};
const SERVER_DOWN =
  /Server (?<name>[\w.:-]+)\/(?<address>[\w.:-]+) is DOWN|backend '?(?<pool>[\w.:-]+)'? has no server/;
const NGINX_ERROR = /, upstream: "\w+:\/\/(?:unix:(?<socket>[^":]+)|(?<name>[a-z][\w-]*)\/)/;
const MAX_LINE = 2_000;

type Parts = Partial<Record<"status" | "flag" | "name" | "host" | "address", string>>;

/** Reads a line of nginx, HAProxy, Envoy or Traefik. */
export function findUpstream(body: string): Upstream | undefined {
  const text = body.slice(0, MAX_LINE);
  const down = SERVER_DOWN.exec(text)?.groups;
  if (down) {
    const { pool = "", name = pool, address } = down;
    const upAgain = new RegExp(`Server ${`${name}/${address ?? "\\S+"}`.replaceAll(".", "\\.")} is UP`);
    return { name, address, upAgain };
  }
  const logged = NGINX_ERROR.exec(text)?.groups;
  if (logged?.name) return { name: logged.name };
  // A socket's file is mostly named after the program that listens on it.
  if (logged?.socket) return { name: `unix:${logged.socket}`, address: logged.socket.replace(/.*\//, "") };

  const json = body.slice(readHeader(text).end);
  const parts: Parts | undefined = json.startsWith("{")
    ? partsOfJson(json)
    : ACCESS_LINES.map((form) => form.exec(text)?.groups).find(Boolean);
  const { status = "", flag = "", name: cluster, host } = parts ?? {};
  // With no route, or for a request into its own pod, the proxy has no other server to blame.
  if (!/^5\d\d$/.test(status) || flag === "NR" || cluster?.startsWith("inbound|")) return undefined;
  const address = /^\w/.test(parts?.address ?? "") ? parts?.address : undefined;
  // A request's Host names the upstream only inside a mesh, where it has a port.
  const named = cluster?.replace(/^outbound\|.*\|([^.]+).*|@\w+$/, "$1") ?? /^([a-z][\w-]*):\d+$/.exec(host ?? "")?.[1];
  const name = named ?? address;
  const failure = parts?.address === "<NOSRV>" ? FAILURES.UH : (FAILURES[flag] ?? BY_STATUS[status]);
  const said = [`status ${status}`, failure].filter(Boolean).join(", ") + (FAILURES[flag] ? ` (${flag})` : "");
  return name
    ? { name, address, failure: `${said}, from upstream ${name}${named && address ? ` at ${address}` : ""}` }
    : undefined;
}

function partsOfJson(body: string): Parts {
  const fields = Object.entries(Object(parseJson(body)));
  const valueUnder = (keys: RegExp) => fields.find(([key, value]) => keys.test(key) && value && value !== "-")?.[1];
  const parts = Object.entries(FIELDS).map(([part, keys]) => [part, valueUnder(keys)?.toString().replace(/,.*/, "")]);
  return Object.fromEntries(parts);
}

/** The names under which the system may know it: "shop-cart-8080" is the Service cart, and "cart_backend" is cart. */
export function namesOf({ name }: Upstream): string[] {
  const words = name.replace(/-\d+$|[-_](?:be|backend|pool|cluster|upstream|servers|https?)$/, "").split("-");
  return [name, ...words.map((_, at) => words.slice(at).join("-"))];
}
