import { quantile } from "../../evidence/numbers.js";
import { countOf } from "../../evidence/text.js";
import { groupBy, sumBy, unique } from "../../util/collections.js";
import { type Anomaly, Weight } from "../anomaly.js";
import type { SystemModel } from "../model.js";
import { answerTo, type LinkedSpan, ownerOf } from "../spans/link.js";
import { byOperation, findRise, type Rise, SURE, type Test } from "../spans/rise.js";
import { describeWaiting } from "../spans/waiting.js";
import { citeRise, clip, clock, duration, onReplica, onsetOf } from "../spans/words.js";

/** A span is slow if it takes this many times its usual time, and also this many milliseconds more. */
const SLOW = { times: 3, millis: 20 };
/** A delay this far beyond the usual needs only a few spans to be believed. */
const GLARING = { times: 20, millis: 200 };
/** A process that is short of CPU picks up calls late, by up to a scheduler's period. That looks like the network. */
const SCHEDULER_MILLIS = 100;

const ownAt = (spans: readonly LinkedSpan[], share: number) =>
  quantile(
    spans.map(({ ownMillis }) => ownMillis),
    share,
  );

const SLOWER: Test = {
  measure: ({ ownMillis }) => Math.log(ownMillis + SLOW.millis),
  criterion(before) {
    const usual = ownAt(before, 0.5);
    const limit = Math.max(usual * SLOW.times, usual + SLOW.millis, ownAt(before, 0.75) * 2);
    return ({ ownMillis }) => ownMillis > limit;
  },
  accepts({ before, after, hits, surprise, isBrief }) {
    if (isBrief) return false;
    if (surprise >= SURE && hits.length >= 0.4 * after.length) return true;
    const glaring = Math.max(ownAt(before, 0.75) * GLARING.times, GLARING.millis);
    return ownAt(after, 0.25) > glaring || (surprise >= 2 * SURE && ownAt(hits, 0.5) > glaring);
  },
};

/** A rise, with the median own time of the spans before it (`was`) and of its slow spans (`is`). */
interface Delay extends Rise {
  was: number;
  is: number;
}

interface Link {
  caller: string;
  callee: string;
  delay: Delay | undefined;
}

/** Finds where time is newly spent: in a service's own work, or on the way between two services. */
export function detectSpanDelays(model: SystemModel): Anomaly[] {
  const [calls, work] = [model.spans.filter(answerTo), model.spans.filter((span) => !answerTo(span))];
  const slowWork = byOperation(work)
    .flatMap((alike) => [...groupBy(alike, ownerOf).values()])
    .flatMap((alike) => findDelay(alike, model) ?? []);
  const byOwner = groupBy(slowWork, ({ hits: [span] }) => (span ? ownerOf(span) : ""));

  const links = [...groupBy(calls, ({ service }) => service)].flatMap(([caller, own]) =>
    [...groupBy(own, ({ callee = "" }) => callee)].map(
      ([callee, alike]): Link => ({
        caller,
        callee,
        delay: findDelay(alike, model, (call) => answerTo(call)?.instance),
      }),
    ),
  );
  const byPlace = groupBy(
    links.filter(({ delay }) => delay),
    placer(links),
  );
  return [
    ...[...byOwner].flatMap(([service, delays]) => describeWork(service, delays, model)),
    ...[...byPlace].flatMap(([service, slow]) => describeLinks(service, slow, byOwner.has(service), model)),
  ];
}

function findDelay(
  spans: LinkedSpan[],
  { window }: SystemModel,
  instanceOf?: (span: LinkedSpan) => string | undefined,
) {
  const rise = findRise(spans, window, SLOWER, instanceOf);
  return rise && { ...rise, was: ownAt(rise.before, 0.5), is: ownAt(rise.hits, 0.5) };
}

/** A slow link is put down to the end whose other links are slow too, and to the callee if nothing tells them apart. */
function placer(links: readonly Link[]): (link: Link) => string {
  const [from, to] = [groupBy(links, ({ caller }) => caller), groupBy(links, ({ callee }) => callee)];
  const support = (sameSide: readonly Link[] = [], otherSide: readonly Link[] = []) =>
    sumBy(sameSide, ({ delay }) => (delay ? 1 : -0.5)) + otherSide.filter(({ delay }) => delay).length;
  return ({ caller, callee }) => {
    const [ofCaller, ofCallee] = [support(from.get(caller), to.get(caller)), support(to.get(callee), from.get(callee))];
    return ofCaller > Math.max(ofCallee, 1) ? caller : callee;
  };
}

