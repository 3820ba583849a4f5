import { groupBy, unique } from "../util/collections.js";
import { type Anomaly, byWeight, Weight } from "./anomaly.js";
import type { Change } from "./changes.js";
import type { SystemModel } from "./model.js";
import { mentionsIn } from "./words.js";

/** An entity with anomalies, and what the ranking made of them. */
export interface Candidate {
  name: string;
  /** Its live anomalies, those that nothing explains first. For a bystander, all of them. */
  anomalies: Anomaly[];
  /** The anomalies of others that it explains, directly or through further entities. */
  effects: Anomaly[];
  /** The entities from this one to the symptom, each of which explains the next. */
  chain: string[];
  /** The change to it that came just before its trouble. */
  change: Change | undefined;
  score: number;
}

export interface Explanation {
  /** Likeliest first. */
  suspects: Candidate[];
  /** Faults that share no path with the symptom. */
  alsoWrong: Candidate[];
  /** Entities whose trouble another explains, or that are as they always were. */
  bystanders: { name: string; anomalies: Anomaly[]; explainedBy: string | undefined }[];
}

/** A cause may weigh this much less than its effect and still explain it: a crash is louder than the wrong address behind it. */
const SLACK = 0.13;
/** What is added to a candidate's weight. Together these can lift it by about one step of `Weight`. */
const BONUS = { change: 0.12, eachDoublingOfEffects: 0.02, beingFirst: 0.01, beingAsked: 0.015, beingAlerted: 0.01 };
/** A change counts if it came this long before an entity's trouble began, or just after, since clocks and onsets are inexact. */
const CHANGE_MS = { before: 30 * 60_000, after: 5_000 };

/** The one ranking. It sets aside what another entity's trouble explains, and orders the rest. */
export function explain(anomalies: readonly Anomaly[], changes: readonly Change[], model: SystemModel): Explanation {
  const byName = groupBy(anomalies.toSorted(byWeight), ({ name }) => name);
  const changeOf = new Map([...byName].map(([name, own]) => [name, changeBefore(own, changes, model)]));
  const strengthOf = ({ name, weight }: Anomaly) =>
    weight > Weight.noise ? weight + BONUS.change * (changeOf.get(name)?.nearness ?? 0) : weight;
  const explainers = findExplainers(byName, strengthOf, model);

  const standing = findStanding(byName, explainers);
  const isAsked = mentionsIn(model.question);
  const isAlerted = (name: string) => byName.get(name)?.some(({ weight }) => weight === Weight.symptom) === true;
  const firstOnset = Math.min(...[...standing.values()].map(onsetOf));
  const explained = groupBy([...explainers.keys()].filter(({ name }) => !standing.has(name)).sort(byWeight), (effect) =>
    explainers.get(effect),
  );

  const candidates = [...standing].map(([name, own]): Candidate => {
    const paths = pathsFrom(name, explained);
    const effects = [...paths.keys()].flatMap((cause) => explained.get(cause) ?? []);
    const isSymptom = (path: string[]) => Number(isAsked(path.at(-1) ?? "") || isAlerted(path.at(-1) ?? ""));
    const [chain = [name]] = [...paths.values()].sort((a, b) => isSymptom(b) - isSymptom(a) || b.length - a.length);
    const score =
      Math.max(...own.map(strengthOf)) +
      BONUS.eachDoublingOfEffects * Math.min(Math.log2(paths.size), 3) +
      (Number.isFinite(firstOnset) && onsetOf(own) === firstOnset ? BONUS.beingFirst : 0) +
      (isAsked(name) ? BONUS.beingAsked : isAlerted(name) ? BONUS.beingAlerted : 0);
    const live = byName.get(name)?.filter(({ weight }) => weight > Weight.noise) ?? [];
    const told = inOrderOfTime(unique([...own, ...live]));
    return { name, anomalies: told, effects, chain, change: changeOf.get(name)?.change, score };
  });
  const sizeOf = ({ anomalies: [first] }: Candidate) => first?.size ?? 0;
  candidates.sort((a, b) => b.score - a.score || sizeOf(b) - sizeOf(a) || (a.name < b.name ? -1 : 1));

  const symptoms = model.entities.filter((name) => isAsked(name) || isAlerted(name));
  const alsoWrong = findUnrelated(candidates, symptoms, model);
  return {
    suspects: candidates.filter((candidate) => !alsoWrong.includes(candidate)),
    alsoWrong,
    bystanders: [...byName]
      .filter(([name]) => !standing.has(name))
      .map(([name, own]) => ({ name, anomalies: own, explainedBy: own[0] && explainers.get(own[0]) })),
  };
}

/** The first anomaly is told with the entity's onset and change. Those from old logs do not date a check that was made today. */
function inOrderOfTime(anomalies: Anomaly[]): Anomaly[] {
  const isLater = ({ seenAfterLogs }: Anomaly) => Number(seenAfterLogs !== undefined);
  return Number.isFinite(onsetOf(anomalies)) ? anomalies.toSorted((a, b) => isLater(a) - isLater(b)) : anomalies;
}

export const onsetOf = (anomalies: readonly Anomaly[]): number =>
  anomalies.reduce(
    (first, { onset = Infinity, weight }) => (weight > Weight.noise ? Math.min(first, onset) : first),
    Infinity,
  );

/**
 * When trouble that had ended came back after a further change. A change early in the pause is what ended it, and
 * without a later one the pause may be only that of a job or a crash loop.
 */
