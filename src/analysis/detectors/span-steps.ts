import { median } from "../../evidence/numbers.js";
import { groupBy, unique } from "../../util/collections.js";
import { type Anomaly, Weight } from "../anomaly.js";
import type { SystemModel } from "../model.js";
import { type LinkedSpan, ownerOf } from "../spans/link.js";
import { byOperation, findRise, type Rise, SURE, testOf } from "../spans/rise.js";
import { findLoggedSteps, type Step, workOf } from "../spans/steps.js";
import { awaiting } from "../spans/waiting.js";
import { citeRise, clip, clock, onReplica, onsetOf } from "../spans/words.js";

/** Only the commonest steps and paths of an operation are followed, since each is tried with each other. */
const MAX_STEPS = 24;
const MAX_PATHS = 8;
/** Fewer runs than this do not make a kind of request. */
const MIN_KIND = 10;
/** Exporters send in batches, so the last traces of a capture may lack spans. */
const BATCH_MILLIS = 5_000;

/**
 * The share of runs that lacked a step before, at most, and that lack it now, at least, with the multiple of `SURE` that it takes.
 * The less regular a step was, and the more often it still occurs, the more runs it takes to believe in a change.
 */
const BELIEVABLE = [
  { was: 0.2, is: 1, sure: 0.7 },
  { was: 0.2, is: 0.8, sure: 1 },
  { was: 0.5, is: 1, sure: 1.25 },
  { was: 0, is: 0.5, sure: 1.25 },
  { was: 0, is: 0.25, sure: 2 },
  { was: 0.2, is: 0.7, sure: 2 },
  { was: 1, is: 0.99, sure: 2 },
];

/** A usual step that an operation now leaves out. */
interface Omission extends Rise {
  service: string;
  operation: string;
  step: Step;
  /** The runs that lack it do something new in its place, and so may have only taken another branch. */
  isReplaced: boolean;
}

type Steps = ReadonlyMap<LinkedSpan, Step[]>;

/** Finds operations whose usual steps no longer all occur: work that ends early, often with no error. */
export function detectSpanSteps(model: SystemModel): Anomaly[] {
  if (model.spans.length === 0) return [];
  const logged = findLoggedSteps(model.spans, model.logs, model.resolve);
  const isInLog = logCoverage(logged);
  const end = model.spans.at(-1)?.start ?? 0;
  // Failed runs are left to `detectSpanErrors`.
  const whole = model.spans.filter(
    ({ callee, error, start, millis }) => !callee && error === undefined && start + millis < end - BATCH_MILLIS,
  );
  const omissions = byOperation(whole).flatMap((runs) => {
    if (!runs.some((run) => run.children.length > 0 || logged.has(run))) return [];
    const steps = new Map(runs.map((run) => [run, workOf(run, logged.get(run))]));
    return findOmissions(runs, steps, isInLog, model);
  });
  const byService = groupBy(
    omissions.sort((a, b) => weightOf(b) - weightOf(a) || b.surprise - a.surprise),
    ({ service }) => service,
  );
  const troubled = unique([
    ...omissions.flatMap(({ hits }) => hits),
    ...model.spans.filter((span) => span.error !== undefined || logged.get(span)?.some(({ isTrouble }) => isTrouble)),
  ]);
  return [...byService.values()].flatMap(([worst]) => (worst ? describe(worst, troubled, model) : []));
}

/** Returns a test of whether the log of a span's replica covers that span. Only then can a log statement count as missing. */
function logCoverage(logged: ReadonlyMap<LinkedSpan, Step[]>): (span: LinkedSpan) => boolean {
  const writerOf = ({ instance, service }: LinkedSpan) => `${service} ${instance}`;
  const covered = new Map<string, { from: number; to: number }>();
  for (const span of logged.keys()) {
    const { from, to } = covered.get(writerOf(span)) ?? { from: Infinity, to: -Infinity };
    covered.set(writerOf(span), { from: Math.min(from, span.start), to: Math.max(to, span.start) });
  }
  return (span) => {
    const { from = Infinity, to = -Infinity } = covered.get(writerOf(span)) ?? {};
    return span.start >= from && span.start <= to;
  };
}

