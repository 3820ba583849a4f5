import { createHash } from "node:crypto";
import { Kysely, PostgresDialect, type PostgresPoolClient, sql } from "kysely";
import type { ClientBase } from "pg";
import { messageOf, missingPeer, UserFixableError } from "../../util/errors.js";
import type { Database } from "./database.js";
import { closed, codeOf, explain, RecentFullDisk } from "./failures.js";

/** A commit is on disk when it returns, and the lock of a machine that vanished is freed in about a minute. */
const SESSION = `
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off';
  select set_config(name, '0', false) from pg_settings where name = 'idle_session_timeout';
  set default_transaction_isolation = 'read committed';
  set tcp_keepalives_idle = 30; set tcp_keepalives_interval = 10; set tcp_keepalives_count = 3`;

const ignore = () => {};

export async function openPostgres<Tables>(url: string): Promise<Database<Tables>> {
  const name = nameOf(url);
  const { Client, Pool } = (await import("pg").catch(missingPeer("A journal on PostgreSQL", "pg"))).default;
  const options = {
    connectionString: url,
    fallback_application_name: "oncall",
    connectionTimeoutMillis: 10_000,
    query_timeout: 60_000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 30_000,
  };
  const fullDisk = new RecentFullDisk();
  const fail = (error: unknown): never => {
    throw fullDisk.note(explain(name, error, codeOf(error) || missingCodeOf(error)));
  };
  const lend = (client: ClientBase, release: () => void) =>
    ({
      query: (text: string, values: unknown[]) => client.query(text, values).catch(fail),
      release,
    }) as unknown as PostgresPoolClient;
  const kyselyOn = (connect: () => Promise<PostgresPoolClient>) =>
    new Kysely<Tables>({ dialect: new PostgresDialect({ pool: { connect, end: async () => {} } }) });

  // A broken connection fails its next query. As an event that nobody hears, it would end the process.
  const pool = new Pool({ ...options, allowExitOnIdle: true }).on("error", ignore);
  const prepared = new WeakSet<ClientBase>();
  const db = kyselyOn(async () => {
    if (pool.ending) throw closed(name);
    const client = await pool.connect().catch(fail);
    if (!prepared.has(client)) {
      prepared.add(client.on("error", ignore));
      await client.query(SESSION).catch((error) => {
        client.release(true);
        fail(error);
      });
    }
    return lend(client, () => client.release());
  });

  return {
    dialect: "postgres",
    location: url,
    name,
    db,
    async lock(key, keepTrying) {
      const client = new Client(options).on("error", ignore);
      const own = kyselyOn(async () => lend(client, ignore));
      let held = false;
      try {
        await client.connect().catch(fail);
        await client.query(SESSION).catch(fail);
        const attempt = sql<{ held: boolean }>`select pg_try_advisory_lock(${numberOf(key)}) as held`;
        do held = (await attempt.execute(own)).rows[0]?.held === true;
        while (!held && (await keepTrying()));
      } finally {
        if (!held) await client.end();
      }
      const release = async () => {
        // The server ends a session in its own time, and the next holder should not have to wait for that.
        await client.query("select pg_advisory_unlock_all()").catch(ignore);
        await client.end();
      };
      return held ? { db: own, release } : undefined;
    },
    async isLocked(key) {
      const { rows } = await sql`
        select 1 from pg_locks
        where locktype = 'advisory' and granted and objsubid = 1
          and database = (select oid from pg_database where datname = current_database())
          and (classid::bigint << 32 | objid::bigint) = ${numberOf(key)}`.execute(db);
      return rows.length > 0;
    },
    writeFault: () => fullDisk.error,
    close: async () => (pool.ending ? undefined : pool.end()),
  };
}

/** The driver's own errors have no code. Unless they are about the login or TLS, a connection broke. */
function missingCodeOf(error: unknown): string {
  const message = messageOf(error);
  return message.startsWith("SASL") ? "28000" : message.includes("SSL") ? "ERR_TLS" : "08006";
}

const numberOf = (key: string) => String(createHash("sha256").update(`oncall:${key}`).digest().readBigUInt64BE() >> 1n);

function nameOf(url: string): string {
  // An @ further on means that a password has run over into the parts that messages show.
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed && !/@/.test(parsed.pathname + parsed.hash)) return `postgres://${parsed.host}${parsed.pathname}`;
  throw new UserFixableError(
    "The journal's URL is not valid. Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded.",
  );
}
