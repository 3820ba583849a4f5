import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { containersServer } from "../../src/sources/containers/server.js";
import { recordsIn } from "../../src/tools/records.js";
import { classifyError, NoReplyError } from "../../src/util/errors.js";
import { connect, failure, folderWith } from "../support/mcp/servers.js";

// What Podman, in tests/live, cannot be made to do: Docker's own replies, and a daemon that breaks.
const WEB = { Id: "ab12", Name: "/web", State: { Status: "running" }, Config: { StopTimeout: 0 } };
const STAMP = "2031-05-06T07:08:09.000000001Z ";

async function engine(routes = {}, config = {}) {
  const seen = [];
  const all = { version: { ApiVersion: "1.43" }, "containers/web/json": WEB, "containers/json": [], ...routes };
  const server = createServer((request, response) => {
    seen.push(`${request.method} ${request.url}`);
    const route = all[request.url.replace(/^(\/v[\d.]+)?\/|\?.*/g, "")];
    if (typeof route === "function") route(response);
    else response.writeHead(route ? 200 : 404).end(JSON.stringify(route ?? { message: "No such container" }));
  }).listen(join(folderWith(), "engine.sock"));
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  const { call } = await connect({}, [containersServer(config, { DOCKER_HOST: `unix://${server.address()}` })]);
  return { seen, call, logs: () => call("container_logs", { container: "web" }) };
}

function frame(stream, ...parts) {
  const payload = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const header = Buffer.from([stream, 0, 0, 0, 0, 0, 0, 0]);
  header.writeUInt32BE(payload.length, 4);
  return Buffer.concat([header, payload]);
}

it.each([
  [{ ApiVersion: "1.41", MinAPIVersion: "1.12" }, "1.41"],
  [{ ApiVersion: "1.56", MinAPIVersion: "1.44" }, "1.47"],
  [{ ApiVersion: "1.102", MinAPIVersion: "1.100" }, "1.100"],
])("asks once for the daemon's version, and with %j speaks %s", async (version, spoken) => {
  const { call, seen } = await engine({ version });
  await call("container_list");
  await call("container_list");
  const paths = seen.map((request) => request.replace(/\?.*/, ""));
  expect(paths).toEqual(["GET /version", ...Array(4).fill(`GET /v${spoken}/containers/json`)]);
});

it("joins frames into the same lines wherever the reads are cut", async () => {
  const split = Buffer.from("配置");
  const body = Buffer.concat([
    frame(1, STAMP, "x".repeat(1_500), split.subarray(0, 4)),
    frame(2, STAMP, "between\r\n"),
    frame(1),
    frame(1, STAMP, split.subarray(4), "\n"),
    frame(2, STAMP, "unfinished"),
  ]);
  let cuts = [];
  const { logs } = await engine({
    "containers/ab12/logs": async (response) => {
      for (const [index, end] of [...cuts, body.length].entries()) {
        await new Promise((resolve) =>
          response.write(body.subarray(cuts[index - 1] ?? 0, end), () => setTimeout(resolve)),
        );
      }
      response.end();
    },
  });
  const nearHeaders = fc.oneof(fc.integer({ min: 1, max: 50 }), fc.integer({ min: 1_530, max: body.length - 1 }));
  const property = fc.asyncProperty(fc.uniqueArray(nearHeaders, { maxLength: 8 }), async (given) => {
    cuts = given.toSorted((a, b) => a - b);
    const lines = ["between", `${"x".repeat(1_500)}配置`, "unfinished"];
    expect(await logs()).toBe(lines.map((line) => STAMP + line).join("\n"));
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

it("does not pass off a broken log as a whole one", async () => {
  const logOf = async (body) => failure((await engine({ "containers/ab12/logs": (reply) => reply.end(body) })).logs());
  expect((await logOf(frame(3, "invalid character in log file"))).message).toContain("invalid character");
  expect((await logOf(frame(1, "cut off\n").subarray(0, 10))).message).toContain("broke off");
});

it("computes use as docker stats does, and keeps the others' rows when one container fails", async () => {
  const cpu = (used, system, periods, throttled) => ({
    cpu_usage: { total_usage: used, percpu_usage: null },
    system_cpu_usage: system,
    online_cpus: 4,
    throttling_data: { periods, throttled_periods: throttled },
  });
  const listed = (Id, ...Names) => ({
    Id,
    Names,
    Image: "app",
    Created: 0,
    State: "running",
    Status: "Up",
    Ports: null,
  });
  const { call } = await engine({
    "containers/json": [listed("ab12", "/proxy/backend", "/web"), listed("cd34", "/gone")],
    "containers/ab12/stats": {
      cpu_stats: cpu(1_300, 2_000, 20, 9),
      precpu_stats: cpu(1_000, 1_000, 10, 1),
      memory_stats: { usage: 300 * 2 ** 20, limit: 2 ** 29, stats: { inactive_file: 44 * 2 ** 20 } },
      pids_stats: { current: 7 },
    },
  });
  const [, row, note] = (await call("container_stats")).split("\n");
  expect(row.split(/ {2,}/)).toEqual(["web", "120.0%", "80.0%", "256MiB / 512MiB", "50.0%", "0B / 0B", "7"]);
  expect(note).toContain("No figures for gone");
});

it.each([
  ["hangs up", (response) => response.destroy()],
  ["stays silent", () => {}],
])("cannot tell whether a restart happened when the daemon %s, and sends it once", async (_, restart) => {
  const { call, seen } = await engine({ "containers/ab12/restart": restart }, { timeoutMs: 1_000 });
  expect(await failure(call("container_restart", { container: "web" }))).toBeInstanceOf(NoReplyError);
  expect(seen.filter((request) => request.startsWith("POST"))).toEqual(["POST /v1.43/containers/ab12/restart?"]);
});

it.each([
  [403, "<html>Forbidden by the proxy</html>", "user_fixable"],
  [200, "<html>Welcome</html>", "user_fixable"],
  [501, '{"message":"configured logging driver does not support reading"}', "llm_recoverable"],
  [503, "", "tool_unavailable"],
])("takes HTTP %i with %s for %s", async (status, body, kind) => {
  const { call } = await engine({ "containers/json": (response) => response.writeHead(status).end(body) });
  expect(classifyError(await failure(call("container_list")))).toBe(kind);
});

it("refuses a DOCKER_HOST that needs SSH or TLS, and does not turn to another engine", () => {
  for (const env of [
    { DOCKER_HOST: "ssh://127.0.0.1" },
    { DOCKER_HOST: "tcp://127.0.0.1:1", DOCKER_TLS_VERIFY: "1" },
  ]) {
    expect(() => containersServer({}, env)).toThrow("Set containers.socket");
  }
});

it.each([
  [{ since: "1h" }, "Only the newest 2 lines were read."],
  [{}, undefined],
])("reports a log that %j cuts as the blind spot %j", async (times, problem) => {
  const body = Buffer.concat(["one", "two", "three"].map((text) => frame(1, `${STAMP}${text}\n`)));
  const { call } = await engine({ "containers/ab12/logs": (response) => response.end(body) });
  const args = { container: "web", limit: 2, ...times };
  const { text, artifact } = await call("container_logs", { type: "tool_call", id: "1", name: "container_logs", args });
  expect(text).toContain("[Shown: the newest 2 lines.");
  expect(recordsIn(artifact)?.problem).toBe(problem);
});
