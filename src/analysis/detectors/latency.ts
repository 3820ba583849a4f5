import { groupBy, reach, unique } from "../../util/collections.js";
import { type Anomaly, type Cause, Weight } from "../anomaly.js";
import type { SystemModel } from "../model.js";
import { findAsked, findBelowAsked, measureTraffic } from "../series/calls.js";
import { MILLIS } from "../series/measures.js";
import { beganTogether, describeMove, factorOf, isOlder, levelOf, type Move } from "../series/moves.js";

interface Slowdown {
  name: string;
  worst: Move;
  /** Most of its requests are slow, not just the slowest. */
  isTypical: boolean;
  /** It is slow by any standard, and not only a little slower than it was. */
  isSevere: boolean;
  /** The longest delay that any of its series gained. */
  added: number;
  size: number;
}

/**
 * A mild slowdown counts only for what the question names and its dependencies, since among many series some always drift
 * that far.
 */
const FACTOR = { mild: 1.15, notable: 2, severe: 3 };
/** A smaller delay is not noticeable, however many times the usual it is. */
const MIN_ADDED_MS = 5;
/** Each slow component is compared with each other, so only the most slowed are. */
const MAX_COMPARED = 100;
/** A delay below this share of the largest one is jitter. */
const NEGLIGIBLE_SHARE = 0.01;
/** Among more series than this, some will move for a few values by chance, so a move needs `MIN_VALUES` in all. */
const FEW_SERIES = 10;
const MIN_VALUES = 12;
/** Retransmitted segments a second that a quiet node does not reach by chance. */
const RETRANSMITS = 0.5;

/** Entities that became slow. Each blames the callees whose delay accounts for its own, so the deepest is left. */
export function detectLatency(model: SystemModel): Anomaly[] {
  const slow = findSlowdowns(model);
  const trafficOf = measureTraffic(model);
  // Without knowing who calls whom, a chain of callers on one node would look like separate victims.
  const knowsCalls = slow.filter(({ name }) => model.hasEdges(name)).length > slow.length / 2;
  const calls = (caller: Slowdown, callee: Slowdown) => model.calleesOf(caller.name).includes(callee.name);
  const callsEach = (caller: Slowdown, callee: Slowdown) =>
    (trafficOf(callee.name) ?? Number.NaN) / (trafficOf(caller.name) ?? Number.NaN) || 1;
  const awaited = new Map(
    slow.map((caller) => [
      caller,
      slow.filter((callee) =>
        calls(caller, callee)
          ? accountsFor(callee, caller, callsEach(caller, callee))
          : !knowsCalls && seemsAwaitedBy(callee, caller),
      ),
    ]),
  );
  const waitsFor = (caller: Slowdown) => awaited.get(caller) ?? [];
  const deepest = slow.filter((one) => waitsFor(one).length === 0);
  // A caller on a slow link also holds up the few requests that it makes of others.
  const heldUpBy = (callee: Slowdown) =>
    deepest.filter((caller) => !callee.isTypical && caller.isTypical && caller.isSevere && calls(caller, callee));
  const origins = deepest.filter((one) => one.isSevere && heldUpBy(one).length === 0);

  const asked = findAsked(model);
  const toSymptom = reach(
    slow.filter(({ name }) => asked.includes(name)),
    waitsFor,
  );
  const measured = new Set(model.series.flatMap(({ subject, measure }) => (measure === "latency" ? subject : [])));
  const anomalies = slow.flatMap((one): Anomaly | [] => {
    const { name, worst } = one;
    const weight = weigh(one, toSymptom.has(one), model);
    if (!weight) return [];
    // Traces or logs may show the delay of a callee that has no such series.
    const unmeasured = model.calleesOf(name).filter((callee) => !measured.has(callee));
    const isOrigin = deepest.includes(one) && model.calleesOf(name).length > 0 && unmeasured.length === 0;
    const traffic = trafficOf(name);
    return {
      ...describeMove(worst, `became slow${isOrigin ? ", and nothing that it calls accounts for that" : ""}`),
      weight,
      kind: "slow",
      cause:
        (knowsCalls || (isCrowded(model) && one.isTypical)) && origins.includes(one)
          ? findIdleWait(one, model)
          : undefined,
      // Of two that are slow, the one that costs its callers more time in all comes first.
      size: traffic ? addedBy(worst) * traffic : one.size,
      blames: [
        ...[...waitsFor(one), ...heldUpBy(one)].map((other) => other.name),
        ...unmeasured,
        ...model.nodesOf(name),
      ],
      nextStep: `Look at a slow trace through ${name}, and at its CPU, its network and its data store.`,
    };
  });
  return [...anomalies, ...findSharedHosts(origins, knowsCalls, model)];
}

