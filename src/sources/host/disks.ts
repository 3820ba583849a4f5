import type { StatsFs } from "node:fs";
import { stat, statfs } from "node:fs/promises";
import { oneLine } from "../../tools/display.js";
import { groupBy } from "../../util/collections.js";
import { within } from "../../util/deadline.js";
import { messageOf } from "../../util/errors.js";
import { excerpt, firstOf, formatTable } from "../shared/format.js";
import { formatBytes, readProc, requireProc } from "./proc.js";

interface Mount {
  device: string;
  path: string;
  kind: string;
  source: string;
  isReadOnly: boolean;
}

const MAX_DISKS = 200;
const STAT_TIMEOUT_MS = 2_000;
/** File systems to skip: the kernel's own, images that are full by design, and autofs, which would mount on being asked. */
const NOT_DISKS = /^(?:autofs|devtmpfs|efivarfs|proc|sysfs|cgroup2?|nsfs|squashfs|iso9660|erofs|udf|fuse\.snapfuse)$/;

/**
 * The devices that have not answered. A dead network mount blocks one of Node's four threads for good, so each is asked
 * once, and at most two may hang.
 */
const unanswered = new Set<string>();
const MAX_UNANSWERED = 2;
const MAY_HANG = /^(?:nfs|cifs|smb|ceph|fuse|9p|lustre|gluster)/;

/** Two tables as `df -h` and `df -i` print them, which the first look reads. The fullest come first. */
export async function describeDisks(proc: string, signal: AbortSignal): Promise<string> {
  await requireProc(proc, "Disks");
  const disks: (Mount & StatsFs)[] = [];
  const notes: string[] = [];
  for (const mounts of groupBy(await listMounts(proc), ({ device }) => device).values()) {
    signal.throwIfAborted();
    try {
      const disk = await measure(mounts);
      if (disk.blocks > 0) disks.push(disk);
    } catch (error) {
      notes.push(oneLine(`[${mounts[0]?.path} could not be read: ${messageOf(error)}.]`));
    }
  }

  const space = disks.map((disk) =>
    usage(disk, [disk.blocks, disk.bfree, disk.bavail], (n) => formatBytes(n * disk.bsize)),
  );
  const inodes = disks
    .filter(({ files }) => files > 0)
    .map((disk) => usage(disk, [disk.files, disk.ffree, disk.ffree], String));
  const readOnly = disks.filter(({ isReadOnly }) => isReadOnly).map(({ path }) => path);
  return [
    formatUsage(["Size", "Used", "Avail", "Use%"], space),
    "",
    formatUsage(["Inodes", "IUsed", "IFree", "IUse%"], inodes),
    ...(readOnly.length > 0 ? [`[Read-only: ${excerpt(readOnly.join(", "), 1_000)}]`] : []),
    ...notes.slice(0, MAX_DISKS),
  ].join("\n");
}

/** Shortest paths first. Of several mounts on one path only the last can be seen. */
async function listMounts(proc: string): Promise<Mount[]> {
  const decode = (text: string) =>
    text.replace(/\\([0-7]{3})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 8)));
  const byPath = new Map<string, Mount>();
  for (const line of (await readProc(proc, "self/mountinfo")).split("\n")) {
    const [, device, path, type, source = "", options = ""] =
      /^\S+ \S+ (\S+) \S+ (\S+) .*? - (\S+) (\S*) (\S+)/.exec(line) ?? [];
    if (!device || !path || !type) continue;
    byPath.set(path, {
      device,
      path: decode(path),
      kind: type,
      source: decode(source),
      isReadOnly: /^ro\b/.test(options),
    });
  }
  return [...byPath.values()].filter(({ kind }) => !NOT_DISKS.test(kind)).sort((a, b) => a.path.length - b.path.length);
}

/** `mounts` are of one device. A container mounts single files of its volume's disk too, so a folder names it best. */
async function measure(mounts: readonly Mount[]): Promise<Mount & StatsFs> {
  const [first] = mounts as [Mount];
  const { device, kind } = first;
  if (unanswered.has(device)) throw new Error("it has not answered since an earlier call");
  if (MAY_HANG.test(kind) && unanswered.size >= MAX_UNANSWERED) throw new Error("not asked while other mounts hang");

  const reading = (async () => {
    const stats = await statfs(first.path);
    for (const mount of mounts) {
      if ((await stat(mount.path).catch(() => undefined))?.isDirectory()) return { ...stats, ...mount };
    }
    return { ...stats, ...first };
  })();
  const timeoutError = () => {
    const forget = () => unanswered.delete(device);
    unanswered.add(device);
    reading.then(forget, forget);
    return new Error(`no answer in ${STAT_TIMEOUT_MS / 1000} s`);
  };
  return within({ timeoutMs: STAT_TIMEOUT_MS, timeoutError }, () => reading);
}

/** As in df, what is reserved for root is not available, and the share is rounded up. */
function usage(
  { source, path }: Mount,
  [all, free, left]: [number, number, number],
  format: (count: number) => string,
) {
  const used = Math.max(0, all - free);
  const share = used > 0 ? Math.ceil((100 * used) / (used + left)) : 0;
  return { share, cells: [excerpt(source, 60), ...[all, used, left].map(format), `${share}%`, path] };
}

function formatUsage(columns: string[], rows: ReturnType<typeof usage>[]): string {
  const [shown, more] = firstOf(
    rows.toSorted((a, b) => b.share - a.share),
    MAX_DISKS,
    "The rest are emptier.",
  );
  return [
    formatTable(
      ["Filesystem", ...columns, "Mounted on"],
      shown.map(({ cells }) => cells),
    ),
    ...more,
  ].join("\n");
}
