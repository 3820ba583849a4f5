import { z } from "zod";
import { groupBy } from "../../util/collections.js";
import { messageOf } from "../../util/errors.js";
import type { Backend } from "../shared/backend.js";
import { Labels, Warnings } from "../shared/metrics.js";
import type { TimeRange } from "../shared/times.js";

export interface LogQuery extends Span {
  query: string;
  limit: number;
  keep: "newest" | "oldest";
}

export interface Entry {
  time: bigint;
  /** The labels of its stream. */
  labels: Record<string, string>;
  /** Its structured metadata, and what the query parsed from it. */
  fields: Record<string, string>;
  text: string;
}

/** The entries of one nanosecond. */
export interface Instant {
  time: bigint;
  entries: Entry[];
}

const PAGE_ENTRIES = 1_000;
/** Loki's default `max_entries_limit_per_query`. A lower one is learnt from its refusal. */
const MAX_ENTRIES = 5_000;

const Categories = z.object({ structuredMetadata: Labels.optional(), parsed: Labels.optional() }).catch({});

const StreamsReply = z.object({
  data: z.object({
    resultType: z.literal("streams"),
    result: z.array(
      z.object({
        stream: Labels,
        values: z.array(z.tuple([z.string().regex(/^\d{1,19}$/), z.string()], Categories)),
      }),
    ),
  }),
  warnings: Warnings,
});

/**
 * Every entry once, from the end that is kept. Loki has no cursor, and a full page may stop amid the entries of one
 * nanosecond. So a page's last instant is dropped and read whole with the next page: nothing is compared by its text,
 * and a line that really was logged twice stays twice.
 */
export async function* readInstants(
  loki: Backend,
  { query, limit, keep, ...whole }: LogQuery,
  { signal, warnings }: { signal: AbortSignal; warnings: Set<string> },
): AsyncGenerator<Instant> {
  const isBackward = keep === "newest";
  let maxEntries = MAX_ENTRIES;

  async function readPage(span: Span, wanted: number): Promise<{ instants: Instant[]; isFull: boolean }> {
    const size = Math.min(wanted, maxEntries);
    const parameters = { query, ...span, limit: size, direction: isBackward ? "backward" : "forward" };
    try {
      const reply = await loki.get("loki/api/v1/query_range", parameters, StreamsReply, signal);
      for (const warning of reply.warnings) warnings.add(warning);
      const entries = reply.data.result.flatMap(({ stream: labels, values }) =>
        (isBackward ? values.toReversed() : values).map(([time, text, own]) => ({
          time: BigInt(time),
          labels,
          fields: { ...own?.structuredMetadata, ...own?.parsed },
          text,
        })),
      );
      // Paging would never end on a server that ignores the span.
      const inside = entries.filter(({ time }) => time >= span.start && time < span.end);
      const instants = [...groupBy(inside, ({ time }) => time)].map(([time, entries]) => ({ time, entries }));
      instants.sort((a, b) => Number(isBackward ? b.time - a.time : a.time - b.time));
      return { instants, isFull: entries.length >= size };
    } catch (error) {
      const allowed = Number(/max entries limit.*\(\d+ > (\d+)\)/.exec(messageOf(error))?.[1]);
      if (!(allowed > 0 && allowed < size)) throw error;
      maxEntries = allowed;
      return readPage(span, wanted);
    }
  }

  let span = whole;
  while (span.start < span.end) {
    // A little more than the limit, so that one request usually shows whether there is more.
    const { instants, isFull } = await readPage(span, Math.min(limit + 20, PAGE_ENTRIES));
    const last = isFull ? instants.pop() : undefined;
    yield* instants;
    if (!last) return;

    const { time } = last;
    if (instants.length > 0) {
      span = isBackward ? { ...span, end: time + 1n } : { ...span, start: time };
      continue;
    }
    const crowd = await readPage({ start: time, end: time + 1n }, MAX_ENTRIES);
    if (crowd.isFull) {
      warnings.add(
        `Loki gives at most ${maxEntries} lines of ${formatNanoseconds(time)}, and there may be more. Narrow the query to see them.`,
      );
    }
    yield* crowd.instants;
    span = isBackward ? { ...span, end: time } : { ...span, start: time + 1n };
  }
}

/** Epoch nanoseconds, which are too large for a number. `start` is inside the span and `end` is not. */
interface Span {
  start: bigint;
  end: bigint;
}

const PER_MS = 1_000_000n;

/** `window` with the digits below a millisecond that its times were written with. Paging depends on them. */
export function toSpan({ start, end }: TimeRange, written: { since?: string | undefined; until?: string | undefined }) {
  const exact = (ms: number, text = "") => {
    const digits = /:\d\d\.\d{3}(\d{1,6})/.exec(text)?.[1] ?? /^\d{13}(\d{3}|\d{6})$/.exec(text)?.[1] ?? "";
    return BigInt(ms) * PER_MS + BigInt(digits.padEnd(6, "0"));
  };
  return { start: exact(start, written.since), end: exact(end, written.until) };
}

export function formatNanoseconds(time: bigint): string {
  return new Date(Number(time / PER_MS)).toISOString().replace("Z", `${String(time % PER_MS).padStart(6, "0")}Z`);
}