/** Finds the omissions among the runs of one operation. */
function findOmissions(
  runs: LinkedSpan[],
  steps: Steps,
  isInLog: (span: LinkedSpan) => boolean,
  model: SystemModel,
): Omission[] {
  const stepsOf = (run: LinkedSpan) => steps.get(run) ?? [];
  const has = (run: LinkedSpan, step: Step) => stepsOf(run).some(({ key }) => key === step.key);
  const commonestSteps = (some: readonly LinkedSpan[], least: number) =>
    commonest(some.flatMap(stepsOf), ({ key }) => key, least).slice(0, MAX_STEPS);
  const common = commonestSteps(runs, 2);

  // One operation may serve several kinds of request. A kind is the runs that take some step, or that keep to one path.
  const paths = commonest(
    runs,
    (run) =>
      stepsOf(run)
        .map(({ key }) => key)
        .join("\n"),
    MIN_KIND,
  ).slice(0, MAX_PATHS);
  const kinds = [
    ...common.map((step) => runs.filter((run) => has(run, step))),
    ...paths.map((path) => runs.filter((run) => stepsOf(run).every((step) => has(path, step)))),
  ].filter(({ length }) => length >= MIN_KIND && length < runs.length);

  return common.flatMap((step) => {
    const taking = new Set(runs.filter((run) => has(run, step)));
    const findAmong = (some: readonly LinkedSpan[], least: number) => {
      const seen = step.logged ? some.filter(isInLog) : some;
      const lacks = (run: LinkedSpan) => !taking.has(run);
      if (seen.every(lacks) || !seen.some(lacks)) return undefined;
      const accepts = (rise: Rise) => rise.surprise >= least && isOmitted(rise) && !isOtherMix(rise, model.spans);
      return findRise(seen, model.window, testOf(lacks, accepts));
    };
    const rise =
      findAmong(runs, 0) ??
      kinds.flatMap((kind) => findAmong(kind, 2 * SURE) ?? []).sort((a, b) => b.surprise - a.surprise)[0];
    const run = rise?.hits[0];
    if (!rise || !run) return [];

    const { before, hits } = rise;
    const added = commonestSteps(hits, 0.8 * hits.length).filter((one) => !before.some((run) => has(run, one)));
    if (added.some((one) => isReworded(step, one))) return [];
    const lengthOf = (some: LinkedSpan[]) => median(some.map((run) => stepsOf(run).length));
    const isReplaced = added.length > 0 && lengthOf(hits) >= lengthOf(before);
    return { ...rise, service: run.service, operation: run.operation, step, isReplaced };
  });
}

/** One item of each key that occurs `least` times or more, the commonest first. */
function commonest<Item>(items: readonly Item[], keyOf: (item: Item) => string, least: number): Item[] {
  const groups = [...groupBy(items, keyOf).values()].filter(({ length }) => length >= least);
  return groups.sort((a, b) => b.length - a.length).flatMap((group) => group.slice(0, 1));
}

function isOmitted({ before, after, hits, hitsBefore, surprise, isBrief }: Rise): boolean {
  const [was, is] = [hitsBefore / before.length, hits.length / after.length];
  return !isBrief && BELIEVABLE.some((least) => was <= least.was && is >= least.is && surprise >= least.sure * SURE);
}

/** The runs that took the step have stopped coming, and no shorter ones have come in their place. */
function isOtherMix({ before, after, hits, hitsBefore }: Rise, spans: readonly LinkedSpan[]): boolean {
  if (hitsBefore < 5) return false;
  const requestsDuring = (runs: readonly LinkedSpan[]) => {
    const [from = 0, to = 0] = [runs[0]?.start, runs.at(-1)?.start];
    return spans.filter(({ parent, start }) => !parent && start >= from && start <= to).length || 1;
  };
  const [then, now] = [requestsDuring(before), requestsDuring(after)];
  const lost = (before.length - hitsBefore) / then - (after.length - hits.length) / now;
  return hits.length / now - hitsBefore / then < lost / 2;
}

/** Whether `added` is `old` under a new name, as when a release rewords a log statement or renames an operation. */
function isReworded(old: Step, added: Step): boolean {
  const wordsOf = ({ key, logged }: Step) => unique((logged?.message ?? key).toLowerCase().match(/\p{L}+/gu) ?? []);
  const [was, is] = [wordsOf(old), wordsOf(added)];
  return was.filter((word) => is.includes(word)).length >= 0.8 * Math.max(was.length, is.length);
}

/** A step that never occurs any more counts most. One that is only rarer may follow from other requests or data. */
function weightOf({ hits, after, surprise, isReplaced }: Omission): number {
  const weight = Weight.weak + 0.3 * (hits.length / after.length) ** 2 + 0.2 * Math.min(surprise / (1.5 * SURE), 1);
  return isReplaced ? Math.min(weight, Weight.possible) : weight;
}

function describe(omission: Omission, troubled: readonly LinkedSpan[], model: SystemModel): Anomaly {
  const { service, step, before, after, hits, hitsBefore } = omission;
  const [name, operation] = [model.resolve(service), clip(omission.operation)];
  const action = step.logged ? `log "${step.logged.message}"` : `call ${clip(step.key)}`;
  const [was, is] = [
    `${before.length - hitsBefore} of ${before.length}`,
    `${after.length - hits.length} of ${after.length}`,
  ];
  const cut = new Set(hits);
  // The run may have ended early because a callee failed, or itself ended early.
  const beneath = troubled.filter((span) => span.service !== service && awaiting(span).some((above) => cut.has(above)));
  const blames = [...groupBy(beneath, ownerOf)].flatMap(([other, spans]) =>
    new Set(spans.map(({ traceId }) => traceId)).size >= hits.length / 2 ? other : [],
  );
  return {
    name,
    weight: weightOf(omission),
    kind: "ends early",
    why: `${name} has left work undone in ${operation}${onReplica(omission)} since ${clock(onsetOf(omission))}: ${is} runs ${action}, against ${was} before.`,
    cause: { kind: "code", detail: `${operation} ends before it would ${action}` },
    onset: onsetOf(omission),
    size: omission.surprise,
    evidence: [
      ...citeRise(omission, `runs of ${operation} in ${service} that ${action}: ${was} → ${is}`),
      ...(step.logged ? [step.logged.document.cite(step.logged.line)] : []),
    ],
    blames,
  };
}
