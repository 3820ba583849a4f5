import { BlockList, isIP } from "node:net";
import { unescape as decode } from "node:querystring";
import type { Dispatcher } from "undici";
import { causeChain, messageOf, UserFixableError } from "./errors.js";

/** What goes direct when `NO_PROXY` is not set, since a proxy's own loopback is not ours. */
const LOOPBACK = "localhost,127.0.0.0/8,::1";

const dispatchers = new Map<string, Dispatcher>();

/**
 * `fetch`, through the proxy that the environment names for the URL. With none, it is the global `fetch` as it stands.
 * `maxSilenceMs` replaces the five minutes for which `fetch` waits for the next byte.
 */
export async function proxiedFetch(
  input: string | URL | Request,
  init?: RequestInit,
  maxSilenceMs?: number,
): Promise<Response> {
  const proxy = proxyFor(new URL(input instanceof Request ? input.url : input));
  let dispatcher: Pick<Dispatcher, "dispatch"> | undefined = proxy && (await dispatcherOf(proxy));
  if (maxSilenceMs !== undefined) {
    const inner = dispatcher ?? (await loadUndici()).getGlobalDispatcher();
    const timeouts = { headersTimeout: maxSilenceMs, bodyTimeout: maxSilenceMs };
    dispatcher = { dispatch: (options, handler) => inner.dispatch({ ...options, ...timeouts }, handler) };
  }
  if (!dispatcher) return fetch(input, init);
  return fetch(input, { ...init, dispatcher } as RequestInit).catch((error) => {
    if (!proxy || error?.message !== "fetch failed") throw error;
    throw new TypeError(error.message, { cause: failureThrough(proxy, error) });
  });
}

/** Callers show an error's innermost cause, and a reader must learn from it that a proxy was on the way. */
export function failureThrough(proxy: URL, error: unknown): Error {
  const innermost = causeChain(error).at(-1);
  const reason = messageOf(innermost).replace(/^Proxy response \((\d+)\).*/, "it answered HTTP $1");
  return Object.assign(new Error(`through the proxy ${proxy.host}: ${reason}`), { code: innermost?.code });
}

async function dispatcherOf(proxy: URL): Promise<Dispatcher> {
  const { ProxyAgent } = await loadUndici();
  // Many proxies open tunnels only to port 443, so plain HTTP is sent without one, as curl does.
  const options = { uri: proxy.origin, headers: loginOf(proxy), proxyTunnel: false };
  const dispatcher = dispatchers.get(proxy.href) ?? new ProxyAgent(options);
  dispatchers.set(proxy.href, dispatcher);
  return dispatcher;
}

/** undici makes itself the global dispatcher if there is none yet. Using `Headers` makes Node set its own first. */
export function loadUndici() {
  new Headers();
  return import("undici");
}

export function loginOf({ username, password }: URL): Record<string, string> {
  const login = Buffer.from(`${decode(username)}:${decode(password)}`).toString("base64");
  return username || password ? { "proxy-authorization": `Basic ${login}` } : {};
}

/** The proxy for an HTTP or WebSocket address, by `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. Small letters win, as in curl. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  const isSecure = /^(https|wss):$/.test(url.protocol);
  const name = (isSecure ? ["https_proxy", "HTTPS_PROXY"] : ["http_proxy", "HTTP_PROXY"]).find((one) =>
    env[one]?.trim(),
  );
  if (!name) return undefined;
  const exempt = (env.no_proxy || (env.NO_PROXY ?? env.no_proxy ?? LOOPBACK)).toLowerCase().split(/[\s,]+/);
  const port = url.port || (isSecure ? "443" : "80");
  if (exempt.some((entry) => covers(entry, hostOf(url), port))) return undefined;

  const text = env[name]?.trim() ?? "";
  const proxy = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (proxy && /^https?:$/.test(proxy.protocol)) return proxy;
  // The value is not quoted, since it may hold a password.
  throw new UserFixableError(
    `${name} must be an http:// or https:// address, such as http://proxy.example.com:3128. Change it, or add ${url.hostname} to NO_PROXY.`,
  );
}

export const hostOf = ({ hostname }: URL): string => hostname.replace(/^\[|\]$|\.$/g, "");

/** An entry is `*`, a domain with all below it, an address or a range of addresses, and may end in a port. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  const [, name = entry, onlyPort = port] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (!name || onlyPort !== port) return false;
  if (!isIP(host)) return `.${host}`.endsWith(`.${name.replace(/^\*?\.|\.$/g, "")}`);

  const family = isIP(host) === 4 ? "ipv4" : "ipv6";
  const most = family === "ipv4" ? 32 : 128;
  const [, address = "", bits = most] = /^([^/]+)(?:\/(\d+))?$/.exec(name) ?? [];
  if (isIP(address) !== isIP(host) || Number(bits) > most) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(bits), family);
  return range.check(host, family);
}
