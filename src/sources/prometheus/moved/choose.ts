import { openDocument } from "../../../analysis/document.js";
import type { Window } from "../../../analysis/readers/index.js";
import { factorOf, findMove, isNearLimit, type Move } from "../../../analysis/series/moves.js";
import { readSeriesRecords } from "../../../analysis/series/records.js";
import { groupBy, unique } from "../../../util/collections.js";
import type { Merged } from "./merge.js";
import { familyOf } from "./names.js";

/** Something that moved, and the series that show it. The first of them is the one that moved. */
export interface Finding {
  account: string;
  series: Merged[];
}

const MAX_MOVES = { all: 40, ofMetric: 3 };
/** Among thousands of series some always move for a few values by chance, and a move that is over may be one of those. */
const MIN_LENGTH = { lasting: 3, over: 8 };
/** A rare event that comes a few times in a row makes no rate. */
const MIN_EVENTS = 10;
const MIN_FACTOR = { latency: 1.5, named: 2, unnamed: 5 };

/** Picks the series that moved, as the analysis itself finds moves. `more` counts those past the limits. */
export function chooseMoved(all: readonly Merged[], window: Window): { findings: Finding[]; more: number } {
  const bySubject = groupBy(all, ({ subject }) => subject);
  const nameOf = ({ labels }: Merged) => labels.__name__ ?? "";
  const records = all.map((one, at) => ({ ...one, line: at + 1 }));
  const document = openDocument({ evidenceId: "", name: "prometheus", text: "" });
  const { series = [], changes = [] } = readSeriesRecords(document, records, window);

  /** Adds the rest of the series' family, and its busiest sibling, which tells an idle route from a service that stopped. */
  function withRelated(moved: Merged): Merged[] {
    const own = bySubject.get(moved.subject) ?? [];
    const family = familyOf(nameOf(moved), new Set(own.map(nameOf)));
    const partOf = ({ labels }: Merged) => JSON.stringify({ ...labels, __name__: "" });
    const siblings = own.filter((one) => one.isCounter && one !== moved && nameOf(one) === nameOf(moved));
    const lately = ({ points }: Merged) => (points.at(-1)?.[1] ?? 0) - (points.at(-2)?.[1] ?? 0);
    const parts = [moved, ...siblings.sort((a, b) => lately(b) - lately(a)).slice(0, 1)].map(partOf);
    return unique([moved, ...own.filter((one) => family.includes(nameOf(one)) && parts.includes(partOf(one)))]);
  }

  const versions = changes.flatMap(({ entity = "", evidence: [quote] }) => {
    const builds = (bySubject.get(entity) ?? []).filter((one) => nameOf(one).endsWith("build_info"));
    return quote ? { account: quote.text, series: builds } : [];
  });
  const moves = series.flatMap((one) => findMove(one, window) ?? []).filter(isNotable);
  moves.sort((a, b) => Number(isNamed(b)) - Number(isNamed(a)) || distanceOf(b) - distanceOf(a));
  const alike = [...groupBy(moves, ({ subject, series }) => `${subject} ${series?.metric}`).values()];
  // Each metric gets one place before any gets a second.
  const fairly = Array.from({ length: MAX_MOVES.ofMetric }, (_, at) => alike.flatMap((own) => own[at] ?? [])).flat();
  const chosen = fairly.slice(0, MAX_MOVES.all).flatMap(({ account, quote }): Finding | [] => {
    const moved = all[quote.line - 1];
    return moved ? { account, series: withRelated(moved) } : [];
  });
  return { findings: [...chosen, ...versions.slice(0, MAX_MOVES.all)], more: moves.length - chosen.length };
}

/** Whether its name or its shape says that the move is for the worse. */
const isNamed = ({ measure, shape }: Move) => shape === "stop" || !["other", "traffic"].includes(measure);

function distanceOf({ before, after }: Move): number {
  const [low = 0, high = 0] = [Math.abs(before), Math.abs(after)].sort((a, b) => a - b);
  return factorOf({ before: low, after: high });
}

function isNotable(move: Move): boolean {
  const { measure, series, before, after, history, length, step } = move;
  const isOver = history + length < (series?.samples().values.length ?? 0);
  if (length < (isOver ? MIN_LENGTH.over : MIN_LENGTH.lasting)) return false;
  const countsEvents = series?.isCounter && !series.metric.includes("seconds");
  if (countsEvents && (Math.abs(after - before) * length * step) / 1_000 < MIN_EVENTS) return false;
  if (measure === "up" || measure === "success" || isNearLimit(move)) return true;
  return distanceOf(move) >= MIN_FACTOR[measure === "latency" ? "latency" : isNamed(move) ? "named" : "unnamed"];
}
