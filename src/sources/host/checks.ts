import { z } from "zod";
import { type Probe, addressOf as plainAddress } from "../../analysis/readers/probes.js";
import { truncate } from "../../evidence/text.js";
import { readTool } from "../../tools/mcp/server.js";
import type { Arguments } from "../../tools/meta.js";
import { within } from "../../util/deadline.js";
import { causeChain, LlmRecoverableError, messageOf } from "../../util/errors.js";
import { excerpt } from "../shared/format.js";
import type { Output } from "../source.js";
import { addressOf, canonicalHost, type Endpoint, formatAddress, parseAllowlist, portOf } from "./addresses.js";
import { checkCertificate } from "./certificate.js";
import { checkHttp } from "./http.js";
import { checkDns, checkTcp, RECORD_TYPES, type Verdict } from "./network.js";

const REASONS: Readonly<Record<string, string>> = {
  ECONNREFUSED: "connection refused",
  ECONNRESET: "connection reset",
  EHOSTUNREACH: "no route to host",
  ENETUNREACH: "network unreachable",
  ETIMEDOUT: "connection timed out",
  ENOTFOUND: "no such host",
  EAI_AGAIN: "the DNS server gave no answer",
  ETIMEOUT: "the DNS server gave no answer",
  ENODATA: "the name has no record of this type",
  ESERVFAIL: "the DNS server reported a failure",
  EREFUSED: "the DNS server refused the query",
  EPROTO: "the TLS handshake failed",
  ERR_SSL_WRONG_VERSION_NUMBER: "it does not speak TLS",
  HPE_INVALID_CONSTANT: "it does not speak HTTP",
};

const host = z.string().max(300);
const port = z.int().min(1).max(65_535);

