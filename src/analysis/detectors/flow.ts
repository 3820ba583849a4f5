import { groupBy } from "../../util/collections.js";
import { type Anomaly, Weight } from "../anomaly.js";
import type { SystemModel } from "../model.js";
import { beganTogether, describeMove, factorOf, findShared, isNearLimit, isOlder, type Move } from "../series/moves.js";

/** If a series' name does not say that a move is bad, the move must pass all of these limits to count. */
const UNLABELLED = { factor: 5, clarity: 10, history: 5 };
const MIN_BACKLOG = 10;

/** Work that stops, piles up or surges, and any other series that moves far, whatever it is called. */
export function detectFlow(model: SystemModel): Anomaly[] {
  const backlogs = model.moves.filter(isBacklog);
  const stops = findStops(model);
  const shared = findShared(model);
  const others = model.moves.filter((move) => !backlogs.includes(move) && !shared.has(move) && isFar(move));
  return [
    ...stops.flatMap((stop) => describeStop(stop, backlogs, model)),
    ...backlogs.map((move) => ({
      ...describeMove(move, "has a backlog that grows"),
      weight: move.measure === "queue" ? Weight.possible : Weight.possible - 0.1,
      kind: "backlog",
      size: factorOf(move),
      blames: [
        ...stops.flatMap((stop) => (beganTogether(stop, move) ? stop.subject : [])),
        ...model.calleesOf(move.subject),
        ...model.callersOf(move.subject),
      ],
      nextStep: `Check that what takes work from ${move.subject} runs, and keeps up.`,
    })),
    ...others.map((move) => describeOther(move, model)),
  ];
}

/** An unnamed series that has risen from its first value on may be a counter, unless it grew a thousandfold. */
function isBacklog(move: Move): boolean {
  const { measure, shape, before, after, history, series } = move;
  if (factorOf(move) < 5 || after < MIN_BACKLOG) return false;
  if (measure === "queue") return true;
  return (
    measure === "other" &&
    shape === "climb" &&
    !series?.isCounter &&
    (history > 3 || (before > 0 && after >= 1_000 * before))
  );
}

/** The stops after which all of an entity's series of that metric are at zero. One route that falls idle does not count. */
function findStops({ moves, series }: SystemModel): Move[] {
  const keyOf = (one: { subject: string; metric?: string | undefined }) => `${one.subject} ${one.metric}`;
  const siblings = groupBy(series, keyOf);
  const stops = groupBy(
    moves.filter(({ shape }) => shape === "stop"),
    ({ subject, series }) => keyOf({ subject, metric: series?.metric }),
  );
  return [...stops].flatMap(([key, own]) =>
    siblings.get(key)?.every(({ samples }) => !samples().values.at(-1)) ? own.slice(0, 1) : [],
  );
}

function describeStop(stop: Move, backlogs: readonly Move[], model: SystemModel): Anomaly | [] {
  const { subject: name } = stop;
  const backlog = backlogs.find((one) => beganTogether(one, stop));
  if (!backlog && isOlder(stop, model.window)) return [];
  const described = describeMove(stop, `has stopped working${backlog ? ", while work for it piles up" : ""}`);
  const anomaly = { ...described, kind: "stopped", nextStep: `Find what ${name} last started and did not finish.` };
  // With no work waiting for it, it may only be idle.
  if (!backlog) return { ...anomaly, weight: Weight.weak + 0.1, blames: model.couldStarve(name) };
  return {
    ...anomaly,
    weight: Weight.likely,
    cause: { kind: "stalled", detail: `it finishes no work while a backlog grows (${backlog.account})` },
    evidence: [stop.quote, backlog.quote],
    blames: model.calleesOf(name).filter((callee) => callee !== backlog.subject),
  };
}

function isFar(move: Move): boolean {
  const { measure, shape, before, after, clarity, history, series } = move;
  if (!series || shape === "stop" || !["other", "requests", "traffic"].includes(measure)) return false;
  if (measure === "other" && isNearLimit(move) && after >= 1.5 * before && (shape === "climb" || move.limit !== 100))
    return true;
  const factor = after < before ? factorOf({ before: after, after: before }) : factorOf(move);
  // A rare event, or an idle route that is used again, also starts from nothing.
  if (before === 0 && (measure !== "other" || after < 1)) return false;
  return factor >= UNLABELLED.factor && clarity >= UNLABELLED.clarity && history >= UNLABELLED.history;
}

function describeOther(move: Move, model: SystemModel): Anomaly {
  const { subject: name, measure } = move;
  const isFull = measure === "other" && isNearLimit(move);
  const words = isFull
    ? "has come to a limit"
    : measure === "other"
      ? "has left its usual level"
      : "has far more traffic";
  return {
    ...describeMove(move, words),
    weight: isFull ? Weight.possible : measure === "other" ? Weight.weak + 0.1 : Weight.weak,
    kind: measure === "other" ? "shift" : "surge",
    cause:
      measure === "requests" ? { kind: "overload", detail: "it is sent far more requests than before" } : undefined,
    size: factorOf(move),
    blames: [...(measure === "other" ? model.calleesOf(name) : model.callersOf(name)), ...model.nodesOf(name)],
  };
}
