import { once } from "node:events";
import { connect, createServer } from "node:net";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { findProgram, LOOPBACK } from "../support/programs.js";

const DESKTOP = { viewport: { width: 1280, height: 900 } };
export const PHONE = { viewport: { width: 375, height: 740 }, isMobile: true, hasTouch: true };

let browser;
beforeAll(async () => {
  browser = await chromium.launch({
    executablePath: findProgram("chromium"),
    args: ["--disable-gpu", "--disable-quic"],
  });
});
afterAll(() => browser?.close());

/** A page in a fresh profile. The test fails if the page logs an error that is not `expected`, or opens an alert. */
export async function openPage(url, { expected = [], ...options } = {}) {
  const context = await browser.newContext({ ...DESKTOP, ...options });
  context.setDefaultTimeout(20_000);
  const errors = [];
  const requests = [];
  context.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  context.on("weberror", (error) => errors.push(error.error().message));
  context.on("dialog", (dialog) => errors.push(`A script ran: ${dialog.message()}`) && dialog.dismiss());
  context.on("request", (request) => requests.push(request));
  onTestFinished(async () => {
    const unexpected = errors.filter((text) => !expected.some((pattern) => pattern.test(text)));
    await context.close();
    expect(unexpected).toEqual([]);
  });
  const page = await context.newPage();
  await page.goto(url);
  return { page, requests, errors };
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });

/** Waits until the text of what `locator` finds holds `text`. */
export const shows = (locator, text) =>
  expect.poll(async () => (await locator.allInnerTexts()).join("\n"), { timeout: 20_000 }).toMatch(text);

/** No finding of axe at any level, and nothing wider than the screen. */
export async function expectAccessible(page) {
  if (!(await page.evaluate(() => "axe" in globalThis))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => globalThis.axe.run({ preload: false, resultTypes: ["violations"] }));
  expect(violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))).toEqual([]);
  const { width } = page.viewportSize();
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
}

/** A line to the service that can be cut. */
export async function startLine(url) {
  const sockets = new Set();
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) return near.destroy();
    const far = connect(Number(new URL(url).port), LOOPBACK);
    for (const socket of [near, far]) {
      sockets.add(socket.on("error", () => {}).on("close", () => near.destroy() && far.destroy()));
    }
    near.pipe(far).pipe(near);
  }).listen(0, LOOPBACK);
  await once(server, "listening");
  function cut() {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  }
  onTestFinished(() => {
    cut();
    server.close();
  });
  const mend = () => {
    isCut = false;
  };
  return { url: `http://${LOOPBACK}:${server.address().port}`, cut, mend };
}
