import { isError } from "../../evidence/severity.js";
import { groupBy, unique } from "../../util/collections.js";
import { judge } from "../detectors/databases/judge.js";
import type { Database } from "../readers/databases.js";
import type { Edge } from "../readers/index.js";
import type { Cluster } from "../readers/kubernetes/cluster.js";
import type { Log } from "../readers/logs.js";
import { addressOf, type Probe } from "../readers/probes.js";
import type { KnownFailure } from "./causes.js";

export interface Neighbours {
  cluster: Cluster;
  /** Components known from sources other than logs and Kubernetes. */
  others: string[];
  /** The config's services, by each of their names and addresses in lower case. */
  declared: ReadonlyMap<string, string>;
  /** Probes tell which component listens at which address. */
  probes: Probe[];
  databases: Database[];
  isWell(name: string): boolean | undefined;
  /** What a component's configuration says that it calls. */
  calleesOf(name: string): string[];
}

export type FindTarget = (caller: string, text: string, cause: KnownFailure | undefined) => string | undefined;

/** Each product's name, and the words by which it announces itself in its own log. */
const PRODUCTS: [name: string, banner: RegExp][] = [
  ["postgres", /database system is ready|starting PostgreSQL|checkpoint starting/],
  ["mysql", /mysqld|mariadbd/],
  ["redis", /Redis (?:version|is starting)|Ready to accept connections/],
  ["mongo", /MongoDB starting/],
  ["rabbitmq", /Starting RabbitMQ/],
  ["kafka", /KafkaServer/],
];
const LISTENING =
  /\b(?:listen\w*|serving|running|started|bound)\b.{0,80}?(?:\bport\W{1,4}|[\w\]]:(?=\d{4})| :)(\d{2,5})\b/i;
