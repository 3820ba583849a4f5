import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { blaming, FAILURE, HEALTHY, INCIDENT } from "../../diagnosis/support.js";
import { newFolder, serve, TOKENS, until } from "../../service/support.js";
import { zipOf } from "../../support/archives.js";
import { startOpenAiServer } from "../../support/openai-server.js";
import { startAlertmanager } from "../support/monitoring.js";
import { freePort, LOOPBACK } from "../support/programs.js";
import { button, expectAccessible, openPage, PHONE, shows } from "./browser.js";
import { linkTo } from "./incident.js";

const titlesOn = (page) => expect.poll(() => page.locator(".threads .title").allInnerTexts(), { timeout: 20_000 });

it("finds an alert that Alertmanager grouped by its name alone, and keeps filters and pages in the address", async () => {
  const service = await serve();
  for (let index = 0; index < 50; index++)
    await service.journal.label(`old-${index}`, { source: "chat", title: `Old ${index}` });
  const port = await freePort();
  const webhook = {
    url: `${service.url}/webhooks/alertmanager`,
    http_config: { authorization: { credentials: TOKENS.ada } },
  };
  const alertmanager = await startAlertmanager(newFolder(), port, {
    route: { receiver: "oncall", group_by: ["alertname"], group_wait: "0s", group_interval: "1s" },
    receivers: [{ name: "oncall", webhook_configs: [webhook] }],
  });
  onTestFinished(() => alertmanager.stop());
  const alerts = [
    ["HighLatency", "inventory"],
    ["HighLatency", "库存"],
    ["DiskFull", "ledger"],
  ];
  const body = JSON.stringify(alerts.map(([alertname, service]) => ({ labels: { alertname, service } })));
  await fetch(`http://${LOOPBACK}:${port}/api/v2/alerts`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
  });
  await until(
    async () =>
      expect((await service.get("/api/filters")).services).toEqual(
        expect.arrayContaining(["inventory", "ledger", "库存"]),
      ),
    60_000,
  );

  const { page } = await openPage(linkTo(service.url), { expected: [/status of 400/] });
  await page.getByRole("link", { name: "Older" }).click();
  await titlesOn(page).toEqual(["Old 1", "Old 0"]);
  const search = page.getByLabel("Search threads");
  await search.pressSequentially("latency inventory");
  await titlesOn(page).toEqual(["HighLatency"]);
  await shows(page.locator(".threads"), /about .*inventory/);
  await page.locator(".threads a").click();
  await shows(page.locator("h1"), "HighLatency");
  await page.goBack();
  await titlesOn(page).toEqual(["HighLatency"]);
  expect(await search.inputValue()).toBe("latency inventory");
  await page.goBack();
  await titlesOn(page).toEqual(["Old 1", "Old 0"]);

  await page.getByLabel("Source", { exact: true }).selectOption("alert");
  await page.getByLabel("Service").selectOption("库存");
  await page.getByLabel("Time", { exact: true }).selectOption("Between…");
  await page.reload();
  await titlesOn(page).toEqual(["HighLatency"]);
  await expectAccessible(page);
  const { page: pasted } = await openPage(`${page.url()}&token=${TOKENS.vic}`, PHONE);
  await titlesOn(pasted).toEqual(["HighLatency"]);
  await expectAccessible(pasted);
  await pasted.getByLabel("State").selectOption("Model failed");
  await shows(pasted.locator("main"), "No thread matches");

  await page.getByLabel(/^To/).fill("2020-01-01T00:00");
  await shows(page.getByRole("alert"), /cannot be used.*not before until/);
  await page.getByRole("link", { name: "Clear filters" }).click();
  await titlesOn(page).toHaveLength(50);
});

it("runs a schedule whose model answers 401, says so everywhere, and checks the model again", async () => {
  let reply = { status: 401, body: { error: { message: "Incorrect API key provided." } } };
  const model = await startOpenAiServer(() => reply);
  const schedules = { nightly: { cron: "0 3 29 2 *", question: "Is all well?" } };
  const service = await serve({ model: model.model({ maxRetries: 0 }), files: HEALTHY, config: { schedules } });
  const { page } = await openPage(linkTo(service.url));
  const [health, panel] = ["Health", "Schedules"].map((name) => page.getByRole("region", { name }));
  await button(page, "Run now: nightly").click();
  await shows(panel, /nightly\s+Model failed/);
  await shows(page.locator(".threads"), /Schedule nightly\s+Model failed/);
  await panel.getByRole("link", { name: "nightly" }).click();
  await shows(page.locator(".heading"), "Model failed");
  await shows(page.locator(".glance"), /Model: .*401/);
  await page.goBack();
  await shows(health, /custom:model\s+Down\s+.*Incorrect API key[\s\S]*checked just now/);
  await expectAccessible(page);
  reply = "OK";
  await button(page, "Check again").click();
  await shows(health, /custom:model\s+Healthy/);
});

