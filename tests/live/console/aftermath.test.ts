import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, it } from "vitest";
import { renderHtml } from "../../../src/cli/threads/html.js";
import { TOKENS } from "../../service/support.js";
import { RUNBOOK, serveShop } from "./aftermath.js";
import { button, expectAccessible, openPage, PHONE, shows } from "./browser.js";
import { HOSTILE, linkTo } from "./incident.js";

async function download(page) {
  await page.getByRole("link", { name: "Read the postmortem" }).click();
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByText("Download as Markdown").click()]);
  return readFileSync(await file.path(), "utf8");
}

it("follows an incident from its alert to its recovery, verdict, postmortem, export and return", async () => {
  const service = await serveShop();
  const first = await service.alert("HighErrorRate", "inventory", { a: "firing", b: "firing" });
  const { page } = await openPage(linkTo(service.url, first), { expected: [/status of 400/] });
  await shows(page.locator(".heading"), /Alert firing\s+service inventory/);
  await shows(page.locator("#alerts"), `owner=${HOSTILE}`);
  await page.getByText("Annotations").first().click();
  await shows(page.locator("#alerts"), RUNBOOK);
  expect(await page.locator("#alerts a, #alerts img").count()).toBe(0);
  await service.alert("HighErrorRate", "inventory", { a: "resolved", b: "firing" });
  await shows(page.locator("#alerts"), /Firing.*instance=b.*Resolved.*instance=a/s);

  const linked = await service.alert("WebErrors", "web", { w: "firing" });
  const { page: viewer } = await openPage(linkTo(service.url, linked, TOKENS.vic), PHONE);
  await viewer.locator("#linked").getByRole("link", { name: "HighErrorRate" }).click();
  await shows(viewer.locator("#linked"), /WebErrors\s+Firing/);
  await shows(viewer.locator("#verdict"), "Nobody has said");
  expect(await viewer.locator("main").locator("input, textarea").count()).toBe(0);

  service.mend();
  await service.alert("WebErrors", "web", { w: "resolved" });
  await service.alert("HighErrorRate", "inventory", { b: "resolved" });
  await shows(page.locator("#recovery"), /Recovered\s+checked .* after the alerts resolved/);
  await page.locator("#recovery .quote").first().click();
  await page.locator(".row.quoted").first().waitFor();
  expect(await page.getByRole("dialog").innerText()).not.toContain("model");
  await button(page, "Close").click();

  await page.getByLabel("Wrong").check();
  await page.getByLabel("True suspect").fill("ledger");
  await page.getByLabel("Fix").fill("x".repeat(2_001));
  await button(page, "Save").click();
  await shows(page.getByRole("alert"), "The fix is over 2,000 characters.");
  await page.getByLabel("Fix").fill(`扩容连接池 ${HOSTILE}`);
  await expectAccessible(page);
  await button(page, "Save").click();
  await shows(viewer.locator("#verdict"), /Refuted\s+by ada.*inventory.*ledger.*扩容连接池/s);
  expect(await viewer.locator("#verdict button").count()).toBe(0);
  await shows(viewer.locator(".notice"), "ada says that this diagnosis is wrong, and that it was ledger.");
  await expectAccessible(viewer);
  await button(page, "Change the verdict").click();
  await page.getByLabel("Right").check();
  await button(page, "Save").click();
  await shows(page.locator(".heading"), /Alert resolved\s+Recovered\s+Confirmed/);

  const draft = await service.get(`/api/threads/${first}/postmortem`);
  expect(await download(page)).toBe(draft);
  await shows(page.getByRole("region", { name: "Draft" }), `扩容连接池 ${HOSTILE}`);
  await expectAccessible(page);

  const file = join(service.folder, "incident.html");
  writeFileSync(file, await renderHtml(service.journal, first));
  const { page: exported } = await openPage(pathToFileURL(file).href);
  await shows(exported.locator(".incident"), /service=inventory.*Resolved.*WebErrors \(thread .*Recovered.*Confirmed/s);
  await exported.locator("#recovery .quote").first().click();
  await exported.locator(".row.quoted").first().waitFor();
  await button(exported, "Close").click();
  expect(await download(exported)).toBe(draft);

  service.breakAgain();
  const again = await service.alert("HighErrorRate", "inventory", { c: "firing" }, 30);
  await viewer.goto(linkTo(service.url, again, TOKENS.vic));
  await shows(viewer.locator("#seen-before"), /Confirmed.*inventory.*The fix then\s+扩容连接池/s);
  await expectAccessible(viewer);
  await viewer.locator("#seen-before li", { hasText: "Confirmed" }).getByRole("link").click();
  await shows(viewer.locator("#verdict"), "Confirmed");
  expect(viewer.url()).toContain(first);
  await viewer.getByRole("link", { name: "oncall" }).click();
  await shows(viewer.locator(`.threads a[href$="${first}"]`), /Recovered\s+Confirmed\s+suspect inventory/);
});

it("cuts off no tab and no Chinese line on a phone, and scrolls to a match in lines that are not wrapped", async () => {
  const service = await serveShop();
  const threadId = await service.alert("HighErrorRate", "inventory", { a: "firing" });
  const { page } = await openPage(linkTo(service.url, threadId), PHONE);
  const cutOff = (selector) =>
    page.locator(selector).evaluateAll((all) => all.filter((one) => one.scrollWidth > one.clientWidth).length);
  await page.locator("#suspects .quote", { hasText: "无法打开账本" }).first().click();
  await shows(page.locator(".row.quoted"), "终");
  expect(await cutOff('.glance span, .glance strong, .switch, dialog [role="region"]')).toBe(0);

  await page.getByLabel("Wrap").uncheck();
  await page.getByLabel("Search this output").fill("终点");
  await shows(page.locator("output"), "1 of");
  const isInView = async () => {
    const { x, width } = await page.locator("mark.current").boundingBox();
    return x >= 0 && x + width <= PHONE.viewport.width;
  };
  await expect.poll(isInView, { timeout: 20_000 }).toBe(true);
  await expectAccessible(page);
});