/** Only this many patterns are searched for a banner, which a program prints as it starts. */
const OPENING_PATTERNS = 100;
const ADDRESS = /\b(\d{1,3}(?:\.\d{1,3}){3}|localhost)(?:(?::|\W{1,4}port\W)(\d{2,5}))?/g;
const HOST_AND_PORT = /(?<![\w.-])[\w.-]{1,253}:\d{2,5}\b/g;
const PORT_APART = /["']?(?: \([\d.:]+\))?, port[= ](?=\d)/g;
const CALLED =
  /\b(?:https?|grpc|amqps?|rediss?):\/\/(?:[^\s/@]{1,200}@)?([\w.-]{1,253}(?::\d+)?)|(?<![\w./-])((?:\d{1,3}(?:\.\d{1,3}){3}|localhost|[\w-]{1,63}(?:\.[\w-]{1,63}){0,5}\.[a-z]{2,10}):\d{2,5})\b|\b(?:to|from|calling|host) ((?:[\w-]{1,63}\.){1,5}(?:com|net|org|io|internal))\b/;
/** A host of one word, as in a container network. Only the word before it tells it from "line:42". */
const CALLED_BY_NAME =
  /(?:\b(?:to|at|on|tcp|calling|host|server|econnrefused)|refused:)[ ="'(]{1,2}([a-z][\w-]{0,62})(?:\/[\d.]{7,15})?(:\d{2,5})\b/;
const NO_CALL = /^"[A-Z]+ |listen|refer|origin|request (?:start|finish)/i;
const SOURCE_FILE = /\.(?:go|[cm]?js|ts|py|java|kt|scala|rb|rs|php|cs|cc|cpp)$/;
const ROUTE = /(?<![:/])\/[\w/-]+/g;
const SERVICE_SUFFIX = /-?(?:service|svc|server|api)$/;
/** Where access and proxy logs name who asked, which is not who failed. */
const REQUESTER = /, (?:client|server|host|referrer): [^\s,]+|\b(?:from|remote_?addr\w*)\W{1,4}[\d.:]+|^\S+ - /gi;

/** Returns a function that tells which component an error speaks of. Only a store's own error speaks of its writer. */
export function indexTargets(logs: readonly Log[], neighbours: Neighbours): FindTarget {
  const { cluster, others, declared, probes, databases, isWell, calleesOf } = neighbours;
  const names = unique([
    ...logs.map((log) => log.component),
    ...cluster.workloads.map((workload) => workload.name),
    ...others,
  ]);
  // A database's name is often a plain word such as "orders", so it is not among those looked for in a message.
  const everyone = unique([...databases.map(({ name }) => name), ...names]);
  const byHost = new Map([...names.map((name) => [name.toLowerCase(), name] as const), ...declared]);
  for (const service of cluster.all("service")) {
    const name = cluster.selectedBy(service)[0]?.name ?? service.name;
    byHost.set(service.name, name).set(service.ip ?? service.name, name);
  }
  for (const pod of cluster.all("pod")) if (pod.ip) byHost.set(pod.ip, cluster.ownerOf(pod.name));

  const byAddress = groupBy(probes, (probe) => probe.address);
  const listenersAt = (text: string) =>
    unique((byAddress.get(addressOf(text)) ?? []).flatMap(({ name }) => name ?? []));

  /** A URL may leave out the port that the config gives, and the other way round. */
  const declaredAt = (address: string) =>
    declared.get(address) ??
    [address.replace(/:\d+$/, ""), `${address}:443`, `${address}:80`].map((other) => declared.get(other)).find(Boolean);

  const byPort = new Map<string, string[]>();
  const products = new Map<string, string>();
  // A database that is known by a host's name is logged by its number too.
  const servers = databases.map(({ name, product, address }) => ({
    name,
    product,
    ports: /^[a-z].*:(\d+)$/i.exec(address)?.slice(1) ?? [],
  }));
  for (const { name, product, ports } of [...logs.map(readBanner), ...servers]) {
    for (const port of ports) byPort.set(port, unique([...(byPort.get(port) ?? []), name]));
    if (product) products.set(name, product);
  }
  const troubled = databases.filter((one) => judge(one).some(({ weight }) => weight > 0)).map(({ name }) => name);
  const isA = (name: string, kind: RegExp) => kind.test(name) || kind.test(products.get(name) ?? "");

  /**
   * Picks the data store that an error is about. Tried in order: the writer itself, the address in the message, one that
   * logs the same, one in trouble, a configured callee, the newest.
   */
  function findStore(caller: string, message: string, { stores, words }: KnownFailure): string | undefined {
    const candidates = everyone.filter((name) => stores && isA(name, stores));
    const addressed = declaredAt(addressIn(plainAddresses(message)) ?? "");
    const ageOf = (name: string) =>
      cluster.workloads.find((workload) => workload.name === name)?.pods[0]?.ageSeconds ?? 0;
    const agrees = (name: string) =>
      logs.some((log) => log.component === name && log.patterns.some((p) => words.test(p.sample.text)));
    return (
      candidates.find((name) => name === caller) ??
      candidates.find((name) => name === addressed) ??
      candidates.find(agrees) ??
      candidates.find((name) => troubled.includes(name)) ??
      candidates.find((name) => calleesOf(caller).includes(name)) ??
      candidates.sort((a, b) => ageOf(a) - ageOf(b))[0]
    );
  }

  /** The only entity that runs this product, or else the only such entity in trouble. */
  function findProduct(product: string): string[] {
    const all = everyone.filter((name) => name.includes(product) || products.get(name) === product);
    return soleOf(all.length > 1 ? all.filter((name) => isWell(name) === false || troubled.includes(name)) : all);
  }

  /** A gateway's route such as /api/billing-service/invoices says who serves it. */
  function findRouted(route: string): string[] {
    const part = route
      .replaceAll("-", "")
      .split("/")
      .find((part) => /.{3}(?:service|svc)$/.test(part));
    const fitting = names.filter((name) => part && name.replaceAll("-", "").endsWith(part));
    return fitting.sort((a, b) => a.length - b.length).slice(0, 1);
  }

  const findNamed: FindTarget = (caller, message, cause) => {
    if (cause?.stores) return findStore(caller, message, cause);
    if (cause?.side === "own" || cause?.side === "resource") return undefined;
    const text = plainAddresses(message);
    // Last word first, since the innermost of wrapped errors comes last. A route such as /orders names no host.
    const words = [...text.replace(ROUTE, " ").matchAll(/[a-z][\w-]*/g)].map(([word]) => word).reverse();

    const configured = calleesOf(caller);
    const callees =
      configured.length > 0 ? configured : names.filter((name) => name !== caller && SERVICE_SUFFIX.test(name));

    const found = [
      declaredAt(addressIn(text) ?? ""),
      ...words.map((word) => byHost.get(word)),
      ...[...text.matchAll(HOST_AND_PORT)].flatMap(([address]) => soleOf(listenersAt(address))),
      ...[...text.matchAll(ADDRESS)].flatMap(([, ip = "", port = ""]) => byHost.get(ip) ?? soleOf(byPort.get(port))),
      ...PRODUCTS.flatMap(([product]) => (cause && text.includes(product) ? findProduct(product) : [])),
      ...(cause?.kind === "call failed" ? (text.match(ROUTE) ?? []).flatMap(findRouted) : []),
      ...(cause ? words.map((word) => callees.find((name) => isAbout(word, name))) : []),
    ];
    return found.find((name) => name !== undefined && name !== caller);
  };

  const resolvable = new Set(cluster.all("service").flatMap(({ name, ip }) => (ip === "None" ? [] : name)));
  return (caller, message, cause) => {
    const named = findNamed(caller, message, cause);
    if (cause?.kind !== "name not resolved" || !named || !resolvable.has(named)) return named;
    // A service's name resolves whatever its pods do, so the fault lies with whoever looked it up.
    const env = cluster.workloads.find(({ name }) => name === caller)?.template?.env;
    if (env?.some(({ value }) => value.includes(named))) return undefined;
    return calleesOf(caller).find((callee) => calleesOf(callee).includes(named));
  };
}

/** What a log's opening lines say of its writer: which product it is, and on which ports it listens. */
export function readBanner({ component: name, patterns }: Log) {
  const opening = patterns
    .slice(0, OPENING_PATTERNS)
    .flatMap(({ severity, sample }) => (isError(severity) ? [] : sample.text));
  const products = opening.flatMap((text) => PRODUCTS.find(([, banner]) => banner.test(text))?.[0] ?? []);
  return { name, product: products.at(-1), ports: opening.flatMap((text) => LISTENING.exec(text)?.[1] ?? []) };
}

/** Who calls whom, by the URLs that lines of any level hold. A server's own address and a referrer are no calls. */
export function findCalls(logs: readonly Log[], neighbours: Neighbours): Edge[] {
  const findTarget = indexTargets(logs, neighbours);
  return logs.flatMap(({ component: caller, patterns }) =>
    patterns.flatMap(({ sample: { gist } }) => {
      const isCall = gist.includes("://") && !NO_CALL.test(gist);
      const address = isCall && CALLED.exec(plainAddresses(gist.slice(0, 1_000)))?.[1];
      const callee = address && findTarget(caller, address, undefined);
      return callee ? { caller, callee } : [];
    }),
  );
}

/** In lower case, without who asked, and with each host and port written as "host:port". */
const plainAddresses = (message: string) => message.replace(REQUESTER, " ").replace(PORT_APART, ":").toLowerCase();

/** The address that a failing call went to. It is asked for only when no entity owns that address. */
export function findThirdParty(
  message: string,
  cause: KnownFailure | undefined,
  caller: string,
  { isWell }: Neighbours,
) {
  if ((cause?.side !== "path" && cause?.side !== "callee") || cause.stores || cause.shows === "dns") return undefined;
  const address = addressIn(plainAddresses(message));
  const host = address?.replace(/:\d+$/, "");
  if (!host || host.split(".")[0] === caller || SOURCE_FILE.test(host)) return undefined;
  const isInternal = /^[\d.]+$|^[^.]+$|\.(?:svc|local)\b/.test(host);
  // In a cluster, such an address is that of a pod or a Service which is gone or was not captured.
  if (isInternal && isWell(caller) !== undefined) return undefined;
  return /^[\d.]+$|^localhost$/.test(host) ? address : host;
}

const addressIn = (text: string) =>
  CALLED_BY_NAME.exec(text)?.slice(1).join("") ?? CALLED.exec(text)?.slice(1).find(Boolean);

function soleOf(names: string[] = []): string[] {
  return names.length === 1 ? names : [];
}

/** "could not load invoices" is about invoice-service, and about invoicearchive. */
function isAbout(word: string, name: string): boolean {
  const topic = name.replace(SERVICE_SUFFIX, "");
  const singular = word.replace(/ies$/, "y").replace(/s$/, "");
  return (
    word === topic || singular === topic || (singular.length >= 6 && !topic.includes("-") && topic.startsWith(singular))
  );
}
