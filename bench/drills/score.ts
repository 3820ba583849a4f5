import type { Report } from "../../src/diagnosis.js";
import type { Cast } from "./cast.js";
import type { Drill } from "./faults.js";

/** Of every seven faults, so many must be found. The drills with no fault must all pass. */
const MARK = 6 / 7;

/** The first suspect must bear exactly the name. A volume's is the last step of its path. */
export function passes({ broken, blindSpot }: Drill, { names }: Pick<Cast, "names">, report: Report): boolean {
  const named = report.suspects[0]?.name.toLowerCase().split("/").at(-1);
  if (broken) return named === names[broken];
  if (blindSpot) {
    const blamesNoOther = report.suspects.every(({ name }) => blindSpot.test(name));
    return blamesNoOther && report.blindSpots.some(({ source }) => blindSpot.test(source));
  }
  return report.status === "clear";
}

export function tally(results: readonly { drill: Drill; passed: boolean }[]) {
  const count = (hasFault: boolean) => {
    const some = results.filter(({ drill }) => Boolean(drill.broken) === hasFault);
    return { passed: some.filter(({ passed }) => passed).length, of: some.length };
  };
  const [faults, others] = [count(true), count(false)];
  return { faults, others, meetsMark: faults.passed >= faults.of * MARK - 1e-9 && others.passed === others.of };
}

/** Who ranked the suspects. When a model gives none that can be used, the report falls back on the checks'. */
export function authorOf({ basis, suspects }: Report): Report["basis"] {
  return suspects[0]?.why.startsWith("From the checks") ? "checks" : basis;
}