/** From a little under `possible` for 20 ms more to `likely` for two seconds more. */
const weightOf = ({ was, is }: Delay) =>
  Math.min(Weight.possible + 0.125 * Math.log10(Math.max(is - was, SLOW.millis) / 50), Weight.likely);

const byTimeLost = (a: Delay, b: Delay) => (b.is - b.was) * b.hits.length - (a.is - a.was) * a.hits.length;
const changeOf = ({ was, is }: Delay) => `${duration(was)} → ${duration(is)}`;
const shareOf = ({ hits, after }: Delay) => `${hits.length} of ${after.length} traces`;

function describeWork(service: string, delays: Delay[], model: SystemModel): Anomaly[] {
  const [worst] = delays.sort(byTimeLost);
  const span = worst?.hits[0];
  if (!span) return [];
  const name = model.resolve(service);
  const isCalled = span.service !== service;
  const what = isCalled
    ? `to answer ${clip(span.operation)} from ${model.resolve(span.service)}`
    : `of its own in ${clip(span.operation)}${onReplica(worst)}`;
  const quote = (delay: Delay) =>
    citeRise(delay, `own time of ${clip(delay.hits[0]?.operation ?? "")} in ${span.service}: ${changeOf(delay)}`);
  const anomaly: Anomaly = {
    name,
    weight: weightOf(worst),
    kind: "slow",
    why: `${name} has taken ${duration(worst.is)} ${what} since ${clock(onsetOf(worst))}, up from ${duration(worst.was)}, in ${shareOf(worst)}.`,
    onset: onsetOf(worst),
    size: worst.is - worst.was,
    evidence: delays.slice(0, 3).flatMap(quote),
    // The time may go to a call that has no span, or to the way to a callee where the caller's side has none.
    blames: [...model.calleesOf(name), ...model.nodesOf(name), ...(isCalled ? [model.resolve(span.service)] : [])],
  };
  return [anomaly, ...describeWaiting(worst.hits[worst.hits.length >> 1], name, model)];
}

function describeLinks(service: string, links: Link[], isWorkSlow: boolean, model: SystemModel): Anomaly[] {
  const slow = links.flatMap(({ delay, ...ends }) => (delay ? { ...ends, ...delay } : [])).sort(byTimeLost);
  const [worst] = slow;
  if (!worst) return [];
  const name = model.resolve(service);
  const [peer, ...others] = unique(
    slow.map(({ caller, callee }) => model.resolve(caller === service ? callee : caller)),
  );
  const peers = others.length > 0 ? `${peer} (and ${countOf(others.length, "other service")})` : peer;
  // The network delays even the fastest calls, and leaves the work at both ends as it was.
  const isNetwork = !isWorkSlow && slow.some(({ after, was }) => ownAt(after, 0.25) - was > SCHEDULER_MILLIS);
  const replica = worst.callee === service ? onReplica(worst) : "";
  const onset = Math.min(...slow.map(onsetOf));
  const detail = `calls between it and ${peers} spend ${duration(worst.is)} on the way, up from ${duration(worst.was)}`;
  const anomaly: Anomaly = {
    name,
    weight: isNetwork ? Math.max(weightOf(worst), Weight.likely) + 0.05 : weightOf(worst),
    kind: "slow to reach",
    why: `${name} has been slow to reach${replica} since ${clock(onset)}: ${detail}${isNetwork ? ", while its own work is no slower" : ""}.`,
    cause: isNetwork ? { kind: "network", detail } : undefined,
    onset,
    size: worst.is - worst.was,
    evidence: slow
      .slice(0, 3)
      .flatMap((one) =>
        citeRise(one, `time between ${one.caller} and ${one.callee}, in ${shareOf(one)}: ${changeOf(one)}`),
      ),
    blames: model.nodesOf(name),
  };
  return [anomaly, ...describeWaiting(worst.hits[worst.hits.length >> 1], name, model)];
}
