import { formatTime, UNIT_MS } from "../clock.js";
import { median, round } from "../numbers.js";
import type { Room } from "../room.js";
import { renderMost } from "../tables/fit.js";
import { countOf, truncate } from "../text.js";
import { parseCsv } from "./csv.js";
import { parsePrometheus } from "./prometheus.js";
import { type SampledSeries, sampled } from "./series.js";
import { findGaps, findShift } from "./shift.js";

interface Span {
  from: number;
  to: number;
}

interface Summary {
  name: string;
  account: string;
  /** Above 1 for a series that moved or has a gap. */
  interest: number;
  level: number;
}

const MAX_NAME = 200;
const MAX_GAPS = 2;

/** Digests a Prometheus reply or a CSV of times and numbers: one line for each series, those that moved most first. */
export function digestSeries(text: string, room: Room): string | undefined {
  const reply = parsePrometheus(text);
  const sheet = reply ? undefined : parseCsv(text);
  // A cell that is no number may be what matters, and the digest of a table keeps it.
  const series = reply?.series.map(sampled) ?? (sheet?.problem ? undefined : sheet?.series);
  const span = series && findSpan(series);
  if (!series || !span) return undefined;
  const summaries = series
    .map((one) => summarize(one, span))
    .sort((a, b) => b.interest - a.interest || b.level - a.level);
  const moved = summaries.filter((summary) => summary.interest > 1).length;
  const covers = `${series.length.toLocaleString("en-US")} series from ${formatTime(span.from)} to ${formatTime(span.to)}`;

  const render = (count: number): string => {
    const shown = summaries.slice(0, count);
    const hidden = `${(series.length - count).toLocaleString("en-US")} series (${Math.max(0, moved - count)} moved or with gaps) and `;
    const leftOut = `Left out: ${count < series.length ? hidden : ""}the single values. ${room.howToRead}`;
    if (!reply) return [`${covers}:`, ...shown.map((one) => `${one.name}: ${one.account}`), `[${leftOut}]`].join("\n");
    return JSON.stringify({
      query: reply.query && truncate(reply.query, room.maxChars / 5),
      warnings: reply.warnings.length > 0 ? truncate(reply.warnings.join(" "), room.maxChars / 5) : undefined,
      covers,
      series: shown.map((one) => `${one.name}: ${one.account}`),
      leftOut,
    });
  };
  return renderMost(summaries.length, render, room);
}

function findSpan(series: readonly SampledSeries[]): Span | undefined {
  const ends = series
    .flatMap(({ samples: { times } }) => [times[0] ?? [], times.at(-1) ?? []].flat())
    .sort((a, b) => a - b);
  const [from, to] = [ends[0], ends.at(-1)];
  return from === undefined || to === undefined ? undefined : { from, to };
}

function summarize({ name, unit, samples }: SampledSeries, span: Span): Summary {
  const at = (time: number) => formatTime(time).slice(span.to - span.from < UNIT_MS.d ? 11 : 0);
  const values = samples.values.toSorted();
  const [low = 0, level, high = 0] = [values[0], median(values), values.at(-1)];
  const shift = findShift(samples);
  const gaps = findGaps(samples, span);
  const parts = gaps.slice(0, MAX_GAPS).map((gap) => `no data from ${at(gap.from)} to ${at(gap.to)}`);
  if (gaps.length > MAX_GAPS) parts.push(countOf(gaps.length - MAX_GAPS, "more gap"));
  if (shift) {
    const back = shift.end ? `, back at ${at(shift.end.time)}` : "";
    parts.unshift(`${round(shift.before)} → ${round(shift.after)} at ${at(shift.start.time)}${back}`);
  } else if (values.length === 0) parts.unshift("no data");
  else parts.unshift(low === high ? `${low}` : `about ${round(level)} (${round(low)} to ${round(high)})`);
  // A spike is no shift, but it goes before what is flat.
  const spread = high > low ? (high - low) / (Math.abs(high) + Math.abs(low)) : 0;
  const interest = Math.max(shift?.factor ?? spread, gaps.length > 0 ? 3 : 0);
  return {
    name: truncate(name, MAX_NAME) + (unit ? ` (${unit})` : ""),
    account: parts.join("; "),
    interest,
    level: level || 0,
  };
}
