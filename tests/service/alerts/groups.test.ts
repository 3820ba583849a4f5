import { expect, it } from "vitest";
import { delivery, pacedModel, serve, serveRestart, until } from "../support.js";

const ofType = (entries, wanted) => entries.filter(({ type }) => type === wanted);

it("makes one thread and one model call of a group, however many copies come to however many processes", async () => {
  const paced = pacedModel();
  const first = await serve({ model: paced.model });
  const second = await serve({ model: paced.model, folder: first.folder });
  const replies = await Promise.all([first, second, first, second, first].map(({ alert }) => alert()));
  expect(replies.map(({ body }) => body.outcome).sort()).toEqual([...Array(4).fill("repeated"), "started"]);
  const { thread } = await first.ended(replies[0].body.threadId);
  expect(thread).toMatchObject({ title: "OrdersDown", source: "alert", alert: "firing", suspect: "orders" });
  expect((await second.alert()).body).toEqual({ outcome: "repeated", threadId: thread.id });
  expect((await first.get("/api/threads")).threads).toHaveLength(1);
  expect(paced.calls).toHaveLength(1);
});

it("steers the running diagnosis with a new alert, and diagnoses anew when it has ended", async () => {
  const paced = pacedModel([[["list_files"]]]);
  paced.hold();
  const { alert, ended, entries } = await serve({ model: paced.model });
  const { threadId } = (await alert("Down", { a: "firing" })).body;
  await paced.called(1);
  expect((await alert("Down", { a: "firing", "second-host": "firing" })).body).toEqual({ outcome: "joined", threadId });
  paced.release();
  await ended(threadId);
  expect(paced.calls.map((text) => text.includes("second-host"))).toEqual([false, true]);

  await alert("Down", { a: "firing", "second-host": "firing", "third-host": "firing" });
  await ended(threadId);
  expect(paced.calls[2]).toContain("third-host");
  expect(ofType(await entries(threadId), "run_started")).toHaveLength(2);
});

it("notes each resolution once, and takes a late copy of the firing for a repeat", async () => {
  const paced = pacedModel();
  const { alert, ended, entries } = await serve({ model: paced.model });
  expect((await alert("Down", { a: "resolved" })).body).toEqual({ outcome: "ignored" });
  const { threadId } = (await alert("Down", { a: "firing", b: "firing" })).body;
  const outcomes = [];
  for (const alerts of [
    { a: "resolved", b: "firing" },
    { b: "resolved" },
    { b: "resolved" },
    { a: "firing", b: "firing" },
  ]) {
    outcomes.push((await alert("Down", alerts)).body.outcome);
  }
  expect(outcomes).toEqual(["resolved", "resolved", "repeated", "repeated"]);
  expect((await ended(threadId)).thread.alert).toBe("resolved");
  await until(async () =>
    expect(ofType(await entries(threadId), "note").map(({ text }) => text.split("\n")[0])).toEqual([
      "1 alert resolved, and others still fire:",
      "Resolved: Down",
    ]),
  );
  expect(paced.calls).toHaveLength(1);
});

it("keeps a flapping group on its thread, and starts another after an hour's quiet", async () => {
  const { alert, ended, db } = await serve();
  const episode = async (minute) => {
    const startsAt = `2026-03-20T09:0${minute}:00Z`;
    const { threadId } = (await alert("Down", { a: "firing" }, startsAt)).body;
    expect((await ended(threadId)).thread.alert).toBe("firing");
    await alert("Down", { a: "resolved" }, startsAt);
    return threadId;
  };
  const first = await episode(1);
  expect(await episode(2)).toBe(first);
  await db
    .updateTable("oncall_alert_groups")
    .set({ changed_at: Date.now() - 3_600_001 })
    .execute();
  expect(await episode(3)).not.toBe(first);
});

it.each(["before", "after"])("ends a request for approval that is made %s the alert resolves", async (when) => {
  const { alert, waiting, ended, paced, restarted } = await serveRestart();
  if (when === "after") paced.hold();
  const { threadId } = (await alert()).body;
  await (when === "before" ? waiting(threadId) : paced.called(1));
  await alert("OrdersDown", { "orders-1": "resolved" });
  paced.release();
  expect((await ended(threadId)).approvals).toEqual([]);
  expect(paced.calls.at(-1)).toContain("the alert has resolved");
  expect(restarted).toEqual([]);
});

it("takes a large group, and stores no credential of it", async () => {
  const { post, ended, entries } = await serve();
  const body = delivery("Down", Object.fromEntries(Array.from({ length: 3_000 }, (_, n) => [`host-${n}`, "firing"])));
  body.alerts[0].annotations = { summary: "cannot reach postgres://app:in-the-alert@db/x \u0000" };
  const { threadId } = (await post("/webhooks/alertmanager", body)).body;
  await ended(threadId);
  const stored = await entries(threadId);
  expect(stored[0].messages[0].text).toContain("2800 more");
  expect(JSON.stringify(stored)).not.toContain("in-the-alert");
  expect((await post("/webhooks/alertmanager", body)).body.outcome).toBe("repeated");
});
