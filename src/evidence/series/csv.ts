import { truncate } from "../text.js";
import { DATE_ADVICE, DateColumn } from "./dates.js";
import { findLayout, type Layout, looksLikeTime, MISSING, type Row } from "./layout.js";
import { type Form, formOf, hasDecimalComma, readNumber, splitQuantity, unify } from "./quantities.js";
import type { SampledSeries, Samples } from "./series.js";

/** The series of a CSV, and why some or all of a CSV of times and numbers cannot be read. */
export type Sheet = { series: SampledSeries[]; problem?: string | undefined } | { series?: undefined; problem: string };

interface Column {
  name: string;
  at: number;
  /** How many of its cells are numbers, and how many are neither that nor missing. */
  numbers: number;
  words: number;
  /** How many of its cells hold a space. */
  spaced: number;
  first: string | undefined;
  varies: boolean;
  forms: Set<Form>;
}

/** A column of numbers as they are written. `suffixes` is missing while no cell has had one. */
interface Numbers extends Column {
  values: Float64Array;
  suffixes?: string[];
  isDecimalComma: boolean;
  /** Its first cell that is no number. */
  stray?: string;
}

/** In a table with several rows for each time, these tell series apart although they are numbers. */
const NUMERIC_LABEL = /(?:^|[_ .])(?:status|code|id|pid|port|quantile|percentile|le|partition|shard|version)$/i;
const UNIT_HEADING = /^units?$/i;
const MESSAGE_HEADING = /message|msg|text|^log$/i;
/** InfluxDB adds these to each result. */
const BOOKKEEPING = /^(?:|_start|_stop)$/;
/** Each label must have this many rows on average. With fewer, the column holds remarks or a log's messages. */
const LEAST_ROWS = 3;

/** Reads a CSV with a column of times, columns of numbers, and perhaps columns of names that tell series apart. */
export function parseCsv(text: string, timeZone?: string): Sheet | undefined {
  const layout = findLayout(text);
  if (layout === "no rows")
    return { problem: "It has a header and no rows. Export it again, for a time that has data." };
  if (!layout) return undefined;
  const { count, columns, dates } = survey(layout, timeZone);
  const isMeasured = ({ numbers, words }: Column) => numbers >= words / 4;
  if (!columns.some(({ numbers, words }) => numbers > words / 4)) return undefined;
  const sentences = columns.filter((column) => !isMeasured(column) && column.spaced > count / 2);
  if (sentences.some(({ name }) => MESSAGE_HEADING.test(name))) return undefined;
  if (dates.problem) return { problem: dates.problem };

  const unitAt = columns.find(({ name, first = "" }) => UNIT_HEADING.test(name) && isUnit(first))?.at;
  const numeric = columns.filter(isMeasured).map((column): Numbers => {
    const isDecimalComma = hasDecimalComma(column.forms, layout.separator);
    return { ...column, values: new Float64Array(count), isDecimalComma };
  });
  const [times, lines] = [new Float64Array(count), new Uint32Array(count)];
  const unreadable = { count: 0, first: "" };
  let index = 0;
  for (const row of layout.rows()) {
    const time = dates.read(row.cells[layout.timeAt] ?? "");
    if (time === undefined && unreadable.count++ === 0) unreadable.first = row.cells[layout.timeAt] ?? "";
    if (time !== undefined) for (const column of numeric) store(column, index, row, unitAt);
    times[index] = time ?? Number.NaN;
    lines[index++] = row.line;
  }

  // With one row a time, words that change from row to row are remarks and tell no series apart.
  const sharesTimes = countDistinct(times) <= count * 0.75;
  const measured = numeric.filter(({ name }) => !(sharesTimes && numeric.length > 1 && NUMERIC_LABEL.test(name)));
  const taken = new Set([unitAt, ...measured.map(({ at }) => at)]);
  const labelled = columns.filter(({ at, varies }) => !taken.has(at) && (sharesTimes || !varies));
  const groups = groupRows(layout.rows(), labelled, times);
  // A sentence that changes from row to row makes it a log.
  if (sentences.some((column) => column.varies && (!sharesTimes || groups.size > count / LEAST_ROWS))) return undefined;
  if (unreadable.count > count / 10 + 1) {
    return { problem: `The time "${unreadable.first.slice(0, 40)}" cannot be read. ${DATE_ADVICE}` };
  }

  let problem = measured.find(({ stray }) => stray)?.stray;
  const series = [...groups].flatMap(([suffix, { labels, indexes }]) => {
    const inOrder = Uint32Array.from(indexes.sort((a, b) => (times[a] ?? 0) - (times[b] ?? 0)));
    return measured.flatMap((column): SampledSeries | [] => {
      const heading = { name: column.name + suffix, labels, line: layout.header.line };
      const converted = convert(column, inOrder);
      if (!Array.isArray(converted))
        return seriesOf({ ...heading, ...converted }, inOrder, { times, lines, ...column });
      problem ??= `${truncate(heading.name, 100)} has values in ${converted.slice(0, 3).join(" and in ")}. Export them in one unit.`;
      return [];
    });
  });
  return { series, problem };
}

