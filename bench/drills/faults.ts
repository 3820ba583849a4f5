import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findProgram, waitUntil } from "../../tests/live/support/programs.js";
import type { Role } from "./cast.js";
import { connectDatabase, exec } from "./services.js";
import type { Shop } from "./shop.js";

export interface Drill {
  /** All that the product is told, beside when it began. */
  symptom: string;
  /** The component that must be the first suspect. In a drill with none, there must be no suspect. */
  broken?: Role;
  /** The source that the report must say it could not read. */
  blindSpot?: RegExp;
  /** Resolves once the fault shows. */
  cause(shop: Shop): Promise<unknown>;
}

const ORDERS_FAIL = "Customers cannot place orders.";
const ALL_WELL = "Is anything wrong with the shop?";
const ORDERS = 30;

const ordersFail = ({ customers: { counts } }: Shop, meanwhile?: () => Promise<unknown>) =>
  waitUntil("orders to fail", async () => {
    await meanwhile?.();
    return counts.failed >= ORDERS;
  });

export async function ordersSucceed({ customers: { counts } }: Shop, orders = ORDERS): Promise<void> {
  const goal = counts.served + orders;
  await waitUntil("orders to be served", () => counts.served >= goal || counts.failed > 0);
  if (counts.failed > 0) throw new Error("Orders fail though nothing was broken. Is the machine overloaded?");
}

export const DRILLS: Record<string, Drill> = {
  "dead-upstream": {
    symptom: ORDERS_FAIL,
    broken: "app",
    cause: (shop) => shop.app.stop("SIGKILL").then(() => ordersFail(shop)),
  },
  "database-connections": {
    symptom: ORDERS_FAIL,
    broken: "database",
    // A client that leaks its connections.
    cause: (shop) => ordersFail(shop, () => connectDatabase(shop.ports.database).catch(() => {})),
  },
  "database-lock": {
    symptom: "Placing an order takes seconds, and then fails.",
    broken: "database",
    async cause(shop) {
      await (await connectDatabase(shop.ports.database)).query("BEGIN; LOCK TABLE orders");
      await ordersFail(shop);
    },
  },
  "redis-memory": {
    symptom: ORDERS_FAIL,
    broken: "cache",
    async cause(shop) {
      await exec(findProgram("redis-cli"), ["-p", `${shop.ports.cache}`, "SETRANGE", "export", "10000000", "x"]);
      await ordersFail(shop);
    },
  },
  "expired-certificate": {
    symptom: ORDERS_FAIL,
    broken: "proxy",
    cause(shop) {
      shop.authority.issue(shop.names.proxy, -0.01);
      process.kill(shop.proxy.pid, "SIGHUP");
      return ordersFail(shop);
    },
  },
  "full-disk": {
    symptom: ORDERS_FAIL,
    broken: "volume",
    cause: (shop) => ordersFail(shop, async () => fill(join(shop.volume, "export.bin"))),
  },
  "crashing-container": {
    symptom: "Customers get no order confirmations.",
    broken: "worker",
    async cause(shop) {
      writeFileSync(join(shop.settings, "batches"), "0");
      await ordersSucceed(shop);
      const restarts = () => shop.podman.cli("inspect", "--format", "{{.RestartCount}}", shop.names.worker);
      await waitUntil("the container to restart", async () => Number(await restarts()) >= 3);
    },
  },
  "prometheus-down": {
    symptom: ALL_WELL,
    blindSpot: /prometheus/i,
    cause: (shop) => shop.prometheus.stop("SIGKILL").then(() => ordersSucceed(shop)),
  },
  control: { symptom: ALL_WELL, cause: ordersSucceed },
};

function fill(file: string): void {
  try {
    for (;;) appendFileSync(file, Buffer.alloc(2 ** 20));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOSPC") throw error;
  }
}
