import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { figure, type Memory, type Replication } from "../../analysis/readers/databases.js";
import { formatTime } from "../../evidence/clock.js";
import { splitLines } from "../../evidence/text.js";
import { missingPeer, UserFixableError } from "../../util/errors.js";
import {
  CONNECT_TIMEOUT_MS,
  costsBetween,
  type Driver,
  rateOf,
  type Snapshot,
  type Total,
  type Visit,
} from "./driver.js";
import { countHolders } from "./sessions.js";

/** Every command that is sent, beside the login. */
type Command = "INFO all" | "CLIENT LIST" | "SLOWLOG GET 10";
type Send = <Reply = string>(command: Command) => Promise<Reply>;
type Fields = Partial<Record<string, string>>;
type SlowEntry = [id: number, epochSeconds: number, micros: number, command: string[], address?: string, name?: string];

const OWN_COMMANDS = /^cmdstat_(?:info|auth|hello|client(?:\|list)?|slowlog(?:\|get)?)$/;
const SAVES = ["rdb_last_bgsave_status", "aof_last_write_status"];

export const redis: Driver = {
  title: "Redis",
  isDenied: ({ message }) => message.startsWith("NOPERM"),
  refusalIn({ message }) {
    if (message.includes("max number of clients")) return "full";
    return message.startsWith("BUSY") ? "busy" : message.startsWith("LOADING") ? "down" : undefined;
  },

  async read({ url, host, port, user, password }, visit) {
    const { createClient } = await import("@redis/client").catch(missingPeer("Redis", "@redis/client"));
    const socket = { host, port, connectTimeout: CONNECT_TIMEOUT_MS, reconnectStrategy: false } as const;
    // The older protocol and no greeting, so that old servers answer and the role needs no further command.
    const client = createClient({
      socket: url.protocol === "rediss:" ? { ...socket, tls: true, servername: isIP(host) ? undefined : host } : socket,
      username: user || undefined,
      password: password || undefined,
      RESP: 2,
      disableClientInfo: true,
    });
    // A lost connection also fails the command under way, which reports it.
    client.on("error", () => {});
    visit.signal.addEventListener("abort", () => client.isOpen && client.destroy());
    await client.connect();
    const grant = `ACL SETUSER ${user || "default"} +info +client|list +slowlog|get`;
    return readState((command) => client.sendCommand(command.split(" ")), grant, visit);
  },
};

async function readState(send: Send, grant: string, visit: Visit): Promise<Snapshot> {
  const readInfo = async () => parsePairs(splitLines(await send("INFO all")), ":");
  const before = await readInfo().catch((error: Error) => {
    throw redis.isDenied(error) ? new UserFixableError(`its user may not run INFO. Run: ${grant}`) : error;
  });
  await sleep(visit.seconds * 1_000, undefined, { signal: visit.signal });
  const info = visit.seconds > 0 ? await readInfo() : before;
  const clients = await visit.attempt("who holds its connections", grant, () => send("CLIENT LIST"));
  const slow = await visit.attempt("its slow commands", grant, () => send<SlowEntry[]>("SLOWLOG GET 10"));

  const failedSave = SAVES.find((field) => info[field] === "err");
  const refused = Number(info.rejected_connections ?? 0) - Number(before.rejected_connections ?? 0);
  const [used, limit] = [Number(info.connected_clients) - 1, Number(info.maxclients)];
  return {
    version: info.valkey_version ? `Valkey ${info.valkey_version}` : `Redis ${info.redis_version}`,
    historySeconds: Number(info.uptime_in_seconds),
    saveFailure: failedSave ? { status: `${failedSave} is err` } : undefined,
    readOnly:
      info.role === "master" && info.min_slaves_good_slaves === "0"
        ? { setting: "min-replicas-to-write is set, and no replica is in step" }
        : undefined,
    connections: limit ? { used, limit, refused } : undefined,
    holders: countHolders(
      splitLines(clients ?? "")
        .map((line) => parsePairs(line.split(" "), "="))
        .filter(({ cmd }) => cmd !== "client|list")
        .map(({ name, user, addr }) => ({ application: name || undefined, user, host: addr?.replace(/:\d+$/, "") })),
    ),
    memory: memoryBetween(before, info),
    replication: replicationIn(info),
    costs: costsBetween(totalsIn(before), totalsIn(info)),
    // Only the command's name: its keys and values may be secrets.
    notes: slow?.map(
      ([, time, micros, [command = ""], address = "", name]) =>
        `Slow log: ${command.toUpperCase()} took ${figure(micros / 1_000)} ms at ${formatTime(time * 1_000)}, from ${name || address}`,
    ),
  };
}

function parsePairs(pairs: readonly string[], separator: string): Fields {
  return Object.fromEntries(
    pairs.map((pair) => {
      const [name, ...value] = pair.split(separator);
      return [name, value.join(separator)];
    }),
  );
}

/** Splits a value such as `calls=3,usec=41`. */
const partsOf = (value = "") => parsePairs(value.split(","), "=");

function memoryBetween(before: Fields, after: Fields): Memory {
  const [first, last] = [countersIn(before), countersIn(after)];
  const hasLookups = last.misses[1] > first.misses[1];
  return {
    // Redis leaves the buffers of replicas and of the append-only file out when it compares with its limit.
    usedBytes: Number(after.used_memory) - Number(after.mem_not_counted_for_evict ?? 0),
    limitBytes: Number(after.maxmemory ?? 0),
    policy: after.maxmemory_policy ?? "unknown policy",
    evicted: last.evictions[0] - first.evictions[0],
    refused: last.refused - first.refused,
    evictionsPerCommand: rateOf(first.evictions, last.evictions),
    misses: hasLookups ? rateOf(first.misses, last.misses) : undefined,
  };
}

function countersIn(info: Fields) {
  const count = (field: string) => Number(info[field] ?? 0);
  const pair = (part: number, whole: number): [number, number] => [part, whole];
  return {
    evictions: pair(count("evicted_keys"), count("total_commands_processed")),
    misses: pair(count("keyspace_misses"), count("keyspace_misses") + count("keyspace_hits")),
    refused: Number(partsOf(info.errorstat_OOM).count ?? 0),
  };
}

function totalsIn(info: Fields): Total[] {
  return Object.entries(info).flatMap(([id, value]) => {
    if (!id.startsWith("cmdstat_") || OWN_COMMANDS.test(id)) return [];
    const { calls, usec } = partsOf(value);
    const statement = id.slice("cmdstat_".length).replace("|", " ").toUpperCase();
    return { id, statement, calls: Number(calls), ms: Number(usec) / 1_000 };
  });
}

function replicationIn(info: Fields): Replication[] {
  const replicas = Object.entries(info).flatMap(([field, value]): Replication | [] => {
    if (!/^slave\d+$/.test(field)) return [];
    const { ip, port, state, lag } = partsOf(value);
    return { peerIs: "replica", peer: `${ip}:${port}`, lagSeconds: state === "online" ? Number(lag) : undefined };
  });
  if (info.role !== "slave") return replicas;
  const down = info.master_sync_in_progress === "1" ? "it is copying all data anew" : "the link is down";
  const fault = info.master_link_status === "up" ? undefined : down;
  return [{ peerIs: "source", peer: `${info.master_host}:${info.master_port}`, fault }, ...replicas];
}
