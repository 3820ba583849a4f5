import { expect, it } from "vitest";
import { log, look } from "./shop.js";

const LOCK_WAIT = `2026-03-20 09:00:01.100 UTC [411] LOG:  statement: UPDATE invoices SET state = 'open'
2026-03-20 09:02:11.100 UTC [502] LOG:  process 502 still waiting for AccessExclusiveLock on relation 16401 of database 5 after 1000.1 ms
2026-03-20 09:02:11.100 UTC [502] DETAIL:  Process holding the lock: 411. Wait queue: 502.
2026-03-20 09:02:11.100 UTC [502] STATEMENT:  ALTER TABLE invoices
\tADD COLUMN note text`;

const slowEntry = (minute) => `# Time: 2026-03-20T09:0${minute}:00.000000Z
# User@Host: shop[shop] @  [10.0.0.4]  Id:    81
# Query_time: 14.2${minute}  Lock_time: 0.000090 Rows_sent: 1  Rows_examined: 8200000
SET timestamp=${Date.UTC(2026, 2, 20, 9, minute) / 1000};
SELECT sum(total) FROM invoices
WHERE lower(region) = 'no';`;
const SLOW_LOG = `/usr/sbin/mysqld, Version: 8.0.36 (MySQL Community Server - GPL). started with:
Tcp port: 3306  Unix socket: /run/mysqld/mysqld.sock
Time                 Id Command    Argument
${[1, 2, 3, 4].map(slowEntry).join("\n")}`;

it.each(["\n", "\r\n"])("gives the statement that waits for a lock, and its holder (%j)", (end) => {
  const [{ cause }] = look({ "postgresql.log": LOCK_WAIT.replaceAll("\n", end) }).suspects;
  expect(cause.kind).toBe("lock");
  expect(cause.detail).toContain("ALTER TABLE invoices ADD COLUMN note text");
  expect(cause.detail).toContain("held by process 411, which ran UPDATE invoices");
});

it.each(["\n", "\r\n"])("gives the statement of MySQL's slow log (%j)", (end) => {
  const [{ name, cause }] = look({ "slow.log": SLOW_LOG.replaceAll("\n", end) }).suspects;
  expect([name, cause.kind]).toEqual(["mysql", "slow_query"]);
  expect(cause.detail).toContain("SELECT sum(total) FROM invoices WHERE lower(region)");
});

it.each(["ERROR", "FATAL"])("does not take a client that names its database at %s for that database", (level) => {
  const files = {
    "api.log": log((at) => (at >= 160 ? `${level} mariadbd answered: Too many connections` : undefined)),
    "db.log": log(),
  };
  expect(look(files).suspects[0].name).toBe("db");
});
