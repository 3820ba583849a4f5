import type { ChangeEvent as StoredEvent } from "../journal/change-events.js";
import { firstOfEach, unique } from "../util/collections.js";
import { matchesGlob } from "../util/glob.js";
import { findClusterChanges } from "./detectors/rollouts.js";
import type { Citation } from "./document.js";
import { findLoggedChanges } from "./logs/changes.js";
import type { SystemModel } from "./model.js";
import type { Commit } from "./readers/git.js";
import { mentionsIn } from "./words.js";

/** Something that a person or a pipeline did to the system. */
export interface Change {
  entity: string | undefined;
  /** One line, without the entity or the time: "commit 3f2a1 turned on new_fx_engine". */
  summary: string;
  /** In epoch milliseconds, where the evidence has a time or lets one be worked out. */
  time?: number | undefined;
  /** For a source that gives only an age: "8m before the capture". */
  age?: string | undefined;
  /** The lines that changed, bounded. */
  diff?: string | undefined;
  /** What it changed, where that is known. */
  kind?: "config" | "code" | undefined;
  /** It only started again. That is worth showing, but it is more often an effect than a cause. */
  isRestart?: boolean;
  evidence: Citation[];
}

/** A change that a pipeline reported, whose entity is still to be found. */
export interface ChangeEvent extends Pick<StoredEvent, "time" | "names" | "summary" | "revision" | "diff"> {
  quote: Citation;
}

/** Changes count from this long before the window. With no window, they count back from the last log line or commit. */
const NEAR_MILLIS = { window: 30 * 60_000, end: 24 * 3_600_000 };
/** A reload or a new version follows the commit behind it within this time. Logs may round their times down. */
const FOLLOWS_MILLIS = { from: -1_000, to: 60_000 };
const ONE_RELOAD_MILLIS = 2_000;
/** A commit that touches more entities than this says nothing of any one. */
const MAX_OWNERS = 2;

/** The commits, deploys, reloads, migrations and restarts near the window. */
export function findChanges(model: SystemModel): Change[] {
  const { since, until = Infinity } = model.window;
  // Logs come first, because a live repository may have moved on since they were saved.
  const ends = [model.logs.map(({ lastTime }) => lastTime), model.commits.map(({ time }) => time)].map((times) =>
    times.reduce<number>((latest, time = -Infinity) => Math.max(latest, time), -Infinity),
  );
  const end = ends.find(Number.isFinite) ?? -Infinity;
  const from = since === undefined ? Math.min(end, until) - NEAR_MILLIS.end : since - NEAR_MILLIS.window;
  const isNear = ({ time }: Pick<Change, "time">) => time === undefined || (time >= from && time <= until);

  const logged = model.logs
    .flatMap((log) => findLoggedChanges(log).map((change) => ({ ...change, entity: model.resolve(log.component) })))
    .filter(isNear);
  const commits = model.commits.filter(isNear).flatMap((commit) => {
    const { summary, kind, time, diff, evidence } = commit;
    return forEach(ownersOfCommit(commit, logged, model), { summary, kind, time, diff, evidence });
  });
  const changes = [
    ...mergeSteps(commits, logged).reverse(),
    ...model.changes.filter(isNear),
    ...findClusterChanges(model),
  ];
  return [
    ...firstOfEach(changes, describeChange),
    // The journal holds each event once, so two with the same words are two changes.
    ...model.changeEvents.filter(isNear).flatMap((event) => describeEvent(event, model)),
  ];
}

const forEach = (owners: readonly string[], change: Omit<Change, "entity">): Change[] =>
  (owners.length > 0 ? owners : [undefined]).map((entity) => ({ ...change, entity }));

/**
 * The entities that a commit changed. Tried in order: the config's paths, names in its paths, names in its subject, and who
 * reloaded right after it.
 */
