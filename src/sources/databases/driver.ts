import { setTimeout as sleep } from "node:timers/promises";
import type { Cost, DatabaseState, Rate } from "../../analysis/readers/databases.js";
import type { Target } from "./target.js";

export const CONNECT_TIMEOUT_MS = 4_000;
export const STATEMENT_TIMEOUT_MS = 2_000;
export const SAMPLE_GAP_SECONDS = 0.5;
export const CLIENT_NAME = "oncall-harness";
/** Opens each of our statements, so that they can be told from the application's. */
export const SIGNATURE = `/* ${CLIENT_NAME} */`;

export interface Snapshot extends DatabaseState<unknown> {
  version?: string;
  /** Facts that only people and models read. */
  notes?: string[];
}

export interface Visit {
  /** For how long to sample. With 0, there is one sample and no rates. */
  seconds: number;
  /** Aborts when the visit is over or out of time. The driver then drops its connection. */
  signal: AbortSignal;
  /** Notes a blind spot. */
  miss(reason: string): void;
  /** A read that fails becomes a blind spot, and the others go on. `grant` is the statement that would allow it. */
  attempt<Result>(what: string, grant: string, read: () => Promise<Result>): Promise<Result | undefined>;
}

/** All that differs between products. A driver runs fixed reads only, over one connection. */
export interface Driver {
  title: string;
  read(target: Target, visit: Visit): Promise<Snapshot>;
  /** What an error says of the server, if it is the server's state and not our login that turned us away. */
  refusalIn(error: DriverError): NonNullable<Snapshot["refusal"]>["reason"] | undefined;
  isDenied(error: DriverError): boolean;
}

export interface DriverError {
  code?: unknown;
  message: string;
}

/** A fixed query. `row` is never set, and only carries the type of its rows, in which a NULL is left out. */
export interface Query<Row> {
  sql: string;
  row?: Row;
}

export type RowOf<Of extends Query<unknown>> = NonNullable<Of["row"]>;
export type Select = <Row>(query: Query<Row>) => Promise<Row[]>;

export const withoutNulls = <Row>(row: object) =>
  Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null)) as Row;

/** Reads twice a second for as long as the visit asks, and stops at the first read that gives nothing. */
export async function sample<Sample>({ seconds, signal }: Visit, read: () => Promise<Sample | undefined>) {
  const samples: Sample[] = [];
  const endsAt = performance.now() + seconds * 1_000;
  for (let next = await read(); next !== undefined; next = await read()) {
    samples.push(next);
    if (performance.now() >= endsAt) break;
    await sleep(SAMPLE_GAP_SECONDS * 1_000, undefined, { signal });
  }
  return samples;
}

/** The ratio of two counters: `now` between two readings of them, and `usual` up to the first reading. */
export function rateOf([count, units]: [number, number], [laterCount, laterUnits]: [number, number]): Rate {
  return {
    now: Math.max(laterCount - count, 0) / Math.max(laterUnits - units, 1),
    usual: units > 0 ? count / units : undefined,
  };
}

/** What a statement has cost since the server began to count. */
export interface Total {
  id: string;
  statement: string;
  calls: number;
  ms: number;
}

const MAX_COSTS = 5;

/** The statements that took the most time between two readings. */
export function costsBetween(before: Total[] | undefined, after: Total[] | undefined, mask = (text: string) => text) {
  if (!before || !after) return [];
  const earlier = new Map(before.map((total) => [total.id, total]));
  const costs = after.flatMap(({ id, statement, calls, ms }): Cost | [] => {
    const first = earlier.get(id) ?? { calls: 0, ms: 0 };
    if (calls <= first.calls || statement.includes(SIGNATURE)) return [];
    return { statement, calls: calls - first.calls, meanMs: rateOf([first.ms, first.calls], [ms, calls]) };
  });
  return costs
    .sort((a, b) => b.calls * b.meanMs.now - a.calls * a.meanMs.now)
    .slice(0, MAX_COSTS)
    .map((cost) => ({ ...cost, statement: mask(cost.statement) }));
}