/** The tools that connect to other hosts. A failed connection is returned and not thrown, because it is the evidence. */
export function checkTools(hosts: readonly string[], endpoints: readonly Endpoint[], timeoutMs: number) {
  const isListed = parseAllowlist([...hosts, ...endpoints.map(addressOf)]);
  const listed = truncate([...endpoints.map((one) => `${addressOf(one)} (${one.name})`), ...hosts].join(", "), 500);
  const meta = { prepareArguments: tidyHost };

  function admit(given: string, port?: number): string {
    const host = canonicalHost(given);
    if (!host) throw new LlmRecoverableError("host must be a name or an address alone, with no scheme, port or path.");
    if (isListed(host, port)) return host;
    throw new LlmRecoverableError(
      `${port ? formatAddress(host, port) : host} was not checked, because the config does not list it. Checks may go to: ${listed}.`,
    );
  }

  /** The name of the endpoint at an address. Behind a proxy, several share a port and only the URL tells them apart. */
  function ownerOf(host: string, port: number, urlStart: string): string | undefined {
    const here = endpoints.filter((one) => one.host === host && one.port === port);
    const owner =
      here.find((one) => one.url === urlStart) ?? here.find((one) => one.url.startsWith(urlStart)) ?? here[0];
    return owner?.name;
  }

  function attempt<Result>(parent: AbortSignal, check: (signal: AbortSignal) => Promise<Result>) {
    const timeoutError = () => new Error(`timed out after ${timeoutMs / 1000} s`);
    return within({ timeoutMs, timeoutError, signal: parent }, check).catch((error): Verdict => {
      parent.throwIfAborted();
      return { outcome: "failed", detail: describeFailure(error) };
    });
  }

  /** `check` may put the steps that it took in `trail`. */
  async function probe(
    { kind, name, target, alias = "" }: Pick<Probe, "kind" | "name"> & { target: string; alias?: string },
    signal: AbortSignal,
    check: (signal: AbortSignal, trail: string[]) => Promise<Verdict>,
  ): Promise<Output> {
    const trail: string[] = [];
    const verdict = await attempt(signal, (signal) => check(signal, trail));
    const subject = `${kind} check of ${excerpt(target, 300)}${alias}${name ? ` [${name}]` : ""}`;
    return {
      text: [`${subject} ${verdict.outcome}: ${verdict.detail}`, ...trail].join("\n"),
      records: { probes: [{ kind, name, address: plainAddress(target), ...verdict, time: Date.now(), line: 1 }] },
    };
  }

  return {
    http_check: readTool({
      description: `Requests a URL from this machine. All checks go only to: ${listed}.`,
      input: { url: z.string().max(2_000), method: z.enum(["GET", "HEAD"]).default("GET") },
      meta: { prepareArguments: tidyUrl },
      run({ url: given, method }, { signal }) {
        const url = URL.parse(given);
        if (!url || !/^https?:$/.test(url.protocol)) {
          throw new LlmRecoverableError("url must be a whole address that starts with http:// or https://.");
        }
        if (url.username || url.password) throw new LlmRecoverableError("url must hold no user name or password.");
        const admitUrl = (url: URL) => admit(url.hostname, portOf(url));
        const name = ownerOf(admitUrl(url), portOf(url), url.href);
        return probe({ kind: "HTTP", name, target: url.href }, signal, (signal, trail) =>
          checkHttp(url, { method, admit: admitUrl, signal, trail }),
        );
      },
    }),

    tcp_check: readTool({
      description: "Tries to connect to a port.",
      input: { host, port },
      meta,
      run({ host: given, port }, { signal }) {
        const host = admit(given, port);
        const subject = { name: ownerOf(host, port, "tcp:"), target: formatAddress(host, port) };
        return probe({ kind: "TCP", ...subject }, signal, (signal) => checkTcp(host, port, signal));
      },
    }),

    dns_check: readTool({
      description: "Resolves a name as this machine's programs do or, with `type`, by asking its DNS server.",
      input: { host, type: z.enum(RECORD_TYPES).optional() },
      meta,
      async run({ host: given, type }, { signal }) {
        const host = admit(given);
        const result = await attempt(signal, () => checkDns(host, type));
        const outcome = typeof result === "string" ? result : `failed: ${result.detail}`;
        return `DNS check of ${host}${type ? ` (${type})` : ""} ${outcome}`;
      },
    }),

    certificate_check: readTool({
      description: "Reads the TLS certificate of a port: its expiry, its names, and whether it is trusted.",
      input: { host, port: port.default(443), name: host.optional().describe("The name to ask for, if not host.") },
      meta,
      run({ host: given, port, name: wanted }, { signal }) {
        const host = admit(given, port);
        const name = wanted ? canonicalHost(wanted) : host;
        if (!name) throw new LlmRecoverableError("name must be a host name alone, such as shop.example.com.");
        const alias = name === host ? "" : ` as ${name}`;
        const subject = { name: ownerOf(host, port, "tls:"), target: formatAddress(host, port), alias };
        return probe({ kind: "Certificate", ...subject }, signal, (signal, trail) =>
          checkCertificate({ host, port, name }, signal, trail),
        );
      },
    }),
  };
}

function describeFailure(error: unknown): string {
  const { code, syscall } = causeChain(error).find((link) => typeof link.code === "string") ?? {};
  if (typeof code !== "string") return excerpt(messageOf(error), 300);
  const isDnsServerDown = code === "ECONNREFUSED" && String(syscall).startsWith("query");
  return `${isDnsServerDown ? "the DNS server cannot be reached" : (REASONS[code] ?? excerpt(messageOf(error), 300))} (${code})`;
}

// Arguments are normalised before the rules see them, so that no other spelling slips past `tcp_check(host=prod-*)`.

function tidyHost(args: Arguments): Arguments {
  return typeof args.host === "string" ? { ...args, host: canonicalHost(args.host.trim()) ?? args.host } : args;
}

function tidyUrl(args: Arguments): Arguments {
  return typeof args.url === "string" ? { ...args, url: URL.parse(args.url)?.href ?? args.url } : args;
}
