import { median } from "../../evidence/numbers.js";
import { groupBy } from "../../util/collections.js";
import type { Change } from "../changes.js";
import type { SystemModel } from "../model.js";
import { type Cluster, shareNamespace, type Workload } from "../readers/kubernetes/cluster.js";
import type { KubeObject } from "../readers/kubernetes/objects.js";
import { brief } from "../words.js";
import { compareRevisions } from "./revision-diff.js";

type Aged = Change & { secondsAgo?: number | undefined };

/** Changes are looked for this long before the window, or before the capture if there is no window. */
const LOOK_BACK_SECONDS = 3_600;
const MAX_DIFFERENCES = 8;
/** An object counts as replaced if the median of its peers is this many times older. */
const YOUNGER_BY = 10;
const FIRST_PODS = /^Scaled up replica set (\S+) (?:from 0 )?to \d+(?: from 0)?$/;

/** Rollouts, new settings, closed or rebooted nodes, and restarts. Routine scaling is no change. */
export function findClusterChanges({ cluster, window: { since, until } }: SystemModel): Change[] {
  const changes = [...findRollouts(cluster), ...findNewSettings(cluster), ...findInterruptions(cluster)];
  // Where the time of the capture is not known, the window is taken to end at it.
  const seconds = LOOK_BACK_SECONDS + (since !== undefined && until !== undefined ? (until - since) / 1_000 : 0);
  const newest = cluster.objects.reduce((last, { createdAt = 0 }) => Math.max(last, createdAt), 0);
  const earliest = (since ?? cluster.timeOf(0) ?? newest) - LOOK_BACK_SECONDS * 1_000;
  return changes
    .sort((a, b) => (a.secondsAgo ?? 0) - (b.secondsAgo ?? 0))
    .flatMap(({ secondsAgo, ...change }): Change | [] => {
      const time = change.time ?? cluster.timeOf(secondsAgo);
      if (time !== undefined) return time >= earliest ? { ...change, time } : [];
      if (secondsAgo === undefined || secondsAgo > seconds) return [];
      return {
        ...change,
        age: `${secondsAgo < 120 ? `${secondsAgo}s` : `${Math.round(secondsAgo / 60)}m`} before the capture`,
      };
    });
}

function findRollouts(cluster: Cluster): Aged[] {
  const revisions = [...cluster.all("replicaset"), ...cluster.all("controllerrevision")];
  const sets = groupBy(revisions, ({ name, owner }) => owner ?? cluster.ownerOf(name));
  const found = cluster.workloads.flatMap(
    (workload) =>
      findRollout(
        workload,
        (sets.get(workload.name) ?? []).filter((set) => shareNamespace(set, workload)),
      ) ?? [],
  );
  // Workloads that were first deployed together were installed, which singles out none of them.
  const isRecentFirst = ({ isFirst, change }: (typeof found)[number]) =>
    isFirst && (change.secondsAgo ?? 0) <= LOOK_BACK_SECONDS;
  const isInstall = found.filter(isRecentFirst).length > Math.max(2, cluster.workloads.length / 3);
  return found.filter(({ isFirst }) => !(isInstall && isFirst)).map(({ change }) => change);
}

function findRollout(
  { name: entity, events }: Workload,
  sets: KubeObject[],
): { change: Aged; isFirst: boolean } | undefined {
  const [now, before] = sets.sort(
    (a, b) => (b.revision ?? 0) - (a.revision ?? 0) || (a.ageSeconds ?? 0) - (b.ageSeconds ?? 0),
  );
  const start = events.find(({ message }) => FIRST_PODS.test(message) && message.includes(now?.name ?? ""));
  const quote = start?.quote ?? now?.quote;
  if (!quote) return undefined;
  const name = now?.name ?? start?.message.replace(FIRST_PODS, "$1");
  const differences = now && before ? compareRevisions(before, now) : [];
  const what = now?.revision ? `revision ${now.revision}` : `replica set ${name}`;
  const isFirst = !before && (now?.revision ?? 1) === 1;
  const isRollback = now !== undefined && isReused(now, before);
  const lines = differences.map(({ text }) => text);
  const rest = lines.length > MAX_DIFFERENCES ? [`and ${lines.length - MAX_DIFFERENCES} more`] : [];
  const change = {
    entity,
    summary: `${isRollback ? "rolled back, as" : "rolled out"} ${what}${lines[0] ? `: ${brief(lines.slice(0, 2).join(", "))}` : ""}`,
    diff: [...lines.slice(0, MAX_DIFFERENCES), ...rest].join("\n") || undefined,
    // A rollback takes up an old revision again, whose age does not tell when that was.
    secondsAgo: (isRollback ? undefined : now?.ageSeconds) ?? start?.secondsAgo,
    time: isRollback ? timeOfRollback(now, before) : now?.createdAt,
    evidence: [quote, ...differences.slice(0, 2).flatMap((difference) => difference.quote ?? [])],
  };
  return { change, isFirst };
}

