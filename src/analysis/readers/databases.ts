import { round } from "../../evidence/numbers.js";
import type { Document } from "../document.js";

export type Product = "postgres" | "mysql" | "redis";

/** Who is at the other end of a connection, as far as the server knows. */
export interface Client {
  application?: string | undefined;
  user?: string | undefined;
  host?: string | undefined;
}

export interface Session extends Client {
  id: number;
  /** Such as "active" or "idle in transaction". */
  state: string;
  /** Its literals are masked. For an idle session, this is its last statement. */
  statement?: string | undefined;
  /** The time since the statement began. */
  seconds?: number | undefined;
  transactionSeconds?: number | undefined;
}

/** A session that others wait for, and that itself waits for no lock. */
export interface Blocker {
  /** Undefined when the server does not say who it is. */
  holder: Session | undefined;
  /** The server names no holder, so this is the oldest transaction that could be it. */
  isInferred?: boolean | undefined;
  /** How many wait for it, directly or behind others. */
  waiting: number;
  /** The share of the samples in which it blocked somebody. */
  share: number;
  /** Every waiter chose to wait, as for an advisory lock or to build an index concurrently. */
  isVoluntary: boolean;
}

export interface Waiter extends Session {
  /** How many wait behind it. */
  behind: number;
}

/** The sessions that ran one statement while the database was sampled. */
export interface Running extends Client {
  statement: string;
  /** How often it was seen, summed over samples and sessions. */
  sightings: number;
  /** How many separate runs those were, at least. */
  runs: number;
  /** The most sessions that had been running it for over two seconds at one moment. */
  slowAtOnce: number;
  longestSeconds: number;
}

/** A figure for the time of the sample, and the same for all the time before, which is missing when there was none. */
export interface Rate {
  now: number;
  usual?: number | undefined;
}

export interface Cost {
  statement: string;
  calls: number;
  meanMs: Rate;
}

/** Reads of a large table from end to end. */
export interface Scan {
  /** Missing for MySQL, which counts scans only for the whole server. */
  table?: string | undefined;
  /** How many times over the table was read. */
  passes: number;
  rowsRead: number;
  /** Rows for each transaction or query, so that mere load does not raise it. */
  rowsEach: Rate;
}

export interface Replication {
  /** `source`: this database copies from the peer. `replica`: the peer copies from it. */
  peerIs: "source" | "replica";
  peer: string;
  /** Why nothing is copied. */
  fault?: string | undefined;
  /** The lag beyond any configured delay. */
  lagSeconds?: number | undefined;
  lagBytes?: number | undefined;
  /** Commits that have waited for seconds for this peer. */
  stuckCommits?: number | undefined;
}

export interface Memory {
  usedBytes: number;
  /** 0 for none. */
  limitBytes: number;
  policy: string;
  /** In the sample: the keys that were evicted, and the writes that were refused for want of memory. */
  evicted: number;
  refused: number;
  evictionsPerCommand: Rate;
  /** The share of lookups that found no key. */
  misses?: Rate | undefined;
}

/** What a database showed in a sample of a few seconds. `At` is what each fact carries beside its own fields. */
export interface DatabaseState<At = { line: number }> {
  /** The server's own words as it turned the connection away. `full`: of connections. `busy`: with a script. */
  refusal?: At & { reason: "down" | "full" | "busy"; detail: string };
  /** How far back its counters go. */
  historySeconds?: number;
  /** The setting by which a database that is no replica refuses writes. */
  readOnly?: (At & { setting: string }) | undefined;
  /** The status that says that it cannot write to its disk. */
  saveFailure?: (At & { status: string }) | undefined;
  /** Our own connection is not counted. `refused` counts the refusals during the sample. */
  connections?: (At & { used: number; limit: number; refused?: number }) | undefined;
  /** This list and those below have the largest item first. */
  holders?: (At & Client & { state?: string; count: number })[];
  blockers?: (At & Blocker & { waiters: (At & Waiter)[] })[];
  longTransactions?: (At & Session)[];
  running?: (At & Running)[];
  costs?: (At & Cost)[];
  scans?: (At & Scan)[];
  replication?: (At & Replication)[];
  memory?: At & Memory;
}

export interface DatabaseRecord extends DatabaseState {
  /** Its name in the config. */
  name: string;
  product: Product;
  /** As `host:port`. */
  address: string;
  /** When the sample ended, in epoch milliseconds. */
  at: number;
  sampleSeconds: number;
}

export type Database = DatabaseRecord & Pick<Document, "cite">;

/** Such as "billing (user app, host 10.0.0.7)". */
export function nameClient({ application, user, host }: Client): string {
  const [first = "an unnamed client", ...rest] = [application, user && `user ${user}`, host && `host ${host}`].filter(
    Boolean,
  );
  return rest.length > 0 ? `${first} (${rest.join(", ")})` : first;
}

/** Three significant digits at most, with thousands apart. */
export const figure = (value: number) =>
  (value < 1_000 ? round(value) : Math.round(value)).toLocaleString("en-US", {
    maximumFractionDigits: 4,
  });

export const spellSeconds = (seconds: number) =>
  seconds < 120 ? `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s` : `${figure(Math.round(seconds / 60))} min`;

export const spellBytes = (bytes: number) => `${figure(bytes / 2 ** 20)} MiB`;

export const percent = (share: number) => `${Math.round(share * 100)}%`;
