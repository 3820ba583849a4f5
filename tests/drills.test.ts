import { expect, it } from "vitest";
import { passes, tally } from "../bench/drills/score.js";

const cast = { names: { app: "amber-otter", volume: "keen-vale" } };
const report = (names, more = {}) => ({
  status: "findings",
  suspects: names.map((name) => ({ name })),
  blindSpots: [],
  ...more,
});
const blind = { blindSpots: [{ source: "prometheus_targets()" }] };

it.each([
  [{ broken: "app" }, report(["amber-otter", "keen-vale"]), true],
  [{ broken: "app" }, report(["keen-vale", "amber-otter"]), false],
  [{ broken: "app" }, report(["amber-otter or keen-vale"]), false],
  [{ broken: "app" }, report([]), false],
  [{ broken: "volume" }, report(["/tmp/drill/keen-vale"]), true],
  [{ blindSpot: /prometheus/ }, report([], blind), true],
  [{ blindSpot: /prometheus/ }, report([]), false],
  [{ blindSpot: /prometheus/ }, report(["amber-otter"], blind), false],
  [{}, report([], { status: "clear" }), true],
  [{}, report([], { status: "inconclusive" }), false],
])("scores the drill %j with the report %j as %s", (drill, report, passed) => {
  expect(passes(drill, cast, report)).toBe(passed);
});

it.each([
  [6, true, true],
  [5, true, false],
  [7, false, false],
])("takes %i of 7 faults, and a control that passed: %s, for the mark: %s", (found, passed, meetsMark) => {
  const faults = Array.from({ length: 7 }, (_, at) => ({ drill: { broken: "app" }, passed: at < found }));
  expect(tally([...faults, { drill: {}, passed }]).meetsMark).toBe(meetsMark);
});
