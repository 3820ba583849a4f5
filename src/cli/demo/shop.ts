import { randomBytes } from "node:crypto";
import { mkdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { call, type Service, startService } from "./service.js";

export interface Shop {
  /** The folder that an engineer would be pointed at. */
  logs: string;
  /** Places one order, and tells whether it went through. */
  order(): Promise<boolean>;
  /** Releases payments with the address of a database that has been shut down. */
  deployBadRelease(): void;
  stop(): Promise<void>;
}

/** Four services in a chain: gateway, checkout, payments and its database, ledger. All files go below `folder`. */
export async function openShop(folder: string): Promise<Shop> {
  const [logs, data] = [join(folder, "logs"), join(folder, "data")];
  await Promise.all([mkdir(logs), mkdir(data)]);
  // As databases often do, ledger logs beside its data, and the log folder only links there.
  await symlink(data, join(logs, "ledger"), "junction");

  const login = `app:${randomBytes(12).toString("hex")}`;
  const startLedger = () =>
    startService(join(data, "ledger.log"), ({ headers }) => {
      if (headers.authorization !== `Basic ${btoa(login)}`) throw new Error("authentication failed");
    });
  const addressOf = ({ url }: Service) => url.replace("//", `//${login}@`);
  const retired = await startLedger();
  const ledger = await startLedger();

  let database = addressOf(ledger);
  const payments = await startService(join(logs, "payments.log"), async () => {
    await expectOk("ledger", `${database}/entries`).catch((error) => {
      throw new Error(`${error.code ?? error.message} ${database}`);
    });
  });
  const checkout = await startService(join(logs, "checkout.log"), () => expectOk("payments", `${payments.url}/charge`));
  const gateway = await startService(join(logs, "gateway.log"), () => expectOk("checkout", `${checkout.url}/orders`));
  // Only now, or one of the others could be given its port.
  await retired.stop();

  return {
    logs,
    order: async () => (await call(`${gateway.url}/buy`)) === 200,
    deployBadRelease() {
      database = addressOf(retired);
      payments.log("INFO", "deployed v2.4.1");
    },
    async stop() {
      for (const service of [gateway, checkout, payments, ledger]) await service.stop();
    },
  };
}

async function expectOk(name: string, url: string): Promise<void> {
  const status = await call(url);
  if (status !== 200) throw new Error(`${name} returned ${status}`);
}
