import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { describe, expect, it, vi } from "vitest";
import { NoReplyError, TransientError } from "../../src/util/errors.js";
import { blaming, FAILURE, INCIDENT, spotsOf } from "../diagnosis/support.js";
import { ScriptedModel } from "../support/scripted-model.js";
import { shortenWait } from "../support/timers.js";
import { write } from "../support/tools.js";
import { newFolder, pacedModel, RESTART, rowsIn, serve, serveRestart, until } from "./support.js";

const firing = (...instances) => ["OrdersDown", Object.fromEntries(instances.map((name) => [name, "firing"]))];
const ofType = (entries, wanted) => entries.filter(({ type }) => type === wanted);
const notesOf = (entries) => ofType(entries, "note").map(({ text }) => text);
const alertsOf = (entries) =>
  ofType(entries, "run_started").map(({ values }) => values.incident.alerts.map(({ labels }) => labels.instance));

/** A service whose model restarts orders in every run, preapproved. The first restart gets no reply. */
async function serveUnknown() {
  const restarted = [];
  const restart = write("restart", () => (restarted.push(1) > 1 ? "done" : Promise.reject(new NoReplyError("Gone."))));
  const model = new ScriptedModel((messages) =>
    messages.at(-1).type === "tool" ? blaming("orders", FAILURE) : RESTART,
  );
  const service = await serve({ model, tools: [restart], permissions: { preapproved: ["restart"] } });
  const { threadId } = (await service.alert(...firing("a"))).body;
  const { unsettled } = await service.ended(threadId);
  return { ...service, threadId, restarted, writeId: unsettled[0].id };
}

describe("a write whose outcome is unknown", () => {
  it("makes the group's next alert ask, and stays in view until it is settled", async () => {
    const { alert, waiting, ended, get, post, threadId, restarted, writeId } = await serveUnknown();
    await alert(...firing("a", "b"));
    const view = await waiting(threadId);
    expect(view.report.actions).toMatchObject([{ status: "unknown", writeId }, { status: "proposed" }]);
    expect((await get("/api/threads")).threads).toMatchObject([{ unsettled: 1 }]);
    await post(`/api/approvals/${view.approvals[0].id}`, { decision: "reject" });
    await ended(threadId);

    const settle = async (body) => (await post(`/api/threads/${threadId}/settle`, { writeId, ...body })).status;
    const statuses = [{ writeId: "no", happened: true }, { happened: false }, { happened: false }, { happened: true }];
    for (const [index, body] of statuses.entries()) expect(await settle(body)).toBe([404, 200, 200, 409][index]);
    await until(async () => expect((await get(`/api/threads/${threadId}`)).unsettled).toEqual([]));
    expect(restarted).toHaveLength(1);
    await alert(...firing("a", "b", "c"));
    await until(() => expect(restarted).toHaveLength(2));
  });

  it.each([
    ["a thread that is too long", "update oncall_threads set last_seq = 500"],
    ["a damaged thread", "update oncall_entries set data = data || ' ' where seq = 2"],
    ["an incident of long ago", "update oncall_alert_groups set changed_at = 0"],
  ])("is handed on from %s, and one word settles it", async (_, statement) => {
    const { alert, get, post, waiting, db, threadId, restarted, writeId } = await serveUnknown();
    await until(async () => expect((await rowsIn(db)).oncall_requests).toBe(0));
    await sql.raw(statement).execute(db);
    await alert(...firing("b"));
    const next = await until(async () => {
      const [newest] = (await get("/api/threads")).threads;
      expect(newest.labels.continues).toBe(threadId);
      return newest.id;
    });
    expect((await waiting(next)).unsettled).toMatchObject([{ id: writeId }]);
    expect(restarted).toHaveLength(1);
    expect((await post(`/api/threads/${threadId}/settle`, { writeId, happened: true })).status).toBe(200);
    await until(async () => expect((await get(`/api/threads/${next}`)).unsettled).toEqual([]));
  });
});

