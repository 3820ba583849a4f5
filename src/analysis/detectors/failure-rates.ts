import { firstOfEach } from "../../util/collections.js";
import { type Anomaly, Weight } from "../anomaly.js";
import type { SystemModel } from "../model.js";
import { findBelowAsked, measureTraffic } from "../series/calls.js";
import { describeMove, factorOf, isOlder, type Move } from "../series/moves.js";

/** The share of requests that must newly fail. `mild` counts only for what the question names, and its dependencies. */
const SHARE = { mild: 0.002, severe: 0.05 };
/** A question with these words is about failures, so they count for more than delay. */
const FAILING = /fail|error|\b5(?:\d\d|xx)\b|unavailable/i;

/** Entities whose series show that they stopped answering, or that more of their requests fail. */
export function detectFailureRates(model: SystemModel): Anomaly[] {
  const below = findBelowAsked(model);
  const trafficOf = measureTraffic(model);
  const isAsked = (name: string) => below.has(name) && FAILING.test(model.question);
  const logErrors = new Set(model.complaints.flatMap(({ isLive, component }) => (isLive ? component : [])));
  // Errors in a callee's log are failures too, so the question must not lift its caller out of their reach.
  const isStressed = (name: string) =>
    isAsked(name) && model.hasEdges(name) && !model.calleesOf(name).some((callee) => logErrors.has(callee));
  const failing = model.moves
    .filter((move) => isSevere(move) || (isAsked(move.subject) && isMild(move)))
    .sort((a, b) => addedBy(b) - addedBy(a));
  const worst = firstOfEach(failing, ({ subject }) => subject);
  const down = model.moves.filter(({ measure, after }) => measure === "up" && after === 0);
  return [
    ...down.map((move) => ({
      ...describeMove(move, "stopped answering"),
      weight: Weight.certain,
      kind: "up",
      blames: model.nodesOf(move.subject),
      nextStep: `Check that ${move.subject} runs, and read the end of its log.`,
    })),
    ...worst.map((move) => {
      const { subject: name } = move;
      return {
        ...describeMove(move, "fails more requests"),
        weight: Weight.possible + (isOlder(move, model.window) ? -0.05 : isStressed(name) ? 0.15 : 0),
        kind: "failing requests",
        size: addedBy(move) * (trafficOf(name) ?? 1),
        blames: [...model.calleesOf(name), ...model.nodesOf(name)],
        nextStep: `Read the errors in the log of ${name}.`,
      };
    }),
  ];
}

/** How much the failures grew: as a share of all requests if the series is one, and otherwise in its own unit. */
const addedBy = ({ before, after, limit = 1, measure }: Move) =>
  (measure === "success" ? before - after : after - before) / limit;

function isSevere(move: Move): boolean {
  if (move.measure === "success") return addedBy(move) >= SHARE.severe;
  return move.measure === "errors" && factorOf(move) >= 5 && addedBy(move) >= 0.01;
}

function isMild(move: Move): boolean {
  return (
    (move.measure === "success" || (move.measure === "errors" && factorOf(move) >= 2)) && addedBy(move) >= SHARE.mild
  );
}
