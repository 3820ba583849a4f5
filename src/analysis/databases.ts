import { groupBy, unique } from "../util/collections.js";
import { readBanner } from "./logs/targets.js";
import type { Database, Product } from "./readers/databases.js";
import type { Edge } from "./readers/index.js";
import type { Log } from "./readers/logs.js";
import { addressOf, type Probe } from "./readers/probes.js";

const PRODUCTS: Record<Product, { names: string[]; port: string }> = {
  postgres: { names: ["postgres", "postgresql"], port: "5432" },
  mysql: { names: ["mysql", "mysqld", "mariadb", "mariadbd"], port: "3306" },
  redis: { names: ["redis", "redis-server", "valkey"], port: "6379" },
};

const LOOPBACK_NAMES = ["127.0.0.1", "localhost", "::1", "[::1]"];

/**
 * The other names of the configured databases, in lower case, each with the name that it stands for: their addresses, their
 * product, and the logs and endpoints that are theirs. A name that two of them could claim is neither's.
 */
export function nameDatabases(databases: readonly Database[], logs: readonly Log[], probes: readonly Probe[]) {
  if (databases.length === 0) return [];
  const writers = logs.map(readBanner);
  const claims = databases.flatMap(({ name, product, address }) => {
    const [, host = "", port = ""] = /^(.*):(\d+)$/.exec(address) ?? [];
    const isLocal = LOOPBACK_NAMES.includes(host) || host.startsWith("/");
    const isAlone = databases.every((other) => other.name === name || other.product !== product);
    const alike = writers.filter((writer) => writer.product === product);
    // A server in a container logs its usual port, whichever port it is published on.
    const isUsual = isAlone && alike.every(({ ports }) => ports.every((one) => one === PRODUCTS[product].port));
    const onPort = alike.filter(({ ports }) => ports.includes(port));
    const fitting = unique((isUsual ? alike : onPort).map((writer) => writer.name));
    const own = fitting.length === 1 ? fitting : [];
    const isOfAnother = (word: string) => !own.includes(word) && alike.some((writer) => writer.name === word);
    const aliases = [
      ...(isLocal ? LOOPBACK_NAMES.map((one) => `${one}:${port}`) : [address]),
      // Only in a cluster or in Compose is a host's first label the name of what runs there.
      ...(isLocal ? [] : (/^([a-z][\w-]*)(?:\.[\w-]+\.svc\b.*)?$/i.exec(host)?.slice(1) ?? [])),
      ...(isAlone ? PRODUCTS[product].names.filter((word) => !isOfAnother(word)) : []),
      ...own,
      ...probes.flatMap((probe) => (probe.kind === "TCP" && probe.address === addressOf(address) && probe.name) || []),
    ];
    return aliases.map((alias): [alias: string, name: string] => [alias.toLowerCase(), name]);
  });
  const isTaken = (alias: string) => databases.some(({ name }) => name.toLowerCase() === alias);
  return [...groupBy(claims, ([alias]) => alias)].flatMap(([alias, same]) =>
    !isTaken(alias) && new Set(same.map(([, name]) => name)).size === 1 ? same.slice(0, 1) : [],
  );
}

/** A known entity calls a database when connections to it carry that entity's name. */
export function findClients(databases: readonly Database[], isKnown: (name: string) => boolean): Edge[] {
  return databases.flatMap(({ name: callee, holders = [], running = [] }) =>
    [...holders, ...running].flatMap(({ application, user }) => {
      const caller = [application, user].find((name) => name !== undefined && isKnown(name));
      return caller ? { caller, callee } : [];
    }),
  );
}
