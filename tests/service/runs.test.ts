import { describe, expect, it } from "vitest";
import { runCli, startCli } from "../support/cli.js";
import { read, restarter } from "../support/tools.js";
import { clientOf, pacedModel, RESTART, rowsIn, serve, serveRestart, until } from "./support.js";

const typesOf = (entries) => entries.map(({ type }) => type).filter((type) => type.startsWith("run_"));

async function serveHeld(options = {}) {
  const paced = pacedModel(options.replies);
  paced.hold();
  const { replies, ...rest } = options;
  return { ...(await serve({ model: paced.model, ...rest })), paced };
}

describe("bounds", () => {
  it("past maxRuns, gives an alert its first look and lets a person's question wait", async () => {
    const { ask, alert, ended, get, paced } = await serveHeld({ config: { service: { maxRuns: 1 } } });
    const first = await ask();
    await paced.called(1);
    const second = await ask("And this?");
    const { report } = await ended((await alert()).body.threadId);
    expect(report).toMatchObject({ basis: "checks", suspects: [{ name: "orders" }] });
    expect(report.blindSpots[0].reason).toContain("service.maxRuns");
    expect(await get(`/api/threads/${second}`)).toMatchObject({
      thread: { queued: 1 },
      waiting: [{ text: "And this?" }],
    });
    expect(paced.calls).toHaveLength(1);

    paced.release();
    for (const id of [first, second]) expect((await ended(id)).report.basis).toBe("model");
  });

  it("calls no model once the day's tokens are spent, also after a restart", async () => {
    const paced = pacedModel();
    const options = { model: paced.model, config: { service: { maxTokensPerDay: 10 } } };
    const first = await serve(options);
    expect((await first.ended(await first.ask())).report.basis).toBe("model");
    await first.close();
    const { ask, ended, db } = await serve({ ...options, folder: first.folder });
    expect((await ended(await ask())).report.blindSpots[0].reason).toContain("service.maxTokensPerDay");
    expect(paced.calls).toHaveLength(1);

    await db.updateTable("oncall_spend").set({ day: "2020-01-01" }).execute();
    expect((await ended(await ask())).report.basis).toBe("model");
  });

  it("sheds load with 503, stores nothing of it, and takes it when it comes again", async () => {
    const { ask, post, alert, ended, db, paced } = await serveHeld({
      config: { service: { maxRuns: 1, maxQueued: 1 } },
    });
    await ask();
    await paced.called(1);
    const waits = await ask();
    const { oncall_threads, oncall_alert_groups } = await rowsIn(db);
    for (const { status, headers } of [await alert(), await post("/api/threads", { question: "Why?" })]) {
      expect([status, headers.get("retry-after")]).toEqual([503, "5"]);
    }
    expect(await rowsIn(db)).toMatchObject({ oncall_threads, oncall_alert_groups });
    paced.release();
    await ended(waits);
    expect((await alert()).body.outcome).toBe("started");
  });
});

describe("messages", () => {
  it("steers a run before its next step, and gives a follow-up a turn of its own", async () => {
    const { ask, post, ended, entries, paced } = await serveHeld({ replies: [[["list_files"]]] });
    const id = await ask();
    await paced.called(1);
    await post(`/api/threads/${id}/follow-up`, { text: "Since when?" });
    await post(`/api/threads/${id}/steer`, { text: "Look at the ledger." });
    paced.release();
    await ended(id);
    expect(paced.calls.map((text) => [text.includes("Look at the ledger."), text.includes("Since when?")])).toEqual([
      [false, false],
      [true, false],
      [true, true],
    ]);
    expect(typesOf(await entries(id))).toEqual(["run_started", "run_ended", "run_started", "run_ended"]);
  });

  it("withdraws a request for approval when its run is steered", async () => {
    const { ask, post, waiting, ended, paced, restarted } = await serveRestart();
    const id = await ask();
    const [approval] = (await waiting(id)).approvals;
    await post(`/api/threads/${id}/steer`, { text: "Do not touch orders." });
    expect((await post(`/api/approvals/${approval.id}`, { decision: "approve" })).status).toBe(409);
    await ended(id);
    expect(paced.calls.at(-1)).toContain("Do not touch orders.");
    expect(restarted).toEqual([]);
  });

  it("keeps a read-only thread so in its follow-ups", async () => {
    const { ask, post, ended, restarted } = await serveRestart({ replies: [undefined, RESTART] });
    const id = await ask("Why?", { readOnly: true });
    await post(`/api/threads/${id}/follow-up`, { text: "Restart it." });
    expect((await ended(id)).report.actions).toMatchObject([{ status: "denied" }]);
    expect(restarted).toEqual([]);
  });

  it("takes a turn when a job has ended, and asks before any write in it", async () => {
    let finish = () => {};
    const done = new Promise((resolve) => {
      finish = () => resolve("the disk is full");
    });
    const slow = read("slow", () => done);
    const config = { permissions: { mode: "normal" } };
    const { restart } = restarter();
    const paced = pacedModel([[["start_job", { tool: "slow" }]], undefined, RESTART]);
    const { ask, ended, waiting, entries } = await serve({ config, model: paced.model, tools: [slow, restart] });
    const id = await ask();
    await ended(id);
    finish();
    await waiting(id);
    expect(paced.calls.at(-1)).toContain("the disk is full");
    expect((await entries(id)).find(({ type }) => type === "note").text).toMatch(/^Job .* is done/);
  });
});

