import { setMaxListeners } from "node:events";
import pLimit from "p-limit";
import { formatTime, UNIT_MS } from "../../evidence/clock.js";
import { countOf } from "../../evidence/text.js";
import { unique } from "../../util/collections.js";
import { messageOf } from "../../util/errors.js";
import { excerpt, withProblem } from "../shared/format.js";
import { describeWindow, type TimeRange } from "../shared/times.js";
import type { Output } from "../source.js";
import { slicesOf } from "./slices.js";
import type { Search, TraceStore } from "./store.js";
import { formatTraces, type Trace, tracesOf } from "./trace.js";

export interface Sampling {
  range: TimeRange;
  onset: number | undefined;
  /** The services to sample. If there are none, the entry services are sampled. */
  named: readonly string[];
  /** All that the store knows. */
  services: readonly string[];
}

const MAX_SERVICES = 5;
const MAX_SPANS = 20_000;
const CONCURRENT_SEARCHES = 6;
/** The search for entry services asks this many services in a round, for this many rounds, for this many traces each. */
const SCOUTING = { services: 6, rounds: 5, traces: 3 };
/** Trouble could come and go within a longer slice, and leave no trace in the sample. */
const MAX_SLICE_MILLIS = UNIT_MS.h;
/** A few traces of any system are incomplete. */
const MAX_BROKEN_SHARE = 0.2;
/** The stores trace themselves, and these very searches would show as their trouble. */
const OF_STORE = /^(?:jaeger(?:-query|-all-in-one)?|tempo-(?:all|querier|query-frontend))$/;

/** Samples traces from before and after the onset. When `deadline` aborts, it gives what it has. */
export async function sampleTraces(store: TraceStore, sampling: Sampling, deadline: AbortSignal): Promise<Output> {
  const { range, onset, named, services } = sampling;
  const problems = new Set<string>();
  const search = searcher(store, problems, deadline);
  const wanted = named.length > 0 ? named : await findEntries(services, range, search, problems);
  const [chosen, skipped] = [wanted.slice(0, MAX_SERVICES), wanted.slice(MAX_SERVICES)];
  if (skipped.length > 0) problems.add(notSampled(skipped));

  const slices = slicesOf(range, onset, Date.now());
  const searches = slices.flatMap((slice) => chosen.map((service) => ({ ...slice, service })));
  const limit = Math.ceil(store.sampleSize / searches.length);
  const found = await Promise.all(searches.map((one) => search({ ...one, limit })));
  const traces = takeInTurn(found);

  if (searches.some(({ start, end }, at) => end - start > MAX_SLICE_MILLIS && found[at]?.length === limit)) {
    problems.add("The time is too long for a sample to cover. Set since and until nearer to the incident.");
  }
  const broken = traces.filter(({ isBroken }) => isBroken).length;
  if (broken > MAX_BROKEN_SHARE * traces.length) {
    problems.add(`${broken} of ${countOf(traces.length, "trace")} lack spans. Check that every service exports them.`);
  }
  const from = onset !== undefined && onset > range.start && onset < range.end ? onset : range.start;
  const isSeen = (service: string) =>
    traces.some(({ spans }) => spans.some((span) => span.service === service && span.start >= from));
  const unseen = chosen.filter((service) => !isSeen(service));
  if (problems.size === 0 && (unseen.length > 0 || chosen.length === 0)) {
    const whose = unseen.length > 0 ? ` of ${unseen.join(", ")}` : "";
    problems.add(
      `${store.name} has no trace${whose} ${describeWindow({ ...range, start: from })}. Check what sends them.`,
    );
  }

  const heading = `A sample of ${countOf(traces.length, "trace")} through ${excerpt(chosen.join(", "), 300) || "no service"}, ${formatTime(range.start)} to ${formatTime(range.end)}. Its counts are not rates.`;
  const text = [heading, ...(traces.length > 0 ? [formatTraces(traces)] : [])];
  // The heading and the names of the columns stand above the first trace.
  const spans = traces.flatMap((trace, at) =>
    trace.spans.map(({ detail: _, ...span }) => ({ ...span, line: at + 3, isConsecutive: store.givesNewest })),
  );
  return withProblem(text, [...problems].join(" "), { spans });
}

const notSampled = (services: readonly string[]) =>
  `These services were not sampled: ${excerpt(services.join(", "), 300)}. Name the ones that matter in the question.`;

/** A search that fails finds nothing, and adds to `problems`. */
function searcher(store: TraceStore, problems: Set<string>, deadline: AbortSignal) {
  const limit = pLimit(CONCURRENT_SEARCHES);
  setMaxListeners(0, deadline);
  let hasFailed = false;
  return async (search: Search): Promise<Trace[]> => {
    try {
      const { spans, problem } = await limit(() => store.search(search, deadline));
      if (problem) problems.add(problem);
      return tracesOf(spans).slice(-search.limit);
    } catch (error) {
      const reason = deadline.aborted ? `${store.name} did not answer them in time.` : messageOf(error);
      if (!hasFailed) problems.add(`Some searches are missing from the sample. ${reason}`);
      hasFailed = true;
      return [];
    }
  };
}

/** The services in which traces begin, the one that reaches the most others first. A service seen in a trace is not asked. */
async function findEntries(
  services: readonly string[],
  range: TimeRange,
  search: ReturnType<typeof searcher>,
  problems: Set<string>,
): Promise<string[]> {
  const unknown = new Set(services.filter((name) => !OF_STORE.test(name)));
  const reach = new Map<string, string[]>();
  for (let round = 0; round < SCOUTING.rounds; round++) {
    const asked = [...unknown].slice(0, SCOUTING.services);
    const found = await Promise.all(asked.map((service) => search({ ...range, service, limit: SCOUTING.traces })));
    for (const name of asked) unknown.delete(name);
    for (const { root, spans } of found.flat()) {
      const reached = unique([...(reach.get(root.service) ?? []), ...spans.map(({ service }) => service)]);
      reach.set(root.service, reached);
      for (const name of reached) unknown.delete(name);
    }
  }
  if (unknown.size > 0) problems.add(notSampled([...unknown]));
  // A service that another one reaches seems to begin a trace when its caller's spans have not arrived yet.
  const ranked = [...reach].sort(([, a], [, b]) => b.length - a.length);
  return ranked
    .filter(([name], at) => !ranked.slice(0, at).some(([, reached]) => reached.includes(name)))
    .map(([name]) => name);
}

/** One trace from each search in turn, up to the budget of spans, so that large traces thin out all slices alike. */
function takeInTurn(found: readonly Trace[][]): Trace[] {
  const inTurn = found.flatMap((traces) => traces.map((trace, turn) => ({ trace, turn })));
  const taken = new Map<string, Trace>();
  let room = MAX_SPANS;
  for (const { trace } of inTurn.sort((a, b) => a.turn - b.turn)) {
    if (taken.has(trace.id) || trace.spans.length > room) continue;
    taken.set(trace.id, trace);
    room -= trace.spans.length;
  }
  return [...taken.values()].sort((a, b) => a.root.start - b.root.start);
}
