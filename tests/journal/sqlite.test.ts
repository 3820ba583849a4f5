import { existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import Sqlite from "libsql";
import { describe, expect, it } from "vitest";
import { UserFixableError } from "../../src/index.js";
import { Journal } from "../../src/journal/journal.js";
import { openJournal } from "../../src/journal.js";
import { scratchFolder } from "../support/cli.js";
import { describeStore } from "./suite.js";
import { append, asked, holdElsewhere, open, writeUntilFull } from "./support.js";

const newFile = () => join(scratchFolder(), "state", "oncall.db");

describe("the store on SQLite", () => describeStore(newFile));

it("keeps its files from other users", async () => {
  const file = newFile();
  await append(await open(file), "t", asked("Why?"));
  const modes = [file, `${file}-wal`, `${file}-locks`, join(file, "..")].map((path) => statSync(path).mode & 0o777);
  expect(modes).toEqual([0o600, 0o600, 0o700, 0o700]);
});

it("waits for the disk at each commit", async () => {
  const { rows } = await sql`pragma synchronous`.execute(Journal.databaseOf(await open(newFile())).db);
  expect(rows).toEqual([{ synchronous: 2 }]);
});

it("leaves no lock file behind, also of a holder that was killed", async () => {
  const file = newFile();
  const journal = await open(file);
  for (const id of ["a", "../b"]) await append(journal, id, asked("Why?"));
  await (await holdElsewhere(file, "a")).kill();
  expect(readdirSync(`${file}-locks`)).toHaveLength(2);
  await journal.threads();
  expect(readdirSync(`${file}-locks`)).toEqual(["guard"]);
});

it("has one lock for a thread under every name of the file", async () => {
  const file = newFile();
  const journal = await open(file);
  await append(journal, "t", asked("Why?"));
  await journal.hold("t");
  symlinkSync(file, `${file}.link`);
  expect((await (await open(`${file}.link`)).thread("t")).state).toBe("running");
});

it("lets the event loop run while another connection keeps the file busy", async () => {
  const file = newFile();
  const journal = await open(file);
  const blocker = new Sqlite(file);
  blocker.exec("BEGIN IMMEDIATE");
  const stopping = journal.stopWrites({ by: "ana" });
  expect(await Promise.race([stopping, sleep(50, "waiting")])).toBe("waiting");
  blocker.close();
  await stopping;
  expect(await journal.writesStopped()).toMatchObject({ by: "ana" });
});

describe("a location that cannot work", () => {
  it.each([
    ["notes.txt", "is not a SQLite database"],
    ["notes.txt/oncall.db", "cannot be opened for writing"],
    ["folder", "is not a file"],
  ])("refuses %s, and changes nothing", async (name, message) => {
    const text = "Not a database.\n".repeat(100);
    const folder = scratchFolder({ "notes.txt": text, "folder/a": "" });
    const error = await openJournal(join(folder, name)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UserFixableError);
    expect(error.message).toContain(`${join(folder, name)} ${message}`);
    expect(readFileSync(join(folder, "notes.txt"), "utf8")).toBe(text);
  });

  it.each([
    "",
    ":memory:",
    "mysql://app:hunter2@127.0.0.1/app",
    "host=127.0.0.1 password=hunter2",
    "postgres://app:hunter2#x@127.0.0.1/app",
    "postgres://127.0.0.1:1/hunter2@127.0.0.1/app",
  ])("refuses %j without repeating it", async (location) => {
    const error = await openJournal(location).catch((thrown) => thrown);
    expect(error.message).toMatch(/path of a file|URL is not valid/);
    expect(JSON.stringify(error, Object.getOwnPropertyNames(error))).not.toContain("hunter2");
    expect(existsSync(location)).toBe(false);
  });
});

describe("a damaged file", () => {
  const PAGE = 4_096;

  async function damagedBy(change) {
    const file = newFile();
    const journal = await openJournal(file);
    await append(journal, "t", ...Array.from({ length: 40 }, (_, n) => ({ type: "note", text: `${n} `.repeat(200) })));
    const whole = await journal.read("t");
    await journal.close();
    const bytes = readFileSync(file);
    const outcomes = [];
    for (let page = 0; page < bytes.length / PAGE; page++) {
      const copy = `${file}.${page}`;
      writeFileSync(copy, change(Buffer.from(bytes), page * PAGE + PAGE / 2));
      const entries = await open(copy)
        .then((opened) => opened.read("t"))
        .catch((error) => error);
      if (entries instanceof Error) {
        expect(entries).toBeInstanceOf(UserFixableError);
        expect(entries.message).toContain("damaged");
      } else {
        expect(entries).toEqual(whole);
      }
      outcomes.push(entries instanceof Error);
    }
    return outcomes.filter(Boolean).length;
  }

  it.each([
    ["a page is zeroed", (bytes, at) => bytes.fill(0, at - PAGE / 2, at + PAGE / 2)],
    ["half a page is overwritten", (bytes, at) => bytes.fill(0xa5, at, at + PAGE / 2)],
    ["a byte in a page is changed", (bytes, at) => bytes.fill(0xff, at, at + 1)],
    ["its end is cut off", (bytes, at) => bytes.subarray(0, at)],
  ])("is either read whole or reported, wherever %s", async (_, change) => {
    expect(await damagedBy(change)).toBeGreaterThan(3);
  });
});

it.each([4, 5])("runs no write unrecorded when the database fills up after %i more pages", async (room) => {
  const journal = await open(newFile());
  const { db } = Journal.databaseOf(journal);
  const [{ page_count }] = (await sql`pragma page_count`.execute(db)).rows;
  const limit = (pages) => sql.raw(`pragma max_page_count = ${pages}`).execute(db);
  await limit(page_count + room);
  await writeUntilFull(journal, () => limit(1_000_000));
});