/** "unit" may also be the heading of systemd's units. */
const isUnit = (cell: string) =>
  splitQuantity(`1 ${cell}`) !== undefined && (unify([cell])?.unit || /count|none|\//i.test(cell));

/** A first pass over the rows, for what only a whole column can tell, such as whether a date has the day first. */
function survey({ header, rows, timeAt }: Layout, timeZone?: string) {
  const all = header.cells.map(
    (name, at): Column => ({
      name,
      at,
      numbers: 0,
      words: 0,
      spaced: 0,
      first: undefined,
      varies: false,
      forms: new Set(),
    }),
  );
  const isInflux = header.cells.includes("_value");
  const columns = all.filter(
    ({ name, at }) => at !== timeAt && !BOOKKEEPING.test(name) && !(isInflux && /^(?:result|table)$/.test(name)),
  );
  const dates = new DateColumn(timeZone);
  let count = 0;
  for (const { cells } of rows()) {
    count++;
    for (const column of columns) {
      const cell = cells[column.at] ?? "";
      const quantity = splitQuantity(cell);
      if (quantity) {
        column.numbers++;
        column.forms.add(formOf(quantity.digits));
      } else if (!MISSING.test(cell)) column.words++;
      if (cell.includes(" ")) column.spaced++;
      column.first ??= cell;
      column.varies ||= cell !== column.first;
    }
    dates.see(cells[timeAt] ?? "");
  }
  // A second time, such as the end of each interval, is no label.
  return { count, dates, columns: columns.filter(({ numbers, first }) => numbers > 0 || !looksLikeTime(first)) };
}

function store(column: Numbers, index: number, { line, cells }: Row, unitAt = -1): void {
  const cell = cells[column.at] ?? "";
  const quantity = splitQuantity(cell);
  column.values[index] = quantity ? readNumber(quantity.digits, column.isDecimalComma) : Number.NaN;
  if (!quantity && !MISSING.test(cell)) {
    column.stray ??= `"${truncate(cell, 40)}" at line ${line} is no number, so ${truncate(column.name, 100)} was read only in part. Write a number there, or leave the cell empty.`;
  }
  const suffix = quantity && (quantity.suffix || cells[unitAt]);
  if (!suffix) return;
  column.suffixes ??= Array<string>(column.values.length).fill("");
  column.suffixes[index] = suffix;
}

/** Brings the values of one series to one unit, in place. Returns their units if that cannot be done. */
function convert({ values, suffixes }: Numbers, indexes: Uint32Array): Pick<SampledSeries, "unit"> | string[] {
  if (!suffixes) return {};
  const suffixOf = (index: number) => suffixes[index] ?? "";
  const own = new Set<string>();
  for (const index of indexes) own.add(suffixOf(index));
  const unified = unify([...own]);
  if (!unified) return [...own].filter(Boolean);
  for (const index of indexes) values[index] = (values[index] ?? 0) * (unified.factors.get(suffixOf(index)) ?? 1);
  return { unit: unified.unit };
}

function countDistinct(values: Float64Array): number {
  return values.toSorted().reduce((count, value, at, sorted) => count + Number(value !== sorted[at - 1]), 0);
}

/** The rows that have a time, by their labels as they stand in a series' name. */
function groupRows(rows: Iterable<Row>, labelled: readonly Column[], times: Float64Array) {
  const groups = new Map<string, { labels: Record<string, string>; indexes: number[] }>();
  let index = -1;
  for (const { cells } of rows) {
    if (Number.isNaN(times[++index])) continue;
    const labels = labelled.map(({ name, at }) => [name.toLowerCase().replace(/^# ?/, ""), cells[at] ?? ""] as const);
    const suffix = labels.length > 0 ? `{${labels.map((pair) => pair.join("=")).join(",")}}` : "";
    const group = groups.get(suffix) ?? { labels: Object.fromEntries(labels), indexes: [] };
    groups.set(suffix, group);
    group.indexes.push(index);
  }
  return groups;
}

function seriesOf(
  heading: Omit<SampledSeries, "samples">,
  indexes: Uint32Array,
  all: Samples & { lines: Uint32Array },
): SampledSeries {
  return {
    ...heading,
    get samples() {
      const kept = indexes.filter((index) => Number.isFinite(all.values[index]));
      const pick = (column: Float64Array) => new Float64Array(kept).map((index) => column[index] ?? Number.NaN);
      return { times: pick(all.times), values: pick(all.values), lines: kept.map((index) => all.lines[index] ?? 0) };
    },
  };
}