function weigh({ worst, isSevere }: Slowdown, reachesSymptom: boolean, { window }: SystemModel): number | undefined {
  if (reachesSymptom) return Weight.possible + 0.12;
  if (isOlder(worst, window)) return isSevere ? Weight.possible - 0.05 : undefined;
  return factorOf(worst) >= FACTOR.notable ? Weight.possible + 0.1 : undefined;
}

const isCrowded = ({ series }: SystemModel) =>
  series.filter(({ measure }) => measure === "latency").length > FEW_SERIES;

/** In milliseconds, or in the series' own unit where that is unknown. */
const addedBy = ({ before, after, unit }: Move) => (after - before) * ((unit && MILLIS[unit]) ?? 1);

function accountsFor(callee: Slowdown, caller: Slowdown, callsEach: number): boolean {
  if (!beganTogether(callee.worst, caller.worst)) return false;
  if (!callee.isSevere || !caller.isSevere) return addedBy(callee.worst) * callsEach >= addedBy(caller.worst) * 0.2;
  // A request may make many calls, so a small delay can add up. But a callee that is slow only in its tail cannot slow most
  // requests by much more.
  return callee.added >= caller.added * (caller.isTypical && !callee.isTypical ? 0.25 : 0.03);
}

/**
 * Guesses, with no known calls, that `other` waits for `one`: a caller gains at least as much delay as its callee, but
 * relatively less.
 */
function seemsAwaitedBy(one: Slowdown, other: Slowdown): boolean {
  if (!one.isTypical || one.added < other.added * 0.1) return false;
  return other.isTypical ? one.added < other.added * 0.8 && one.size >= other.size / 2 : one.size >= other.size;
}

function findSlowdowns(model: SystemModel): Slowdown[] {
  const below = findBelowAsked(model);
  // A CSV often gives no unit. Where latencies reach the dozens, they are not in seconds.
  const isInMillis = model.series.some(
    ({ measure, unit, samples }) => measure === "latency" && !unit && (samples().values[0] ?? 0) > 20,
  );
  const minValues = isCrowded(model) ? MIN_VALUES : 0;
  const slow = model.moves.filter(
    (move) =>
      move.measure === "latency" &&
      move.history + move.length >= minValues &&
      factorOf(move) >= (below.has(move.subject) ? FACTOR.mild : FACTOR.severe) &&
      (addedBy(move) >= MIN_ADDED_MS || !(move.unit || isInMillis)),
  );
  const longest = (moves: readonly Move[]) => moves.reduce((most, move) => Math.max(most, addedBy(move)), 0);
  const least = longest(slow) * NEGLIGIBLE_SHARE;
  const notable = slow.filter((move) => addedBy(move) >= least || below.has(move.subject));
  // The slowest tenth of requests is ten times as easy to move as the median.
  const sizeOf = (move: Move) => factorOf(move) / (move.isTypical ? 1 : 10);
  const slowdowns = [...groupBy(notable, (move) => move.subject)].map(([name, all]): Slowdown => {
    const severe = all.filter((move) => factorOf(move) >= FACTOR.severe);
    const own = severe.length > 0 ? severe : all;
    const worst = own.reduce((a, b) => (sizeOf(b) > sizeOf(a) ? b : a));
    const isTypical = own.some((move) => move.isTypical);
    return { name, worst, isTypical, isSevere: severe.length > 0, added: longest(own), size: sizeOf(worst) };
  });
  return slowdowns.sort((a, b) => b.size - a.size).slice(0, MAX_COMPARED);
}