describe("a thread that has given way", () => {
  const successorOf = ({ get }, threadId) =>
    until(async () => {
      const { continuedIn } = (await get(`/api/threads?search=${threadId}`)).threads.find(
        ({ id }) => id === threadId,
      ).labels;
      expect(continuedIn).toBeDefined();
      return continuedIn;
    });
  const atRest = ({ db }) =>
    until(async () =>
      expect(await db.selectFrom("oncall_served").select("attempts").execute()).toEqual([{ attempts: 0 }]),
    );

  it("hands on no write that was settled while it was damaged, nor its alerts when it is pruned", async () => {
    const service = await serveUnknown();
    const { db, post, alert, ended, journal, threadId, writeId } = service;
    await atRest(service);
    await sql`update oncall_entries set data = data || ' ' where seq = 2`.execute(db);
    expect((await post(`/api/threads/${threadId}/settle`, { writeId, happened: true })).status).toBe(200);
    await alert(...firing("a", "b"));
    const next = await successorOf(service, threadId);
    expect((await ended(next)).unsettled).toEqual([]);
    await db.updateTable("oncall_threads").set({ updated_at: 0 }).where("id", "=", threadId).execute();
    await until(async () => expect(await journal.prune({ olderThan: 60_000 })).toEqual([threadId]));
    expect((await alert("OrdersDown", { a: "resolved", b: "resolved" })).body).toEqual({
      outcome: "resolved",
      threadId: next,
    });
  });

  it("no longer shows a write that was settled, though it never takes up that word", async () => {
    const service = await serveUnknown();
    const { get, post, journal, threadId, writeId } = service;
    await atRest(service);
    const log = await journal.hold(threadId);
    expect((await post(`/api/threads/${threadId}/settle`, { writeId, happened: true })).status).toBe(200);
    const { unsettled } = await get(`/api/threads/${threadId}`);
    await log.release();
    expect(unsettled).toEqual([]);
  });

  it("makes no write any more", async () => {
    const options = { permissions: { preapproved: ["restart"] }, replies: [blaming("orders"), RESTART] };
    const { restarted, journal, ask, ended, post } = await serveRestart(options);
    const id = await ask();
    await ended(id);
    await journal.label(id, { continuedIn: "another" });
    await post(`/api/threads/${id}/follow-up`, { text: "Restart it." });
    await until(async () => expect((await ended(id)).report.actions).toMatchObject([{ status: "denied" }]));
    expect(restarted).toEqual([]);
  });

  it("hands on its mode", async () => {
    const service = await serveRestart({ permissions: { preapproved: ["restart"] } });
    const id = await service.ask("Why?", { readOnly: true });
    await service.ended(id);
    await atRest(service);
    await sql`update oncall_served set attempts = 3`.execute(service.db);
    await service.post(`/api/threads/${id}/follow-up`, { text: "Restart it." });
    expect((await service.ended(await successorOf(service, id))).report.actions).toMatchObject([{ status: "denied" }]);
  });

  it("names a decision that it will not act on", async () => {
    const service = await serveRestart();
    const id = await service.ask();
    const [approval] = (await service.waiting(id)).approvals;
    await atRest(service);
    await sql`update oncall_served set attempts = 3`.execute(service.db);
    await service.post(`/api/approvals/${approval.id}`, { decision: "approve" });
    const next = await successorOf(service, id);
    await until(async () =>
      expect(notesOf(await service.entries(next)).join()).toMatch(/Not run: restart.*approved by ada/),
    );
    expect((await service.entries(id)).at(-1)).toMatchObject({ type: "approval_decided", by: "ada" });
  });
});

describe("a request for approval", () => {
  it.each([
    ["approve", { status: "failed", reason: expect.stringContaining("approved and did not run") }],
    ["reject", { status: "denied", approval: "rejected", reason: "It is the primary." }],
  ])("records %s while its tool is gone", async (decision, action) => {
    const first = await serveRestart();
    const id = await first.ask();
    const [approval] = (await first.waiting(id)).approvals;
    await first.close();
    const { post, ended, entries } = await serve({ model: first.parts.model, folder: first.folder });
    await post(`/api/approvals/${approval.id}`, { decision, message: "It is the primary." });
    const { report } = await ended(id);
    expect(report.actions).toMatchObject([{ tool: "restart", ...action }]);
    expect(ofType(await entries(id), "approval_decided")).toMatchObject([{ by: "ada", decision: { type: decision } }]);
  });

  it("that expires is not shown as rejected", async () => {
    const { ask, ended } = await serveRestart({ limits: { approvalTimeoutMs: 1 } });
    expect((await ended(await ask())).report.actions).toMatchObject([{ approval: "expired" }]);
  });

  it("that steering withdraws says so, and is no blind spot", async () => {
    const { ask, waiting, ended, post } = await serveRestart();
    const id = await ask();
    const [approval] = (await waiting(id)).approvals;
    await post(`/api/threads/${id}/steer`, { text: "Leave it." });
    const { report } = await ended(id);
    expect(report.actions).toMatchObject([{ approval: "withdrawn", reason: "a new message arrived first" }]);
    expect(spotsOf(report)).not.toContain("restart");
    const late = await post(`/api/approvals/${approval.id}`, { decision: "approve" });
    expect([late.status, late.body.error]).toEqual([409, "This request was withdrawn: a new message arrived first."]);
  });

  it("that a fork withdraws leaves no branch that says it waits", async () => {
    const { ask, waiting, post, get, entries } = await serveRestart();
    const id = await ask();
    await waiting(id);
    await post(`/api/threads/${id}/fork`, { at: (await entries(id))[0].id });
    const [{ left }] = ofType(await entries(id), "forked");
    const { report } = await get(`/api/threads/${id}?at=${left}`);
    expect(report.actions).toMatchObject([{ approval: "withdrawn", reason: "ada forked the thread" }]);
    expect(spotsOf(report)).not.toMatch(/waits|restart/);
  });
});

