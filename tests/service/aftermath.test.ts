import { expect, it, onTestFinished } from "vitest";
import { startSlack } from "../support/slack.js";
import { rowsIn, serve, serveRestart, TOKENS, until } from "./support.js";

it("takes a verdict through the API, finds and drafts by it, and deletes all of its thread", async () => {
  const { alert, ended, post, get, call, entries, db } = await serve();
  const empty = await rowsIn(db);
  const { threadId } = (await alert()).body;
  await ended(threadId);
  const path = `/api/threads/${threadId}`;
  const wrong = { verdict: "wrong", suspect: "ledger", cause: "A zeppelin, with password=hunter2secret" };

  expect((await post(`${path}/verdict`, wrong, { token: TOKENS.vic })).status).toBe(403);
  for (const bad of [{ verdict: "maybe" }, { ...wrong, by: "eve" }, { ...wrong, verdict: "right" }]) {
    expect((await post(`${path}/verdict`, bad)).status).toBe(400);
  }
  expect((await post("/api/threads/none/verdict", wrong)).status).toBe(404);
  await post(`${path}/verdict`, { verdict: "right", id: "first" });
  for (const body of [wrong, wrong, { verdict: "right", id: "first" }]) {
    const { verdict } = (await post(`${path}/verdict`, body)).body;
    expect(verdict).toMatchObject({ verdict: "wrong", by: "ada", cause: "A zeppelin, with password=***" });
  }
  await until(async () => expect((await entries(threadId)).filter(({ verdict }) => verdict)).toHaveLength(2));

  expect((await get("/api/threads?search=zeppelin&since=1h")).threads).toMatchObject([{ verdict: { by: "ada" } }]);
  expect((await call("GET", "/api/threads?since=soon")).status).toBe(400);
  expect(await get(`${path}/postmortem`)).toMatch(/^# .*zeppelin/s);

  await alert("OrdersDown", { "orders-1": "resolved" });
  expect((await call("DELETE", path, undefined, { token: TOKENS.vic })).status).toBe(403);
  expect((await call("DELETE", path)).status).toBe(200);
  expect((await call("DELETE", path)).status).toBe(404);
  expect(await rowsIn(db)).toEqual(empty);
});

it("posts a handover of what is open, and deletes no thread that waits for a person", async () => {
  const slack = await startSlack({ unlimited: true });
  onTestFinished(() => slack.close());
  const config = {
    chat: { slack: slack.settings("http") },
    schedules: { shift: { cron: "0 8 1 7 *", handover: "12h" } },
  };
  const { alert, waiting, post, call, paced } = await serveRestart({ config, env: slack.env });
  const { threadId } = (await alert()).body;
  await waiting(threadId);
  expect((await call("DELETE", `/api/threads/${threadId}`)).status).toBe(409);

  const handovers = () => slack.messages.filter(({ text }) => text.startsWith("Handover since"));
  for (const count of [1, 2]) {
    await until(async () => expect((await post("/api/schedules/shift/run")).status).toBe(202));
    await until(() => expect(handovers()).toHaveLength(count));
  }
  expect(handovers()[1].text.split("\n").slice(1)).toEqual([
    "Still open",
    expect.stringMatching(`OrdersDown: waits for approval, the alert fires.*suspect: orders; thread ${threadId}`),
  ]);
  expect(paced.calls).toHaveLength(1);
});
