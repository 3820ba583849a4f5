import type { Edge } from "../../../analysis/readers/index.js";
import { findEdge } from "../../../analysis/readers/series-names.js";
import type { SeriesRecord } from "../../../analysis/series/records.js";
import { sumBy, unique } from "../../../util/collections.js";
import { excerpt } from "../../shared/format.js";
import { describeWindow } from "../../shared/times.js";
import type { Output } from "../../source.js";
import type { Range } from "./budget.js";
import type { Finding } from "./choose.js";
import type { Merged } from "./merge.js";
import type { Plan } from "./scopes.js";

/** What a search saw, and what it did not. */
export interface Coverage {
  range: Range;
  /** The count of series. */
  compared: number;
  leftOut: Plan["leftOut"];
  /** Why a scope that was within the budget is among `leftOut`. */
  failure?: string;
  /** Metrics that may have moved, and have more series than could be fetched. */
  unfetched: string[];
  warnings: string[];
}

const MAX_LISTED = 5;
const MAX_EDGES = 200;
const MAX_LINE_CHARS = 600;

/** A line for each move, with the selector that shows more of it. */
export function present(
  { findings, more }: { findings: readonly Finding[]; more: number },
  edges: readonly Edge[],
  coverage: Coverage,
): Output {
  const { start, end, step } = coverage.range;
  const when = `${describeWindow({ start: start * 1_000, end: end * 1_000 })}, in steps of ${step} s`;
  const verdict = findings.length > 0 ? "These moved, with counters as rates and replicas as one:" : "None moved far.";
  const lines = [`Compared ${countSeries(coverage.compared)} with their past, ${when}. ${verdict}`];
  const series = new Map<Merged, SeriesRecord>();
  for (const { account, series: own } of findings) {
    const line = lines.push(excerpt(`${account}. See ${selectorOf(own[0]?.labels)}`, MAX_LINE_CHARS));
    for (const one of own) if (one === own[0] || !series.has(one)) series.set(one, { ...one, line });
  }

  const known = [...edges, ...[...series.keys()].flatMap(({ labels }) => findEdge(labels) ?? [])];
  const calls = [...new Map(known.map((edge) => [`${edge.caller} → ${edge.callee}`, edge]))].slice(0, MAX_EDGES);
  const problem = describeUnseen(coverage);
  const notes = [
    more > 0 && `[${countSeries(more)} that moved less, or like these, are not shown.]`,
    calls.length > 0 && `Calls, by the service graph: ${calls.map(([call]) => excerpt(call, 200)).join(", ")}`,
    problem && `[${problem}]`,
  ].filter((note) => typeof note === "string");
  return {
    text: [...lines, ...notes].join("\n"),
    records: { series: [...series.values()], edges: calls.map(([, edge]) => edge), problem },
  };
}

const countSeries = (count: number) => `${count.toLocaleString("en-US")} series`;

function selectorOf({ __name__ = "", ...labels }: Merged["labels"] = {}): string {
  // A pod's name has lost its suffix, since replicas are read as one.
  const matchers = Object.entries(labels).map(([key, value]) =>
    key === "pod" ? `pod=~${JSON.stringify(`${value}.*`)}` : `${key}=${JSON.stringify(value)}`,
  );
  return `${__name__}{${matchers.join(",")}}`;
}

function listSome(all: readonly string[]): string {
  const names = unique(all);
  const rest = names.length > MAX_LISTED ? ` and ${names.length - MAX_LISTED} more` : "";
  return excerpt(names.slice(0, MAX_LISTED).join(", "), 200) + rest;
}

function describeUnseen({ compared, leftOut, failure, unfetched, warnings }: Coverage): string | undefined {
  if (compared + leftOut.length === 0) return "Prometheus has no series of that time. Check the time, and the tenant.";
  const size = sumBy(leftOut, (one) => one.size);
  const whose = listSome(leftOut.flatMap(({ names }) => names));
  const cause = failure ?? "They are past the budget. Name the service in the question, or list its calls in services.";
  const parts = [
    leftOut.length > 0 &&
      `${size > 0 ? countSeries(size) : "Some series"} were not compared with their past (${whose}). ${cause}`,
    unfetched.length > 0 && `These may have moved, and have too many series to fetch: ${listSome(unfetched)}.`,
    warnings.length > 0 && `The answer may be partial: ${listSome(warnings)}`,
  ].filter(Boolean);
  return parts.join(" ") || undefined;
}