describe("an acknowledged alert", () => {
  it("that joins a run whose model then fails gets a first look of its own", async () => {
    let join;
    const model = new ScriptedModel(async (messages) => {
      if (messages.some(({ type }) => type === "ai")) throw new Error("400 the model is gone");
      await join();
      return [["list_files"]];
    });
    const { alert, entries, ended } = await serve({ model });
    join = () => alert(...firing("a", "b"));
    const { threadId } = (await alert(...firing("a"))).body;
    await until(async () => expect(alertsOf(await entries(threadId))).toEqual([["a"], ["b", "a"]]));
    expect((await ended(threadId)).report.suspects).toMatchObject([{ name: "orders" }]);
  });

  it("that resolves before its turn is still diagnosed, and one that is cancelled gets a notice", async () => {
    const paced = pacedModel();
    paced.hold();
    const { alert, db, post, entries } = await serve({ model: paced.model });
    const { threadId } = (await alert(...firing("a"))).body;
    await paced.called(1);
    await alert(...firing("a", "b"));
    await alert("OrdersDown", { a: "firing", b: "resolved", c: "firing" });
    const [{ data }] = await db.selectFrom("oncall_requests").select("data").where("taken_after", "is", null).execute();
    const waiting = JSON.parse(data).alerts.map(({ labels, status }) => `${labels.instance} ${status}`);
    expect(waiting).toEqual(["c firing", "b resolved", "a firing"]);
    const steering = await db.selectFrom("oncall_inbox").select("data").where("data", "like", "%steering%").execute();
    expect(JSON.parse(steering.at(-1).data).text).toMatch(/"instance":"c".*"instance":"b"/s);
    await post(`/api/threads/${threadId}/cancel`);
    await until(async () =>
      expect(notesOf(await entries(threadId)).join()).toMatch(/Not diagnosed.*instance=c.*instance=b/),
    );
  });

  it("is not given up for outages of the database", async () => {
    const paced = pacedModel();
    paced.hold();
    const { alert, ended, db } = await serve({ model: paced.model });
    const { threadId } = (await alert(...firing("a"))).body;
    await paced.called(1);
    // As two earlier outages would leave it, if they had counted.
    await sql`update oncall_served set attempts = 3`.execute(db);
    // The queue tries a thread again after this long.
    shortenWait(5_000);
    const outage = vi.spyOn(db.getExecutor(), "provideConnection").mockRejectedValue(new TransientError("It is down."));
    paced.release();
    await sleep(300);
    outage.mockRestore();
    expect((await ended(threadId)).report.basis).toBe("model");
  });

  it("whose thread keeps taking the service down gets a notice, and the thread is not read again", async () => {
    const paced = pacedModel();
    paced.hold();
    const first = await serve({ model: paced.model });
    const { threadId } = (await first.alert(...firing("a"))).body;
    await paced.called(1);
    // As three crashes leave it. The trigger keeps the orderly stop from taking its own attempt back.
    await sql`update oncall_served set attempts = 3`.execute(first.db);
    await sql`create trigger crash before update of attempts on oncall_served when old.attempts = 3
      begin select raise(ignore); end`.execute(first.db);
    await first.close();

    const { get, entries, alert, ended } = await serve({ folder: first.folder });
    const { id } = await until(async () => {
      const [newest] = (await get("/api/threads")).threads;
      expect(notesOf(await entries(newest.id)).join()).toMatch(/failed 3 times.*Not finished.*instance=a/s);
      return newest;
    });
    expect(ofType(await entries(threadId), "run_resumed")).toEqual([]);
    expect((await alert(...firing("a", "b"))).body).toEqual({ outcome: "joined", threadId: id });
    expect((await ended(id)).report.suspects).toMatchObject([{ name: "orders" }]);
  });
});

it("stores a log once however often it is read, and shows a report without reading it", async () => {
  const folder = newFolder();
  const log = INCIDENT["orders.log"].repeat(20);
  writeFileSync(join(folder, "orders.log"), log);
  const { alert, ended, db, journal } = await serve({ folder, config: { sources: ["orders.log"] } });
  const fire = async (name) => ended((await alert(name)).body.threadId);
  const first = await fire("One");
  const { oncall_chunks: chunks } = await rowsIn(db);
  expect(chunks).toBeGreaterThan(1);
  await fire("Two");
  writeFileSync(join(folder, "orders.log"), `${log}one more line\n`);
  const last = await fire("Three");
  expect((await rowsIn(db)).oncall_chunks).toBe(chunks + 1);

  await until(async () => {
    await db.updateTable("oncall_threads").set({ updated_at: 0 }).where("id", "<>", last.thread.id).execute();
    await journal.prune({ olderThan: 60_000 });
    expect(await rowsIn(db)).toMatchObject({ oncall_threads: 1, oncall_chunks: chunks });
  });
  expect(await journal.readEvidence(last.thread.id, "e1")).toMatch(/one more line\n?$/);
  await db.deleteFrom("oncall_chunks").execute();
  expect((await ended(last.thread.id)).report.suspects[0].name).toBe(first.report.suspects[0].name);
  await expect(journal.readEvidence(last.thread.id, "e1")).rejects.toThrow("damaged");
});
