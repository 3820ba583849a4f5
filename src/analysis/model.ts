import { groupBy, reach, unique } from "../util/collections.js";
import type { Change, ChangeEvent } from "./changes.js";
import { findClients, nameDatabases } from "./databases.js";
import type { Ignorer } from "./ignore.js";
import { type Complaint, findComplaints } from "./logs/complaints.js";
import { nameLogs } from "./logs/names.js";
import { findCalls } from "./logs/targets.js";
import type { Alert } from "./readers/alerts.js";
import type { Database } from "./readers/databases.js";
import type { Commit } from "./readers/git.js";
import type { Container, Disk, History, Load } from "./readers/hosts.js";
import type { Reading, Window } from "./readers/index.js";
import { type Address, findAddresses } from "./readers/kubernetes/addresses.js";
import { buildCluster, type Cluster } from "./readers/kubernetes/cluster.js";
import { isCurrent } from "./readers/kubernetes/recency.js";
import type { Log } from "./readers/logs.js";
import type { Probe } from "./readers/probes.js";
import type { Series } from "./readers/series.js";
import type { Unit } from "./readers/units.js";
import { findMove, findMovesInAlerts, type Move } from "./series/moves.js";
import type { Services } from "./services.js";
import { aliasesOf } from "./services.js";
import { edgesOf, type LinkedSpan, linkSpans, servicesOfPods } from "./spans/link.js";

/** Everything that was read, under the names of components, and how those depend on each other. */
export interface SystemModel {
  question: string;
  window: Window;
  /** What the config says of the services. */
  services: Services;
  /** The names of all that the sources tell of. */
  entities: string[];
  /** By entity, the other names that `resolve` has met for it so far. */
  aliases: ReadonlyMap<string, ReadonlySet<string>>;
  /** The changes that sources state as such, like commits. */
  changes: Change[];
  cluster: Cluster;
  addresses: Address[];
  containers: Container[];
  histories: History[];
  disks: Disk[];
  loads: Load[];
  probes: Probe[];
  databases: Database[];
  /** The addresses of scrape targets that were down all along. */
  longDown: string[];
  units: Unit[];
  alerts: Alert[];
  series: Series[];
  moves: Move[];
  /** In order of their start. */
  spans: LinkedSpan[];
  logs: Log[];
  commits: Commit[];
  changeEvents: ChangeEvent[];
  complaints: Complaint[];
  /** The machines that run a scheduler or a controller manager. */
  controlPlane: string[];
  /** Whether Kubernetes finds nothing wrong with it. Undefined when it does not know it. */
  isWell(name: string): boolean | undefined;
  isNode(name: string): boolean;
  nodesOf(name: string): string[];
  /** The entity that goes by this name, in any spelling, or that a pod of this name belongs to. */
  resolve(name: string): string;
  /** What it calls, by the sources' own edges, its environment or its errors. */
  calleesOf(name: string): string[];
  callersOf(name: string): string[];
  /** All that it calls or runs on, however indirectly. */
  dependenciesOf(name: string): string[];
  /** Whether anything is known of what it calls or what calls it. */
  hasEdges(name: string): boolean;
  /** The entities that its current errors name. */
  blamedBy(name: string): string[];
  /** The entities whose trouble could keep work from it, and so explain why it is idle: all but those that complain of it. */
  couldStarve(name: string): string[];
}

