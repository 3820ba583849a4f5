import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { log } from "../analysis/shop.js";
import { blaming, FAILURE } from "../diagnosis/support.js";
import { ScriptedModel } from "../support/scripted-model.js";
import { newFolder, RESTART, serve, serveRestart, until } from "./support.js";

/** Its time never comes by itself during a test. */
const LEAP_DAY = { cron: "0 3 29 2 *", timezone: "Asia/Tokyo", question: "Is all well?" };

async function withSchedule(schedule = {}, options = {}) {
  const posts = [];
  const server = createServer(async (request, response) => {
    posts.push(await json(request));
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const folder = options.folder ?? newFolder();
  mkdirSync(join(folder, "logs"), { recursive: true });
  const write = (text) => writeFileSync(join(folder, "logs/orders.log"), text);
  write(log());
  const config = {
    sources: ["logs"],
    schedules: { check: { ...LEAP_DAY, ...schedule } },
    chat: { webhook: { url: `http://127.0.0.1:${server.address().port}` } },
    ...options.config,
  };
  const service = await serveRestart({ replies: [], ...options, folder, config });
  const fire = () => service.post("/api/schedules/check/run");
  async function run() {
    const { threadId } = await until(async () => {
      const { status, body } = await fire();
      expect(status).toBe(202);
      return body;
    });
    const view = await service.ended(threadId);
    await until(async () => {
      expect(await service.db.selectFrom("oncall_served").selectAll().where("open", "=", 1).execute()).toEqual([]);
      expect(await service.get("/metrics")).toContain("oncall_chat_unsent_threads 0");
    });
    return view;
  }
  return { ...service, config, posts, write, fire, run };
}

it("calls the model and posts on a change, a recovery and a blind run, and otherwise does neither", async () => {
  const { run, write, posts, paced, get } = await withSchedule();
  const failing = (from) => log((at) => (at >= from ? FAILURE : undefined));
  const outcomes = [];
  for (const text of [log(), log(), failing(150), failing(120), log(), "", ""]) {
    write(text);
    const [calls, posted] = [paced.calls.length, posts.length];
    await run();
    const { message } = posts.slice(posted).at(-1) ?? {};
    outcomes.push([paced.calls.length - calls, message ? (message.note?.split(":")[0] ?? "posted") : "quiet"]);
  }
  expect(outcomes).toEqual([
    [1, "posted"],
    [0, "quiet"],
    [1, "posted"],
    [0, "quiet"],
    [1, "Recovered"],
    [1, "posted"],
    [0, "The model was not called"],
  ]);
  const [schedule] = (await get("/api/schedules")).schedules;
  expect(schedule.last).toMatchObject({ status: "inconclusive", changed: false });
  expect(new Date(schedule.next).toISOString()).toMatch(/-02-28T18:00:00/);
});

it("asks the model again about a change that it was down for, and posts once it has answered", async () => {
  let isDown = true;
  const model = new ScriptedModel(() => {
    if (isDown) throw Object.assign(new Error("Wrong key."), { status: 401 });
    return blaming("orders", FAILURE);
  });
  const { run, write, posts } = await withSchedule({}, { model });
  write(log((at) => (at >= 150 ? FAILURE : undefined)));
  const outcomes = [];
  for (isDown of [true, true, false, false]) {
    const { report } = await run();
    outcomes.push([report.basis, posts.splice(0).length > 0]);
  }
  expect(outcomes).toEqual([
    ["checks", true],
    ["checks", false],
    ["model", true],
    ["checks", false],
  ]);
});

it("marks a recovery beside a blind spot that was there before", async () => {
  const { run, write, posts, folder } = await withSchedule();
  writeFileSync(join(folder, "logs/error.log"), "");
  write(log((at) => (at >= 150 ? FAILURE : undefined)));
  await run();
  write(log());
  expect((await run()).report.blindSpots[0].source).toBe("error.log");
  expect(posts.at(-1).message.note).toMatch(/^Recovered/);
});

it("only reads, keeps to its own budget, and follows its runbook", async () => {
  const folder = newFolder();
  const checks = "---\nchecks:\n  - tool: search_files\n    args: { text: served request 77 }\n---\nMind the ledger.";
  writeFileSync(join(folder, "ledger.md"), checks);
  const { run, paced, restarted, entries } = await withSchedule(
    { question: undefined, runbook: "ledger", limits: { maxSteps: 3 } },
    { folder, replies: [RESTART], config: { runbooks: ["ledger.md"], permissions: { mode: "normal" } } },
  );
  const { thread, report, limits } = await run();
  expect([report.actions[0].status, restarted, limits.maxSteps]).toEqual(["denied", [], 3]);
  expect(paced.calls[0]).toContain("Mind the ledger.");
  expect(await entries(thread.id)).toContainEqual(
    expect.objectContaining({
      by: "first_look",
      outcome: "done",
      call: expect.objectContaining({ name: "search_files" }),
    }),
  );
});

it("does not overlap itself", async () => {
  const { fire, paced } = await withSchedule();
  paced.hold();
  const replies = await Promise.all([fire(), fire(), fire()]);
  expect(replies.map(({ status }) => status).sort()).toEqual([202, 409, 409]);
});

it("catches up once after any downtime, however many processes start, and not when it is new", async () => {
  const { get, db, close, folder, config } = await withSchedule();
  expect((await get("/api/threads")).threads).toEqual([]);
  await db.updateTable("oncall_schedules").set({ fired_for: 0 }).execute();
  await close();
  const [first] = await Promise.all([serve({ folder, config }), serve({ folder, config })]);
  const { threads } = await first.get("/api/threads");
  expect(threads).toMatchObject([{ id: expect.stringMatching(/^check-\d{4}0228T180000Z$/), source: "schedule" }]);
  await first.ended(threads[0].id);
});
