import { type Client, nameClient, type Running, type Session } from "../../analysis/readers/databases.js";
import { groupBy, reach } from "../../util/collections.js";
import { SAMPLE_GAP_SECONDS, type Snapshot } from "./driver.js";

/** A session in one sample. */
export interface Sighting {
  session: Session;
  /** It runs a client's statement, and waits for no lock. */
  isWorking: boolean;
  /** The sessions that it waits for. An id that no session has stands for an unknown holder. */
  blockedBy: number[];
  isInferred?: boolean;
  isVoluntary?: boolean;
}

const MAX_LISTED = 5;
const MAX_HOLDERS = 10;
const LONG_TRANSACTION_SECONDS = 10;
const SLOW_SECONDS = 2;

/** What the samples of a SQL server's sessions show together. */
export function summarizeSessions(samples: readonly Sighting[][]) {
  const last = (samples.at(-1) ?? []).map(({ session }) => session);
  return {
    blockers: findBlockers(samples),
    running: findRunning(samples),
    longTransactions: last
      .filter(({ transactionSeconds = 0 }) => transactionSeconds >= LONG_TRANSACTION_SECONDS)
      .sort((a, b) => (b.transactionSeconds ?? 0) - (a.transactionSeconds ?? 0))
      .slice(0, MAX_LISTED),
  } satisfies Snapshot;
}

export function countHolders(clients: readonly (Client & { state?: string })[]): NonNullable<Snapshot["holders"]> {
  return [...groupBy(clients, (client) => `${nameClient(client)} ${client.state}`).values()]
    .sort((a, b) => b.length - a.length)
    .slice(0, MAX_HOLDERS)
    .map((same) => {
      const { application, user, host, state } = same[0] ?? {};
      return { application, user, host, state, count: same.length };
    });
}

/** Each root holder once, as it was when most waited for it. */
function findBlockers(samples: readonly Sighting[][]): NonNullable<Snapshot["blockers"]> {
  return [...groupBy(samples.flatMap(rootsIn), ({ id }) => id).values()]
    .flatMap((seen) => {
      const { blocker } = seen.reduce((most, one) => (one.blocker.waiting >= most.blocker.waiting ? one : most));
      return { ...blocker, share: seen.length / samples.length };
    })
    .sort((a, b) => b.share - a.share || b.waiting - a.waiting || ageOf(b) - ageOf(a))
    .slice(0, MAX_LISTED);
}

const ageOf = ({ holder }: { holder: Session | undefined }) => holder?.transactionSeconds ?? 0;

function rootsIn(sample: readonly Sighting[]) {
  const byId = new Map(sample.map((one) => [one.session.id, one]));
  const waits = groupBy(
    sample.flatMap((waiter) => waiter.blockedBy.map((id) => ({ id, waiter }))),
    ({ id }) => id,
  );
  const directlyBehind = (id: number) => (waits.get(id) ?? []).map(({ waiter }) => waiter);
  const roots = [...waits.keys()].filter((id) => !byId.get(id)?.blockedBy.length);

  return roots.slice(0, 10 * MAX_LISTED).map((id) => {
    const queue = reach(directlyBehind(id), ({ session }) => directlyBehind(session.id));
    const waiters = [...queue]
      .map(({ session }) => ({ ...session, behind: directlyBehind(session.id).length }))
      .sort((a, b) => b.behind - a.behind || (b.seconds ?? 0) - (a.seconds ?? 0));
    const blocker = {
      holder: byId.get(id)?.session,
      isInferred: directlyBehind(id).every(({ isInferred }) => isInferred),
      isVoluntary: [...queue].every(({ isVoluntary }) => isVoluntary),
      waiting: queue.size,
      waiters: waiters.slice(0, MAX_LISTED),
    };
    return { id, blocker };
  });
}

function findRunning(samples: readonly Sighting[][]): Running[] {
  const working = samples.flatMap((sample, index) =>
    sample.flatMap(({ session, isWorking }) => (isWorking ? { ...session, seconds: session.seconds ?? 0, index } : [])),
  );
  const running = [...groupBy(working, ({ statement }) => statement)].flatMap(([statement, seen]): Running | [] => {
    const { application, user, host, seconds } = seen.reduce((a, b) => (b.seconds > a.seconds ? b : a));
    const slow = groupBy(
      seen.filter((one) => one.seconds >= SLOW_SECONDS),
      ({ index }) => index,
    );
    if (!statement) return [];
    return {
      ...{ statement, application, user, host },
      sightings: seen.length,
      runs: Math.max(seen.filter((one) => one.index === 0 || one.seconds < SAMPLE_GAP_SECONDS).length, 1),
      slowAtOnce: Math.max(0, ...[...slow.values()].map(({ length }) => length)),
      longestSeconds: seconds,
    };
  });
  return running.sort((a, b) => b.slowAtOnce - a.slowAtOnce || b.sightings - a.sightings).slice(0, MAX_LISTED);
}
