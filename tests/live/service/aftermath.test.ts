import { execFileSync } from "node:child_process";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished } from "vitest";
import { serveWrites } from "../../../bench/service/peers.js";
import { until } from "../../service/support.js";
import { scratchFolder } from "../../support/cli.js";
import { startOpenAiServer } from "../../support/openai-server.js";
import { startSlack } from "../../support/slack.js";
import { startAlertmanager, startPrometheus } from "../support/monitoring.js";
import { answersHttp, findProgram, freePort, LOOPBACK, startProgram, waitUntil } from "../support/programs.js";
import { startServe } from "./support.js";

const SHOP = fileURLToPath(new URL("shop.mjs", import.meta.url));
const PATIENCE_MS = 45_000;

async function started(starting, end = "stop") {
  const program = await starting;
  onTestFinished(() => program[end]());
  return program;
}

it("names the commit that broke the shop, sees the fix work, takes a verdict, and recalls it at the repeat", async () => {
  const [shopPort, prometheusPort, alertmanagerPort] = [await freePort(), await freePort(), await freePort()];
  const [deploy, folder] = [scratchFolder({ "shop/rates.json": "" }), scratchFolder()];
  const [ratesFile, logFile] = [join(deploy, "shop/rates.json"), join(folder, "shop.log")];
  const git = (args, env = {}) =>
    execFileSync(findProgram("git"), ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], {
      cwd: deploy,
      env: { PATH: process.env.PATH, HOME: folder, GIT_CONFIG_NOSYSTEM: "1", ...env },
      encoding: "utf8",
    }).trim();
  function release(subject, rates, env?) {
    // In one step, or the shop could read a file that is half written, and log an error of another kind.
    writeFileSync(`${ratesFile}.new`, `${JSON.stringify(rates, null, 2)}\n`);
    renameSync(`${ratesFile}.new`, ratesFile);
    git(["add", "--all"]);
    git(["commit", "--message", subject], env);
    return git(["rev-parse", "--short=7", "HEAD"]);
  }
  const [WHOLE, BROKEN] = [
    { CHF: 0.94, EUR: 1, USD: 1.08 },
    { EUR: 1, USD: 1.08 },
  ];
  git(["init", "--initial-branch=main"]);
  release("Open the shop", WHOLE, { GIT_COMMITTER_DATE: "2020-01-01T00:00:00Z" });
  const ready = answersHttp(`http://${LOOPBACK}:${shopPort}/metrics`);
  await started(startProgram(process.execPath, [SHOP, String(shopPort), ratesFile, logFile], { ready }));

  const slack = await started(startSlack({ unlimited: true }), "close");
  const ops = await started(
    serveWrites(() => release("Restore the rates", WHOLE)),
    "close",
  );
  const model = await startOpenAiServer(({ messages }) =>
    messages.at(-1).role === "tool"
      ? JSON.stringify({ summary: "The incident is fixed.", suspects: [] })
      : { calls: [{ name: "ops__restart", args: { service: "shop", ticket: "with the last good rates" } }] },
  );
  const config = {
    sources: [logFile],
    changes: { git: [deploy] },
    services: { shop: { paths: ["shop/**"] } },
    prometheus: { url: `http://${LOOPBACK}:${prometheusPort}` },
    mcpServers: { ops: { url: ops.url } },
    webhooks: { alertmanager: { bearerToken: { env: "HOOK" } } },
    chat: { slack: slack.settings() },
    service: { recoveryWaitsMs: Array(10).fill(3_000) },
  };
  const service = await startServe(model, config, { ...slack.env, HOOK: "from-alertmanager" });
  const hook = {
    url: `${service.url}/webhooks/alertmanager`,
    http_config: { authorization: { credentials: "from-alertmanager" } },
  };
  const route = { receiver: "oncall", group_by: ["alertname"], group_wait: "0s", group_interval: "1s" };
  const receivers = [{ name: "oncall", webhook_configs: [hook] }];
  await started(startAlertmanager(folder, alertmanagerPort, { route, receivers }));
  const rules = [{ alert: "ShopFails", expr: 'rate(http_requests_total{status="500"}[4s]) > 0', for: "3s" }];
  await started(
    startPrometheus(folder, { port: prometheusPort, alertmanagerPort, targets: { shop: shopPort }, rules }),
  );
  const scraped = `http://${LOOPBACK}:${prometheusPort}/api/v1/query?query=count_over_time(up[1m])>3`;
  await waitUntil("a healthy baseline", async () => {
    const { data } = await (await fetch(scraped)).json();
    return data.result.length > 0 && slack.connections() > 0 && readFileSync(logFile, "utf8").split("\n").length > 200;
  });
  const shown = (words) =>
    until(() => {
      const found = slack.messages.find(({ text }) => words.test(text));
      expect(found, slack.messages.map(({ text }) => text).join("\n\n")).toBeDefined();
      return found;
    }, PATIENCE_MS);

  const commit = release("Tidy the rates", BROKEN);
  const report = await shown(new RegExp(`^First look: ShopFails\n[^\n]*after this change: commit ${commit}`));
  await slack.click(await shown(/^Approval needed/), "Approve");
  await shown(/has not checked whether it helped.*The incident is fixed/s);
  const recovery = await shown(/^Recovered: ShopFails\nRecovered at \d\d:\d\d UTC.*✓ \S*shop.log/s);
  expect(recovery.thread).toBe(report.id);
  await shown(/^Resolved: ShopFails/);

  await slack.click(report, "Right");
  await shown(/first suspect is right/);
  await slack.click(report, "Save", undefined, { cause: "The rate table lacked CHF", fix: "Restored the rates" });
  await until(() => expect(report.fields.fix).toBe("Restored the rates"));

  release("Tidy the rates again", BROKEN);
  const repeat = await shown(/^First look: ShopFails.*Seen on .*The rate table lacked CHF.*Restored the rates/s);
  expect(repeat.thread).toBeUndefined();
  expect(slack.messages.filter(({ text }) => /^(?:Recovered|Still failing|Cannot tell):/.test(text))).toHaveLength(1);

  const { threads } = await service.get("/api/threads");
  const { recovery: check, verdict } = threads[1];
  const lastError = readFileSync(logFile, "utf8")
    .split("\n")
    .filter((line) => line.includes("ERROR cannot price a cart in CHF"))
    .map((line) => Date.parse(line.slice(0, 24)))
    .findLast((time) => time < check.at);
  expect(check.recoveredAt).toBeGreaterThan(lastError);
  expect([check.trigger, verdict.by]).toEqual(["write", slack.users.approver]);
});
