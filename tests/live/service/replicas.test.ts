import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished } from "vitest";
import { blaming, FAILURE, INCIDENT } from "../../diagnosis/support.js";
import { until } from "../../service/support.js";
import { scratchFolder } from "../../support/cli.js";
import { startOpenAiServer } from "../../support/openai-server.js";
import { startPostgres } from "../support/postgres.js";
import { startServe, textOf } from "./support.js";

const MINUTE = 60_000;
const groups = (from, to) => Array.from({ length: to - from }, (_, index) => `Group${from + index}x`);

function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** Keeps the JSON of each request, and answers once `opened`. */
async function recorder(opened?) {
  const bodies = [];
  const server = createServer(async (request, response) => {
    bodies.push(await json(request));
    await opened;
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { bodies, url: `http://127.0.0.1:${server.address().port}` };
}

it("reports on each alert, makes no write twice and fires each time once, with a replica killed and the database restarted", {
  timeout: 240_000,
}, async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  const [writesEnd, modelGoesOn] = [gate(), gate()];
  const writes = await recorder(writesEnd.opened);
  const chat = await recorder();
  const [early, late] = [groups(0, 6), groups(6, 12)];
  const model = await startOpenAiServer(async (request) => {
    const [name] = /Group\d+x/.exec(textOf(request)) ?? [];
    if (!name || request.messages.at(-1).role === "tool") return blaming("orders", FAILURE);
    if (late.includes(name)) await modelGoesOn.opened;
    return { calls: [{ name: "ops__restart", args: { name } }] };
  });
  const server = fileURLToPath(new URL("restart-server.mjs", import.meta.url));
  const config = {
    journal: { env: "DATABASE_URL" },
    sources: [scratchFolder(INCIDENT)],
    mcpServers: { ops: { command: process.execPath, args: [server], env: { RESTART_URL: writes.url } } },
    permissions: { preapproved: ["ops__restart(name=Group*)"], ask: ["ops__restart(name=Group11x)"] },
    chat: { webhook: { url: chat.url } },
    schedules: { minutely: { cron: "* * * * *", question: "Is all well?" } },
    service: { maxRuns: 13 },
  };
  const env = { DATABASE_URL: await postgres.newDatabase() };
  const replicas = await Promise.all([1, 2, 3].map(() => startServe(model, config, env)));
  const readyAt = Date.now();
  const sendToAll = (some, names) => Promise.all(names.flatMap((name) => some.map(({ alert }) => alert(name))));

  // Each replica gets every delivery, as from a cluster of Alertmanagers. One dies in the middle of its writes.
  const taken = await sendToAll(replicas, early);
  expect(taken.filter(({ body }) => body.outcome === "started")).toHaveLength(early.length);
  await until(() => expect(writes.bodies).toHaveLength(early.length), MINUTE);
  const killed = replicas.find(({ child }) => child.pid === writes.bodies[0].replica);
  const cutInTwo = writes.bodies.filter(({ replica }) => replica === killed.child.pid).map(({ name }) => name);
  killed.child.kill("SIGKILL");
  await killed.exited;
  writesEnd.open();
  const [one, other] = replicas.filter((replica) => replica !== killed);

  // The database crashes while the next runs wait for the model.
  await sendToAll([one, other], late);
  await until(
    () => expect(late.filter((name) => !model.requests.some((sent) => textOf(sent).includes(name)))).toEqual([]),
    MINUTE,
  );
  await postgres.restart("SIGQUIT", async () => {
    expect([(await one.alert("Lost")).status, (await one.call("GET", "/readyz")).status]).toEqual([503, 503]);
    expect((await one.call("GET", "/healthz")).status).toBe(200);
  });
  modelGoesOn.open();

  const approval = await until(async () => {
    const { approvals } = await one.get("/api/approvals");
    expect(approvals).toHaveLength(1);
    return approvals[0];
  }, MINUTE);
  await Promise.all([one, other].map(({ post }) => post(`/api/approvals/${approval.id}`, { decision: "approve" })));

  const reportsOf = (name) => chat.bodies.filter(({ message }) => message.type === "report" && message.title === name);
  for (const name of [...early, ...late]) {
    await until(() => expect(reportsOf(name).at(-1)?.message, name).toMatchObject({ preliminary: false }), MINUTE);
    const { report } = reportsOf(name).at(-1).message;
    expect(new Set(reportsOf(name).map(({ id }) => id)).size, name).toBe(1);
    expect(report, name).toMatchObject({ basis: "model", stopReason: "answered" });
    // An early write that ended well may still have lost its result to the crash.
    const status = cutInTwo.includes(name) ? /unknown/ : late.includes(name) ? /done/ : /done|unknown/;
    expect(report.actions, name).toMatchObject([{ status: expect.stringMatching(status) }]);
  }
  expect(writes.bodies.map(({ name }) => name).sort()).toEqual([...early, ...late].sort());
  expect((await other.get("/api/threads?source=alert")).threads).toHaveLength(12);

  const last = Math.max(Math.ceil(readyAt / MINUTE), Math.floor(Date.now() / MINUTE));
  for (let minute = Math.ceil(readyAt / MINUTE); minute <= last; minute++) {
    const id = `minutely-${new Date(minute * MINUTE).toISOString().replace(/[-:]|\.000/g, "")}`;
    await other.ended(id, 90_000);
    expect((await other.entries(id)).filter(({ type }) => type === "run_started")).toHaveLength(1);
  }
  await until(() => expect(new Set(reportsOf("Schedule minutely").map(({ id }) => id)).size).toBe(1));

  for (const { child } of [one, other]) child.kill("SIGTERM");
  for (const { exited, output } of [one, other]) {
    expect((await exited).code, output.stderr).toBe(0);
    expect(output.stderr).not.toContain(new URL(env.DATABASE_URL).password);
  }
});
