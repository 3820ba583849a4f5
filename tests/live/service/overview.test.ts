import { gzipSync } from "node:zlib";
import { expect, it, onTestFinished } from "vitest";
import { blaming, FAILURE, HEALTHY, INCIDENT, spotsOf } from "../../diagnosis/support.js";
import { clientOf, serve, until } from "../../service/support.js";
import { zipOf } from "../../support/archives.js";
import { scratchFolder } from "../../support/cli.js";
import { startHttpServer } from "../../support/mcp/http-server.js";
import { startOpenAiServer } from "../../support/openai-server.js";
import { startPostgres } from "../support/postgres.js";
import { freePort, LOOPBACK } from "../support/programs.js";
import { startServe, TOKEN, textOf } from "./support.js";

const MINUTE = 60_000;
const ANSWER = blaming("orders", FAILURE);
const healthOf = async ({ get }, name) => (await get("/api/sources")).sources.find((one) => one.name === name);

it("gives the same lists, states and health from two replicas, and the second finishes the first's upload", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  let reply = () => ({ hang: true });
  const model = await startOpenAiServer((request) => reply(request));
  const config = {
    journal: { env: "DATABASE_URL" },
    sources: [scratchFolder(HEALTHY)],
    schedules: { nightly: { cron: "0 3 29 2 *", question: "Is all well?" } },
  };
  const env = { DATABASE_URL: await postgres.newDatabase() };
  const start = () => startServe(model, config, env);
  const files = { "logs.zip": zipOf(INCIDENT) };

  const killed = await start();
  const { threadId } = (await killed.upload(files, { id: "u1" })).body;
  await until(() => expect(model.requests).toHaveLength(1), MINUTE);
  reply = () => ANSWER;
  killed.child.kill("SIGKILL");
  const [one, other] = await Promise.all([start(), start()]);
  expect((await one.ended(threadId, MINUTE)).report.suspects).toMatchObject([{ evidence: [{ verified: true }] }]);
  expect((await other.upload(files, { id: "u1" })).body).toEqual({ threadId });
  const twice = await Promise.all(
    [one, other].map(({ upload }) => upload(files, { id: "u2", question: "Why, again?" })),
  );
  expect(twice[0].body).toEqual(twice[1].body);
  await one.ended(twice[0].body.threadId, MINUTE);

  const search = { calls: [{ name: "search_files", args: { text: "orders returned 500" } }] };
  reply = ({ messages }) => (messages.at(-1).role === "tool" ? ANSWER : search);
  await other.post(`/api/threads/${threadId}/follow-up`, { text: "Who else fails?" });
  await other.ended(threadId, MINUTE);
  expect(JSON.stringify(model.requests.at(-1).messages.at(-1))).toContain("web.log");
  expect(model.requests.map(textOf).join()).not.toContain("hunter2secret");

  reply = () => ({ status: 401, body: { error: { message: "Incorrect API key provided." } } });
  const scheduled = (await one.post("/api/schedules/nightly/run")).body.threadId;
  for (const replica of [one, other]) {
    const ids = async (query) => (await replica.get(`/api/threads?${query}`)).threads.map(({ id }) => id);
    await until(async () => {
      expect((await replica.get("/api/schedules")).schedules).toMatchObject([{ last: { standing: "model_failed" } }]);
      expect(await healthOf(replica, "openai:scripted")).toMatchObject({ status: "down" });
    }, MINUTE);
    expect(await ids("standing=model_failed&source=schedule&since=1h&until=0s")).toEqual([scheduled]);
    expect(await ids("service=orders&search=ledger+connections&standing=findings")).toEqual([
      twice[0].body.threadId,
      threadId,
    ]);
    for (const standing of ["queued", "stopped", "finished"]) expect(await ids(`standing=${standing}`)).toEqual([]);
    expect(await ids("service=%00")).toEqual([]);
  }
  await until(async () => expect(await one.get("/api/threads")).toEqual(await other.get("/api/threads")));
  reply = () => "OK";
  await one.post("/api/sources/check");
  expect(await healthOf(other, "openai:scripted")).toMatchObject({ status: "ok" });
});

it("comes up while an MCP server is down or slow to start, says so, and goes on once it is back", async () => {
  let mode = "up";
  const ops = await startHttpServer(async ({ response }) => {
    await until(() => expect(mode).not.toBe("slow"), MINUTE);
    return mode === "down" && Boolean(response.writeHead(503).end());
  });
  const model = await startOpenAiServer((request) =>
    textOf(request).includes("Mend it") && request.messages.at(-1).role !== "tool"
      ? { calls: [{ name: "ops__work", args: {} }] }
      : ANSWER,
  );
  const port = await freePort();
  const config = {
    journal: `${scratchFolder()}/oncall.db`,
    sources: [scratchFolder(INCIDENT)],
    mcpServers: { ops: { url: ops.url } },
    permissions: { ask: ["ops__work"] },
    service: { port, drainMs: 0 },
  };
  const service = clientOf(`http://${LOOPBACK}:${port}`, TOKEN);
  const reaches = (status) =>
    until(async () => expect(await healthOf(service, "ops")).toMatchObject({ status }), MINUTE);
  const standingOf = async (id) => (await service.get(`/api/threads/${id}`)).thread.standing;
  const stop = ({ child, exited }) => child.kill() && exited;

  const first = await startServe(model, config);
  const mending = await service.ask("Mend it");
  const { approvals } = await service.waiting(mending, MINUTE);
  await stop(first);

  mode = "down";
  const second = await startServe(model, config);
  await reaches("down");
  expect(spotsOf((await service.ended(await service.ask(), MINUTE)).report)).toMatch(/ops/);
  expect(await standingOf(mending)).toBe("needs_approval");
  mode = "up";
  await reaches("ok");
  expect(spotsOf((await service.ended(await service.ask(), MINUTE)).report)).not.toMatch(/ops/);
  await stop(second);

  // It takes alerts and decisions at once, and runs them when it has the server's tools.
  mode = "slow";
  const starting = startServe(model, config);
  await reaches("unknown");
  const { threadId: alerted } = (await service.alert()).body;
  expect((await service.post(`/api/approvals/${approvals[0].id}`, { decision: "approve" })).status).toBe(200);
  expect([await standingOf(alerted), ops.ran]).toEqual(["queued", 0]);
  mode = "up";
  await starting;
  await reaches("ok");
  expect((await service.ended(mending, MINUTE)).report.actions).toMatchObject([{ tool: "ops__work", status: "done" }]);
  expect(spotsOf((await service.ended(alerted, MINUTE)).report)).not.toMatch(/ops/);
  expect(ops.ran).toBe(1);
});

it("refuses an upload that is too much only once it is unpacked", async () => {
  const { upload } = await serve();
  const many = Object.fromEntries(Array.from({ length: 2_001 }, (_, index) => [`${index}.log`, "x"]));
  expect((await upload({ "many.zip": zipOf(many) })).body.error).toContain("2,000 files once unpacked");
  const large = gzipSync("a line of a log\n".repeat(4_100_000));
  expect(await upload({ "large.log.gz": large })).toMatchObject({
    status: 413,
    body: { error: expect.stringContaining("64 MB") },
  });
});
