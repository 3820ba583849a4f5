import { connect } from "node:net";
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
import { countHolders, summarizeSessions } from "../sessions.js";
import {
  METADATA_WAITS,
  rowWaitsOn,
  SERVER,
  SESSION_DETAILS,
  STATEMENTS,
  sessionsOn,
  sourcesBy,
  statusOf,
  TRANSACTIONS,
} from "./queries.js";
import { type Sample, sightingsOf, WAITS_FOR_TABLE } from "./sessions.js";

type Status = (name: string) => number;

const MIN_ROWS_SCANNED = 150_000;
const TLS_PARAMETER = /^(?:ssl|tls|ssl[-_]?mode|sslaccept|usessl)$/i;

export const mysql: Driver = {
  title: "MySQL",
  isDenied: ({ code }) => /^ER_(?:SPECIFIC_|TABLE|DB|COLUMN)ACCESS_DENIED_ERROR$/.test(String(code)),
  refusalIn: ({ code }) =>
    code === "ER_CON_COUNT_ERROR" ? "full" : code === "ER_SERVER_SHUTDOWN" ? "down" : undefined,

  async read({ url, host, port, user, password }, visit) {
    const { createConnection } = await import("mysql2/promise").catch(missingPeer("MySQL", "mysql2"));
    const wantsTls = [...url.searchParams].some(
      ([name, value]) => TLS_PARAMETER.test(name) && !/^(?:false|0|disabled?|prefer(?:red)?)$/i.test(value),
    );
    const connection = await createConnection({
      ...{ host, user, password },
      // A socket of our own can be dropped at any moment, also in the middle of the handshake.
      stream: () => connect({ host, port, signal: visit.signal }),
      ssl: wantsTls ? { verifyIdentity: true } : undefined,
      connectTimeout: CONNECT_TIMEOUT_MS,
      connectAttributes: { program_name: CLIENT_NAME },
      decimalNumbers: true,
      flags: ["-LOCAL_FILES"],
    });
    // A lost connection also fails the query under way, which reports it.
    connection.on("error", () => {});
    const select = async <Row>({ sql }: Query<Row>) => {
      const [rows] = await connection.query(`${SIGNATURE} ${sql}`);
      return Array.isArray(rows) ? rows.map(withoutNulls<Row>) : [];
    };
    return readState(select, visit).finally(() => connection.end());
  },
};

