import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json, text } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { serveRestart, until } from "../support.js";
import { approval, notice, openChat, report } from "./support.js";

async function setUp(status = 204, headers = {}) {
  const received = [];
  const server = createServer(async (request, response) => {
    received.push({ headers: request.headers, body: await text(request) });
    if (status) response.writeHead(status, headers).end();
    else response.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const env = { URL: `http://127.0.0.1:${server.address().port}/hidden-path`, SECRET: "s3cret", TOKEN: "t0ken" };
  const webhook = {
    url: { env: "URL" },
    signingSecret: { env: "SECRET" },
    headers: { Authorization: { env: "TOKEN", prefix: "Bearer " } },
  };
  return { received, ...(await openChat({ webhook }, env)) };
}

it("sends a message and its update as signed JSON, and a repeat under the same key", async () => {
  const { chat, received } = await setUp();
  await chat.post(chat.home, notice("looking"), "k1");
  const posted = await chat.post(chat.home, notice("looking"), "k1", { repeated: true });
  await chat.update(posted, report());

  const [first, repeat, update] = received.map(({ headers }) => headers["idempotency-key"]);
  expect([repeat === first, update === first]).toEqual([true, false]);
  const { headers, body } = received[2];
  expect(JSON.parse(body)).toEqual({
    version: 1,
    event: "updated",
    id: posted.id,
    thread: posted.id,
    message: report(),
  });
  const signature = createHmac("sha256", "s3cret").update(`${headers["x-oncall-timestamp"]}:${body}`).digest("hex");
  expect(headers).toMatchObject({ "x-oncall-signature": `v1=${signature}`, authorization: "Bearer t0ken" });
});

it("sends no credential that a call holds", async () => {
  const { chat, received } = await setUp();
  await chat.post(chat.home, approval({ args: { password: "hunter2secret" } }), "k1");
  expect(received[0].body).not.toContain("hunter2secret");
});

it.each([
  [0, {}, { name: "TransientError" }],
  [503, {}, { name: "TransientError" }],
  [429, { "retry-after": "7" }, { name: "RateLimitedError", retryAfterMs: 7_000 }],
  [401, {}, { name: "UserFixableError" }],
  [307, { location: "/elsewhere" }, { name: "UserFixableError" }],
])("makes one attempt, and tells what kind of failure status %i is", async (status, headers, expected) => {
  const { chat, received } = await setUp(status, headers);
  const error = await chat.post(chat.home, notice("hello"), "k1").catch((thrown) => thrown);
  expect(error).toMatchObject(expected);
  expect(error.message).not.toContain("hidden-path");
  expect(received).toHaveLength(1);
});

it("puts a notice in the place of a message that is refused for good, and goes on", async () => {
  const taken = [];
  const server = createServer(async (request, response) => {
    const { message } = await json(request);
    if (message.type !== "report") taken.push(message);
    response.writeHead(message.type === "report" ? 413 : 204).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const chat = { webhook: { url: `http://127.0.0.1:${server.address().port}` } };
  const { threadId } = (await (await serveRestart({ config: { chat } })).alert()).body;
  await until(() => expect(taken.map(({ type }) => type)).toContain("approval"));
  expect(taken[0]).toMatchObject({ type: "notice", text: expect.stringContaining(threadId) });
});

it.each([
  [{}, /needs the environment variable URL/],
  [{ URL: "http://a:hunter2@127.0.0.1/" }, /^chat.webhook.url must start with/],
])("refuses to start with the environment %j", async (env, message) => {
  await expect(openChat({ webhook: { url: { env: "URL" } } }, env)).rejects.toThrow(message);
});
