import { expect, it } from "vitest";
import { button, expectAccessible, openPage, shows } from "./browser.js";
import { FAILURE_LINE, linkTo, serveIncident } from "./incident.js";

const quote = (page) => page.getByRole("link", { name: "orders.log line" }).first();
const isClosed = (page) => page.locator("dialog").waitFor({ state: "detached" });
const isAtLine = (page, line) => page.locator(`dialog[open] .row.quoted[data-line="${line}"]`).waitFor();

it("shows what the address says, through Back, reload, pasted links and a second tab", async () => {
  const service = await serveIncident();
  const first = await service.diagnosed();
  const second = await service.ask("Is the ledger well?");
  const addressOf = (threadId) => `${service.url}/#/threads/${threadId}`;
  const { page } = await openPage(linkTo(service.url));
  await page
    .getByRole("link", { name: /Why do orders fail/ })
    .first()
    .click();

  // A link to another line, and one to another thread, while the viewer is open.
  await quote(page).click();
  await isAtLine(page, FAILURE_LINE);
  const quoted = page.url();
  await page.goto(quoted.replace(`line=${FAILURE_LINE}`, "line=7"));
  await isAtLine(page, 7);
  await page.goto(addressOf(second));
  await shows(page.locator("h1"), "Is the ledger well?");
  await page.getByRole("tree").waitFor();
  expect(page.url()).toBe(addressOf(second));
  await page.goBack();
  await isAtLine(page, 7);

  // The viewer's tab is in the address, and a pattern leads to its line.
  await button(page, "Over time").click();
  await page.reload();
  await page
    .getByRole("dialog")
    .getByRole("link", { name: /slow query/ })
    .click();
  await isAtLine(page, 6);
  await page.goBack();
  await shows(page.locator('.switch [aria-pressed="true"]'), "Over time");
  await button(page, "Close").dblclick();
  await isClosed(page);
  expect(page.url()).toBe(addressOf(first));

  // However a dialog is closed, it leaves no step behind.
  await quote(page).click();
  await isAtLine(page, FAILURE_LINE);
  await page.keyboard.press("Escape");
  await isClosed(page);
  await page.getByRole("treeitem").filter({ hasText: "host=ledger" }).click();
  await page.getByRole("link", { name: "Open the output" }).click();
  await shows(page.getByRole("region", { name: "Output" }), "ledger answers");
  await page.goBack();
  await shows(page.locator(".step-dialog"), '"host": "ledger"');
  const step = page.url();
  await button(page, "Close").click();
  await isClosed(page);
  await page.goBack();
  await shows(page.locator(".threads"), "Is the ledger well?");

  // In a new tab there is nothing to go back to, so closing stays on the thread.
  const tab = await page.context().newPage();
  for (const link of [quoted, step]) {
    await tab.goto("about:blank");
    await tab.goto(link);
    await button(tab, "Close").click();
    await isClosed(tab);
    expect(tab.url()).toBe(addressOf(first));
  }
  await tab.goto(`${addressOf(first)}?step=gone`);
  await shows(tab.getByRole("alert"), "This branch has no such step");
  await tab.goto(`${addressOf(first)}?branch=9`);
  await shows(tab.getByRole("alert"), "This thread has no such branch");
  await expectAccessible(tab);
  expect(page.url()).toBe(`${service.url}/#/`);
});