it("diagnoses what is picked, dropped and pasted, once, though the first answer is lost", async () => {
  const model = await startOpenAiServer(() => blaming("orders", FAILURE));
  const service = await serve({ model: model.model(), files: HEALTHY });
  const options = { permissions: ["clipboard-read", "clipboard-write"] };
  const { page } = await openPage(linkTo(service.url), options);
  const pick = (name, buffer) =>
    page.locator("[type=file]").setInputFiles({ name, buffer, mimeType: "application/zip" });
  const folder = join(newFolder(), "shop");
  const large = join(newFolder(), "large.log");
  writeFileSync(large, Buffer.alloc(30_000_001));
  await page.locator("[type=file]").setInputFiles(large);
  await shows(page.getByRole("alert"), "up to 30 MB");
  await pick("故障 <b>.zip", zipOf({ "orders.log": INCIDENT["orders.log"] }));
  await pick("wrong.zip", Buffer.from("x"));
  await button(page, "Remove wrong.zip").click();

  mkdirSync(join(folder, "web"), { recursive: true });
  writeFileSync(join(folder, "web/out.log"), INCIDENT["web.log"]);
  const browser = await page.context().newCDPSession(page);
  const drag = { x: 400, y: 600, data: { items: [], files: [folder], dragOperationsMask: 1 } };
  for (const type of ["dragEnter", "dragOver", "drop"])
    await browser.send("Input.dispatchDragEvent", { type, ...drag });
  await shows(page.locator(".attached"), "shop/web/out.log");
  await page.evaluate((text) => navigator.clipboard.writeText(text), HEALTHY["web.log"].slice(0, 2_000));
  await page.locator("h1").click();
  await page.keyboard.press("ControlOrMeta+V");
  await shows(page.locator(".ask"), /these 3 files[\s\S]*故障 <b>.zip[\s\S]*pasted.log/);
  await page.getByText("Time of the incident").click();
  await page.getByLabel("Incident to").fill("2026-03-20T10:00");
  await expectAccessible(page);

  await page.evaluate(() => {
    const real = fetch;
    globalThis.fetch = async (url, init) => {
      const response = await real(url, init);
      if (url !== "api/uploads") return response;
      globalThis.fetch = real;
      throw new TypeError("The line was cut.");
    };
  });
  await button(page, "Diagnose").click();
  await shows(page.getByRole("alert"), "cannot be reached");
  await button(page, "Diagnose").click();
  await shows(page.locator("h1"), "故障 <b>.zip, shop/web/out.log, pasted.log");
  await shows(page.locator("main"), /orders is at fault[\s\S]*故障 <b>.zip\/orders.log/);
  const { threads } = await service.get("/api/threads");
  expect(threads).toMatchObject([{ source: "upload", suspect: "orders" }]);
  expect((await service.ended(threads[0].id)).report.window.until).toMatch(/^2026-03-20T10:00/);
});

it("signs all tabs in and out together, and keeps a good token when a link brings a stale one", async () => {
  const { url, ask } = await serve();
  const threadId = await ask("Why do orders fail?");
  const { page } = await openPage(linkTo(url), { expected: [/status of 401/] });
  await shows(page.locator("header"), "ada");
  const tab = await page.context().newPage();
  for (const one of [tab, page]) {
    const refused = one.waitForResponse((response) => response.status() === 401);
    await one.goto(linkTo(url, threadId, "stale"));
    await refused;
    await shows(one.locator("h1"), "Why do orders fail?");
  }
  await page.reload();
  await shows(page.locator("header"), "ada");

  await button(tab, "Sign out").click();
  await shows(page.locator("h1"), "Sign in");
  expect(await page.getByRole("alert").count()).toBe(0);
  await page.getByLabel("Token").fill(TOKENS.vic);
  await page.keyboard.press("Enter");
  await shows(tab.locator("header"), "vic");
});
