import { createServer } from "node:http";
import { Readable } from "node:stream";
import { describe, expect, it, onTestFinished } from "vitest";
import { readLogs } from "../../src/sources/containers/logs.js";
import { readRange, readWhole } from "../../src/sources/files/read.js";
import { search } from "../../src/sources/files/search.js";
import { readLines } from "../../src/sources/loki/lines.js";
import { openBackend } from "../../src/sources/shared/backend.js";
import { formatTable, maskCommand } from "../../src/sources/shared/format.js";
import { Output } from "../../src/sources/shell/run.js";
import { maskFor } from "../../src/tools/mcp/secrets.js";

const SECRET = "q7Lm2Vx9Kd4Rt8Zw1Bn5";
const PAIR = `- name: DB_PASSWORD\n  value: ${SECRET}\n`;
const { signal } = new AbortController();

function sourceOf(text) {
  const bytes = Buffer.from(text);
  function* read() {
    for (let at = 0; at < bytes.length; at += 2 ** 18) yield bytes.subarray(at, at + 2 ** 18);
  }
  return { name: "f", bytes: bytes.length, read };
}

describe("a file", () => {
  const filler = `${"-".repeat(99)}\n`.repeat(15_000);
  const large = sourceOf(`${filler}${PAIR}${filler}`);

  it("is masked before a range is cut, with the file's own line numbers", async () => {
    expect(await readRange(large, 15_002, 15_003, signal)).toBe(`15002:   value: ***\n15003: ${"-".repeat(99)}`);
  });

  it("is masked before it is searched, so a search cannot spell out a secret", async () => {
    for (const text of ["value", "***"]) expect(await search([large], text, signal)).toBe("f:15002:   value: ***");
    expect(await search([large], SECRET.slice(0, 3), signal)).toMatch(/^No match/);
  });

  it("stays JSON when it is one document of several blocks", async () => {
    const rows = Array(30_000).fill({ note: "enter password:", args: ["--token", SECRET] });
    const read = JSON.parse((await readWhole(sourceOf(JSON.stringify(rows)), signal)).text);
    expect(new Set(read.map((row) => JSON.stringify(row)))).toEqual(
      new Set(['{"note":"enter password:","args":["--token","***"]}']),
    );
  });

  it("is refused whole when its lines end in a carriage return alone", async () => {
    await expect(readWhole(sourceOf("a,b\r1,2\r"), signal)).rejects.toThrow("carriage return alone");
    expect(await readWhole(sourceOf("a,b\r\n"), signal)).toEqual({ text: "a,b\n" });
  });
});

it("masks a command's output before its middle is left out", () => {
  const output = new Output();
  for (let count = 0; count < 100; count++) output.add(`password="${SECRET.repeat(2_500)}" ${"-".repeat(70_000)} `);
  const text = output.end();
  expect([text.includes("are left out here"), text.includes(SECRET)]).toEqual([true, false]);
});

it("masks a container's log before its older lines are left out", async () => {
  const lines = PAIR.split(/(?<=\n)/).map((line) => `2026-01-01T00:00:00Z ${line}`);
  const engine = {
    send: (_, { query }, read) => read(Readable.from([Buffer.from(lines.slice(-query.tail).join(""))])),
  };
  const { text } = await readLogs(engine, { Id: "1", Config: { Tty: true, Env: [] } }, { limit: 1 }, signal);
  expect(text.split("\n")[0]).toBe("2026-01-01T00:00:00Z   value: ***");
});

it("masks Loki's entries before they get a prefix, and before the limit cuts them", async () => {
  const texts = [`{"args":["--token",1234567]}`, `  value: ${SECRET}`, "- name: DB_PASSWORD"];
  const values = texts.map((text, age) => [String(3 - age), text]);
  const loki = { get: async () => ({ data: { result: [{ stream: { app: "api" }, values }] }, warnings: [] }) };
  const asked = { query: "{}", limit: 2, keep: "newest", start: 0n, end: 9n };
  const lines = (await readLines(loki, asked, { signal, progress() {} })).text.split("\n");
  expect(lines.slice(0, 2).map((line) => line.replace(/^.*Z /, ""))).toEqual([
    "  value: ***",
    '{"args":["--token","***"]}',
  ]);
});

it("masks a backend's error page before its tags are taken out", async () => {
  const server = createServer((_, response) => response.writeHead(500).end(`<token>${SECRET}</token>`));
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => server.close());
  const backend = openBackend("Loki", { url: `http://127.0.0.1:${server.address().port}` });
  await expect(backend.get("x", {}, undefined, signal)).rejects.toThrow("HTTP 500: ***");
});

it("masks a cell before its lines are joined, and an argument before the arguments are", () => {
  expect(formatTable(["A"], [["password: |\n  two words"]])).toBe("A\npassword: | ***");
  expect(maskCommand(["app", "--password", "two words", "serve"])).toBe("app --password *** serve");
});

it("hides an MCP server's own secrets through colours, and any other credential too", () => {
  const mask = maskFor({ env: { API_TOKEN: "first-half" } });
  expect(mask(`refused first\x1b[0m-half\n${PAIR}`)).toBe("refused [API_TOKEN]\n- name: DB_PASSWORD\n  value: ***\n");
});
