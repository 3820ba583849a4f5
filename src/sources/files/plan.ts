import pLimit from "p-limit";
import { isLog } from "../../evidence/logs/is-log.js";
import { unrotated } from "../../evidence/logs/rotation.js";
import { firstStamps } from "../../evidence/logs/times.js";
import { countOf, fairShare, splitLines } from "../../evidence/text.js";
import { groupBy, sumBy } from "../../util/collections.js";
import { type BlindSpot, call, type Incident, type ToolCall } from "../source.js";
import { headOf, type TextFile } from "./content.js";
import { lastStampOf } from "./samples.js";
import { BASELINE, type Span } from "./seek.js";
import { unpackedSizes } from "./sizes.js";

const MAX_FILES = 500;
/** More files are examined than read, because most files of a rotated log may lie far from the window. */
const MAX_EXAMINED = 2_000;
const MAX_TOTAL_BYTES = 32 * 2 ** 20;
/** If not everything fits: the bytes reserved for logs, and the most and the least that one log gets. */
const LOG_BYTES = { kept: 8 * 2 ** 20, most: 12 * 2 ** 20, least: 2 ** 12 };
const OPEN_AT_ONCE = 16;

interface Plan {
  calls: ToolCall[];
  gaps: BlindSpot[];
}

/** A file, and the times that it is known to lie between. */
interface Candidate extends Span {
  file: TextFile;
  /** The size of its text, after gunzip if that was measured. */
  size: number;
  isLog: boolean;
}

const readWhole = ({ name }: TextFile) => call("read_file", { path: name });
const sizeOf = (files: readonly { size: number }[]) => sumBy(files, ({ size }) => size);

/** Reads all files whole if they fit. If not, logs share the room, and each is read at the window or else at its end. */
export async function planReads(files: readonly TextFile[], window: Incident["window"]): Promise<Plan> {
  const smallest = files.toSorted((a, b) => a.bytes - b.bytes);
  const sizes = await unpackedSizes(smallest, MAX_TOTAL_BYTES);
  const sized = smallest.map((file, at) => ({ file, size: sizes[at] ?? file.bytes }));
  // The smallest go first, so that one huge file cannot use up the time of the others.
  sized.sort((a, b) => a.size - b.size);
  if (sized.length <= MAX_FILES && sizeOf(sized) <= MAX_TOTAL_BYTES)
    return { calls: sized.map(({ file }) => readWhole(file)), gaps: [] };

  const candidates = await pLimit(OPEN_AT_ONCE).map(sized.slice(0, MAX_EXAMINED), (one) => examine(one, window?.until));
  const logs = [
    ...groupBy(
      candidates.filter(({ isLog }) => isLog),
      ({ file }) => unrotated(file.name),
    ).values(),
  ].map((rotated) => nearWindow(rotated, window));
  const plan: Plan = { calls: [], gaps: [] };
  let room = MAX_TOTAL_BYTES;
  const kept = Math.min(sizeOf(logs.flat()), LOG_BYTES.kept);
  for (const { file, size } of candidates.filter(({ isLog }) => !isLog)) {
    if (size <= room - kept) {
      room -= size;
      plan.calls.push(readWhole(file));
    } else {
      const reason =
        "It is past the 32 MiB that are read in all, and is no log of which a part could be read. Give it alone, or export less.";
      plan.gaps.push({ source: file.name, reason });
    }
  }
  const share = Math.min(
    fairShare(
      logs.map((log) => Math.min(sizeOf(log), LOG_BYTES.most)),
      room,
    ),
    LOG_BYTES.most,
  );
  for (const log of logs) window ? readAtWindow(log, share, window, plan) : readEnd(log, share, plan);

  const wanted = plan.calls.length + sized.length - candidates.length;
  const taken = Math.min(plan.calls.length, MAX_FILES);
  if (taken < wanted) {
    const reason = `Only ${taken} of ${wanted} files were read, the smallest first. Give narrower paths.`;
    plan.gaps.unshift({ source: "files", reason });
  }
  return { ...plan, calls: plan.calls.slice(0, MAX_FILES) };
}

async function examine({ file, size }: { file: TextFile; size: number }, reference = Date.now()): Promise<Candidate> {
  const unknown = { file, size, since: -Infinity, until: Infinity };
  try {
    const { text } = await headOf(file);
    const clock = { reference, timeZone: file.timeZone };
    const lines = splitLines(text);
    const [first] = firstStamps(lines, 1, clock);
    const last = file.isPacked ? undefined : await lastStampOf(file, clock);
    const isInOrder = first !== undefined && first.time <= (last?.time ?? Infinity);
    // One JSON document may fill the head with a single line.
    const log = lines.length > 1 && (isLog(text) || firstStamps(lines, Infinity, clock).length > lines.length / 2);
    return { ...unknown, isLog: log, ...(isInOrder && { since: first.time, until: last?.time ?? Infinity }) };
  } catch {
    // The read that follows meets the same fault, and reports it.
    return { ...unknown, isLog: true };
  }
}

/** The files of a rotated log that may hold the window or its baseline, newest first. The nearest one always counts. */
function nearWindow(rotated: readonly Candidate[], window: Span | undefined): Candidate[] {
  const newestFirst = rotated
    .toSorted((a, b) => b.since - a.since || a.file.name.length - b.file.name.length)
    .map((one, at, all) => {
      // Only unpacking would show where a compressed file ends, but the next one begins there.
      const next = all[at - 1]?.since ?? Infinity;
      return one.file.isPacked && Number.isFinite(one.since) && next > one.since ? { ...one, until: next } : one;
    });
  if (!window) return newestFirst;
  const begun = newestFirst.filter(({ since }) => since <= window.until);
  const near = begun.filter(({ until }, at) => at === 0 || until >= window.since - BASELINE.millis);
  return near.length > 0 ? near : newestFirst.slice(-1);
}

function readAtWindow(log: readonly Candidate[], share: number, { since, until }: Span, plan: Plan): void {
  const inside = log.filter((one) => one.until >= since);
  const before = log.filter((one) => one.until < since);
  const forBaseline = inside.length > 0 ? Math.min(sizeOf(before), share / 4) : share;
  const span = { since: new Date(since).toISOString(), until: new Date(until).toISOString() };
  for (const [files, room] of [
    [before, forBaseline],
    [inside, share - forBaseline],
  ] as const) {
    const most = fairShare(
      files.map(({ size }) => size),
      room,
    );
    plan.calls.push(...files.map((one) => readUpTo(one, most, span)));
  }
}

function readEnd(log: readonly Candidate[], share: number, plan: Plan): void {
  let room = share;
  const unread = log.filter((one) => {
    if (room <= 0) return true;
    plan.calls.push(readUpTo(one, room));
    room -= one.size;
    return false;
  });
  if (!unread[0]) return;
  const reason = `There was no room for ${countOf(unread.length, "older file")} of this log. Say when the incident was, with since and until.`;
  plan.gaps.push({ source: unrotated(unread[0].file.name), reason });
}

function readUpTo({ file, size }: Candidate, room: number, span = {}): ToolCall {
  if (size <= room) return readWhole(file);
  return call("read_file", {
    path: file.name,
    ...span,
    baseline: true,
    maxBytes: Math.max(Math.floor(room), LOG_BYTES.least),
  });
}
