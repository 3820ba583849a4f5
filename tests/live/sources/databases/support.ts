import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished, vi } from "vitest";
import { createDiagnoser } from "../../../../src/diagnosis.js";
import { databasesServer } from "../../../../src/sources/databases/server.js";
import { sourcesOf } from "../../../../src/sources/index.js";
import { connect } from "../../../support/mcp/servers.js";

const variableOf = (name: string) => `URL_OF_${name.toUpperCase()}`;

/** The config for databases by name, each with its URL in a variable. */
function configOf(urls: Record<string, string>) {
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [name, url] of Object.entries(urls)) vi.stubEnv(variableOf(name), url);
  return Object.fromEntries(Object.keys(urls).map((name) => [name, { url: { env: variableOf(name) } }]));
}

export async function diagnose(urls: Record<string, string>, options = {}, request = {}) {
  const diagnoser = await createDiagnoser({ databases: configOf(urls), ...options });
  return diagnoser.diagnose(request).finally(diagnoser.close);
}

export const toolsFor = (url: string) => connect({}, [databasesServer(configOf({ orders: url }), process.env)]);

export const statusOf = async (url: string, seconds = 0): Promise<string> =>
  (await toolsFor(url)).call("database_status", { database: "orders", seconds });

export const doctor = async (url: string) =>
  (await sourcesOf({ databases: configOf({ orders: url }) })[0].checkHealth())[0];

/** Does `work` again and again, as an application would, until the test ends. Its failures are the application's. */
export function keepDoing(work: (round: number) => Promise<unknown>, pauseMs = 20) {
  let isOver = false;
  onTestFinished(() => {
    isOver = true;
  });
  void (async () => {
    for (let round = 0; !isOver; round++) await Promise.all([work(round).catch(() => {}), sleep(pauseMs)]);
  })();
}

/** Starts a statement that is meant to wait, and gives it time to reach the server. */
export async function leaveWaiting(statement: Promise<unknown>) {
  statement.catch(() => {});
  await sleep(200);
}