async function readState(select: Select, visit: Visit): Promise<Snapshot> {
  await select({ sql: "set session transaction read only" });
  const [server] = (await select(SERVER)) as [RowOf<typeof SERVER>];
  const [version = ""] = server.version.split("-");
  const isMariaDb = server.version.includes("MariaDB");
  const isAtLeast = (other: string) => version.localeCompare(other, "en", { numeric: true }) >= 0;
  const seconds = STATEMENT_TIMEOUT_MS / 1_000;
  const timeout = isMariaDb ? `max_statement_time = ${seconds}` : `max_execution_time = ${STATEMENT_TIMEOUT_MS}`;
  await select({ sql: `set session ${timeout}, lock_wait_timeout = ${seconds}, autocommit = 1` });

  const account = server.account.replace(/^(.*)@(.*)$/, "'$1'@'$2'");
  const read = <Row>(what: string, privilege: string, query: Query<Row>) =>
    visit.attempt(what, `GRANT ${privilege} TO ${account};`, () => select(query));
  const profile = async <Row>(query: Query<Row>) =>
    server.isProfiled ? read("the performance schema", "SELECT ON performance_schema.*", query) : undefined;
  const watch = <Row>(query: Query<Row>) => read("other users' sessions and locks", "PROCESS ON *.*", query);

  async function readSample(): Promise<Sample | undefined> {
    // Without PROCESS the list of sessions is silently short. This read is refused, and so tells.
    const transactions = await watch(TRANSACTIONS);
    const sessions = transactions && (await watch(sessionsOn(isMariaDb)));
    if (!transactions || !sessions) return undefined;
    const rowWaits = !isMariaDb && isAtLeast("8") ? await profile(rowWaitsOn(true)) : await watch(rowWaitsOn(false));
    const tableWaits =
      sessions.some(({ state = "" }) => WAITS_FOR_TABLE.test(state)) && (await profile(METADATA_WAITS));
    return { sessions, transactions, waits: [...(rowWaits ?? []), ...(tableWaits || [])] };
  }

  const readCounters = async () => ({ totals: await profile(STATEMENTS), status: await readStatus(select) });
  const before = await readCounters();
  const samples = await sample(visit, readSample);
  const after = visit.seconds > 0 ? await readCounters() : before;
  const details = (await profile(SESSION_DETAILS)) ?? [];
  const sightings = samples.map((one) => sightingsOf(one, details));
  const sessions = samples.length > 0 ? summarizeSessions(sightings) : undefined;
  const sources = await read(
    "replication",
    `${isMariaDb && isAtLeast("10.5.9") ? "SLAVE MONITOR" : "REPLICATION CLIENT"} ON *.*`,
    sourcesBy(isMariaDb ? "all slaves" : isAtLeast("8.0.22") ? "replica" : "slave"),
  );

  const refused =
    after.status("Connection_errors_max_connections") - before.status("Connection_errors_max_connections");
  return {
    version: `${isMariaDb ? "MariaDB" : "MySQL"} ${version}`,
    historySeconds: after.status("Uptime"),
    readOnly: server.isReadOnly && sources?.length === 0 ? { setting: "read_only is on" } : undefined,
    connections: { used: after.status("Threads_connected") - 1, limit: server.limit, refused },
    holders: countHolders((sightings.at(-1) ?? []).map(({ session }) => session)),
    ...sessions,
    scans: scansBetween(before.status, after.status, sessions?.running[0]?.runs ?? 0),
    costs: costsBetween(before.totals, after.totals, (statement) => maskStatement(statement, "mysql")),
    replication: sources?.map(replicationOf),
    notes: server.isProfiled ? [] : ["performance_schema is off, so statements are known only as seen running."],
  };
}

/** The server's counters, with our own scans taken out. */
async function readStatus(select: Select): Promise<Status> {
  const read = async (scope: "global" | "session") =>
    new Map((await select(statusOf(scope))).map((row) => [row.Variable_name, Number(row.Value)]));
  const [all, own] = [await read("global"), await read("session")];
  const isShared = /^(?:Questions|Select_scan|Handler_)/;
  return (name) => (all.get(name) ?? 0) - (isShared.test(name) ? (own.get(name) ?? 0) : 0);
}

/** Scans of small tables count as scans too, so there are no more passes than the busiest statement had `runs`. */
function scansBetween(before: Status, after: Status, runs: number): Scan[] {
  const rowsOf = (status: Status): [number, number] => [status("Handler_read_rnd_next"), status("Questions")];
  const rowsRead = after("Handler_read_rnd_next") - before("Handler_read_rnd_next");
  const passes = Math.max(Math.min(after("Select_scan") - before("Select_scan"), runs), 1);
  return rowsRead < MIN_ROWS_SCANNED ? [] : [{ passes, rowsRead, rowsEach: rateOf(rowsOf(before), rowsOf(after)) }];
}

function replicationOf(row: Record<string, string | number>): Replication {
  const field = (name: string) => row[name] ?? row[name.replace("Source", "Master").replace("Replica", "Slave")];
  const faults = ["IO", "SQL"].flatMap((thread) => {
    if (field(`Replica_${thread}_Running`) === "Yes") return [];
    // Only the error's number, because its text quotes the row or the statement that failed.
    const error = Number(field(`Last_${thread}_Errno`));
    return `its ${thread} thread does not run${error ? ` (error ${error})` : ""}`;
  });
  const behind = field("Seconds_Behind_Source");
  return {
    peerIs: "source",
    peer: `${field("Source_Host")}:${field("Source_Port")}`,
    fault: faults.join(" and ") || undefined,
    lagSeconds: behind === undefined ? undefined : Math.max(Number(behind) - Number(field("SQL_Delay") ?? 0), 0),
  };
}
