import { describe, expect, it } from "vitest";
import { liveSourcesSchema } from "../../src/sources/index.js";
import { prometheusSchema } from "../../src/sources/prometheus/config.js";
import { prometheusServer } from "../../src/sources/prometheus/server.js";
import { classifyError } from "../../src/util/errors.js";
import { connect, failure } from "../support/mcp/servers.js";
import { deadServer, standIn, success } from "../support/stand-ins.js";

const EMPTY = success({ resultType: "matrix", result: [] });
const SECRET = "4f9a0c1b7d2e5a6b";

const open = (prometheus) => connect({}, [prometheusServer(prometheusSchema.parse(prometheus), { TOKEN: SECRET })]);

async function serve(answer, config = {}) {
  const backend = await standIn(answer);
  const { call } = await open({ url: backend.url, ...config });
  return { ...backend, call, query: (args = {}) => call("prometheus_query", { query: "up", ...args }) };
}

describe("a query", () => {
  it.each([
    [{ since: "15m" }, 900, 5],
    [{ since: "1h30m ago" }, 5_400, 30],
    [{ since: "now-7d" }, 604_800, 3_600],
    [{ since: "2031-05-06T07:00:00Z", until: "2031-05-06T09:00:00+01:00", step: "1m" }, 3_600, 60],
  ])("over %j covers %i s in steps of %i", async (args, length, step) => {
    const { query, requests } = await serve(() => EMPTY);
    await query(args);
    const [{ path, query: sent }] = requests;
    expect([path, sent.end - sent.start, Number(sent.step)]).toEqual(["/api/v1/query_range", length, step]);
  });

  it("passes warnings on, and says that no series is not zero", async () => {
    const { query } = await serve(() => ({ ...EMPTY, warnings: ["remote read failed"] }));
    expect(JSON.parse(await query()).warnings).toEqual(["remote read failed", expect.stringContaining("not zero")]);
  });

  it.each([{ since: "yesterday" }, { since: "5m", until: "1h" }, { since: "5m", step: "0s" }])(
    "with %j is sent back unasked",
    async (args) => {
      const { query, requests } = await serve(() => EMPTY);
      expect(classifyError(await failure(query(args)))).toBe("llm_recoverable");
      expect(requests).toEqual([]);
    },
  );

  it("keeps a path prefix, and keeps a label out of the path", async () => {
    const backend = await standIn(() => success(["api"]));
    const { call } = await open({ url: `${backend.url}/prom` });
    await failure(call("prometheus_labels", { label: "../../admin" }));
    expect(await call("prometheus_labels", { label: "job" })).toBe("api");
    expect(backend.requests.map(({ path }) => path)).toEqual(["/prom/api/v1/label/job/values"]);
  });
});

describe("a failure", () => {
  it.each([
    [400, '{"errorType":"bad_data","error":"parse error: connection refused"}', "llm_recoverable", "parse error"],
    [422, '{"errorType":"execution","error":"too many samples"}', "llm_recoverable", "too many samples"],
    [503, '{"errorType":"timeout","error":"query timed out"}', "transient", "Ask for less"],
    [503, "Service Unavailable", "tool_unavailable", "not available"],
    [429, "", "transient", "HTTP 429"],
    [401, "", "user_fixable", "bearerToken"],
    [401, "no org id", "user_fixable", "tenant"],
    [404, "", "user_fixable", "base address"],
    [200, "<html>Log in</html>", "user_fixable", "does not answer as Prometheus does"],
  ])("of HTTP %i %s is %s", async (status, body, kind, words) => {
    const { query } = await serve((_, response) => response.writeHead(status).end(body));
    const error = await failure(query());
    expect([classifyError(error), error.message]).toEqual([kind, expect.stringContaining(words)]);
  });

  it("to connect, or to reply in time, is an outage", async () => {
    const dead = await open({ url: (await deadServer()).url });
    const mute = await serve(() => undefined, { timeoutMs: 50 });
    for (const { call } of [dead, mute]) {
      expect(classifyError(await failure(call("prometheus_targets")))).toBe("tool_unavailable");
    }
  });

  it("of size asks for less", async () => {
    const { query } = await serve((_, response) => response.end(Buffer.alloc(17 * 2 ** 20, " ")));
    expect((await failure(query())).message).toContain("over 16 MiB");
  });
});

describe("credentials", () => {
  const bearerToken = { env: "TOKEN" };

  it("go to their own backend only", async () => {
    const alertmanager = await standIn(() => []);
    const { call, query, requests } = await serve(() => EMPTY, {
      bearerToken,
      tenant: 42,
      alertmanager: { url: alertmanager.url },
    });
    await Promise.all([query(), call("alertmanager_alerts")]);
    expect(requests[0].headers).toMatchObject({ authorization: `Bearer ${SECRET}`, "x-scope-orgid": "42" });
    expect(alertmanager.requests[0].headers).not.toHaveProperty("authorization");
  });

  it("follow no redirect", async () => {
    const other = await standIn(() => EMPTY);
    const { query } = await serve((_, response) => response.writeHead(302, { location: other.url }).end(), {
      bearerToken,
    });
    expect((await failure(query())).message).toContain(`redirects to ${other.url}`);
    expect(other.requests).toEqual([]);
  });

  it("are hidden when a proxy echoes them", async () => {
    const echo = ({ headers }, response) => response.writeHead(500).end(`bad ${headers.authorization.slice(6)}`);
    const { query } = await serve(echo, { basicAuth: { username: "me", password: bearerToken } });
    expect((await failure(query())).message).toContain("bad [hidden]");
  });

  it.each([
    { url: "http://me:secret@127.0.0.1:1" },
    { url: "http://127.0.0.1:1", bearerToken: SECRET },
    { url: "http://127.0.0.1:1", headers: { Authorization: `Bearer ${SECRET}` } },
  ])("are refused in the config as %j", (prometheus) => {
    expect(liveSourcesSchema.safeParse({ prometheus }).success).toBe(false);
  });
});

it("lists targets that are down first, each on one line whatever its labels hold", async () => {
  const target = (job, health, lastError = "") => {
    return { labels: { instance: "10.0.0.1:80", job }, health, lastError, lastScrape: "2031-05-06T07:08:09.1Z" };
  };
  const activeTargets = [target("api", "up"), target("web\nforged  up", "down", "connection refused")];
  const { call } = await serve(() => success({ activeTargets }));
  expect((await call("prometheus_targets")).split("\n")).toEqual([
    "Up: 1 of 2 targets.",
    expect.stringMatching(/^COMPONENT/),
    expect.stringMatching(/^web forged up .* down .* connection refused$/),
    expect.stringMatching(/^api .* up /),
  ]);
});