function ownersOfCommit(commit: Commit, logged: readonly Change[], model: SystemModel): string[] {
  const { services, entities, resolve } = model;
  const { repository = "", subject } = commit;
  // A glob may start at the repository's root, or with the name of its folder.
  const paths = commit.paths.flatMap((path) => [path, `${repository}/${path}`]);
  const isTouched = (glob: string) =>
    paths.some((path) => matchesGlob(glob.replace(/^\.\//, "").replace(/\/$/, "/*"), path));
  const configured = Object.keys(services).filter((name) => services[name]?.paths?.some(isTouched));
  if (configured.length > 0) return configured;

  const parts = new Set(
    unique(paths.flatMap((path) => path.split("/"))).map((part) => resolve(part.replace(/\..*/, ""))),
  );
  const ways = [
    entities.filter((name) => parts.has(name)),
    entities.filter(mentionsIn(subject)),
    unique(logged.flatMap((change) => (!change.isRestart && follows(change, commit) ? (change.entity ?? []) : []))),
  ];
  const owners = ways.find((names) => names.length > 0) ?? [];
  return owners.length <= MAX_OWNERS ? owners : owners.filter((name) => name === resolve(repository));
}

/** A deploy of a known commit says what that commit did, at the time when it took effect. */
function describeEvent({ names, revision, quote, summary, time, diff }: ChangeEvent, model: SystemModel): Change[] {
  const commit = model.commits.find(({ id }) => revision && (id.startsWith(revision) || revision.startsWith(id)));
  const ways = [
    names.flatMap((name) => entitiesIn(name, model)),
    commit ? ownersOfCommit(commit, [], model) : [],
    names.length === 0 ? model.entities.filter(mentionsIn(summary)) : [],
    names.length <= MAX_OWNERS ? names : [],
  ];
  return forEach(unique(ways.find((owners) => owners.length > 0) ?? []), {
    summary: commit ? `${summary}; ${commit.summary}` : summary,
    time,
    kind: commit?.kind,
    diff: diff ?? commit?.diff,
    evidence: [quote, ...(commit?.evidence ?? [])],
  });
}

/** The entity of that name, else the longest whose name is a part of it, as `checkout` is of `prod-checkout-config`. */
function entitiesIn(name: string, { entities, resolve }: SystemModel): string[] {
  if (entities.includes(resolve(name))) return [resolve(name)];
  const dashed = (text: string) => `-${text.toLowerCase().replace(/[._/ ]/g, "-")}-`;
  const inside = entities.filter((entity) => dashed(name).includes(dashed(entity)));
  return inside.sort((a, b) => b.length - a.length).slice(0, 1);
}

function follows({ time = Number.NaN }: Change, cause: Change, within = FOLLOWS_MILLIS.to): boolean {
  const delay = time - (cause.time ?? Number.NaN);
  return delay >= FOLLOWS_MILLIS.from && delay <= within;
}

/** A commit, the reload that it led to and the lines of that reload are one change. Earliest first. */
function mergeSteps(commits: readonly Change[], logged: readonly Change[]): Change[] {
  const byTime = (a: Change, b: Change) => (a.time ?? 0) - (b.time ?? 0);
  const merged = commits.toSorted(byTime);
  for (const step of logged.toSorted((a, b) => byTime(a, b) || Number(a.isRestart ?? 0) - Number(b.isRestart ?? 0))) {
    const first = merged.findLast(
      (change, at) =>
        change.entity === step.entity &&
        (at < commits.length ? follows(step, change) : !change.isRestart && follows(step, change, ONE_RELOAD_MILLIS)),
    );
    if (!first) merged.push(step);
    else if (!step.isRestart) first.evidence = [...first.evidence, ...step.evidence].slice(0, 3);
  }
  return merged.sort(byTime);
}

export const describeChange = ({ entity, summary }: Pick<Change, "entity" | "summary">) =>
  entity ? `${entity}: ${summary}` : summary;

/** An ISO time, else an age, else nothing. */
export const whenOf = ({ time, age = "" }: Change) => (time === undefined ? age : new Date(time).toISOString());