export function buildModel(
  readings: readonly Reading[],
  window: Window,
  question: string,
  services: Services,
  ignorer: Ignorer,
): SystemModel {
  const cluster = buildCluster(readings.flatMap((reading) => reading.capture ?? []));
  const addresses = findAddresses(cluster);
  const units = readings.flatMap((reading) => reading.units ?? []);
  const containers = readings.flatMap((reading) => reading.containers ?? []);
  const disks = readings.flatMap((reading) => reading.disks ?? []);
  const alerts = readings.flatMap((reading) => reading.alerts ?? []);
  const configured = groupBy(addresses, (address) => address.caller.name);
  const configuredCallees = (name: string) =>
    (configured.get(name) ?? []).flatMap(({ service }) =>
      service ? cluster.selectedBy(service).map((callee) => callee.name) : [],
    );

  const workloads = groupBy(cluster.workloads, (workload) => workload.name);
  const isWell = (name: string) =>
    workloads
      .get(name)
      ?.every(
        ({ controller, pods }) =>
          !controller?.trouble && !pods.some((pod) => pod.trouble || isCurrent(pod.restarts?.secondsAgo, pod)),
      );

  const declared = new Map(
    [...Object.keys(services).map((name) => [name, name]), ...aliasesOf(services)].map(([name = "", alias = ""]) => [
      alias.toLowerCase(),
      name,
    ]),
  );
  const aliases = new Map<string, Set<string>>();
  function takeFor(entity: string, name: string): string {
    if (entity !== name) aliases.set(entity, (aliases.get(entity) ?? new Set<string>()).add(name));
    return entity;
  }

  const named = nameLogs(
    readings.flatMap((reading) => reading.logs ?? []),
    cluster,
  );
  const probes = readings
    .flatMap((reading) => reading.probes ?? [])
    .map((probe) => ({ ...probe, name: probe.name && cluster.ownerOf(probe.name) }));
  const databases = readings
    .flatMap((reading) => reading.databases ?? [])
    .map((one) => ({ ...one, name: declared.get(one.name.toLowerCase()) ?? declared.get(one.address) ?? one.name }));
  for (const [alias, name] of nameDatabases(databases, named, probes))
    if (!declared.has(alias)) declared.set(alias, name);
  const logs = named.map((log) => {
    const component = takeFor(declared.get(log.component.toLowerCase()) ?? log.component, log.component);
    return ignorer.filterLog({ ...log, component }, [component, log.component]);
  });
  // Scrape jobs are left out: many have ordinary names, such as "node", that an error may contain by chance.
  const endpoints = probes.filter(({ kind }) => kind !== "scrape" && kind !== "exporter");
  const others = [...containers, ...units, ...endpoints].flatMap((other) => other.name ?? []);
  const neighbours = { cluster, others, declared, probes, databases, isWell, calleesOf: configuredCallees };
  const complaints = findComplaints(logs, neighbours, window);
  const live = groupBy(
    complaints.filter((complaint) => complaint.isLive),
    (complaint) => complaint.component,
  );
  const blamedBy = (name: string) => unique((live.get(name) ?? []).flatMap((complaint) => complaint.target ?? []));

  // Names are matched in any letter case, because a spreadsheet's heading may be in capitals.
  const known = [...workloads.keys(), ...others, ...logs.map(({ component }) => component)];
  const spellings = new Map(known.map((name) => [name.toLowerCase(), name]));
  // A trace may be spread over several sources.
  const spans = linkSpans(readings.flatMap((reading) => reading.spans ?? []));
  for (const [pod, service] of servicesOfPods(spans))
    if (!workloads.has(cluster.ownerOf(pod))) spellings.set(pod, service);
  function resolve(name: string): string {
    const found = cluster.ownerOf(spellings.get(name.toLowerCase()) ?? name);
    return takeFor(declared.get(name.toLowerCase()) ?? declared.get(found.toLowerCase()) ?? found, name);
  }
  const rename = <Item extends { subject: string }>(item: Item): Item => ({ ...item, subject: resolve(item.subject) });
  const configuredEdges = Object.entries(services).flatMap(([caller, { calls = [] }]) =>
    calls.map((callee) => ({ caller, callee })),
  );
  const series = readings.flatMap((reading) => reading.series ?? []).map(rename);
  const stated = [
    ...readings,
    { edges: configuredEdges },
    { edges: edgesOf(spans) },
    { edges: findCalls(logs, neighbours) },
    { edges: findClients(databases, (name) => spellings.has(name.toLowerCase()) || declared.has(name.toLowerCase())) },
  ].flatMap(({ edges = [] }) => edges.map(({ caller, callee }) => [resolve(caller), resolve(callee)]));
  const entities = unique([
    ...known.map(resolve),
    ...Object.keys(services),
    ...databases.map(({ name }) => name),
    ...stated.flat(),
    ...[...live.keys()].flatMap(blamedBy).map(resolve),
    ...readings.flatMap(({ entities = [] }) => entities.map(resolve)),
  ]);
  const statedBy = groupBy(stated, ([caller]) => caller);
  const callees = new Map(
    entities.map((name) => {
      const all = [
        ...(statedBy.get(name) ?? []).flatMap(([, callee]) => callee ?? []),
        ...configuredCallees(name),
        ...blamedBy(name),
      ];
      return [name, unique(all.map(resolve)).filter((callee) => callee !== name)];
    }),
  );
  const calleesOf = (name: string) => callees.get(resolve(name)) ?? [];
  const callers = groupBy(
    entities.flatMap((caller) => calleesOf(caller).map((callee) => ({ caller, callee }))),
    ({ callee }) => callee,
  );
  const callersOf = (name: string) => (callers.get(resolve(name)) ?? []).map(({ caller }) => caller);
  const nodesOf = (name: string) =>
    unique((workloads.get(name) ?? []).flatMap(({ pods }) => pods.flatMap((pod) => pod.node ?? [])));
  const dependenciesOf = (name: string) => [...reach([name], (one) => [...calleesOf(one), ...nodesOf(one)])].slice(1);

  const nodes = new Set([
    ...cluster.all("node").map((node) => node.name),
    ...cluster.all("pod").map((pod) => pod.node),
  ]);

  return {
    question,
    window,
    services,
    entities,
    aliases,
    changes: readings.flatMap((reading) => reading.changes ?? []),
    cluster,
    addresses,
    containers,
    units,
    logs,
    commits: readings.flatMap((reading) => reading.commits ?? []),
    changeEvents: readings.flatMap((reading) => reading.changeEvents ?? []),
    complaints,
    probes,
    databases,
    histories: readings.flatMap((reading) => reading.histories ?? []),
    loads: readings.flatMap((reading) => reading.loads ?? []),
    longDown: readings.flatMap((reading) => reading.longDown ?? []),
    disks,
    spans,
    alerts: alerts.map(rename),
    series,
    moves: [...series.flatMap((one) => findMove(one, window) ?? []), ...findMovesInAlerts(alerts).map(rename)],
    controlPlane: units.flatMap(({ name, host }) =>
      /^kube-(?:scheduler|controller|apiserver)/.test(name) ? (host ?? name) : [],
    ),
    isWell,
    isNode: (name) => nodes.has(name) || units.some((unit) => unit.host === name),
    resolve,
    nodesOf,
    calleesOf,
    callersOf,
    dependenciesOf,
    hasEdges: (name) => calleesOf(name).length + callersOf(name).length > 0,
    blamedBy,
    couldStarve: (name) =>
      [...entities, ...disks.map((disk) => disk.name)].filter(
        (other) => other !== name && !blamedBy(other).includes(name),
      ),
  };
}
