import { rmSync } from "node:fs";
import { mkdtemp, readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Alert } from "../../diagnosis/alert.js";
import { modelOptionsOf } from "../../diagnosis/configured.js";
import { digest } from "../../evidence/digest.js";
import { redact } from "../../evidence/redact.js";
import { splitLines, truncate } from "../../evidence/text.js";
import { defaultJournal, type Settings } from "../../settings/load.js";
import { serviceSchema } from "../../settings/service.js";
import { diagnoseAndStore } from "../diagnose/journal.js";
import { MAX_COLUMNS, printReport } from "../diagnose/terminal.js";
import { withInterrupts } from "../interrupts.js";
import { settingsOf } from "../setup.js";
import { openShop, type Shop } from "./shop.js";

export interface DemoFlags {
  model?: string;
  config?: string;
  json?: boolean;
  serve?: boolean;
}

const ORDERS = { before: 80, after: 40 };
const PAUSE_MS = 8;
const DIGEST_CHARS = 700;

const tell = (line: string) => process.stderr.write(`${line}\n`);

/** Takes only the model and its limits from the config, so that the demo reaches none of the user's systems. */
export async function runDemo(flags: DemoFlags): Promise<void> {
  const settings = settingsOf(flags);
  const options = modelOptionsOf(settings);

  const incident = await withInterrupts(async (signal) => {
    const folder = await mkdtemp(join(tmpdir(), "oncall-demo-"));
    // On exit, so that a second Ctrl-C leaves nothing either.
    process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
    const shop = await openShop(folder);
    const alert = await causeIncident(shop, signal).finally(shop.stop);
    await showDigest(shop.logs);
    const request = { question: "Why do orders fail?", alerts: [alert], signal };
    const journal = flags.serve ? join(folder, "demo.db") : defaultJournal();
    const { report } = await diagnoseAndStore(
      { journal, source: "demo" },
      { ...options, sources: [shop.logs] },
      request,
    );
    printReport(report, flags);
    return signal.aborted ? undefined : { threadId: report.threadId, journal, logs: shop.logs };
  });
  if (flags.serve && incident) await serveDemo(settings, incident);
}

/** The first look makes such a digest of each log for a model. */
async function showDigest(folder: string): Promise<void> {
  const text = await readFile(join(folder, "payments.log"), "utf8");
  tell("A model gets each log as a digest, with credentials masked. That of payments.log:");
  const lines = splitLines(digest(redact(text), { maxChars: DIGEST_CHARS }));
  tell(lines.map((line) => `${truncate(`  ${line}`, MAX_COLUMNS)}\n`).join(""));
}

async function causeIncident(shop: Shop, signal: AbortSignal): Promise<Alert> {
  async function countFailures(orders: number): Promise<number> {
    let failures = 0;
    for (let placed = 0; placed < orders; placed++) {
      signal.throwIfAborted();
      if (!(await shop.order())) failures++;
      await sleep(PAUSE_MS);
    }
    return failures;
  }

  tell("A shop runs on loopback: gateway → checkout → payments → ledger.");
  const before = await countFailures(ORDERS.before);
  shop.deployBadRelease();
  const startsAt = new Date().toISOString();
  const summary = `${await countFailures(ORDERS.after)} of ${ORDERS.after} orders fail`;
  tell(
    `${ORDERS.before - before} orders go through. Then something breaks, ${summary}, and an alert fires for gateway.\n`,
  );
  const labels = { alertname: "HighErrorRate", service: "gateway" };
  return { name: labels.alertname, status: "firing", labels, annotations: { summary }, startsAt };
}

interface Incident {
  threadId: string;
  /** The demo has its own. On the user's journal, the service would resume their unfinished threads. */
  journal: string;
  logs: string;
}

/** Serves the console on a free port of loopback, with the user's model and none of their sources, chats or schedules. */
async function serveDemo({ model, providers, limits, prices }: Settings, incident: Incident): Promise<void> {
  const { threadId, journal, logs } = incident;
  const settings: Settings = {
    ...{ model, providers, limits, prices, journal },
    ...{ file: undefined, mcpServers: {}, hidden: [], runbooks: [], notes: {} },
    sources: [logs],
    permissions: { mode: "ask_destructive" },
    service: serviceSchema.parse({ port: 0, drainMs: 0, logLevel: "error" }),
  };
  const { serveUntilStopped } = await import("../serve/run.js");
  return serveUntilStopped(settings, ({ url, madeToken }) => {
    const link = `${url}/#/threads/${threadId}${madeToken ? `?token=${madeToken}` : ""}`;
    const signIn = madeToken ? "" : "Sign in with ONCALL_TOKEN. ";
    process.stderr.write(`\nOpen the console:\n  ${link}\n${signIn}Ctrl-C ends the demo, and deletes its data.\n`);
  });
}
