import { countOf } from "../../../evidence/text.js";
import { Weight } from "../../anomaly.js";
import { type Database, nameClient, percent, spellBytes } from "../../readers/databases.js";
import { type IsHurting, type Verdict, weighAgainstPast } from "./verdict.js";

const MIN_EVICTED = 5;
/** The share of lookups that miss must rise by this much to be more than chance. */
const MORE_MISSES = 0.1;

export function findRefusal({ refusal, address, name }: Database): Verdict[] {
  if (!refusal) return [];
  const common = { weight: Weight.certain, facts: [refusal] };
  const words = `"${refusal.detail}"`;
  const verdicts: Record<typeof refusal.reason, Verdict> = {
    down: {
      ...common,
      kind: "cannot connect",
      what: `takes no connection: ${words}`,
      nextStep: `Check that ${name} runs and listens on ${address}, and read the end of its log.`,
    },
    full: { ...common, kind: "connections exhausted", shows: "connections", what: `is out of connections: ${words}` },
    busy: {
      ...common,
      kind: "slow query",
      shows: "slow_query",
      what: `answers nobody while a script runs: ${words}`,
      nextStep: `Find out who runs the script on ${name}. SCRIPT KILL ends one that has written nothing.`,
    },
  };
  return [verdicts[refusal.reason]];
}

export function findExhaustion({ connections, holders = [] }: Database): Verdict[] {
  // Our own connection may have taken the last place.
  if (!connections || (connections.used < connections.limit - 1 && !connections.refused)) return [];
  const { used, limit, refused } = connections;
  const [top] = holders;
  const state = top?.state ? `, ${top.state}` : "";
  const held = top ? `: ${top.count} are held by ${nameClient(top)}${state}` : "";
  return [
    {
      weight: Weight.certain,
      kind: "connections exhausted",
      shows: "connections",
      what: `has ${used} of its ${limit} connections in use${refused ? `, and refused ${refused}` : ""}${held}`,
      facts: [connections, ...holders.slice(0, 2)],
      blames: top && top.count > used / 2 ? [top.application ?? top.user ?? []].flat() : [],
      nextStep:
        top &&
        `Find out why ${nameClient(top)} holds ${countOf(top.count, "connection")}: a leak, or too large a pool.`,
    },
  ];
}

export function findRefusedWrites({ readOnly, saveFailure }: Database): Verdict[] {
  const verdicts: (Verdict | undefined)[] = [
    readOnly && {
      // It is not certain, because an archive may be read-only on purpose.
      weight: Weight.likely,
      kind: "read-only store",
      shows: "read_only",
      what: `refuses writes, though it is no replica: ${readOnly.setting}`,
      facts: [readOnly],
    },
    saveFailure && {
      weight: Weight.likely,
      kind: "store cannot save",
      shows: "disk",
      what: `cannot save to its disk: ${saveFailure.status}`,
      facts: [saveFailure],
    },
  ];
  return verdicts.filter((verdict) => verdict !== undefined);
}

export function findMemoryPressure(database: Database, isHurting: IsHurting): Verdict[] {
  const { memory, sampleSeconds, name } = database;
  if (!memory?.limitBytes) return [];
  const { usedBytes, limitBytes, policy, evicted, refused, evictionsPerCommand, misses } = memory;
  const limit = `its limit of ${spellBytes(limitBytes)}`;
  const common = {
    shows: "memory" as const,
    facts: [memory],
    nextStep: `Check whether the maxmemory of ${name} was lowered, and what fills it (redis-cli --bigkeys).`,
  };
  if (refused > 0 || (policy === "noeviction" && usedBytes >= limitBytes)) {
    const what = `is at ${limit} with the policy ${policy}, and refuses writes`;
    return [{ ...common, weight: Weight.certain, kind: "store out of memory", what }];
  }
  if (evicted < MIN_EVICTED) return [];

  const missesMore = misses?.usual !== undefined && misses.now - misses.usual >= MORE_MISSES;
  const found = weighAgainstPast([evictionsPerCommand, ...(missesMore ? [misses] : [])], database, isHurting);
  // A cache that has only just filled up may be evicting what nobody asks for.
  const weight = found > Weight.noise && !missesMore && !isHurting() ? Weight.weak : found;
  const harm = missesMore
    ? `, and ${percent(misses.now)} of lookups miss, against ${percent(misses.usual ?? 0)} before`
    : "";
  const what = `is at ${limit} and evicted ${countOf(evicted, "key")} in ${sampleSeconds} s`;
  return [
    { ...common, weight, kind: "evictions", what: what + (weight === Weight.noise ? ", much as it did before" : harm) },
  ];
}
