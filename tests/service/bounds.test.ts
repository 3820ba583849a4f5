import { createHmac } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "libsql";
import { expect, it, onTestFinished, vi } from "vitest";
import { UploadBudget } from "../../src/service/api/upload-budget.js";
import { append, asked } from "../journal/support.js";
import { delivery, serve, TOKENS, until } from "./support.js";

/** Sends all of a body but its last byte, which `finish` sends. */
function startUpload(url, body, headers = {}) {
  const sending = request(url, { method: "POST", headers: { "content-length": body.length, ...headers } });
  const upload = {
    /** A sender that is cut off while it writes may see no answer. */
    isOver: false,
    status: once(sending, "response").then(
      ([response]) => response.resume().statusCode,
      () => undefined,
    ),
    finish: () => sending.end(body.subarray(-1)),
  };
  void upload.status.then(() => Object.assign(upload, { isOver: true }));
  sending.on("error", () => {}).write(body.subarray(0, -1));
  onTestFinished(() => void sending.destroy());
  return upload;
}

it.each([
  ["/webhooks/alertmanager", 4_000_000, 16],
  ["/webhooks/pagerduty", 4_000_000, 16],
  ["/chat/slack", 1_000_000, 48],
])("holds 32 MB of slow bodies at %s, and lets real senders through meanwhile", async (path, size, count) => {
  const config = { webhooks: { pagerduty: { signingSecrets: [{ env: "SIGNING" }] } } };
  const { url, post } = await serve({ config, env: { SIGNING: "signing-secret" } });
  const large = Buffer.from(JSON.stringify(delivery()).padEnd(4_000_000));
  const known = startUpload(`${url}/webhooks/alertmanager`, large, { authorization: `Bearer ${TOKENS.ada}` });
  const filler = Buffer.alloc(size, " ");
  const slow = Array.from({ length: count }, () => startUpload(url + path, filler));
  await until(() => expect(slow.filter(({ isOver }) => !isOver).length * size).toBeLessThan(32_000_000));
  expect(await Promise.all(slow.filter(({ isOver }) => isOver).map(({ status }) => status))).toContain(503);

  const body = JSON.stringify({ event: { event_type: "pagey.ping" } }).padEnd(1_000_000);
  const headers = {
    "x-pagerduty-signature": `v1=${createHmac("sha256", "signing-secret").update(body).digest("hex")}`,
  };
  expect((await post("/webhooks/pagerduty", body, { token: "", headers })).status).toBe(200);
  known.finish();
  expect(await known.status).toBe(200);
});

it("counts empty requests and tiny chunks against the memory for bodies, and frees what is released", () => {
  const budget = new UploadBudget();
  const empty = Array.from({ length: 1_500 }, () => budget.admit());
  expect(empty.filter(({ signal }) => !signal.aborted)).toHaveLength(1_000);
  for (const share of empty) share.release();

  const dripping = budget.admit();
  for (let chunk = 0; chunk < 100_000; chunk++) dripping.add(1);
  expect(dripping.signal.aborted).toBe(false);
  for (let chunk = 0; chunk < 100_000; chunk++) dripping.add(1);
  expect(dripping.signal.aborted).toBe(true);
});

it("reads no thread for idle event streams, and still tells each of a change and of a run that is cut off", async () => {
  const { url, journal, db } = await serve();
  const ids = Array.from({ length: 10 }, (_, index) => `thread-${index}`);
  for (const id of ids) await append(journal, id, asked("Why?"));
  const running = await journal.hold(ids[0]);
  const heard = new Map(ids.map((id) => [id, ""]));
  for (const id of ids) {
    const options = { headers: { authorization: `Bearer ${TOKENS.vic}` } };
    const [stream] = await once(request(`${url}/api/threads/${id}/events`, options).end(), "response");
    stream.on("error", () => {}).on("data", (text) => heard.set(id, heard.get(id) + text));
  }
  // A stream reads its thread once more after the first poll, and then writes a comment.
  await until(() => expect([...heard.values()].filter((text) => !text.endsWith(":\n\n"))).toEqual([]));
  const queries = vi.spyOn(db.getExecutor(), "executeQuery");
  const threadsRead = () =>
    queries.mock.calls.flatMap(([{ sql, parameters }]) => (sql.includes('as "inbox"') ? parameters.at(-1) : []));
  await sleep(600);
  expect(threadsRead()).toEqual([]);

  expect(heard.get(ids[0])).not.toContain("cut_off");
  await running.release();
  await journal.label(ids[1], { team: "payments" });
  await until(() => expect([heard.get(ids[0]), heard.get(ids[1])].join()).toMatch(/cut_off.*payments/s), 5_000);
  expect(new Set(threadsRead())).toEqual(new Set(ids.slice(0, 2)));
});

it("answers all who wait for a locked SQLite file after 30 seconds in all, and works again once it is free", async () => {
  const { alert, call, folder } = await serve();
  const blocker = new Sqlite(join(folder, "oncall.db"));
  onTestFinished(() => void blocker.close());
  blocker.exec("BEGIN IMMEDIATE");
  // The clock is held, so that a second wait would never end.
  let now = performance.now();
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  async function pass(seconds) {
    for (let second = 0; second < seconds; second += 2) {
      const { length } = clock.mock.calls;
      now += 2_000;
      await sleep(20);
      await until(() => expect(clock.mock.calls.length).toBeGreaterThan(length));
    }
  }

  const answered = [];
  const sending = Array.from({ length: 20 }, async (_, index) => answered.push(await alert(`Group${index}`)));
  await pass(28);
  expect(answered).toEqual([]);
  while (answered.length === 0) await pass(2);
  await Promise.all(sending);
  for (const { status, body } of answered) expect([status, body.error]).toEqual([503, expect.stringContaining("busy")]);
  expect((await call("GET", "/readyz")).status).toBe(503);

  blocker.exec("ROLLBACK");
  expect([(await alert()).status, (await call("GET", "/readyz")).status]).toEqual([200, 200]);
});
