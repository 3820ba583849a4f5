import { expect, it } from "vitest";
import { STANDING_NAMES, standingOf } from "../../src/journal/standing.js";
import { log } from "../analysis/shop.js";
import { ScriptedModel } from "../support/scripted-model.js";
import { pacedModel, serve, serveRestart, until } from "./support.js";

const NEVER = { cron: "0 3 29 2 *", question: "Is all well?" };

/** The standing of a schedule's last run, once the panel, the list, its filter and the thread's page all give it. */
const agreedOn = ({ get }, name, standing) =>
  until(async () => {
    const { last } = (await get("/api/schedules")).schedules.find((one) => one.name === name);
    const { thread } = await get(`/api/threads/${last.threadId}`);
    const { threads } = await get(`/api/threads?standing=${standing}`);
    expect([last.standing, thread.standing]).toEqual([standing, standing]);
    expect(threads.filter(({ id }) => id === thread.id)).toMatchObject([{ standing }]);
    return thread.id;
  });

it("says that a schedule's model failed, though the checks found nothing", async () => {
  const model = new ScriptedModel(() => Promise.reject(Object.assign(new Error("Wrong key."), { status: 401 })));
  const service = await serve({ model, files: { "orders.log": log() }, config: { schedules: { check: NEVER } } });
  await service.post("/api/schedules/check/run");
  const threadId = await agreedOn(service, "check", "model_failed");
  expect((await service.ended(threadId)).thread.status).toBe("clear");
  expect((await service.get("/api/threads?standing=clear")).threads).toEqual([]);
});

it("tells a schedule's run that is under way, queued, cancelled or waits for approval", async () => {
  const schedules = {
    one: { ...NEVER, mode: "ask_destructive" },
    two: NEVER,
    shift: { cron: NEVER.cron, handover: "12h" },
  };
  const service = await serveRestart({ config: { schedules, service: { maxRuns: 1 } } });
  const { post, paced } = service;
  paced.hold();
  await post("/api/schedules/one/run");
  await paced.called(1);
  await agreedOn(service, "one", "running");
  await post("/api/schedules/two/run");
  await post(`/api/threads/${await agreedOn(service, "two", "queued")}/cancel`);
  await agreedOn(service, "two", "stopped");
  paced.release();
  await post(`/api/threads/${await agreedOn(service, "one", "needs_approval")}/cancel`);
  await agreedOn(service, "one", "stopped");
  await post("/api/schedules/shift/run");
  await agreedOn(service, "shift", "finished");
});

it("finds every thread under its own standing, and under no other", async () => {
  const { db, journal, get } = await serve();
  const ends = ["answered", "max_steps", "budget", "model_error", "aborted"].map((reason) => ["ended", reason]);
  const labels = [
    {},
    { cancelledBy: "ada" },
    { handover: "12h" },
    ...["findings", "clear", "inconclusive"].map((status) => ({ status })),
  ];
  const rows = [["ready"], ["running"], ["waiting", "awaiting_approval"], ...ends]
    .flatMap(([state, stop_reason]) => labels.map((one) => ({ state, stop_reason, labels: JSON.stringify(one) })))
    .map((row, index) => ({ ...row, id: `t${index}`, created_at: index, updated_at: index }));
  await db.insertInto("oncall_threads").values(rows).execute();
  const { threads } = await journal.threads({ limit: 100 });
  for (const standing of STANDING_NAMES) {
    const found = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = await get(`/api/threads?standing=${standing}&limit=2&cursor=${cursor}`);
      found.push(...page.threads.map(({ id }) => id));
      cursor = page.next;
    }
    expect(found, standing).toEqual(threads.filter((one) => standingOf(one) === standing).map(({ id }) => id));
  }
  expect(new Set(threads.map(standingOf)).size).toBe(STANDING_NAMES.length - 2);
});

it("finds an alert's thread by its service, by several words, by its source and by its time", async () => {
  const { post, get, call, ask, ended } = await serve({ model: pacedModel().model });
  const alerts = ["inventory", '库存 "east"'].map((service) => ({
    labels: { alertname: "HighLatency", service, job: "apps" },
  }));
  const { threadId } = (await post("/webhooks/alertmanager", { groupLabels: { alertname: "HighLatency" }, alerts }))
    .body;
  const { thread } = await ended(threadId);
  expect(thread).toMatchObject({ title: "HighLatency", services: ["inventory", '库存 "east"', "orders"] });
  const asked = await ask("Is the inventory slow?");
  await ended(asked);

  const find = async (query) => (await get(`/api/threads?${new URLSearchParams(query)}`)).threads.map(({ id }) => id);
  expect(await find({ search: "inventory" })).toEqual([asked, threadId]);
  for (const query of [
    { service: "inventory" },
    { service: '库存 "east"' },
    { search: "latency inventory" },
    { search: "inventory", source: "alert", standing: "findings", since: "1h" },
    { until: new Date(thread.createdAt).toISOString() },
  ]) {
    expect(await find(query), JSON.stringify(query)).toEqual([threadId]);
  }
  expect(await find({ service: "orders" })).toEqual([asked, threadId]);
  for (const service of ["invent", "alert", "%", "\0"]) expect(await find({ service })).toEqual([]);
  expect(await get("/api/filters")).toEqual({
    services: ["inventory", "orders", '库存 "east"'],
    sources: ["alert", "api"],
  });
  expect((await call("GET", "/api/threads?since=1h&until=2h")).body.error).toMatch(/not before until/);
});
