import { z } from "zod";
import { within } from "../../../util/deadline.js";
import { TransientError } from "../../../util/errors.js";
import type { Backend } from "../../shared/backend.js";
import { Labels, Warnings } from "../../shared/metrics.js";

/** What one search for moved series may cost the server, however large that is. The manual states these numbers. */
export const BUDGET = {
  queries: 60,
  /** The queries that run at once. */
  parallel: 2,
  ms: 10_000,
  /** The series that the server compares with their past. */
  compared: 50_000,
  /** The series that one query should select. Only a single larger target can exceed it. */
  perQuery: 10_000,
  /** The series whose values are fetched, in all and for one selector. */
  fetched: 6_000,
  fetchedPerQuery: 2_000,
} as const;

const Point = z.tuple([z.number(), z.string()]);
const Reply = z.object({
  data: z.object({
    result: z.array(z.object({ metric: Labels, value: Point.optional(), values: z.array(Point).optional() })),
  }),
  warnings: Warnings,
});

export type Point = [seconds: number, value: number];

/** In seconds, as the API takes them. */
export interface Range {
  start: number;
  end: number;
  step: number;
}

export interface Queries {
  /** A native histogram has no value. */
  instant(query: string, time: number): Promise<{ labels: Labels; value: number | undefined }[]>;
  range(query: string, range: Range): Promise<{ labels: Labels; points: Point[] }[]>;
  /** Any other read of the API, which counts as a query too. */
  get<Shape>(path: string, parameters: Record<string, string | number>, shape: z.ZodType<Shape>): Promise<Shape>;
  /** The server's warnings, such as Thanos's that a store did not answer. */
  warnings: Set<string>;
}

/** Once the queries or the time are spent, each further query throws and is not sent. */
export function withinBudget(
  prometheus: Backend,
  budget: { queries: number; ms: number },
  signal: AbortSignal,
): Queries {
  const endsAt = Date.now() + budget.ms;
  const warnings = new Set<string>();
  let count = 0;

  const get: Queries["get"] = async (path, parameters, shape) => {
    const timeoutMs = endsAt - Date.now();
    const timeoutError = () => new TransientError(`Prometheus did not finish in ${budget.ms / 1000} s.`);
    if (timeoutMs <= 0) throw timeoutError();
    if (++count > budget.queries) throw new TransientError("The queries of one search are spent.");
    // The server gets the deadline too, so that it does not work on for nobody.
    const bounded = { ...parameters, timeout: timeoutMs / 1000 };
    return within({ timeoutMs, timeoutError, signal }, (own) => prometheus.get(path, bounded, shape, own));
  };

  async function run(path: string, parameters: Record<string, string | number>) {
    const reply = await get(path, parameters, Reply);
    // A remark on the query, as that a gauge was tried as a counter, does not make the answer partial.
    for (const warning of reply.warnings) if (!warning.startsWith("PromQL ")) warnings.add(warning);
    return reply.data.result;
  }

  return {
    get,
    warnings,
    async instant(query, time) {
      const result = await run("api/v1/query", { query, time });
      return result.map(({ metric, value }) => ({ labels: metric, value: value && Number(value[1]) }));
    },
    async range(query, range) {
      const result = await run("api/v1/query_range", { query, ...range });
      return result.map(({ metric, values = [] }) => ({
        labels: metric,
        points: values.map(([time, text]): Point => [time, Number(text)]).filter(([, value]) => Number.isFinite(value)),
      }));
    },
  };
}
