import { groupBy, sumBy } from "../../util/collections.js";
import type { Room } from "../room.js";
import { troubleIn } from "../severity.js";
import { countOf, splitLines, stripControls, truncate } from "../text.js";
import { parseDelimited } from "./delimited.js";
import { renderMost } from "./fit.js";
import { findOddities } from "./oddities.js";
import { MAX_PREAMBLE, parseTables, type Row, type Table } from "./parse.js";

/** Rows of one table that are in the same state. */
interface Group {
  table: Table;
  rows: Row[];
  isAlarming: boolean;
}

const STATE_COLUMN = /^(?:READY|STATUS|STATE|RESTARTS|TYPE|REASON|PHASE|HEALTH|AVAILABLE|ENDPOINTS|MESSAGE)$/;
const ALARMING =
  /warn|err|fail|back-?off|pending|not ?ready|unhealthy|restarting|exited \([1-9]|dead|evicted|killed|unknown|lost|init:|creating|terminating/i;
/** Enough of the start to hold a header. */
const PROBE_CHARS = 20_000;

/** Digests tables such as those of `kubectl get`: what all rows share, then the rows that differ, then the rest. */
export function digestTable(text: string, room: Room): string | undefined {
  if (parseTables(splitLines(stripControls(text.slice(0, PROBE_CHARS)))).length === 0) return undefined;
  const lines = splitLines(stripControls(text));
  const tables = parseTables(lines);
  const rows = sumBy(tables, (table) => table.rows.length + 1);
  // A table above other text is not a table to digest: the rest would vanish without a word.
  if (rows < lines.filter((line) => line.trim() !== "").length - MAX_PREAMBLE) return undefined;
  return renderTables(tables, room);
}

/** Digests CSV and the output of SQL clients in the same way. A log may look like these too, so rule that out first. */
export function digestDelimited(lines: readonly string[], room: Room): string | undefined {
  return renderTables(parseDelimited(lines.map(stripControls)), room);
}

function renderTables(tables: readonly Table[], room: Room): string | undefined {
  const groups = tables
    .flatMap(groupRows)
    .sort((a, b) => +b.isAlarming - +a.isAlarming || a.rows.length - b.rows.length);
  const order = orderRows(groups);
  const shared = new Map(tables.map((table) => [table, findShared(table)]));
  const maxCell = Math.max(40, Math.min(400, room.maxChars / 4));

  const render = (count: number): string => {
    const shown = groupBy(order.slice(0, count), (entry) => entry.group.table);
    const body = [...shown].flatMap(([table, entries]) => {
      const same = shared.get(table) ?? new Map<number, string>();
      const differing = (cells: string[]) =>
        cells.filter((_, at) => cells.length === 1 || !same.has(at)).map((cell) => truncate(cell, maxCell));
      const facts = [...same].map(([at, cell]) => `${table.columns[at]}=${truncate(cell, 80)}`);
      return [
        `${countOf(table.rows.length, "row")}${facts.length > 0 ? `, all with ${facts.join(", ")}` : ""}`,
        `line: ${differing(table.columns).join(" | ")}`,
        ...[...groupBy(entries, (entry) => entry.group)].flatMap(([group, members]) => [
          ...members.map(({ row }) => `${row.line}: ${differing(row.cells).join(" | ")}`),
          ...(members.length < group.rows.length
            ? [`  and ${group.rows.length - members.length} more in that state`]
            : []),
        ]),
      ];
    });
    const hidden = count < order.length ? countOf(order.length - count, "row") : "the padding";
    return [...body, `[Unusual rows come first. Left out: ${hidden}. ${room.howToRead}]`].join("\n");
  };
  return renderMost(Math.min(order.length, Math.ceil(room.maxChars / 4)), render, room);
}

function findShared({ rows }: Table): Map<number, string> {
  const split = rows.filter(({ cells }) => cells.length > 1);
  const cells = split.length > 1 ? (split[0]?.cells ?? []) : [];
  return new Map([...cells.entries()].filter(([at, cell]) => split.every((row) => row.cells[at] === cell)));
}

function groupRows(table: Table): Group[] {
  const columns = table.columns.flatMap((name, at) => (STATE_COLUMN.test(name.toUpperCase()) ? { name, at } : []));
  const oddities = table.columns.flatMap((name, at) => (/^AGE$|MESSAGE/.test(name) ? [] : findOddities(table, at)));
  const stateOf = (row: Row) =>
    row.cells.length === 1
      ? generalize("MESSAGE", row.cells[0] ?? "")
      : [
          ...columns.map(({ name, at }) => generalize(name.toUpperCase(), row.cells[at] ?? "")),
          ...oddities.map((odd) => odd.get(row)),
        ].join("|");
  const isEvents = table.columns.includes("MESSAGE") && table.columns.includes("TYPE");
  return [...groupBy(table.rows, stateOf)].map(([state, rows]) => ({
    table,
    // Events are listed oldest first.
    rows: isEvents ? rows.reverse() : rows,
    isAlarming: ALARMING.test(state) || state.includes("short") || troubleIn(state) > 1,
  }));
}

/** A cell without what differs between rows in the same state. */
function generalize(column: string, cell: string): string {
  const [, ready, all] = /^(\d+)\/(\d+)$/.exec(cell) ?? [];
  if (ready) return ready === all ? "full" : "short";
  if (column === "RESTARTS") return cell === "0" ? "never" : /\(\d+[sm]/.test(cell) ? "lately" : "once";
  if (column === "ENDPOINTS") return /\d/.test(cell) ? "some" : "short";
  if (column === "MESSAGE")
    return cell
      .slice(0, 300)
      .split(" ")
      .filter((word) => /^[a-z]+$/i.test(word))
      .join(" ");
  return cell
    .replace(/^Up [^(]*/, "Up ")
    .replace(/\) .* ago$/, ")")
    .replace(/(?<![(\d])[1-9]\d*/g, "n");
}

/** One row of each alarming state, one of each other state, then the rest of the alarming ones, then all others. */
function orderRows(groups: Group[]): { group: Group; row: Row }[] {
  const entries = groups.flatMap((group) => group.rows.map((row, at) => ({ group, row, isFirst: at === 0 })));
  return entries.sort((a, b) => +b.isFirst - +a.isFirst);
}
