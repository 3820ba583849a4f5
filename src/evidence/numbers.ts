/** The value at `share` of the way through the sorted `values`, or NaN if there are none. `toRank` picks between two neighbours. */
export function quantile(values: ArrayLike<number>, share: number, toRank = Math.round): number {
  return new Float64Array(values).sort()[toRank(share * (values.length - 1))] ?? Number.NaN;
}

/** An even number of values gives the upper middle one, so the result is always one of the values. */
export const median = (values: ArrayLike<number>): number => quantile(values, 0.5);

export function mean(values: ArrayLike<number> & Iterable<number>): number {
  let sum = 0;
  for (const value of values) sum += value;
  return sum / values.length;
}

/** Rounds to significant digits. Three are all that a reader compares. */
export const round = (value: number, digits = 3): number => Number(value.toPrecision(digits));

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** `bytes` in the largest binary unit that leaves at least 1. */
export function scaleBytes(bytes: number): { value: number; unit: string } {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length - 1);
  return { value: bytes / 1_024 ** power, unit: BYTE_UNITS[power] ?? "B" };
}
