import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { hostServer } from "../../../src/sources/host/server.js";
import { connect, folderWith } from "../../support/mcp/servers.js";
import { standIn } from "../../support/stand-ins.js";
import { createAuthority } from "../support/certificates.js";
import { LOOPBACK } from "../support/programs.js";
import { startRedis } from "../support/redis.js";

const open = (options = {}) => connect({}, [hostServer(options)]);

describe("this machine", () => {
  it("has the load and memory that the kernel reports", async () => {
    const output = await (await open()).call("host_load");
    expect(output).toMatch(/^Load average: [\d.]+, .* cores?\nCPU: \d+% user.*\nMemory: \d+% used/m);
    expect(output).not.toContain("NaN");
  });

  it("has the disk use that df reports", async () => {
    const [, size, share] = /\n\s*(\S+) +(\d+)%/.exec(
      execFileSync("df", ["-h", "--output=size,pcent", "/"], { encoding: "utf8" }),
    );
    const [, ourSize, ourShare] = /^\S+ +(\S+) .* (\d+)% +\/$/m.exec(await (await open()).call("host_disks"));
    expect(Number.parseFloat(ourSize) / Number.parseFloat(size)).toBeCloseTo(1, 0);
    expect(Math.abs(ourShare - share)).toBeLessThanOrEqual(1);
  });

  it("shows a real server's process and port, and that the port closes", async () => {
    const { pid, port, stop } = await startRedis();
    const { call } = await open({ endpoints: { cache: `${LOOPBACK}:${port}` } });
    expect(await call("host_processes", { search: `${pid}` })).toMatch(
      new RegExp(`^${pid} .* \\d+/\\d+ .*redis-server`, "m"),
    );
    expect(await call("host_ports")).toMatch(new RegExp(`^tcp +${LOOPBACK}:${port} .* ${pid} +redis-server$`, "m"));
    expect(await call("tcp_check", { host: LOOPBACK, port })).toContain("[cache] passed: connected");
    await stop();
    expect(await call("tcp_check", { host: LOOPBACK, port })).toContain("[cache] failed: connection refused");
  });

  it("resolves a name", async () => {
    expect(await (await open({ hosts: ["localhost"] })).call("dns_check", { host: "localhost" })).toMatch(
      /passed.*127\.0\.0\.1/,
    );
  });
});

describe("a certificate", () => {
  async function serveTls(authority, daysLeft) {
    const { cert, key } = authority.issue("shop", daysLeft);
    const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (_, response) => response.end());
    await once(server.listen(0, LOOPBACK), "listening");
    onTestFinished(() => void server.close());
    return server.address().port;
  }

  it("is read as good, expired or for another name by oncall mcp, which trusts its authority", async () => {
    const folder = folderWith();
    const authority = createAuthority(folder);
    const [good, expired] = [await serveTls(authority, 30.5), await serveTls(authority, -2.5)];
    const config = JSON.stringify({ host: { hosts: [good, expired].map((port) => `${LOOPBACK}:${port}`) } });
    const args = ["dist/cli/main.js", "mcp", "host", "--config"];
    const file = join(folderWith({ "oncall.yaml": config }), "oncall.yaml");
    const env = { NODE_EXTRA_CA_CERTS: authority.root };
    const { call } = await connect({ h: { command: process.execPath, args: [...args, file], env } });
    const check = (port, name?) => call("h__certificate_check", { host: LOOPBACK, port, ...(name && { name }) });

    expect(await check(good)).toMatch(/passed: the certificate expires \S+, 30 days left/);
    expect(await check(expired)).toMatch(/failed: the certificate expired \S+, 2 days ago/);
    expect(await check(good, "other.example")).toContain("failed: the certificate is not valid for other.example");
    expect(await call("h__http_check", { url: `https://${LOOPBACK}:${good}` })).toContain("passed: 200 OK");
    expect(await call("h__http_check", { url: `https://${LOOPBACK}:${expired}` })).toContain("CERT_HAS_EXPIRED");
  });

  it("of an unknown authority is not trusted, and a plain port has none", async () => {
    const [port, plain] = [await serveTls(createAuthority(folderWith()), 30), (await standIn(() => ({}))).port];
    const { call } = await open({ hosts: [port, plain].map((port) => `${LOOPBACK}:${port}`) });
    expect(await call("certificate_check", { host: LOOPBACK, port })).toContain("not trusted: its issuer is unknown");
    expect(await call("certificate_check", { host: LOOPBACK, port: plain })).toContain("failed: it does not speak TLS");
  });
});
