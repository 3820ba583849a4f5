import { describe, expect, it } from "vitest";
import { noticeOf } from "../../console/state/notices.js";
import { fingerprint } from "../../src/service/signatures.js";
import { delivery, pacedModel, serve, until } from "./support.js";

const typesOf = (entries, ...types) => entries.map(({ type }) => type).filter((type) => types.includes(type));

/** A service with room for one run and one more question, and a thread that has ended. */
async function serveEnded() {
  const paced = pacedModel();
  const service = await serve({ model: paced.model, config: { service: { maxRuns: 1, maxQueued: 1 } } });
  const id = await service.ask();
  await service.ended(id);
  const first = await service.entries(id);
  const fork = (body) => service.post(`/api/threads/${id}/fork`, body);
  return { ...service, paced, id, fork, end: first.at(-1).id, look: first.find(({ type }) => type === "update").id };
}

describe("a fork", () => {
  it("and its message are made once, however often and whenever the request comes", async () => {
    const { id, fork, look, paced, entries, ended, journal } = await serveEnded();
    const request = { at: look, text: "And the pool?", id: "one" };
    paced.hold();
    const answers = await Promise.all([fork(request), fork(request)]);
    await paced.called(2);
    answers.push(await fork(request));
    paced.release();
    await ended(id);
    answers.push(await fork(request));
    const { entryId } = answers[0].body;
    expect(answers.map(({ status, body }) => [status, body])).toEqual(Array(4).fill([201, { entryId }]));
    expect(await journal.fork(id, { at: look, id: entryId })).toEqual({ id: entryId });
    await ended(id);
    expect(typesOf(await entries(id), "forked", "run_started")).toEqual(["run_started", "forked", "run_started"]);

    await fork({ at: look, resume: true });
    await ended(id);
    expect(paced.calls).toHaveLength(3);
  });

  it("gets its message from a repeat of the request, if the process died between the two", async () => {
    const { id, end, paced, journal, folder, close } = await serveEnded();
    // This is all that the first request has stored by then.
    const entryId = `fork-${fingerprint(id, "one")}`;
    await journal.fork(id, { at: end, id: entryId, by: "ada" });
    await close();

    const { post, ended, entries } = await serve({ model: paced.model, folder });
    for (const _ of ["completes it", "adds nothing"]) {
      const { body } = await post(`/api/threads/${id}/fork`, { at: end, text: "And the pool?", id: "one" });
      expect(body).toEqual({ entryId });
      await ended(id);
      expect(typesOf(await entries(id), "forked", "run_started")).toEqual(["run_started", "forked", "run_started"]);
    }
    expect(paced.calls.at(-1)).toContain("And the pool?");
  });

  it("behind an answer has that answer's standing, and nothing to resume", async () => {
    const { id, fork, end, get, post, journal } = await serveEnded();
    await journal.label(id, { status: "clear", suspect: "of a later turn" });
    await fork({ at: end, resume: true });
    const { thread } = await get(`/api/threads/${id}`);
    expect(thread).toMatchObject({ state: "ended", status: "findings", suspect: "orders", queued: 0 });
    expect((await post(`/api/threads/${id}/resume`)).status).toBe(409);
  });

  it("is not made when its message is refused, and a cancelled question leaves nothing to resume", async () => {
    const { id, fork, end, paced, ask, get, post, entries } = await serveEnded();
    const long = await fork({ at: end, text: "x".repeat(10_001) });
    expect([long.status, long.body.error]).toEqual([400, "The text is over 10,000 characters. Shorten it."]);
    expect((await fork({ at: end, text: " " })).body.error).toBe("The text is empty.");
    paced.hold();
    await ask();
    await paced.called(2);
    const queued = await ask("Is it my turn?");
    expect((await fork({ at: end, text: "And the pool?" })).status).toBe(503);
    expect(typesOf(await entries(id), "forked")).toEqual([]);

    const { waiting } = await get(`/api/threads/${queued}/incident`);
    expect(waiting).toMatchObject([{ text: "Is it my turn?", by: "ada" }]);
    await post(`/api/threads/${queued}/cancel`);
    await until(async () => expect(typesOf(await entries(queued), "note")).toHaveLength(1));
    expect((await post(`/api/threads/${queued}/resume`)).status).toBe(409);
    paced.release();
  });
});

it("lists each alert of a thread with its present status, also those that joined its run", async () => {
  const paced = pacedModel([[["list_files", {}]]]);
  const { post, get, ended, entries } = await serve({ model: paced.model });
  async function send(statuses) {
    const body = delivery("Down", statuses);
    for (const alert of body.alerts) {
      alert.labels.password = alert.labels.instance === "d" ? "hunter2-hunter2" : undefined;
      alert.annotations = { summary: alert.labels.instance === "c" ? "long ".repeat(300) : "It is down." };
    }
    return (await post("/webhooks/alertmanager", body)).body.threadId;
  }
  paced.hold();
  const id = await send({ a: "firing", d: "firing" });
  const incident = () => get(`/api/threads/${id}/incident`);
  const listed = async () => (await incident()).alerts.map(({ labels, status }) => `${labels.instance} ${status}`);
  await paced.called(1);
  await send({ a: "firing", b: "firing", c: "firing", d: "firing" });
  paced.release();
  await ended(id);
  expect(typesOf(await entries(id), "run_started", "steered")).toEqual(["run_started", "steered"]);

  await send({ a: "resolved", b: "firing", c: "firing", d: "firing" });
  expect(await listed()).toEqual(["d firing", "b firing", "c firing", "a resolved"]);
  expect((await incident()).alerts[1].annotations).toEqual({ summary: "It is down." });
  expect(JSON.stringify(await incident())).not.toContain("hunter2");
  expect(await incident()).toMatchObject({ alertCount: 4, isCheckingRecovery: false, linked: [] });

  await send({ b: "resolved", c: "resolved", d: "resolved" });
  expect(await listed()).toEqual(["a resolved", "d resolved", "b resolved", "c resolved"]);
  expect((await incident()).isCheckingRecovery).toBe(true);

  // People read the alerts by name, and only the model as JSON.
  const notices = (await entries(id)).map((entry) => noticeOf(entry)?.text);
  expect(notices).toContain("More alerts fire:\n- Down (instance=b)\n- Down (instance=c)");
  await until(async () => {
    const draft = await get(`/api/threads/${id}/postmortem`);
    expect(draft).toMatch(/More alerts fire:.*Down \(instance=c\).*others still fire:\s+Down \(instance=a\)/s);
    expect(draft).not.toContain('"labels"');
  });
});
