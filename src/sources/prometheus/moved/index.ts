import pLimit from "p-limit";
import type { Window } from "../../../analysis/readers/index.js";
import { UNIT_MS } from "../../../evidence/clock.js";
import { sumBy } from "../../../util/collections.js";
import { classifyError, messageOf } from "../../../util/errors.js";
import type { Backend } from "../../shared/backend.js";
import type { TimeRange } from "../../shared/times.js";
import type { Output } from "../../source.js";
import { BUDGET, type Queries, type Range, withinBudget } from "./budget.js";
import { chooseMoved } from "./choose.js";
import { fetchSeries, takeWithin } from "./fetch.js";
import { type Fetched, mergeReplicas } from "./merge.js";
import { narrow } from "./narrow.js";
import { findCalls } from "./neighbours.js";
import { type Coverage, present } from "./present.js";
import { type Plan, planScopes, type Scope } from "./scopes.js";
import { type Candidate, SCORE, screen } from "./screen.js";
import { findTiming } from "./timing.js";

/** How long before `since` the usual level of a series is read. */
const BASELINE_MS = 30 * UNIT_MS.m;
/** The length of a search with no `since`. Each series is then searched for the point at which it changed. */
const DEFAULT_MS = UNIT_MS.h;
/** How many metrics of a scope are narrowed when they are too large to fetch whole. Each costs two more queries. */
const MAX_NARROWED = 2;
/** The part of the budget that is kept for the last query. */
const FOR_CALLS = { queries: 1, ms: 1_000 };

interface Search {
  /** Names of services, jobs, hosts or namespaces, or a sentence that holds some. */
  about: string;
  since: number | undefined;
  until: number;
}

/** Finds the series that left their usual level. The server names the metrics that may have, and only those are fetched. */
export async function findMoved(
  prometheus: Backend,
  { about, since, until }: Search,
  signal: AbortSignal,
): Promise<Output> {
  const queries = withinBudget(
    prometheus,
    { queries: BUDGET.queries - FOR_CALLS.queries, ms: BUDGET.ms - FOR_CALLS.ms },
    signal,
  );
  const span: TimeRange = { start: since === undefined ? until - DEFAULT_MS : since - BASELINE_MS, end: until };
  const timing = await findTiming(queries, span);
  const words = about.match(/[\p{L}\d][\p{L}\d_.:/-]*[\p{L}\d]/gu) ?? [];
  const plan = await planScopes(queries, words, timing.range);
  const { fetched, ...coverage } = await compare(queries, plan, timing.range);
  const window: Window = { ...(since !== undefined && { since }), until };
  const moved = chooseMoved(mergeReplicas(fetched, timing), window);
  // What moved need not be near anything that was named, and only its calls tell a cause from those that wait for it.
  const subjects = moved.findings.flatMap(({ series }) => series[0]?.subject ?? []);
  const calls = await findCalls(withinBudget(prometheus, FOR_CALLS, signal), subjects, timing.range.end).catch(
    (error) => {
      if (classifyError(error) === "unexpected") throw error;
      queries.warnings.add(`The service graph was not read. ${messageOf(error)}`);
      return [];
    },
  );
  return present(moved, [...plan.edges, ...calls], {
    ...coverage,
    range: timing.range,
    warnings: [...queries.warnings],
  });
}

/** A scope that fails or comes too late is left out, and the others still count. */
async function compare(queries: Queries, { scopes, leftOut }: Plan, range: Range) {
  const fetched: Fetched[] = [];
  const coverage: Omit<Coverage, "range" | "warnings"> = { compared: 0, leftOut: [...leftOut], unfetched: [] };
  let room: number = BUDGET.fetched;

  async function search({ matchers, size }: Scope) {
    const { candidates, hasPast } = await screen(queries, matchers, range);
    async function load(matchers: string, some: readonly Candidate[], size: number) {
      room -= size;
      for (const one of await fetchSeries(queries, matchers, some, range))
        fetched.push({ ...one, watchedSince: hasPast ? range.start : undefined });
    }
    const taken = takeWithin(candidates, matchers, room);
    await load(
      matchers,
      taken,
      sumBy(taken, (one) => one.size),
    );

    const missed = candidates.filter((one) => !taken.includes(one) && one.score >= SCORE.unknown);
    for (const [index, one] of missed.entries()) {
      const limits = { matchers, time: range.end, room: Math.min(room, BUDGET.fetchedPerQuery) };
      const part = index < MAX_NARROWED ? await narrow(queries, one, limits) : undefined;
      // Another scope may have taken the room meanwhile.
      const fits = part !== undefined && part.size <= room;
      if (fits) await load(part.matchers, [one], part.size);
      if (!fits || !part.isWhole) coverage.unfetched.push(...one.names.slice(0, 1));
    }
    coverage.compared += size;
  }

  await pLimit(BUDGET.parallel).map(scopes, (scope) =>
    search(scope).catch((error) => {
      if (classifyError(error) === "unexpected") throw error;
      coverage.leftOut.push(scope);
      coverage.failure ??= messageOf(error);
    }),
  );
  return { fetched, ...coverage };
}
