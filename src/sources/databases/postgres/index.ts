import type { Replication, Scan } from "../../../analysis/readers/databases.js";
import { missingPeer } from "../../../util/errors.js";
import {
  CLIENT_NAME,
  CONNECT_TIMEOUT_MS,
  costsBetween,
  type Driver,
  type Query,
  type RowOf,
  rateOf,
  type Select,
  SIGNATURE,
  type Snapshot,
  STATEMENT_TIMEOUT_MS,
  sample,
  type Visit,
  withoutNulls,
} from "../driver.js";
import { maskStatement } from "../mask.js";
import { countHolders, type Sighting, summarizeSessions } from "../sessions.js";
import { IDLE_SLOTS, LARGE_TABLES, REPLICAS, SERVER, SESSIONS, SOURCE, statementsIn } from "./queries.js";

/** Settings of the transaction, not of the session, so that none stays behind on a connection that a pooler shares. */
const BEGIN = `${SIGNATURE} begin read only; set local search_path = pg_catalog, pg_temp;
  set local statement_timeout = ${STATEMENT_TIMEOUT_MS}; set local idle_in_transaction_session_timeout = 10000`;
const OWN_SETTINGS = /^set local (?:search_path = pg_catalog|statement_timeout|idle_in_transaction)/;
const MAX_SCANS = 5;
const STUCK_COMMIT_SECONDS = 3;
/** The reader of a logical slot may come and go, so its absence counts only when this much waits for it. */
const ABANDONED_BYTES = 2 ** 30;

const mask = (statement: string) => maskStatement(statement, "postgres");

export const postgres: Driver = {
  title: "PostgreSQL",
  isDenied: ({ code }) => code === "42501",
  refusalIn({ code, message }) {
    if (code === "57P03") return "down";
    // The limit of our own role says nothing of the server.
    return code === "53300" && !message.includes("for role") ? "full" : undefined;
  },

  async read(target, visit) {
    const { default: pg } = await import("pg").catch(missingPeer("PostgreSQL", "pg"));
    const client = new pg.Client({
      connectionString: target.url.href,
      application_name: CLIENT_NAME,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    });
    // A lost connection also fails the query under way, which reports it.
    client.on("error", () => {});
    visit.signal.addEventListener("abort", () => client.connection.stream.destroy());
    await client.connect();

    // A transaction sees one snapshot of the statistics, so each read has its own.
    const select = async <Row>({ sql }: Query<Row>) => {
      try {
        await client.query(BEGIN);
        const { rows } = await client.query(`${SIGNATURE} ${sql}`);
        return rows.map(withoutNulls<Row>);
      } finally {
        await client.query(`${SIGNATURE} rollback`);
      }
    };
    return readState(select, visit).finally(() => client.end());
  },
};

async function readState(select: Select, visit: Visit): Promise<Snapshot> {
  const [server] = (await select(SERVER)) as [RowOf<typeof SERVER>];
  const { version, role, statementsSchema, isStandby } = server;
  const grant = `GRANT pg_monitor TO ${role};`;
  if (!server.seesAll) visit.miss(`the sessions and statements of other roles, for want of a grant. Run: ${grant}`);

  const readCounters = async () => ({
    tables: await visit.attempt("table scans", grant, () => select(LARGE_TABLES)),
    totals:
      statementsSchema === undefined
        ? undefined
        : await visit.attempt("costly statements", `GRANT USAGE ON SCHEMA ${statementsSchema} TO ${role};`, () =>
            select(statementsIn(statementsSchema, Number.parseInt(version, 10))),
          ),
  });
  const before = await readCounters();
  const samples = await sample(visit, () => visit.attempt("sessions and locks", grant, () => select(SESSIONS)));
  const after = visit.seconds > 0 ? await readCounters() : before;
  const clients = samples.at(-1)?.filter(({ isClient }) => isClient);
  const totals = after.totals?.filter(({ statement }) => !OWN_SETTINGS.test(statement));

  return {
    version: `PostgreSQL ${version}`,
    historySeconds: server.historySeconds,
    readOnly: server.isReadOnly && !isStandby ? { setting: "default_transaction_read_only is on" } : undefined,
    ...(clients && {
      connections: { used: clients.length, limit: server.limit },
      holders: countHolders(clients),
      ...summarizeSessions(samples.map((rows) => rows.map(sightingOf))),
    }),
    scans: scansBetween(before.tables ?? [], after.tables ?? []),
    costs: costsBetween(before.totals, totals, mask),
    replication: await visit.attempt("replication", grant, () => readReplication(select, isStandby, clients ?? [])),
    notes: statementsSchema
      ? []
      : ["pg_stat_statements is not in use here, so statements are known only as seen running."],
  };
}

function sightingOf({ query, isClient, waitsFor, blockedBy = [], ...session }: RowOf<typeof SESSIONS>): Sighting {
  const state = blockedBy.length > 0 ? "waiting for a lock" : (session.state ?? "state hidden");
  return {
    session: { ...session, state, statement: query && mask(query) },
    isWorking: isClient && state === "active" && waitsFor !== "SyncRep",
    blockedBy: [...new Set(blockedBy)],
    isVoluntary: waitsFor === "advisory" || waitsFor === "virtualxid",
  };
}

function scansBetween(before: RowOf<typeof LARGE_TABLES>[], after: RowOf<typeof LARGE_TABLES>[]): Scan[] {
  const earlier = new Map(before.map((row) => [row.table, row]));
  const scans = after.flatMap(({ table, rows, rowsRead, transactions }): Scan | [] => {
    const first = earlier.get(table);
    if (!first || rowsRead - first.rowsRead < rows / 2) return [];
    // By rows, because the server counts a parallel scan once for each worker.
    const read = rowsRead - first.rowsRead;
    const rowsEach = rateOf([first.rowsRead, first.transactions], [rowsRead, transactions]);
    return { table, passes: Math.round(read / rows), rowsRead: read, rowsEach };
  });
  return scans.sort((a, b) => b.rowsRead - a.rowsRead).slice(0, MAX_SCANS);
}

async function readReplication(select: Select, isStandby: boolean, clients: RowOf<typeof SESSIONS>[]) {
  const sources = (isStandby ? await select(SOURCE) : []).map(({ isStreaming, shouldStream, isPaused, lagSeconds }) => {
    const fault = isPaused ? "replay is paused" : shouldStream && !isStreaming ? "no WAL is received" : undefined;
    return { peerIs: "source", peer: "its primary", fault, lagSeconds: isStreaming ? lagSeconds : undefined } as const;
  });
  const slots = (await select(IDLE_SLOTS)).flatMap(({ name, isPhysical, isLost, lagBytes }) => {
    const isGone = lagBytes !== undefined && (isPhysical || lagBytes >= ABANDONED_BYTES);
    const fault = isLost ? "the WAL that it needs is gone" : isGone && "nothing reads it";
    return fault ? { peer: `slot ${name}`, fault, lagBytes } : [];
  });
  const { length: stuckCommits } = clients.filter(
    ({ waitsFor, seconds = 0 }) => waitsFor === "SyncRep" && seconds >= STUCK_COMMIT_SECONDS,
  );
  const stuck =
    stuckCommits > 0 ? [{ peer: "its synchronous standby", fault: "it does not confirm", stuckCommits }] : [];
  const replicas = [...stuck, ...slots, ...(await select(REPLICAS))];
  return [...sources, ...replicas.map((replica): Replication => ({ peerIs: "replica", ...replica }))];
}
