import { describe, expect, it } from "vitest";
import { canonicalHost, parseAllowlist } from "../../src/sources/host/addresses.js";
import { hostSchema } from "../../src/sources/host/config.js";
import { hostServer } from "../../src/sources/host/server.js";
import { classifyError } from "../../src/util/errors.js";
import { connect, failure, folderWith } from "../support/mcp/servers.js";
import { deadServer, standIn } from "../support/stand-ins.js";

const open = ({ proc, ...config } = {}) => connect({}, [hostServer(config, proc)]);
const redirectingTo = (location) => standIn((_, response) => response.writeHead(302, { location }).end());

describe("the list of hosts", () => {
  it.each([
    ["db.example:5432", "DB.example.", 5432, true],
    ["db.example:5432", "db.example", 22, false],
    ["db.example", "db.example.other.example", 80, false],
    ["*.shop.example", "a.b.shop.example", 80, true],
    ["*.shop.example", "myshop.example", 80, false],
    ["db-*", "db-1.other.example", 80, false],
    ["192.0.2.*", "192.0.2.7", 80, true],
    ["192.0.2.*", "192.0.2.example", 80, false],
    ["127.0.0.1", "0x7f.1", 80, true],
    ["[::1]:80", "0:0:0:0:0:0:0:1", 80, true],
  ])("with %s, takes %s port %i for listed: %s", (entry, host, port, isListed) => {
    expect(parseAllowlist([entry])(canonicalHost(host), port)).toBe(isListed);
  });

  it.each([
    { hosts: ["*"] },
    { hosts: ["https://shop.example"] },
    { hosts: ["db.example:70000"] },
    { endpoints: { db: "tcp://db.example" } },
    { endpoints: { db: "postgres://db.example:5432" } },
    { endpoints: { shop: "https://me:secret@shop.example" } },
    { endpoints: { "a] passed": "https://shop.example" } },
  ])("cannot be %j", (config) => {
    expect(hostSchema.safeParse(config).success).toBe(false);
  });

  it("is needed for any check to be offered", async () => {
    expect((await open({})).names()).toEqual(["host_load", "host_disks", "host_processes", "host_ports"]);
  });
});

describe("a check", () => {
  it("goes to no port that is not listed", async () => {
    const [listed, other] = [await standIn(() => ({})), await standIn(() => ({}))];
    const { call } = await open({ endpoints: { shop: listed.url } });
    const address = { host: "127.0.0.1", port: other.port };
    const calls = { http_check: { url: other.url }, tcp_check: address, certificate_check: address };
    for (const [tool, args] of Object.entries(calls)) {
      expect((await failure(call(tool, args))).message).toContain("the config does not list it");
    }
    expect((await failure(call("dns_check", { host: "localhost" }))).message).toContain("does not list it");
    await failure(call("http_check", { url: `${listed.url}@127.0.0.1:${other.port}` }));
    expect([listed.requests, other.requests]).toEqual([[], []]);
  });

  it("follows a redirect only to what is listed", async () => {
    const last = await standIn(() => ({}));
    const second = await redirectingTo(`${last.url}/login?token=abc`);
    const first = await redirectingTo(second.url);
    const { call } = await open({ hosts: [first, second].map(({ port }) => `127.0.0.1:${port}`) });
    const output = await call("http_check", { url: first.url });
    expect(output).toContain(
      `redirecting to ${last.url}/login, which was not followed because the config does not list it`,
    );
    expect([second.requests.length, last.requests.length]).toEqual([1, 0]);
  });

  it("reports what it finds as a result, under the endpoint's name", async () => {
    const servers = {
      broken: await standIn((_, response) => response.writeHead(503).end("no\nupstream")),
      endless: await standIn((_, response) => response.end(Buffer.alloc(1_000_000, "x"))),
      circle: await redirectingTo("/"),
      dead: await deadServer(),
    };
    const endpoints = Object.fromEntries(Object.entries(servers).map(([name, { url }]) => [name, url]));
    const { call } = await open({ endpoints });
    const check = (name) => call("http_check", { url: endpoints[name] });
    expect(await check("broken")).toMatch(/\[broken\] failed: 503 Service Unavailable in \d+ ms\nBody: no upstream$/);
    expect((await check("endless")).length).toBeLessThan(800);
    expect(await check("circle")).toContain("[circle] failed: more than 5 redirects");
    expect(await check("dead")).toContain("[dead] failed: connection refused");
  });

  it("gives up on a server that never answers", async () => {
    const { url } = await standIn(() => undefined);
    const { call } = await open({ endpoints: { mute: url }, timeoutMs: 50 });
    expect(await call("http_check", { url })).toContain("[mute] failed: timed out after 0.05 s");
  });
});

describe("the machine", () => {
  const meminfo = "MemTotal: 1000000 kB\nMemAvailable: 30000 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n";

  it("shows no password of a command line, and lets no search guess it", async () => {
    const stat = `7 (my (db)) S ${"0 ".repeat(30)}`;
    const cmdline = ["db", "--password", "correct horse 42", "--port=5432"].join("\0");
    const { call } = await open({ proc: folderWith({ meminfo, uptime: "9", "7/stat": stat, "7/cmdline": cmdline }) });
    const [all, guessed] = await Promise.all([call("host_processes"), call("host_processes", { search: "horse" })]);
    expect(all).toMatch(/^7 .* sleeping .* db --password \S+ --port=5432$/m);
    expect(all).not.toContain("horse");
    expect(guessed).toContain("No process matches.");
  });

  it("is a blind spot where there is no /proc", async () => {
    const { call } = await open({ proc: folderWith() });
    expect(classifyError(await failure(call("host_disks")))).toBe("tool_unavailable");
    expect(await call("host_load")).toContain("only read on Linux");
  });
});
