import { readdir, readlink } from "node:fs/promises";
import { SocketAddress } from "node:net";
import { endianness } from "node:os";
import { join } from "node:path";
import pLimit from "p-limit";
import { groupBy, sumBy } from "../../util/collections.js";
import { firstOf, formatTable } from "../shared/format.js";
import { listPids, readProc, requireProc } from "./proc.js";

interface Socket {
  /** The file that lists it, such as tcp6. */
  table: string;
  /** As the kernel writes it, in hexadecimal. */
  address: string;
  port: number;
  state: string;
  queue: number;
  inode: string;
}

const MAX_PORTS = 500;
const STATE = { established: "01", unconnected: "07", closeWait: "08", listening: "0A" };
const SOCKET = /^ *\d+: (\w+):(\w+) \S+ (\w\w) \w+:(\w+) +(?:\S+ +){4}(\d+)/gm;

export async function describePorts(proc: string, signal: AbortSignal): Promise<string> {
  await requireProc(proc, "Ports");
  const sockets = (await Promise.all(["tcp", "tcp6", "udp", "udp6"].map((table) => readSockets(proc, table)))).flat();
  const isTcp = ({ table }: Socket) => table.startsWith("tcp");
  const listening = sockets
    .filter((socket) => socket.state === (isTcp(socket) ? STATE.listening : STATE.unconnected))
    .sort((a, b) => Number(isTcp(b)) - Number(isTcp(a)) || a.port - b.port);
  if (listening.length === 0) return "Nothing listens on a TCP or UDP port.";

  // Workers that share a port have a socket each.
  const shared = [...groupBy(listening, ({ table, address, port }) => `${table} ${address} ${port}`).values()];
  const [shown, more] = firstOf(shared as [Socket, ...Socket[]][], MAX_PORTS, "The rest are higher ports, or UDP.");
  const owners = await findOwners(proc, new Set(shown.map(([{ inode }]) => inode)), signal);
  const byPort = groupBy(sockets, ({ table, port }) => `${table} ${port}`);

  const rows = shown.map((same) => {
    const [socket] = same;
    const { table, address, port, inode } = socket;
    const accepted = byPort.get(`${table} ${port}`)?.filter((one) => /^0+$/.test(address) || one.address === address);
    const count = (state: string) => accepted?.filter((one) => one.state === state).length ?? 0;
    const queued = sumBy(same, ({ queue }) => queue);
    const counts = isTcp(socket) ? [count(STATE.established), count(STATE.closeWait), queued] : ["", "", ""];
    const { pid = "", name = "" } = owners.get(inode) ?? {};
    return [table.slice(0, 3), `${formatAddress(address)}:${port}`, ...counts, pid, name];
  });
  const header = ["PROTO", "ADDRESS", "ESTABLISHED", "CLOSE_WAIT", "UNACCEPTED", "PID", "PROCESS"];
  const hidden = owners.size < shown.length ? ["[A process of another user or container may not be visible.]"] : [];
  return [formatTable(header, rows), ...more, ...hidden].join("\n");
}

async function readSockets(proc: string, table: string): Promise<Socket[]> {
  const lines = (await readProc(proc, "net", table)).matchAll(SOCKET);
  return Array.from(lines, ([, address = "", port, state = "", queue, inode = ""]) => {
    return { table, address, port: Number(`0x${port}`), state, queue: Number(`0x${queue}`), inode };
  });
}

/** The kernel writes an address as 32-bit words in the machine's byte order. */
function formatAddress(hex: string): string {
  const bytes = Buffer.from(hex, "hex");
  if (endianness() === "LE") bytes.swap32();
  if (bytes.length === 4) return bytes.join(".");
  const address = bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:");
  return `[${new SocketAddress({ address, family: "ipv6" }).address}]`;
}

/** The lowest process id that holds each socket, which is usually the parent of its workers. */
async function findOwners(proc: string, inodes: ReadonlySet<string>, signal: AbortSignal) {
  const owners = new Map<string, { pid: string; name: string }>();
  for (const pid of (await listPids(proc)).sort((a, b) => Number(a) - Number(b))) {
    if (owners.size === inodes.size) break;
    signal.throwIfAborted();
    const folder = join(proc, pid, "fd");
    const descriptors = await readdir(folder).catch(() => []);
    for (const link of await pLimit(16).map(descriptors, (fd) => readlink(join(folder, fd)).catch(() => ""))) {
      const inode = /^socket:\[(\d+)\]$/.exec(link)?.[1];
      if (inode && inodes.has(inode) && !owners.has(inode)) {
        owners.set(inode, { pid, name: await readProc(proc, pid, "comm") });
      }
    }
  }
  return owners;
}
