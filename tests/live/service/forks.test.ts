import { expect, it, onTestFinished } from "vitest";
import { renderHtml } from "../../../src/cli/threads/html.js";
import { pacedModel, serve } from "../../service/support.js";
import { startPostgres } from "../support/postgres.js";

it("forks once when two replicas get the same request, and both know the thread's alerts", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  const { model, calls } = pacedModel();
  const env = { DATABASE_URL: await postgres.newDatabase() };
  const open = () => serve({ model, env, config: { journal: { env: "DATABASE_URL" } } });
  const [one, other] = [await open(), await open()];
  const { threadId } = (await one.alert("Down", { a: "firing", b: "firing" })).body;
  await other.ended(threadId, 60_000);

  const request = { at: (await one.entries(threadId)).at(-1).id, text: "And the pool?", id: "once" };
  const answers = await Promise.all(
    [one, other, one].map(({ post }) => post(`/api/threads/${threadId}/fork`, request)),
  );
  expect(answers.map(({ status, body }) => [status, body])).toEqual(Array(3).fill([201, answers[0].body]));
  await other.ended(threadId, 60_000);
  expect((await one.entries(threadId)).filter(({ type }) => type === "forked")).toHaveLength(1);
  expect(calls).toHaveLength(2);

  await one.alert("Down", { a: "resolved", b: "firing" });
  const { alerts } = await other.get(`/api/threads/${threadId}/incident`);
  expect(alerts.map(({ labels, status }) => `${labels.instance} ${status}`)).toEqual(["b firing", "a resolved"]);
  expect(await renderHtml(other.journal, threadId)).toContain(`"alerts":${JSON.stringify(alerts)}`);
});
