import { openDocument } from "../../analysis/document.js";
import { read } from "../../analysis/readers/index.js";
import { buildCluster, type Workload } from "../../analysis/readers/kubernetes/cluster.js";
import { mentionsIn } from "../../analysis/words.js";
import { cellOf, parseTables } from "../../evidence/tables/parse.js";
import { splitLines } from "../../evidence/text.js";
import { groupBy, unique } from "../../util/collections.js";
import { withBaseline } from "../shared/times.js";
import type { BlindSpot, Incident, Round, ToolCall } from "../source.js";
import { MAX_NAMESPACES, namespaceSchema } from "./config.js";

/** The logs of this many workloads are read, in all namespaces together. */
const MAX_LOGS = 15;
/** A scrape that sets `namespace` to the exporter's own moves the object's to the first of these. */
const NAMESPACE_LABELS = ["exported_namespace", "namespace", "kubernetes_namespace", "k8s_namespace_name"];

/** A row of a listing. */
export interface Listed {
  /** In lower case and singular, without its group. */
  kind: string;
  name: string;
  /** It is in trouble, or the incident names it, or it belongs to a workload of which either holds. */
  matters: boolean;
}

/** How one set of tools is asked for the same things. */
export interface ClusterReads {
  nodes: ToolCall;
  /** Tables of the namespace's objects. */
  listings(namespace: string): ToolCall[];
  /** What else is read before anything is known. */
  history(namespace: string): ToolCall[];
  /** The manifests of `listed`, or of those that matter most if they are too many. `isWhole` is then false. */
  manifests(namespace: string | undefined, listed: readonly Listed[]): { calls: ToolCall[]; isWhole: boolean };
  /** With no `since`, the last lines, however old they are. */
  logs(query: { namespace: string; pod: string; previous?: true; since?: string }): ToolCall;
}

export interface Scope {
  /** These namespaces are read as well as those of the alerts. */
  namespaces?: readonly string[] | undefined;
  /** The namespace to read when nothing names one. */
  fallback: string;
}

/** Lists the namespaces. Then reads manifests and logs, those in trouble first. */
export function planFirstLook(reads: ClusterReads, scope: Scope, incident: Incident): Round {
  const alerted = incident.alerts.flatMap(
    ({ labels }) => NAMESPACE_LABELS.map((label) => namespaceSchema.safeParse(labels[label]).data).find(Boolean) ?? [],
  );
  const named = unique([...alerted, ...(scope.namespaces ?? [])]);
  const wanted = named.length > 0 ? named : [scope.fallback];
  const namespaces = wanted.slice(0, MAX_NAMESPACES);
  const skipped = wanted.slice(MAX_NAMESPACES).map((name) => gap(name, `Only ${MAX_NAMESPACES} namespaces are read.`));
  return {
    calls: [...namespaces.flatMap((name) => [...reads.listings(name), ...reads.history(name)]), reads.nodes],
    async next({ textOf }) {
      const textsOf = async (calls: ToolCall[]) =>
        (await Promise.all(calls.map(textOf))).filter((text) => text !== undefined);
      const maxLogs = Math.floor(MAX_LOGS / namespaces.length);
      const rounds = await Promise.all(
        namespaces.map(async (name) => lookCloser(reads, name, await textsOf(reads.listings(name)), incident, maxLogs)),
      );
      const nodes = reads.manifests(undefined, survey(await textsOf([reads.nodes]), incident).listed);
      return {
        calls: [...rounds.flatMap(({ calls }) => calls), ...nodes.calls],
        gaps: [...rounds.flatMap(({ gaps = [] }) => gaps), ...skipped],
      };
    },
  };
}

const gap = (namespace: string, reason: string): BlindSpot => ({ source: `namespace ${namespace}`, reason });

function lookCloser(
  reads: ClusterReads,
  namespace: string,
  tables: string[],
  incident: Incident,
  maxLogs: number,
): Round {
  // A listing that failed is a blind spot already.
  if (tables.length === 0) return { calls: [] };
  const { workloads, listed } = survey(tables, incident);
  if (workloads.length === 0) {
    const reason =
      "No workload was found in it. Name the namespace to read with --namespace, or under namespaces in the config.";
    return { calls: [], gaps: [gap(namespace, reason)] };
  }

  // The pods of a workload are alike, so the worst stands for them all.
  const pods = workloads.flatMap(
    ({ pods }) => pods.find(({ trouble }) => trouble) ?? pods.find(({ restarts }) => restarts) ?? pods[0] ?? [],
  );
  const chosen = pods.slice(0, maxLogs);
  const { since } = withBaseline(incident);
  const logs = chosen.flatMap(({ name: pod, trouble, restarts }) => [
    reads.logs({ namespace, pod, ...(!trouble && { since }) }),
    ...(restarts ? [reads.logs({ namespace, pod, previous: true })] : []),
  ]);
  const unwell = new Set(chosen.flatMap(({ name, trouble, restarts }) => (trouble || restarts ? name : [])));
  const manifests = reads.manifests(
    namespace,
    listed.filter(({ kind, name }) => kind !== "pod" || unwell.has(name)),
  );
  const omissions = [
    pods.length > maxLogs && `The logs of only ${maxLogs} of ${pods.length} workloads were read.`,
    !manifests.isWhole && "Some objects were only listed, and their manifests not read.",
  ].filter(Boolean);
  const gaps =
    omissions.length > 0 ? [gap(namespace, `${omissions.join(" ")} Name other workloads in the question.`)] : [];
  return { calls: [...manifests.calls, ...logs], gaps };
}

/** The workloads that the incident names or that are in trouble come first. */
function survey(tables: readonly string[], { question, alerts }: Incident) {
  const captures = tables.flatMap((text) => read(openDocument({ evidenceId: "", name: "", text }), {}).capture ?? []);
  const cluster = buildCluster(captures);
  const isNamed = mentionsIn(
    [question, ...alerts.flatMap(({ labels }) => Object.values(labels).map(cluster.ownerOf))].join(" "),
  );
  const scoreOf = ({ name, controller, pods }: Workload) =>
    4 * Number(isNamed(name)) +
    2 * Number([controller, ...pods].some((object) => object?.trouble)) +
    Number(pods.some(({ restarts }) => restarts));
  const scored = [...groupBy(cluster.workloads, scoreOf)].sort(([a], [b]) => b - a);
  const mattering = new Set([
    ...scored.flatMap(([score, workloads]) => (score > 0 ? workloads.map(({ name }) => name) : [])),
    ...cluster.objects.flatMap(({ name, trouble }) => (trouble ? name : [])),
  ]);
  const listed = tables.flatMap(rowsOf).map((row) => ({
    ...row,
    matters: isNamed(row.name) || mattering.has(row.name) || mattering.has(cluster.ownerOf(row.name)),
  }));
  return { workloads: scored.flatMap(([, workloads]) => workloads), listed };
}

/** kubectl puts the kind before the name, as in deployment.apps/api. The MCP server has a column for it. */
function rowsOf(text: string): Omit<Listed, "matters">[] {
  return parseTables(splitLines(text)).flatMap((table) =>
    table.rows.map((row) => {
      const [name = "", kind = cellOf(table, row, "KIND")] = cellOf(table, row, "NAME").split("/").reverse();
      return { kind: kind.toLowerCase().replace(/\..*/, ""), name };
    }),
  );
}
