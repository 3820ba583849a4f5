import type { Session } from "../../../analysis/readers/databases.js";
import { groupBy } from "../../../util/collections.js";
import type { RowOf } from "../driver.js";
import { maskStatement } from "../mask.js";
import type { Sighting } from "../sessions.js";
import type { SESSION_DETAILS, sessionsOn, TRANSACTIONS, Wait } from "./queries.js";

export interface Sample {
  sessions: RowOf<ReturnType<typeof sessionsOn>>[];
  transactions: RowOf<typeof TRANSACTIONS>[];
  waits: Wait[];
}

/** The state of a session that waits for a lock of the server, as opposed to one of InnoDB. */
export const WAITS_FOR_TABLE = /^Waiting for .*(?:lock|table flush)$/;
const WAITS_BY_CHOICE = "User lock";
const UNKNOWN_HOLDER = 0;

export function sightingsOf({ sessions, transactions, waits }: Sample, details: RowOf<typeof SESSION_DETAILS>[]) {
  const ages = new Map(transactions.map(({ id, seconds }) => [id, seconds]));
  const detailsOf = new Map(details.map((detail) => [detail.id, detail]));
  const waitsOf = groupBy(waits, ({ waiter }) => waiter);

  const sightings = sessions.map(({ id, user, host, command, state = "", query, seconds }) => {
    const isWaiting = waitsOf.has(id) || WAITS_FOR_TABLE.test(state) || state === WAITS_BY_CHOICE;
    const idle = ages.has(id) ? "idle in transaction" : "idle";
    const text = query ?? (ages.has(id) ? detailsOf.get(id)?.query : undefined);
    const session: Session = {
      id,
      application: detailsOf.get(id)?.application,
      user,
      host: host.replace(/:\d+$/, ""),
      state: isWaiting ? "waiting for a lock" : command === "Sleep" ? idle : "active",
      statement: text && maskStatement(text, "mysql"),
      seconds,
      transactionSeconds: ages.get(id),
    };
    const isWorking = !isWaiting && query !== undefined;
    return { session, isWaiting, isWorking, isVoluntary: state === WAITS_BY_CHOICE };
  });

  // Without the performance schema nothing says who holds a table. It began before the longest wait for one did.
  const unexplained = sightings.filter(({ session, isWaiting }) => isWaiting && !waitsOf.has(session.id));
  const longestWait = Math.max(0, ...unexplained.map(({ session }) => session.seconds ?? 0));
  const [likely] = sightings
    .filter(({ isWaiting }) => !isWaiting)
    .map(({ session, isWorking }) => ({
      id: session.id,
      age: session.transactionSeconds ?? (isWorking ? session.seconds : undefined) ?? -1,
    }))
    .filter(({ age }) => age >= Math.max(longestWait - 1, 0))
    .sort((a, b) => b.age - a.age);

  return sightings.map(({ isWaiting, ...sighting }): Sighting => {
    const known = waitsOf.get(sighting.session.id)?.map(({ holder }) => holder);
    if (known || !isWaiting) return { ...sighting, blockedBy: known ?? [] };
    return { ...sighting, blockedBy: [(!sighting.isVoluntary && likely?.id) || UNKNOWN_HOLDER], isInferred: true };
  });
}
