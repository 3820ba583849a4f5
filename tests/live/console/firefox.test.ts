import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { launch } from "puppeteer-core";
import { expect, it, onTestFinished } from "vitest";
import { renderHtml } from "../../../src/cli/threads/html.js";
import { until } from "../../service/support.js";
import { findProgram, LOOPBACK } from "../support/programs.js";
import { FAILURE, FAILURE_LINE, linkTo, serveIncident } from "./incident.js";

const BACKGROUND_SERVICES = [
  "app.normandy.enabled",
  "app.update.enabled",
  "browser.safebrowsing.downloads.enabled",
  "browser.safebrowsing.malware.enabled",
  "browser.safebrowsing.phishing.enabled",
  "browser.search.update",
  "datareporting.healthreport.uploadEnabled",
  "dom.push.connection.enabled",
  "extensions.update.enabled",
  "media.gmp-manager.updateEnabled",
  "network.captive-portal-service.enabled",
  "network.connectivity-service.enabled",
  "network.proxy.allow_bypass",
  "network.proxy.failover_direct",
  "toolkit.telemetry.enabled",
];

/** The system's own Firefox, over WebDriver BiDi. What it still asks of the internet goes to a proxy that hangs up. */
async function launchFirefox(downloads) {
  const proxy = createServer((socket) => socket.destroy()).listen(0, LOOPBACK);
  await once(proxy, "listening");
  onTestFinished(() => void proxy.close());
  const { port } = proxy.address();
  const browser = await launch({
    browser: "firefox",
    timeout: 60_000,
    defaultViewport: { width: 1280, height: 1400 },
    executablePath: findProgram("firefox-esr"),
    extraPrefsFirefox: {
      ...Object.fromEntries(BACKGROUND_SERVICES.map((name) => [name, false])),
      "browser.download.folderList": 2,
      "browser.download.dir": downloads,
      "network.dns.disabled": true,
      "network.trr.mode": 5,
      "network.proxy.type": 1,
      "network.proxy.http": LOOPBACK,
      "network.proxy.http_port": port,
      "network.proxy.ssl": LOOPBACK,
      "network.proxy.ssl_port": port,
    },
  });
  onTestFinished(() => browser.close());
  return browser;
}

const textOf = (page, selector) => page.$$eval(selector, (all) => all.map((one) => one.textContent).join(""));
const shows = (page, selector, text) => until(async () => expect(await textOf(page, selector)).toMatch(text), 30_000);
const isClosed = (page) => until(async () => expect(await page.$("dialog")).toBeNull());

/** A real click, on the first match of `selector` that holds `text`. */
async function click(page, selector, text) {
  const find = (selector, text) =>
    [...document.querySelectorAll(selector)].find((one) => one.textContent.includes(text) && !one.disabled);
  const element = await until(async () => {
    const found = (await page.evaluateHandle(find, selector, text)).asElement();
    expect(found, `${selector} with ${text}`).not.toBeNull();
    return found;
  }, 30_000);
  await element.click();
}

/** A chart has lines in it, and a quote opens at its line, until Back. */
async function expectEvidence(page) {
  const countInk = (one) => one.getContext("2d").getImageData(0, 0, one.width, one.height).data.filter(Boolean).length;
  await until(async () => expect(await page.$eval("#signals canvas", countInk)).toBeGreaterThan(1_000), 30_000);
  await click(page, "#suspects a.quote", "orders.log");
  await shows(page, `.row.quoted[data-line="${FAILURE_LINE}"]`, "ERROR");
  expect(await textOf(page, ".row.quoted mark")).toBe(FAILURE);
  expect(await page.$eval("dialog", (one) => one.getBoundingClientRect().left)).toBeGreaterThanOrEqual(0);
  await page.evaluate(() => history.back());
  await isClosed(page);
}

it("takes the main path in Firefox: ask, watch, approve, open a quote, go back and export", async () => {
  const service = await serveIncident({ held: true });
  const browser = await launchFirefox(service.folder);
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("dialog", (dialog) => errors.push(`A script ran: ${dialog.message()}`) && dialog.dismiss());
  await page.goto(linkTo(service.url));
  expect(await page.evaluate(() => navigator.userAgent)).toContain("Firefox/");
  await click(page, "textarea", "");
  await page.keyboard.type("Why do orders fail?\n");
  await shows(page, '[role="treeitem"]', /Running.*host=ledger/);
  const threadId = await page.evaluate(() => location.hash.split("/").at(-1));
  service.release();
  await click(page, "button", "Approve");
  await shows(page, ".heading", "Findings");
  await shows(page, "#suspects", "It fails first");
  expect(service.restarted).toEqual(["orders"]);
  await expectEvidence(page);

  await click(page, "a", "Read the postmortem");
  await click(page, "a", "Download as Markdown");
  const draft = join(service.folder, `postmortem-${threadId}.md`);
  await until(() => expect(readFileSync(draft, "utf8")).toContain("# Postmortem draft: Why do orders fail?"));
  await page.keyboard.press("Escape");
  await isClosed(page);
  await page.evaluate(() => history.back());
  await shows(page, ".threads", "Why do orders fail?");

  const file = join(service.folder, "incident.html");
  writeFileSync(file, await renderHtml(service.journal, threadId));
  await page.setViewport({ width: 390, height: 850 });
  await page.goto(pathToFileURL(file).href);
  await expectEvidence(page);
  expect(errors).toEqual([]);
});
