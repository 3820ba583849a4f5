import { unwrap } from "../../evidence/logs/header.js";
import { truncate } from "../../evidence/text.js";
import type { Citation } from "../document.js";
import { gistAt, type Log, quoteLine } from "../readers/logs.js";
import type { KnownFailure } from "./causes.js";

/** What a database logs around an error, a lock wait or a slow statement. */
export interface Context {
  quotes: Citation[];
  /** The statement and the lock's holder, as a clause. */
  summary: string | undefined;
}

/** The lines that PostgreSQL adds to a message. */
export const DETAIL = /\b(?:DETAIL|STATEMENT|CONTEXT|HINT|QUERY): {2}/;
const SQL =
  /(?:^|: {1,2})\s*((?:SELECT|INSERT|UPDATE|DELETE|REPLACE|MERGE|WITH|ALTER|CREATE|DROP|TRUNCATE|LOCK TABLES?|VACUUM|REINDEX|REFRESH|CALL|COPY) .*)/i;
const HOLDER = /(?:holding the lock:|blocked by process) (\d+)/;
/** InnoDB's report of a deadlock has about this many lines. */
const REPORT_LINES = 60;
const MAX_DETAIL_LINES = 30;
const MAX_STATEMENTS = 2;
const MAX_STATEMENT_CHARS = 300;

export function contextAt(log: Log, line: number, cause: KnownFailure | undefined): Context {
  const bodyAt = (at: number) => unwrap(log.document.lines[at - 1] ?? "").body;
  const isWrapped = (at: number) => /^\s+\S/.test(bodyAt(at));
  const isReport = cause?.shows === "lock" && /InnoDB|LATEST DETECTED/.test(bodyAt(line));
  const following = (count: number) => Array.from({ length: count }, (_, at) => line + at + 1);
  const after = following(isReport ? REPORT_LINES : MAX_DETAIL_LINES);
  const end = after.findIndex((at) =>
    isReport ? /ROLL BACK TRANSACTION/.test(bodyAt(at)) : !DETAIL.test(bodyAt(at)) && !isWrapped(at),
  );
  const block = end < 0 ? after : after.slice(0, end);
  const details = block.filter((at) => DETAIL.test(bodyAt(at)));
  if (details.length === 0 && !cause?.stores) return { quotes: [], summary: undefined };

  /** The statement that begins on a line, with the lines that it is wrapped onto. */
  function statementAt(start: number): Citation | [] {
    const parts = [SQL.exec(bodyAt(start))?.[1]];
    if (!parts[0]) return [];
    for (let at = start + 1; block.includes(at) && isWrapped(at) && !/^\s*Process \d/.test(bodyAt(at)); at++)
      parts.push(bodyAt(at).trim());
    return log.document.derive(start, truncate(parts.join(" "), MAX_STATEMENT_CHARS));
  }

  const statements = [line, ...block].flatMap(statementAt).slice(0, MAX_STATEMENTS);
  const holder = HOLDER.exec(details.map(bodyAt).join(" "))?.[1];
  // With log_statement on, the holder's own last statement is in the log.
  const isHolders = (text: string) => text.includes(`[${holder}]`) && /statement: /.test(text);
  const heldAt = holder ? log.document.lines.slice(0, line).findLastIndex(isHolders) + 1 : 0;
  const held = heldAt ? `, which ran ${gistAt(log, heldAt).replace(/.*?statement: /, "")}` : "";
  const clauses = [
    statements.length > 0 && `in ${statements.map(({ text }) => text).join(" and ")}`,
    holder && `the lock is held by process ${holder}${truncate(held, MAX_STATEMENT_CHARS)}`,
  ];
  const plain = details.filter((at) => !SQL.test(bodyAt(at)) && !bodyAt(at).includes("HINT: "));
  const quoted = [...plain.slice(0, 2), ...(heldAt ? [heldAt] : [])].map((at) => quoteLine(log, at));
  return { quotes: [...statements, ...quoted], summary: clauses.filter(Boolean).join("; ") || undefined };
}