/** Time that goes neither to its callees nor to more work of its own is most likely spent on the wire. */
function findIdleWait({ name }: Slowdown, { series, moves }: SystemModel): Cause | undefined {
  const isMeasured = series.some(({ subject, measure }) => subject === name && measure === "cpu");
  const isBusy = moves.some(
    (move) =>
      move.subject === name &&
      ["cpu", "memory", "connections", "queue"].includes(move.measure) &&
      factorOf(move) >= FACTOR.notable,
  );
  if (!isMeasured || isBusy) return undefined;
  return {
    kind: "network",
    detail: "neither a callee nor its CPU accounts for the delay, which points to its network",
  };
}

function findSharedHosts(deepest: Slowdown[], knowsCalls: boolean, model: SystemModel): Anomaly[] {
  const longest = deepest.reduce((most, one) => Math.max(most, one.added), 0);
  // A slow link delays everything behind it by a similar amount, so far smaller delays have another cause.
  const origins = deepest.filter((one) => one.added >= longest / 10);
  const placed = origins.flatMap((one) => {
    const [node, ...others] = model.nodesOf(one.name);
    return node && others.length === 0 ? { node, ...one } : [];
  });
  const byNode = groupBy(placed, (one) => one.node);
  const lossy = model.moves.filter(
    (move) =>
      move.measure === "retransmits" &&
      factorOf(move) >= 3 &&
      (!move.series || move.after - move.before >= RETRANSMITS),
  );
  const isThrottled = ({ name }: Slowdown) =>
    model.moves.some((move) => move.subject === name && move.measure === "throttling" && levelOf(move) >= 0.5);

  return unique([...byNode.keys(), ...lossy.map((move) => move.subject)]).flatMap((name): Anomaly | [] => {
    const here = byNode.get(name) ?? [];
    const loss = lossy.findLast((move) => move.subject === name);
    const share = here.length / (origins.length || 1);
    const isShared = knowsCalls && here.filter((one) => !isThrottled(one)).length >= 2 && share >= 2 / 3;
    if (!isShared && !loss) return [];
    const names = here.map((one) => one.name).join(", ");
    const isAffected = model.moves.some(
      (move) => ["latency", "success", "errors"].includes(move.measure) && model.nodesOf(move.subject).includes(name),
    );
    const isSure = isShared || share >= 0.5 || (loss && !loss.series && isAffected);
    const isIdle = here.some((one) => findIdleWait(one, model));
    const detail = loss ? "it loses packets" : "what runs on it waits without using more CPU";
    return {
      name,
      weight: isSure ? Weight.likely + 0.02 : origins.length === 0 && isAffected ? Weight.possible + 0.1 : Weight.weak,
      kind: loss ? "packet loss" : "slow components share a node",
      why: loss
        ? `${name} has trouble with its network (${loss.account})${names && `, and what is slow runs there: ${names}`}.`
        : `${name} runs components that became slow together and do not wait for each other: ${names}.`,
      cause: loss || isIdle ? { kind: "network", detail } : undefined,
      onset: loss?.onset ?? here[0]?.worst.onset,
      evidence: [...(loss ? [loss.quote] : []), ...here.map((one) => one.worst.quote)],
      size: here.length + (loss ? loss.after / (loss.after + 1) : 0),
      nextStep: `Check delay and loss to ${name} (ping, tc qdisc show), and its load.`,
    };
  });
}
