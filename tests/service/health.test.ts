import { expect, it, onTestFinished, vi } from "vitest";
import { blaming, FAILURE } from "../diagnosis/support.js";
import { startOpenAiServer } from "../support/openai-server.js";
import { serve, TOKENS, until } from "./support.js";

const REFUSED = { status: 401, body: { error: { message: "Incorrect API key provided." } } };

async function withModel() {
  const state = { reply: blaming("orders", FAILURE) };
  const server = await startOpenAiServer(() => state.reply);
  const service = await serve({ model: server.model({ maxRetries: 0 }) });
  const modelIn = ({ sources }) => sources.find(({ kind }) => kind === "model");
  vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  return {
    ...{ ...service, state, requests: server.requests },
    read: async () => modelIn(await service.get("/api/sources")),
    check: async () => modelIn((await service.post("/api/sources/check")).body),
    pass: (seconds) => vi.setSystemTime(Date.now() + seconds * 1_000),
  };
}

it("does not take a cancel for a fault of the model, and asks a model that has just answered nothing", async () => {
  const { state, requests, ask, post, ended, read, check } = await withModel();
  expect(await read()).toMatchObject({ status: "unknown" });
  await ended(await ask());
  state.reply = { hang: true };
  const threadId = await ask();
  await until(() => expect(requests).toHaveLength(2));
  await post(`/api/threads/${threadId}/cancel`);
  expect((await ended(threadId)).thread.standing).toBe("stopped");
  expect(await check()).toMatchObject({ status: "ok", detail: "Its last use went well." });
  expect(requests).toHaveLength(2);
});

it("tries a model that is down again, when asked and by itself, but not at each request", async () => {
  const { state, requests, ask, post, ended, read, check, pass } = await withModel();
  state.reply = REFUSED;
  await ended(await ask());
  expect(await read()).toMatchObject({ status: "down", detail: expect.stringContaining("Incorrect API key") });
  const { length } = requests;
  await Promise.all([check(), check()]);
  expect(await check()).toMatchObject({ status: "down" });
  expect((await post("/api/sources/check", undefined, { token: TOKENS.vic })).status).toBe(403);
  expect(requests).toHaveLength(length + 1);

  state.reply = "OK";
  pass(31);
  await until(async () => expect(await read()).toMatchObject({ status: "ok", detail: "It answered a small request." }));
  pass(3_600);
  expect(Date.now() - (await read()).checkedAt).toBeGreaterThanOrEqual(3_600_000);
  expect(requests).toHaveLength(length + 2);
  expect(Date.now() - (await check()).checkedAt).toBeLessThan(60_000);
  expect(requests).toHaveLength(length + 3);
});
