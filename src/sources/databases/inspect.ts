import type { Product } from "../../analysis/readers/databases.js";
import { formatTime } from "../../evidence/clock.js";
import { hideSecrets } from "../../models/secrets.js";
import { within } from "../../util/deadline.js";
import { causeChain, messageOf, UserFixableError } from "../../util/errors.js";
import { KeyedLock } from "../../util/keyed-lock.js";
import { excerpt } from "../shared/format.js";
import type { Output } from "../source.js";
import type { Driver, DriverError, Snapshot, Visit } from "./driver.js";
import { mysql } from "./mysql/index.js";
import { postgres } from "./postgres/index.js";
import { redis } from "./redis.js";
import { render } from "./render.js";
import type { Target } from "./target.js";

const DRIVERS: Record<Product, Driver> = { postgres, mysql, redis };

/** The time allowed beyond the sample. It is short enough to give up on a hung server before the first look's first round ends. */
const SPARE_MS = 6_000;

// These are shared by the whole process, because each run of the service and each health check has a server of its own.
const connections = new KeyedLock();
const underWay = new Map<string, Promise<Output>>();

/** Samples a database. Callers that ask at the same time share one sample, so that a storm of alerts makes no queue. */
export function inspect(name: string, target: Target, seconds: number): Promise<Output> {
  const key = `${name} ${seconds} ${target.url.href}`;
  const output = underWay.get(key) ?? describe(name, target, seconds).finally(() => underWay.delete(key));
  underWay.set(key, output);
  return output;
}

async function describe(name: string, target: Target, seconds: number): Promise<Output> {
  const { product, address } = target;
  const { snapshot, gaps } = await visit(name, target, seconds);
  const at = Date.now();
  const title = snapshot.version ?? DRIVERS[product].title;
  const when = snapshot.version && seconds > 0 ? `sampled for ${seconds} s until` : "asked at";
  const lines = [`${name} is ${title} at ${address}, ${when} ${formatTime(at)}.`];
  const state = render(snapshot, lines);
  return {
    text: [...lines, ...gaps].join("\n"),
    records: {
      problem: gaps.join(" ") || undefined,
      databases: [{ name, product, address, at, sampleSeconds: seconds, ...state }],
    },
  };
}

/** Never rejects: a database that cannot be read is still an entity, which its callers' errors may name. */
async function visit(name: string, target: Target, seconds: number): Promise<{ snapshot: Snapshot; gaps: string[] }> {
  const driver = DRIVERS[target.product];
  const gaps = new Set<string>();
  const secrets = [target.password, target.url.password].filter(Boolean);
  const errorOf = (error: unknown): DriverError => {
    const root = causeChain(error).at(-1) ?? error;
    const message = excerpt(hideSecrets(messageOf(root), secrets), 300).replace(/\.$/, "");
    return { code: causeChain(root)[0]?.code, message };
  };

  const miss = (reason: string) => void gaps.add(`Not seen: ${reason}`);
  const attempt: Visit["attempt"] = (what, grant, read) =>
    read().catch((cause) => {
      const error = errorOf(cause);
      if (driver.refusalIn(error)) throw cause;
      miss(driver.isDenied(error) ? `${what}, for want of a grant. Run: ${grant}` : `${what}: ${error.message}.`);
      return undefined;
    });

  const timeoutMs = seconds * 1_000 + SPARE_MS;
  const timeoutError = () => new Error(`it gave no answer in ${timeoutMs / 1_000} s`);
  const { release } = await connections.acquire(target.url.href);
  const over = new AbortController();
  try {
    const read = () => driver.read(target, { seconds, signal: over.signal, miss, attempt });
    return { snapshot: await within({ timeoutMs, timeoutError }, read), gaps: [...gaps] };
  } catch (cause) {
    const error = errorOf(cause);
    const reason = error.code === "ECONNREFUSED" ? "down" : driver.refusalIn(error);
    const fix = cause instanceof UserFixableError ? "" : ` Check the server, and the URL of databases.${name}.`;
    return {
      snapshot: reason ? { refusal: { reason, detail: error.message } } : {},
      gaps: [`It could not be read: ${error.message}.${fix}`],
    };
  } finally {
    over.abort();
    release();
  }
}
