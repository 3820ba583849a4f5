import { findSubject } from "../../../analysis/readers/alerts.js";
import type { Edge } from "../../../analysis/readers/index.js";
import { findEdge } from "../../../analysis/readers/series-names.js";
import { unique } from "../../../util/collections.js";
import type { Queries } from "./budget.js";
import { anyOf, fitsUrl, matching } from "./promql.js";

/** The counters of calls in Tempo's and OpenTelemetry's service graph and in Istio, with the labels of their two ends. */
const GRAPHS = [
  ["traces_service_graph_request_total", "client", "server"],
  ["istio_requests_total", "source_workload", "destination_workload"],
] as const;
const MAX_HOPS = 3;
const MAX_ALERTED = 10;

/**
 * Adds to `words` the services that the firing alerts are about, then the callers of all those, and what they call
 * through up to three hops. The nearest come first, and there are no more than fit in a query.
 */
export async function findNeighbours(queries: Queries, words: readonly string[], time: number) {
  const alerts = await queries.instant(`topk(${MAX_ALERTED}, ALERTS{alertstate="firing",severity!="none"})`, time);
  const names = fitting([...words, ...alerts.flatMap(({ labels: { __name__, ...own } }) => findSubject(own) ?? [])]);
  const edges: Edge[] = [];
  for (let [hop, callers] = [0, [...names]]; hop < MAX_HOPS && callers.length > 0; hop++) {
    const found = await findCalls(queries, callers, time, { alsoCallers: hop === 0 });
    edges.push(...found);
    const callees = found.flatMap(({ callee }) => (names.includes(callee) ? [] : callee));
    names.push(...callees, ...found.map(({ caller }) => caller));
    callers = fitting(callees);
  }
  return { names: fitting(names), edges };
}

/** The calls that these services make, by the service graph. */
export async function findCalls(
  queries: Queries,
  names: readonly string[],
  time: number,
  { alsoCallers = false } = {},
) {
  if (names.length === 0) return [];
  const pattern = anyOf(fitting(names));
  const calls = GRAPHS.flatMap(([metric, from, to]) =>
    (alsoCallers ? [from, to] : [from]).map((end) => `count by (${from},${to}) (${metric}{${matching(end, pattern)}})`),
  );
  return (await queries.instant(calls.join(" or "), time)).flatMap(({ labels }): Edge | [] => findEdge(labels) ?? []);
}

function fitting(names: readonly string[]): string[] {
  const kept: string[] = [];
  for (const name of unique(names)) if (fitsUrl(anyOf([...kept, name]).repeat(2))) kept.push(name);
  return kept;
}