describe("ending", () => {
  it("cancels from another process, notes what was not read, and starts afresh on the next question", async () => {
    const first = await serveHeld();
    const id = await first.ask();
    await first.paced.called(1);
    const { post, ended, entries } = await serve({ model: first.paced.model, folder: first.folder });
    await post(`/api/threads/${id}/follow-up`, { text: "Since when?" });
    expect((await post(`/api/threads/${id}/cancel`)).status).toBe(202);
    expect((await ended(id)).report).toMatchObject({ stopReason: "aborted", suspects: [{ name: "orders" }] });
    expect((await entries(id)).find(({ type }) => type === "note")).toMatchObject({
      text: "Cancelled.\nNot read: Since when?",
      from: "ada",
    });
    expect((await post(`/api/threads/${id}/cancel`)).status).toBe(409);

    first.paced.release();
    await post(`/api/threads/${id}/steer`, { text: "Try again." });
    expect((await ended(id)).report.stopReason).toBe("answered");
    expect(typesOf(await entries(id))).toEqual(["run_started", "run_ended", "run_started", "run_ended"]);
  });

  it("cancels a run that waits for approval, with no further model call", async () => {
    const { ask, post, waiting, ended, paced, restarted } = await serveRestart();
    const id = await ask();
    await waiting(id);
    await post(`/api/threads/${id}/cancel`);
    expect(await ended(id)).toMatchObject({ report: { stopReason: "aborted" }, approvals: [] });
    expect([paced.calls.length, restarted]).toEqual([1, []]);
  });

  it("ends a run whose request for approval has expired", async () => {
    const { ask, ended, paced, restarted } = await serveRestart({ config: { limits: { approvalTimeoutMs: 1 } } });
    expect((await ended(await ask())).report.stopReason).toBe("answered");
    expect(paced.calls.at(-1)).toContain("expired");
    expect(restarted).toEqual([]);
  });

  it("takes a pruned thread's rows with it", async () => {
    const { alert, ended, journal, db } = await serve();
    const empty = await rowsIn(db);
    const { threadId } = (await alert()).body;
    await ended(threadId);
    await until(async () => expect(await journal.prune({ olderThan: 0 })).toEqual([threadId]));
    expect(await rowsIn(db)).toEqual(empty);
    expect((await alert()).body.outcome).toBe("started");
  });
});

describe("stopping", () => {
  it("lets a run finish while it drains, and meanwhile stores alerts for the next start", async () => {
    const first = await serveHeld({ config: { service: { drainMs: 60_000 } } });
    const id = await first.ask();
    await first.paced.called(1);
    const closing = first.close();
    await until(async () => expect((await first.call("GET", "/readyz")).status).toBe(503));
    const late = (await first.alert()).body.threadId;
    first.paced.release();
    await closing;
    expect(first.paced.calls).toHaveLength(1);

    const { ended, entries } = await serve({ model: first.paced.model, folder: first.folder });
    expect(typesOf(await entries(id))).toEqual(["run_started", "run_ended"]);
    expect((await ended(late)).report.basis).toBe("model");
  });

  it("resumes at the next start a run that did not finish in time, and never calls it cancelled", async () => {
    const first = await serveHeld();
    const id = await first.ask();
    await first.paced.called(1);
    await first.close();
    const { ended, entries } = await serve({ model: pacedModel().model, folder: first.folder });
    expect((await ended(id)).report).toMatchObject({ basis: "model", stopReason: "answered" });
    expect(typesOf(await entries(id))).toEqual(["run_started", "run_resumed", "run_ended"]);
  });

  it("begins no write while it drains, and makes it once after the next start", async () => {
    const config = { service: { drainMs: 60_000 }, permissions: { mode: "normal" } };
    const first = await serveRestart({ config });
    first.paced.hold();
    const id = await first.ask();
    await first.paced.called(1);
    const closing = first.close();
    await until(async () => expect((await first.call("GET", "/readyz")).status).toBe(503));
    first.paced.release();
    await closing;
    expect(first.restarted).toEqual([]);
    const { ended } = await serve({ ...first.parts, config, folder: first.folder });
    expect((await ended(id)).report.actions).toMatchObject([{ status: "done" }]);
    expect(first.restarted).toEqual(["orders"]);
  });

  it("gives up on a run that is cut off again and again", async () => {
    const { ask, folder, paced, close } = await serveHeld();
    const id = await ask();
    await paced.called(1);
    await close();
    for (let calls = 2; calls <= 6; calls++) {
      const next = await serve({ model: paced.model, folder });
      await paced.called(calls);
      await next.close();
    }
    const { report } = await (await serve({ model: paced.model, folder })).ended(id);
    expect(report.blindSpots[0].reason).toContain("cut off 5 times");
  });
});

describe("the command", () => {
  it("needs no config, prints the token that it makes, refuses a taken port, and ends well on SIGTERM", async () => {
    const { child, output, ended } = startCli(["serve", "--port", "0"]);
    await until(() => expect(output.stdout).toContain("Token: "), 40_000);
    const [, url, port, token] = /^Listening on (http:\/\/127\.0\.0\.1:(\d+))\nToken: (\S+)/.exec(output.stdout);
    const client = clientOf(url, token);
    expect(await client.get("/api/threads")).toEqual({ threads: [], next: null });
    expect((await client.ended((await client.alert()).body.threadId)).report.status).toBe("inconclusive");
    expect((await runCli(["serve", "--host="])).stderr).toContain("Give an address");
    expect(await runCli(["serve", "--port", port])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("--port"),
    });

    child.kill("SIGTERM");
    const { code, stderr } = await ended;
    expect(code).toBe(0);
    expect(
      stderr
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).msg),
    ).toEqual(["An alert came.", "run_start", "run_end", "Draining."]);
  });
});
