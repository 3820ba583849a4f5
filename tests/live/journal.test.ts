import { inspect } from "node:util";
import { sql } from "kysely";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { TransientError, UserFixableError } from "../../src/index.js";
import { Journal } from "../../src/journal/journal.js";
import { Thread } from "../../src/journal/thread.js";
import { openJournal } from "../../src/journal.js";
import { describeStore } from "../journal/suite.js";
import { append, asked, on, open, restartingAgent } from "../journal/support.js";
import { ScriptedModel } from "../support/scripted-model.js";
import { PASSWORD, startPostgres } from "./support/postgres.js";
import { freePort } from "./support/programs.js";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

describe("the store on PostgreSQL", () => describeStore(() => postgres.newDatabase()));

it("runs no write once the connection that holds its lock is lost", async () => {
  const url = await postgres.newDatabase();
  const [journal, other] = [await open(url), await open(url)];
  const model = new ScriptedModel(async () => {
    const cut = sql`select pg_terminate_backend(pid, 10000) from pg_locks where locktype = 'advisory'`;
    await cut.execute(Journal.databaseOf(other).db);
    return [["restart", { container: "api" }]];
  });
  const { agent, restarted } = restartingAgent(journal, { model, permissions: {} });
  await expect(agent.invoke({ messages: "Restart it." }, on("t"))).rejects.toThrow(TransientError);
  expect(restarted).toEqual([]);
  expect((await other.thread("t")).state).toBe("cut_off");
});

it.each(["SIGINT", "SIGQUIT"])("outlives a database that is stopped by %s and started again", async (signal) => {
  const journal = await open(await postgres.newDatabase());
  await append(journal, "t", asked("Why?"));
  const log = await journal.hold("t");
  await postgres.restart(signal, () => expect(journal.threads()).rejects.toThrow(TransientError));

  const stale = new Thread(log);
  stale.append({ type: "note", text: "lost" });
  await expect(stale.flush()).rejects.toThrow(TransientError);
  await log.release();
  expect(await append(journal, "t", { type: "note", text: "kept" })).toMatchObject([{}, { text: "kept" }]);
});

it("waits for the disk although the database is set not to", async () => {
  const journal = await open(`${await postgres.newDatabase()}?options=-c%20synchronous_commit%3Doff`);
  const { db, lock } = Journal.databaseOf(journal);
  const held = await lock("t", async () => false);
  for (const each of [db, held.db]) {
    expect((await sql`show synchronous_commit`.execute(each)).rows).toEqual([{ synchronous_commit: "on" }]);
  }
  await held.release();
});

it.each([
  ["refused the login", UserFixableError, (url) => url.replace(PASSWORD, `${PASSWORD}2`)],
  ["refused the login", UserFixableError, (url) => url.replace(`:${PASSWORD}`, "")],
  ["does not exist", UserFixableError, (url) => `${url}_gone`],
  ["is read-only", UserFixableError, (url) => `${url}?options=-c%20default_transaction_read_only%3Don`],
  ["cannot be reached over TLS", UserFixableError, (url) => `${url}?sslmode=verify-full`],
  ["does not answer", TransientError, async (url) => url.replace(/:\d+\//, `:${await freePort()}/`)],
])("says that the database %s, without the password", async (message, ErrorClass, change) => {
  const error = await openJournal(await change(await postgres.newDatabase())).catch((thrown) => thrown);
  expect(error.message).toMatch(new RegExp(`^The journal postgres://127.0.0.1:\\d+/\\w+ ${message}`));
  expect(error).toBeInstanceOf(ErrorClass);
  expect(inspect(error, { depth: 9 })).not.toContain(PASSWORD);
});