function isReused(
  { kind, rollout, createdAt = 0, ageSeconds = 0 }: KubeObject,
  before: KubeObject | undefined,
): boolean {
  // A controller revision is written to only when it gets a new number.
  const isRenumbered = kind === "controllerrevision" && (rollout?.writtenAt ?? 0) > createdAt + 1_000;
  const isOlder =
    (createdAt > 0 && createdAt < (before?.createdAt ?? 0)) || ageSeconds > (before?.ageSeconds ?? Infinity);
  return rollout?.isReused || isRenumbered || isOlder;
}

/** Scaling writes to the replica set in use. The one that it replaced was last written to when it was scaled down. */
function timeOfRollback({ kind, rollout }: KubeObject, before: KubeObject | undefined): number | undefined {
  const [own, replaced] = [rollout?.writtenAt, before?.rollout?.writtenAt];
  if (kind === "controllerrevision") return own;
  return own && replaced ? Math.min(own, replaced) : undefined;
}

/** An edit leaves no trace in a listing, but a config map or a secret that was replaced is younger than the others. */
function findNewSettings({ all, workloads }: Cluster): Aged[] {
  const settings = [...all("configmap"), ...all("secret")];
  const usual = median(settings.flatMap(({ ageSeconds }) => ageSeconds ?? [])) || 0;
  return settings.flatMap((setting) => {
    const { kind, name, ageSeconds = Infinity, quote } = setting;
    if (ageSeconds * YOUNGER_BY >= usual) return [];
    const readers = workloads.filter(
      (one) => shareNamespace(one, setting) && one.template?.settings?.includes(`${kind}/${name}`),
    );
    const summary = `${kind.replace("map", " map")} ${name} was created or replaced, long after its peers`;
    const entities = readers.length > 0 ? readers.map((reader) => reader.name) : [undefined];
    return entities.map((entity) => ({ entity, summary, secondsAgo: ageSeconds, evidence: [quote] }));
  });
}

function findInterruptions({ events, workloads, ownerOf }: Cluster): Aged[] {
  // A node that boots announces again that it is cordoned.
  const rebooted = new Set(events.flatMap(({ reason, name }) => (reason === "Rebooted" ? name : [])));
  const stated = events
    .filter(({ reason, name }) => reason !== "NodeNotSchedulable" || !rebooted.has(name))
    .filter(({ reason }) => /^(?:Rebooted|NodeNotSchedulable|Preempted)$/.test(reason))
    .map(({ name, reason, message, secondsAgo, quote }) => ({
      entity: ownerOf(name),
      summary: brief(message),
      secondsAgo,
      isRestart: reason !== "NodeNotSchedulable",
      evidence: [quote],
    }));
  const ofWorkloads = workloads.flatMap(({ name: entity, pods, controller, events }): Aged[] => {
    const parking = controller?.scaledToZero && events.find(({ message }) => /^Scaled down .* to 0\b/.test(message));
    const restarts = pods.flatMap(({ restarts }) =>
      restarts
        ? { entity, summary: "restarted", secondsAgo: restarts.secondsAgo, isRestart: true, evidence: [restarts.quote] }
        : [],
    );
    if (!parking) return restarts;
    return [{ entity, summary: "scaled to zero", secondsAgo: parking.secondsAgo, evidence: [parking.quote] }];
  });
  return [...stated, ...ofWorkloads];
}