export function relapseOf([first]: readonly Anomaly[], changes: readonly Change[]): number | undefined {
  if (!first?.pause) return undefined;
  const { from, to } = first.pause;
  const isLate = ({ time = -Infinity }: Change) => time > (from + to) / 2 && time <= to + CHANGE_MS.after;
  return changes.some((one) => one.entity === first.name && !one.isRestart && isLate(one)) ? to : undefined;
}

/** The last change to an entity before its trouble began. A restart is what trouble leads to, so it does not count. */
function changeBefore(own: readonly Anomaly[], changes: readonly Change[], { window }: SystemModel) {
  const began =
    [relapseOf(own, changes), onsetOf(own), own[0]?.seenAfterLogs, window.until].find(Number.isFinite) ?? Infinity;
  const isNear = ({ time = began }: Change) =>
    !Number.isFinite(began) || (time >= began - CHANGE_MS.before && time <= began + CHANGE_MS.after);
  const { from = Infinity, to = from } = own[0]?.pause ?? {};
  const hasEndedIt = ({ time = Number.NaN }: Change) => time >= from - CHANGE_MS.after && time <= (from + to) / 2;
  const near = changes.filter(
    (one) => one.entity === own[0]?.name && !one.isRestart && isNear(one) && !hasEndedIt(one),
  );
  const [change] = near.sort((a, b) => (b.time ?? 0) - (a.time ?? 0));
  if (!change) return undefined;
  // The longer all was well after a change, the less it counts.
  const millis = Number.isFinite(began) ? Math.max(began - (change.time ?? began), 0) : 0;
  return { change, nearness: 1 - millis / CHANGE_MS.before };
}

/**
 * An anomaly is explained by an entity that it blames, if that is in trouble of about the same strength or more. Weak
 * anomalies are settled first and none may close a circle, so entities that blame each other leave one suspect.
 */
function findExplainers(
  byName: ReadonlyMap<string, Anomaly[]>,
  strengthOf: (anomaly: Anomaly) => number,
  { logs }: SystemModel,
) {
  const explainers = new Map<Anomaly, string>();
  const leadsTo = (from: string, to: string, seen = new Set<string>()): boolean => {
    const strongest = seen.has(from) ? undefined : byName.get(from)?.[0];
    const next = strongest && explainers.get(strongest);
    return from === to || (next !== undefined && leadsTo(next, to, seen.add(from)));
  };
  // Logs that ended long before a check do not say why it fails.
  const isFromLogs = ({ evidence: [first] }: Anomaly) =>
    logs.some(({ document }) => document.evidenceId === first?.evidenceId);
  const explains = (cause: Anomaly, effect: Anomaly) =>
    cause.weight > Weight.noise &&
    !(effect.seenAfterLogs && isFromLogs(cause)) &&
    strengthOf(cause) >= strengthOf(effect) - SLACK &&
    !leadsTo(cause.name, effect.name);
  const all = [...byName.values()].flat();
  const overloaders = groupBy(all, ({ overloads }) => overloads);
  for (const effect of all.sort(byWeight).reverse()) {
    if (effect.weight === Weight.noise) continue;
    const blamed = (effect.blames ?? []).flatMap((name) => byName.get(name)?.[0] ?? []);
    const [cause] = [...blamed, ...(overloaders.get(effect.name) ?? [])]
      .filter((other) => explains(other, effect))
      .sort((a, b) => strengthOf(b) - strengthOf(a) || byWeight(a, b));
    if (cause) explainers.set(effect, cause.name);
  }
  return explainers;
}

/** Each entity's strongest anomalies that nothing explains. An alert alone makes a suspect only if there is no other lead. */
function findStanding(byName: ReadonlyMap<string, Anomaly[]>, explainers: ReadonlyMap<Anomaly, string>) {
  const standing = [...byName.values()].flatMap((own) => {
    const least = Math.max((own[0]?.weight ?? 0) - 0.03, Weight.symptom);
    return own.filter((anomaly) => anomaly.weight >= least && !explainers.has(anomaly));
  });
  const hasLead = standing.some(({ weight }) => weight > Weight.weak);
  return groupBy(
    standing.filter(({ weight }) => !hasLead || weight > Weight.symptom),
    ({ name }) => name,
  );
}

/** The path from `start` to each entity whose trouble it explains, directly or through others. */
function pathsFrom(start: string, explained: ReadonlyMap<string | undefined, Anomaly[]>): Map<string, string[]> {
  const paths = new Map([[start, [start]]]);
  for (const [cause, path] of paths) {
    for (const { name } of explained.get(cause) ?? []) if (!paths.has(name)) paths.set(name, [...path, name]);
  }
  return paths;
}

/**
 * The candidates that cannot be what hurts, while another can. That takes a known symptom, and known edges on both
 * sides: where the model has none, a missing path says nothing.
 */
function findUnrelated(candidates: readonly Candidate[], symptoms: readonly string[], model: SystemModel): Candidate[] {
  const below = new Set(symptoms.flatMap((name) => [name, ...model.dependenciesOf(name)]));
  const touches = ({ name, effects }: Candidate) => below.has(name) || effects.some((effect) => below.has(effect.name));
  const isMapped = symptoms.some((name) => model.calleesOf(name).length > 0);
  const related = candidates.filter(touches);
  if (!isMapped || !related.some(({ score }) => score >= Weight.possible)) return [];
  const isApart = (name: string) => model.hasEdges(name) && !model.dependenciesOf(name).some((one) => below.has(one));
  return candidates.filter((candidate) => !related.includes(candidate) && isApart(candidate.name));
}
