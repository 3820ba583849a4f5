import { countOf } from "../../../evidence/text.js";
import { Weight } from "../../anomaly.js";
import { type Database, figure, nameClient, spellSeconds } from "../../readers/databases.js";
import { quoteStatement } from "./locks.js";
import { type IsHurting, riseOf, type Verdict, weighAgainstPast } from "./verdict.js";

/** A statement that ran this often is the application's traffic. Once or twice, it may be a report or a backup. */
const REPEATED = 3;
const SLOWER = { times: 3, ms: 100 };
/** Redis runs one command at a time, so one that takes this share of its time holds up all the others. */
const HOGGING = { share: 0.3, ms: 20 };

/** Statements that scan, have slowed down or pile up. */
export function findSlowStatements(database: Database, isHurting: IsHurting): Verdict[] {
  const all = [...findScans(database, isHurting), ...findSlowdowns(database), ...findPiles(database)];
  return all.map((verdict) => ({ ...verdict, shows: "slow_query" }));
}

function findScans(database: Database, isHurting: IsHurting): Verdict[] {
  const { scans = [], running = [], costs = [], sampleSeconds, name } = database;
  return scans.flatMap((scan): Verdict | [] => {
    const { table, passes, rowsRead, rowsEach } = scan;
    if (passes < REPEATED && !isHurting()) return [];
    const weight = Math.min(weighAgainstPast([rowsEach], database, isHurting), passes < REPEATED ? Weight.possible : 1);
    const word = table?.split(".").at(-1)?.toLowerCase();
    const reader = [...costs, ...running].find(
      ({ statement }) =>
        !word ||
        statement
          .toLowerCase()
          .split(/[^\p{L}\d_]+/u)
          .includes(word),
    );
    const how = `${countOf(passes, "time")} in ${sampleSeconds} s (${figure(rowsRead)} rows)`;
    const by = reader ? `, for ${quoteStatement(reader.statement)}` : "";
    return {
      weight,
      kind: "table scans",
      what: `read all of ${table ? `the table ${table}` : "a large table"} ${how}${by}${weight === Weight.noise ? ", much as it did before" : ""}`,
      size: rowsRead,
      facts: [scan, reader],
      nextStep: `Run EXPLAIN on ${reader ? quoteStatement(reader.statement) : `what reads ${table ?? "the most rows"}`} in ${name}, and check whether an index that it needs was dropped or is missing.`,
    };
  });
}

function findSlowdowns({ costs = [], product, sampleSeconds, name }: Database): Verdict[] {
  return costs.flatMap((cost): Verdict | [] => {
    const { statement, calls, meanMs } = cost;
    const { now, usual } = meanMs;
    const isSlower = usual !== undefined && riseOf(meanMs) >= SLOWER.times && now - usual >= SLOWER.ms;
    const isHogging = product === "redis" && now >= HOGGING.ms && calls * now >= HOGGING.share * sampleSeconds * 1_000;
    if (!isHogging && !(isSlower && calls >= REPEATED)) return [];
    const before = isSlower ? `, against ${figure(usual)} ms before` : ", and runs no other command meanwhile";
    return {
      // A statement also slows down when its machine is short of CPU or disk.
      weight: isHogging ? Weight.likely : Weight.likely - 0.04,
      kind: "slow query",
      what: `takes ${figure(now)} ms for ${quoteStatement(statement)}${before}`,
      size: calls * now,
      facts: [cost],
      nextStep: isHogging ? `Find who sends ${statement} to ${name} (SLOWLOG GET), and stop or replace it.` : undefined,
    };
  });
}

function findPiles({ running = [] }: Database): Verdict[] {
  return running
    .filter(({ slowAtOnce }) => slowAtOnce >= REPEATED)
    .map((pile) => ({
      weight: Weight.likely - 0.04,
      kind: "slow query",
      what: `runs ${quoteStatement(pile.statement)} of ${nameClient(pile)} in ${pile.slowAtOnce} sessions at once, for up to ${spellSeconds(pile.longestSeconds)}`,
      size: pile.slowAtOnce * pile.longestSeconds * 1_000,
      facts: [pile],
    }));
}
