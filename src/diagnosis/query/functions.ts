import type { Database, SqlValue } from "sql.js";

interface Sample {
  values: number[];
  percent: number;
}

/** sql.js has this method, and its types lack it. */
interface Aggregating {
  create_aggregate(
    name: string,
    parts: {
      step(sample: Sample | null, ...args: SqlValue[]): Sample;
      finalize(sample: Sample | null | undefined): number | null;
    },
  ): void;
}

/** Adds what this build of SQLite lacks: REGEXP, `median(x)` and `percentile(x, 0 to 100)`. */
export function addFunctions(database: Database): void {
  database.create_function("regexp", (pattern: string, text: SqlValue) => {
    // JavaScript has no such flag in a pattern, and most other dialects do.
    const regex = new RegExp(pattern.replace(/^\(\?i\)/, ""), pattern.startsWith("(?i)") ? "i" : "");
    return text === null ? null : Number(regex.test(String(text)));
  });
  const aggregating = database as Database & Aggregating;
  aggregating.create_aggregate("median", { step: (sample, value) => add(sample, value, 50), finalize });
  aggregating.create_aggregate("percentile", { step: (sample, value, at) => add(sample, value, Number(at)), finalize });
}

function add(given: Sample | null, value: SqlValue | undefined, percent: number): Sample {
  const sample = given ?? { values: [], percent };
  const number = value === null || value === "" ? Number.NaN : Number(value);
  if (!Number.isNaN(number)) sample.values.push(number);
  return sample;
}

/** Interpolates between the two nearest values, as SQLite's own percentile extension does. */
function finalize(sample: Sample | null | undefined): number | null {
  const { values = [], percent = 0 } = sample ?? {};
  const sorted = Float64Array.from(values).sort();
  const place = ((sorted.length - 1) * percent) / 100;
  const [low, high] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return low === undefined || high === undefined ? null : low + (high - low) * (place % 1);
}
