import { randomBytes } from "node:crypto";
import { sql } from "kysely";
import type { Db } from "../store/tables.js";
import type { AlertGroup } from "./delivery.js";
import {
  type Episode,
  expire,
  fires,
  firingIn,
  type GroupState,
  isFromSenderOf,
  parseState,
  stringifyState,
} from "./episodes.js";

/** One sender's group. The first with a key has the key as its id, and the others add a suffix. */
export interface StoredGroup {
  id: string;
  threadId?: string | undefined;
  state: GroupState;
  changedAt: number;
}

/** A group that fires again within this time of its last change is the same incident. */
const SAME_INCIDENT_MS = 3_600_000;
const SUFFIX = /x[\da-f]+$/;

/** Keeps other deliveries with this key waiting until the transaction ends. */
export async function lockGroups(trx: Db, key: string): Promise<void> {
  await trx
    .insertInto("oncall_alert_groups")
    .values({ id: key, episodes: "[]", changed_at: 0 })
    .onConflict((conflict) => conflict.column("id").doUpdateSet({ changed_at: sql`oncall_alert_groups.changed_at` }))
    .execute();
}

/** The groups of all senders that use this key, the last changed first. */
export async function readGroups(db: Db, key: string): Promise<StoredGroup[]> {
  // A range uses the index, which LIKE would not.
  const query = db.selectFrom("oncall_alert_groups").selectAll().where("id", ">=", key).where("id", "<", `${key}y`);
  const rows = await query.orderBy("changed_at", "desc").execute();
  return rows.map(({ id, thread_id, episodes, changed_at }) => ({
    id,
    threadId: thread_id ?? undefined,
    state: parseState(episodes),
    changedAt: changed_at,
  }));
}

/** The episodes of all groups whose alerts go to this thread. */
export async function episodesOf(db: Db, threadId: string): Promise<Episode[]> {
  const groups = db.selectFrom("oncall_alert_groups").select("episodes").where("thread_id", "=", threadId);
  return (await groups.execute()).flatMap(({ episodes }) => [...parseState(episodes).episodes.values()]);
}

export async function saveGroup(trx: Db, { id, threadId, state, changedAt }: StoredGroup): Promise<void> {
  const row = { thread_id: threadId, episodes: stringifyState(state), changed_at: changedAt };
  await trx
    .insertInto("oncall_alert_groups")
    .values({ id, ...row })
    .onConflict((conflict) => conflict.column("id").doUpdateSet(row))
    .execute();
}

/** The groups with an episode that has been missing for too long. */
export async function findExpiring(db: Db, now: number): Promise<{ id: string; key: string }[]> {
  const query = db.selectFrom("oncall_alert_groups").select(["id", "episodes"]);
  const rows = await query.where("episodes", "like", '%"missingSince"%').execute();
  return rows.flatMap(({ id, episodes }) => {
    const state = parseState(episodes);
    return firingIn(expire(state, now)).length < firingIn(state).length ? { id, key: id.replace(SUFFIX, "") } : [];
  });
}

/** Whether what fires in the delivery belongs to the incident that the stored group's thread is about. */
export const goesOn = (stored: StoredGroup, group: AlertGroup): boolean =>
  listsFiring(stored, group) || Date.now() - stored.changedAt < SAME_INCIDENT_MS;

/**
 * Of the groups with the delivery's key, the one that it is about, which may be new, and the `others` of its origin that
 * fire. An address alone cannot tell, because the replicas of one sender have different ones.
 */
export function matchGroup(all: readonly StoredGroup[], group: AlertGroup) {
  const candidates = all.filter(({ state, threadId }) => threadId && state.origin === group.origin);
  const firing = candidates.filter(({ state }) => firingIn(state).length > 0);
  const quiet = candidates.filter((stored) => !firing.includes(stored));
  const onlyResolves = group.alerts.every(({ alert }) => alert.status === "resolved");
  const current = firing.filter((stored) => onlyResolves || goesOn(stored, group));
  const identities = new Set(group.alerts.map(({ identity }) => identity));

  const stored: StoredGroup = firing.find((stored) => listsFiring(stored, group)) ??
    // The sender's URL got its name while the group fired.
    all.find((stored) => !stored.state.origin && listsFiring(stored, group)) ??
    [...current, ...quiet].find(({ state }) => group.alerts.some(({ episode }) => state.episodes.has(episode))) ??
    current.find(({ state }) => firingIn(state).some(isFromSenderOf(group, state))) ??
    quiet.find(({ state }) => [...state.episodes.values()].some(isFromSenderOf(group, state))) ??
    current.find(({ state }) => firingIn(state).some(({ identity = "" }) => identities.has(identity))) ??
    quiet[0] ?? {
      id: all.some(({ id, threadId }) => id === group.key && threadId)
        ? `${group.key}x${randomBytes(8).toString("hex")}`
        : group.key,
      state: { episodes: new Map() },
      changedAt: 0,
    };
  return { stored, others: firing.filter((other) => other !== stored) };
}

const listsFiring = ({ state }: StoredGroup, { alerts }: AlertGroup) =>
  alerts.some(({ episode }) => fires(state.episodes.get(episode)));
