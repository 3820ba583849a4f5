import { unrotated } from "../../evidence/logs/rotation.js";
import { groupBy, unique } from "../../util/collections.js";
import type { Cluster } from "../readers/kubernetes/cluster.js";
import type { Log } from "../readers/logs.js";

/** File and folder names that say what kind of log it is, not whose. */
const GENERIC = /^(?:logs?|errors?|access|out|err|std(?:out|err)|output|current|previous|var|tmp|\d*|\.*|[a-z]:)$/i;
/** File names that any service may use. They name the entity only when no folder does. */
const ROLE =
  /^(?:app(?:lication)?|server|service|main|debug|info|combined|console|production|slow|gc|[gu]?unicorn|uvicorn|uwsgi|puma|catalina)$/i;
/** Folders that gather the logs of many. */
const COLLECTION =
  /^(?:apps|services|pods|containers|prod(?:uction)?|staging|input|evidence|incident.*|.*[-_]logs|[\d_T-]+)$/i;
/** Servers whose files are called just error.log and access.log, by the form of their error lines. */
const SERVERS: [name: string, line: RegExp][] = [
  ["nginx", /^[\d/]{10} [\d:]{8} \[\w+\] \d+#\d+: /],
  ["apache", /^\[[^\]]+\] \[\w*:\w+\] \[pid \d+/],
];
const COMMAND = /^(?:kubectl|docker)[-_](?:previous[-_])?logs[-_]?(?:all[-_]containers)?/;

/** Gives each log its entity: from its own lines, else from its folder, and from its file's name last. */
export function nameLogs(logs: readonly Log[], cluster: Cluster): Log[] {
  const paths = unique(logs.map(({ document }) => document.name)).map(pathOf);
  const folders = groupBy(paths, ({ folders }) => folders.join("/"));

  function nameByPath({ folders: above, stem }: Path): string {
    const folder = above.slice(-2).findLast((part) => !GENERIC.test(part));
    if (!folder || (folder !== above.at(-1) && !ROLE.test(stem))) return stem;
    if (GENERIC.test(stem)) return folder;
    const stems = unique((folders.get(above.join("/")) ?? []).map((path) => path.stem));
    const others = stems.filter((one) => !GENERIC.test(one) && !ROLE.test(one) && !one.startsWith(folder));
    // A folder that holds all logs, or those of several programs, is not one entity.
    const isOwn = others.length === 0 || (stems.length === 1 && folders.size > 1 && above.length > 1);
    return isOwn && !COLLECTION.test(folder) ? folder : stem;
  }

  function nameByForm(path: Path): string | undefined {
    const beside = logs.filter(({ document }) => {
      const other = pathOf(document.name);
      return GENERIC.test(other.stem) && other.folders.join("/") === path.folders.join("/");
    });
    return SERVERS.find(([, line]) => beside.some(({ patterns }) => line.test(patterns[0]?.sample.text ?? "")))?.[0];
  }

  return logs.map((log) => {
    const path = pathOf(log.document.name);
    const stated = log.component.replace(/^pod\/([^/]+).*/, "$1");
    if (log.patterns[0]?.prefix) return { ...log, component: cluster.ownerOf(stated).replace(/[-_]\d+$/, "") };
    // Kubernetes and Docker know a container by a name that other sources use too, whatever it calls itself.
    const container = findWorkload(path.stem, cluster) ?? (path.isContainer ? path.stem : undefined);
    const name = container ?? (stated || nameByPath(path) || log.document.name);
    return { ...log, component: cluster.ownerOf((/^(?:error|access)$/.test(name) && nameByForm(path)) || name) };
  });
}

interface Path {
  folders: string[];
  /** The file's name without its extensions, and without an ending such as "-error". */
  stem: string;
  isContainer: boolean;
}

/** A source is named by a path, or by a tool call with one among its arguments. */
function pathOf(source: string): Path {
  const [, tool, args] = /^([\w-]+)\((.*)\)$/s.exec(source) ?? [];
  const argument =
    /\b(?:container|pod|service|app|unit|job|name(?!space)|path|file)\w*\W{1,4}?([\w/\\.][^"',\s}]*)/.exec(
      args ?? "",
    )?.[1] ?? /^[^=,]+/.exec(args ?? "")?.[0];
  const parts = unrotated(argument ?? tool ?? source)
    .split(/[\\/]/)
    .map((part) => part.replace(/\..*/, "").replace(COMMAND, ""));
  return {
    folders: parts.slice(0, -1),
    stem: (parts.at(-1) ?? "").replace(/[-_](?:error|access|slow|stdout|stderr)$|(?<=^postgresql)-.*/, ""),
    isContainer: tool === "container_logs",
  };
}

function findWorkload(stem: string, cluster: Cluster): string | undefined {
  const names = cluster.workloads.map((workload) => workload.name);
  const owner = cluster.ownerOf(stem.split("_")[0] ?? "");
  if (names.includes(owner)) return owner;
  // "cart.log" is the log of cart-service, and "output.log" that of the one workload described beside it.
  const [only, ...others] = cluster.workloads.filter(({ name, template }) =>
    GENERIC.test(stem) ? template?.env || names.length === 1 : name.startsWith(`${stem}-`),
  );
  return others.length === 0 ? only?.name : undefined;
}
