import { countOf, truncate } from "../../../evidence/text.js";
import { Weight } from "../../anomaly.js";
import { type Database, nameClient, spellSeconds } from "../../readers/databases.js";
import type { Verdict } from "./verdict.js";

/** A busy database always has waits, which end within moments. */
const LASTING_SECONDS = 3;
/** How many waiters make a queue. One may be a patient job, and two that wait by choice may be the standbys of a leader. */
const CROWD = { forced: 2, voluntary: 3 };
const MAX_STATEMENT_CHARS = 90;

export const quoteStatement = (statement: string) => `"${truncate(statement, MAX_STATEMENT_CHARS)}"`;

/** Sessions that have kept others waiting, each at the root of its queue. */
export function findLocks({ blockers = [], connections, product, at, name }: Database): Verdict[] {
  return blockers.flatMap((blocker): Verdict | [] => {
    const { holder, waiters, waiting, share, isVoluntary, isInferred } = blocker;
    const waits = waiters.map(({ seconds = 0 }) => seconds);
    const held = holder?.transactionSeconds;
    const isUndated = holder?.seconds === undefined && waiters.every(({ seconds }) => seconds === undefined);
    // Callers with a timeout never wait long, so the age of the holder's transaction counts too.
    const isLasting = share > 0.25 && Math.max(held ?? 0, ...waits) >= LASTING_SECONDS;
    const isQueue = waits.filter((seconds) => seconds >= LASTING_SECONDS).length >= CROWD.voluntary;
    if (!isLasting && !isQueue && !(isUndated && share === 1)) return [];
    if (isVoluntary && waiting < CROWD.voluntary) return [];

    const who = holder ? `session ${holder.id} of ${nameClient(holder)}` : "a session that the server does not name";
    const age = held === undefined ? "" : ` for ${spellSeconds(held)}`;
    const doing = holder && `${holder.state === "active" ? "in a transaction" : holder.state}${age}`;
    const last = holder?.statement
      ? ` ${holder.state === "active" ? "and running" : "after"} ${quoteStatement(holder.statement)}`
      : "";
    const [head] = waiters;
    const behind = head?.behind ? `, with ${head.behind} behind it` : "";
    const first = head?.statement
      ? `, first ${quoteStatement(head.statement)} of ${head.application ?? head.user}${behind}`
      : "";
    const end = product === "postgres" ? `SELECT pg_terminate_backend(${holder?.id});` : `KILL ${holder?.id};`;
    // Waiters that fill the server make it refuse others, which is then only an effect.
    const fillsServer = connections !== undefined && waiting >= connections.limit / 2;
    return {
      weight: fillsServer ? Weight.certain + 0.05 : waiting >= CROWD.forced ? Weight.certain : Weight.likely + 0.05,
      kind: "lock wait",
      shows: "lock",
      what: `is blocked${isInferred && holder ? ", probably" : ""} by ${[who, doing].filter(Boolean).join(", ")}${last}: ${countOf(waiting, "session")} ${waiting === 1 ? "waits" : "wait"}${first}`,
      // When waiters give up and come again, the longest wait says nothing of the start.
      onset: Math.max(...waits) >= LASTING_SECONDS ? Math.round(at - Math.max(...waits) * 1_000) : undefined,
      size: waiting,
      facts: [blocker, ...waiters.slice(0, 2)],
      nextStep: holder && `Find out what ${who} is doing. If its work may be rolled back, end it on ${name}: ${end}`,
    };
  });
}
