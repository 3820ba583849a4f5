import { expect, it } from "vitest";
import { timelineOf } from "../../src/diagnosis/memory/timeline.js";

const report = { changes: [], suspects: [{ name: "api" }] };
const ended = (at, stopReason) => ({ type: "run_ended", at, stopReason, report });

it("tells once of the report of a run that waited for approval", () => {
  const paused = ended(1, "awaiting_approval");
  expect(timelineOf([paused], report)).toEqual([{ at: 1, text: "The report named api" }]);
  expect(timelineOf([paused, ended(2, "answered")], report)).toEqual([{ at: 2, text: "The report named api" }]);
});
