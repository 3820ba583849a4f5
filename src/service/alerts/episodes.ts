import type { Alert } from "../../diagnosis/alert.js";
import type { AlertGroup } from "./delivery.js";

/** One alert, from its start to its resolution. */
export interface Episode {
  resolvedAt?: number;
  /** Names the alert whatever its start. */
  identity?: string;
  /** The `address` of the sender that told of it. */
  address?: string;
  /** Since when its sender has left it out without resolving it. */
  missingSince?: number;
  /** It is among those that the sender cut from its list, so its resolution may be cut too. */
  isCut?: boolean;
}

/** What we know of one sender's group. */
export interface GroupState {
  origin?: string | undefined;
  episodes: Map<string, Episode>;
}

/** Within this time of its resolution, an episode that fires is a copy from a sender's slower replica. */
const LATE_COPY_MS = 120_000;
/** Senders repeat what still fires, usually every 4 to 24 hours. */
export const MAX_MISSING_HOURS = 25;
const MAX_REMEMBERED = 1_000;
/** The episode that stands for all the alerts that a sender cut from its list. */
const UNLISTED = "unlisted";

export function parseState(text: string): GroupState {
  const stored: [string, "firing" | number][] | { origin?: string; episodes: [string, Episode][] } = JSON.parse(text);
  if (!Array.isArray(stored)) return { origin: stored.origin, episodes: new Map(stored.episodes) };
  // The first format has only each episode's state.
  return { episodes: new Map(stored.map(([id, state]) => [id, state === "firing" ? {} : { resolvedAt: state }])) };
}

export const stringifyState = ({ origin, episodes }: GroupState): string =>
  JSON.stringify({ origin, episodes: [...episodes] });

export const fires = (episode: Episode | undefined): boolean => !!episode && episode.resolvedAt === undefined;

export const firingIn = ({ episodes }: GroupState): Episode[] => [...episodes.values()].filter(fires);

/** Returns a test of whether an episode came from the delivery's sender. Replicas show that they are one by listing the same episode. */
export function isFromSenderOf(group: AlertGroup, { episodes }: GroupState): (episode: Episode) => boolean {
  const addresses = new Set([group.address, ...group.alerts.map(({ episode }) => episodes.get(episode)?.address)]);
  return ({ address }) => address === undefined || addresses.has(address);
}

/** The state after a delivery, and the alerts that it starts and ends. */
export function applyDelivery(known: GroupState, group: AlertGroup, now: number) {
  const isOwn = isFromSenderOf(group, known);
  const episodes = new Map<string, Episode>();
  const fired: Alert[] = [];
  const ended = new Set<Alert>();

  // An alert that flaps between two deliveries comes with a new start, and the end of its old episode is never sent.
  const unseen = group.alerts.filter(({ episode }) => !known.episodes.has(episode));
  const successors = new Map(unseen.map(({ identity, alert }) => [identity, alert]));
  const successorOf = ({ identity = "" }: Episode) =>
    group.sender === "pagerduty" ? unseen[0]?.alert : successors.get(identity);

  // To be left out is not to be resolved: the alert may be silenced, or belong to another sender with the same key.
  const hasFiring = group.alerts.some(isFiring);
  function leftOut(episode: Episode): Episode {
    // PagerDuty never repeats what fires, so its silence says nothing.
    if (!fires(episode) || group.sender === "pagerduty") return episode;
    if (!isOwn(episode)) return missing(episode, now);
    if (group.truncated === 0) return episode.isCut ? resolved(episode, now) : missing(episode, now);
    const cut = { ...episode, isCut: true };
    return hasFiring ? { ...cut, missingSince: undefined } : missing(cut, now);
  }

  const listed = new Set(group.alerts.map(({ episode }) => episode));
  for (const [id, episode] of known.episodes) {
    if (listed.has(id)) continue;
    const successor = fires(episode) && isOwn(episode) && successorOf(episode);
    if (successor && successor.status === "resolved") ended.add(successor);
    episodes.set(id, successor ? resolved(episode, now) : leftOut(episode));
  }
  if (group.truncated > 0 && !fires(episodes.get(UNLISTED)) && hasFiring) {
    episodes.set(UNLISTED, { address: group.address, isCut: true });
  }
  forgetOldest(episodes, MAX_REMEMBERED + group.truncated);

  for (const sent of group.alerts) {
    const before = known.episodes.get(sent.episode);
    const starts = isFiring(sent) && isNew(before, group, now);
    if (starts) fired.push(sent.alert);
    if (!isFiring(sent) && fires(before)) ended.add(sent.alert);
    const resolvedAt = starts || (isFiring(sent) && fires(before)) ? undefined : (before?.resolvedAt ?? now);
    episodes.set(sent.episode, { identity: sent.identity, address: before?.address ?? group.address, resolvedAt });
  }
  return { state: { origin: group.origin, episodes }, fired, ended: [...ended] };
}

/** The state of a group that fires on, when its sender has begun another incident without listing its alerts. */
export function applyOmission(known: GroupState, group: AlertGroup, now: number): GroupState {
  const isOwn = isFromSenderOf(group, known);
  return mapFiring(known, (episode) => (isOwn(episode) ? missing(episode, now) : episode));
}

/** Ends the episodes that have been missing for too long. */
export function expire(known: GroupState, now: number): GroupState {
  return mapFiring(known, (episode) => {
    const { missingSince = now } = episode;
    return now - missingSince > MAX_MISSING_HOURS * 3_600_000 ? resolved(episode, missingSince) : episode;
  });
}

const resolved = ({ identity, address }: Episode, resolvedAt: number): Episode => ({ identity, address, resolvedAt });

const missing = (episode: Episode, now: number): Episode => ({ ...episode, missingSince: episode.missingSince ?? now });

/** An alert that timed out while Prometheus was cut off comes back with its old start. PagerDuty's never do. */
function isNew(known: Episode | undefined, { sender }: AlertGroup, now: number): boolean {
  if (known?.resolvedAt === undefined) return !known;
  return sender !== "pagerduty" && now - known.resolvedAt > LATE_COPY_MS;
}

/** Resolved and cut episodes are kept only so that they do not count as new when they are listed again. */
function forgetOldest(episodes: GroupState["episodes"], kept: number): void {
  const spare = [...episodes].filter(([id, episode]) => id !== UNLISTED && (episode.isCut || !fires(episode)));
  for (const [id] of spare.slice(0, -kept)) episodes.delete(id);
}

const isFiring = ({ alert }: AlertGroup["alerts"][number]) => alert.status !== "resolved";

const mapFiring = ({ origin, episodes }: GroupState, change: (episode: Episode) => Episode): GroupState => ({
  origin,
  episodes: new Map([...episodes].map(([id, episode]) => [id, fires(episode) ? change(episode) : episode])),
});
