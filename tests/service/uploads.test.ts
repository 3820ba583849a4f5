import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, it, onTestFinished, vi } from "vitest";
import { removeLeftovers } from "../../src/service/uploads/unpack.js";
import { FAILURE, HEALTHY, INCIDENT, spotsOf } from "../diagnosis/support.js";
import { tarOf, zipOf } from "../support/archives.js";
import { newFolder, pacedModel, rowsIn, serve, TOKENS } from "./support.js";

const BINARY = Buffer.alloc(300, 1).fill(0, 200);

function ownTemporaryFolder() {
  const folder = newFolder();
  vi.stubEnv("TMPDIR", folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  return folder;
}

it("diagnoses files and bundles on a thread of their own, once, and keeps no credential of them", async () => {
  const folder = newFolder();
  const temporary = ownTemporaryFolder();
  const { upload, ended, ask, get, call, db } = await serve({
    folder,
    files: { "live.log": HEALTHY["web.log"] },
    config: { prometheus: { url: "http://127.0.0.1:1" } },
  });
  const files = {
    "故障.tar.gz": gzipSync(await tarOf({ "var/orders.log": INCIDENT["orders.log"], "core.bin": BINARY })),
    "../../web.log.gz": gzipSync(INCIDENT["web.log"]),
  };
  const before = await rowsIn(db);
  const [first, again] = await Promise.all([upload(files, { id: "u1" }), upload(files, { id: "u1" })]);
  expect([first.status, again.body]).toEqual([202, first.body]);
  const { thread, report } = await ended(first.body.threadId);
  expect(thread).toMatchObject({ source: "upload", standing: "findings", suspect: "orders" });
  expect(report.suspects[0].evidence[0]).toMatchObject({ source: "故障.tar.gz/var/orders.log", verified: true });
  expect(spotsOf(report)).toMatch(/^故障.tar.gz\/core.bin: It was skipped: it is binary/m);
  const entries = JSON.stringify(await get(`/api/threads/${thread.id}/entries`));
  expect(entries).toContain('"path":"web.log.gz"');
  expect(entries).not.toMatch(/live\.log|prometheus|change_events/);

  expect(readdirSync(temporary)).toEqual([]);
  const stored = readdirSync(folder).filter((name) => /^oncall\.db(-wal)?$/.test(name));
  const bytes = stored.map((name) => readFileSync(join(folder, name), "latin1")).join("");
  expect([bytes.includes(FAILURE), bytes.includes("hunter2secret")]).toEqual([true, false]);

  const other = await ended(await ask());
  expect(other.report.suspects).toEqual([]);
  for (const { id } of [thread, other.thread])
    expect((await call("DELETE", `/api/threads/${id}`)).status).toBeLessThan(300);
  expect(await rowsIn(db)).toEqual(before);
});

it("goes on in the next process, where a follow-up still reads the files", async () => {
  const paced = pacedModel([
    undefined,
    [
      ["search_files", { text: "hunter2" }],
      ["read_file", { path: "orders.log", from: 151, to: 151 }],
    ],
  ]);
  const first = await serve({ model: paced.model, files: HEALTHY });
  paced.hold();
  const { threadId } = (await first.upload({ "logs.zip": zipOf(INCIDENT) }, { question: "Why?" })).body;
  await paced.called(1);
  await first.close();
  paced.release();

  const { ended, post, entries } = await serve({ model: paced.model, files: HEALTHY, folder: first.folder });
  expect((await ended(threadId)).report).toMatchObject({
    basis: "model",
    suspects: [{ evidence: [{ verified: true }] }],
  });
  await post(`/api/threads/${threadId}/follow-up`, { text: "Show me the first failure." });
  await ended(threadId);
  const results = (await entries(threadId)).filter(({ type, by }) => type === "tool_result" && !by);
  const texts = results.map(({ messages }) => messages[0].text).join("\n");
  expect(texts).toContain(FAILURE);
  expect(texts).not.toContain("hunter2secret");
});

it("reads a log whose lines end in a carriage return alone", async () => {
  const { upload, ended } = await serve();
  const { threadId } = (await upload({ "orders.log": INCIDENT["orders.log"].replaceAll("\n", "\r") })).body;
  expect((await ended(threadId)).report.suspects[0].evidence[0]).toMatchObject({ source: "orders.log", line: 151 });
});

it("holds uploaded files to the permission rules", async () => {
  const { upload, ended } = await serve({
    config: { permissions: { deny: ["read_file(orders.log)", "ops__restart"] } },
  });
  const { report } = await ended((await upload(INCIDENT)).body.threadId);
  expect(spotsOf(report)).toContain("1 file is withheld by the deny rule");
  expect(JSON.stringify(report)).not.toContain("ledger");
});

it("reads the files in the given zone and encoding, and keeps what lies before the damage in one", async () => {
  const { upload, ended, get } = await serve();
  const gbk = Buffer.concat([
    Buffer.from(INCIDENT["orders.log"].replaceAll("Z ", " ")),
    Buffer.from("c1acbdd3", "hex"),
  ]);
  const files = { "orders.log": gbk, "web.log.gz": gzipSync(INCIDENT["web.log"]).subarray(0, -4) };
  const { threadId } = (await upload(files, { timeZone: "Asia/Shanghai", encoding: "gbk" })).body;
  const { report } = await ended(threadId);
  const { evidence } = report.suspects.find(({ name }) => name === "orders");
  expect(await get(`/api/threads/${threadId}/evidence/${evidence[0].evidenceId}`)).toContain("连接");
  expect(report.onset).toMatch(/^2026-03-20T01:/);
  expect(spotsOf(report)).toMatch(/web.log.gz: .*damaged/);
});

it("refuses what is past a limit or is no text, names the cause, and stores nothing", async () => {
  const temporary = ownTemporaryFolder();
  const { upload, post, db } = await serve({ folder: temporary, config: { service: { maxUploadedMb: 1 } } });
  const many = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`${index}.log`, "x"]));
  const before = [await rowsIn(db), readdirSync(temporary)];
  for (const [status, words, send] of [
    [403, "viewer", () => upload(INCIDENT, {}, { token: TOKENS.vic })],
    [401, "token", () => upload(INCIDENT, {}, { token: "wrong" })],
    [415, "multipart", () => post("/api/uploads", { file: "x" })],
    [
      400,
      "FormData",
      () => post("/api/uploads", "x", { headers: { "content-type": "multipart/form-data; boundary=b" } }),
    ],
    [400, "file: must be one or more files", () => upload({}, { question: "Why?" })],
    [400, "timeZone: must be a zone", () => upload(INCIDENT, { timeZone: "Mars" })],
    [400, "Cannot read", () => upload(INCIDENT, { since: "then" })],
    [
      400,
      /no text.*a.zip: .*zip file.*b.xlsx: .*Save it as CSV/,
      () => upload({ "a.zip": "no", "b.xlsx": BINARY, "c.log": "" }),
    ],
    [413, "200 files", () => upload(many(201))],
    [413, "30 MB", () => upload({ "a.log": Buffer.alloc(31_100_000) })],
    [413, "service.maxUploadedMb", () => upload({ "a.log": "a line\n".repeat(150_000) })],
  ]) {
    expect(await send()).toMatchObject({ status, body: { error: expect.stringMatching(words) } });
  }
  expect([await rowsIn(db), readdirSync(temporary)]).toEqual(before);
});

it("deletes the originals that a killed process has left, and not those of an upload under way", async () => {
  const temporary = ownTemporaryFolder();
  const folders = ["oncall-upload-old", "oncall-upload-new", "other"].map((name) => join(temporary, name));
  for (const folder of folders) mkdirSync(folder);
  for (const folder of [folders[0], folders[2]]) utimesSync(folder, 0, 0);
  await removeLeftovers();
  expect(folders.map(existsSync)).toEqual([false, true, true]);
});
