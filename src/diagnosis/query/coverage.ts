import { countOf, listSome, truncate } from "../../evidence/text.js";
import { groupBy, unique } from "../../util/collections.js";
import type { BlindSpot } from "../report/report.js";
import type { Evidence } from "./evidence.js";
import { TABLES, type TableName } from "./tables.js";

const LOG_NAME = /\.log$|logs\(/;
const MAX_REASONS = 4;
const MAX_NAMED = 3;
const MAX_CHARS = { source: 80, reason: 240 };

/** Where the tables of a query hold less than their sources do. */
export function gapsOf({ read }: Evidence, tables: readonly TableName[]): BlindSpot[] {
  return read.flatMap(({ source, readings }) => {
    const feeds = (names: readonly TableName[]) => names.some((name) => readings.some(TABLES[name].isIn));
    const problem = readings.find(({ problem }) => problem)?.problem;
    const gap = (reason: string | false | undefined) => (reason ? { source: source.name, reason } : []);
    if (!feeds(Object.keys(TABLES) as TableName[])) {
      const matters = tables.length > 0 && (tables.includes("logs") || !LOG_NAME.test(source.name));
      return gap(matters && problem && "It is in no table, as it was not understood.");
    }
    if (!feeds(tables)) return [];
    const isSampled = tables.includes("spans") && readings.some(({ spans }) => spans?.[0]?.isSampled);
    const isFiltered = tables.includes("logs") && readings.some(({ logs }) => logs?.some(({ isPicked }) => isPicked));
    const part = source.holds === "window" ? "Only the time window and a stretch before it" : "Only a part of it";
    return gap(
      problem ??
        ((source.isExcerpt && `${part} was read.`) ||
          (isSampled && "Its traces are a sample.") ||
          (isFiltered && "It holds only the lines that a filter picked.")),
    );
  });
}

/** One line for each reason. Of several for one source, the last is given. */
export function describeGaps(all: readonly BlindSpot[]): string[] {
  const gaps = [...new Map(all.map((gap) => [gap.source, gap])).values()];
  const lines = [...groupBy(gaps, ({ reason }) => reason)].map(([reason, same]) => {
    const names = unique(same.map(({ source }) => truncate(source, MAX_CHARS.source)));
    return `Incomplete: ${listSome(names, MAX_NAMED)}: ${truncate(reason, MAX_CHARS.reason)}`;
  });
  const rest = lines.length - MAX_REASONS;
  return rest > 0 ? [...lines.slice(0, MAX_REASONS), `Incomplete for ${countOf(rest, "more reason")}.`] : lines;
}
