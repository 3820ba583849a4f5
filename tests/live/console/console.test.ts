import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, it } from "vitest";
import { serve, TOKENS, until } from "../../service/support.js";
import { runCli, startCli } from "../../support/cli.js";
import { modelOf } from "../../support/scripted-model.js";
import { read } from "../../support/tools.js";
import { button, expectAccessible, openPage, PHONE, shows, startLine } from "./browser.js";
import { FAILURE, FAILURE_LINE, HOSTILE, INVENTED, linkTo, serveIncident } from "./incident.js";

/** What the browser itself logs of a request that fails. */
const NETWORK = /Failed to load resource: net::ERR_/;
const TALL = { viewport: { width: 1280, height: 1400 } };

const glance = (page) => page.getByRole("list", { name: "At a glance" });
const steps = (page, hasText?) => page.getByRole("treeitem").filter({ hasText });

/** The labels of all rows, read by keyboard, since only some are in the page at a time. */
async function labelsOf(page) {
  const tree = page.getByRole("tree");
  await tree.press("End");
  const count = Number((await tree.getAttribute("aria-activedescendant")).split("-")[1]) + 1;
  const labels = new Map();
  for (await tree.press("Home"); labels.size < count; await tree.press("PageDown")) {
    const rows = await steps(page).evaluateAll((all) =>
      all.map((row) => [row.id, row.querySelector(".label").textContent]),
    );
    for (const [id, label] of rows) labels.set(id, label);
  }
  return [...labels.values()];
}

async function expectQuoteToOpen(page) {
  await page.getByRole("link", { name: "orders.log line" }).click();
  const quoted = page.locator(".row.quoted");
  await quoted.first().waitFor();
  expect((await quoted.locator("mark").allTextContents()).join("")).toBe(FAILURE);
  expect(await quoted.first().getAttribute("data-line")).toBe(String(FAILURE_LINE));
  const { y } = await quoted.first().boundingBox();
  expect(y).toBeGreaterThan(150);
  expect(y).toBeLessThan(page.viewportSize().height);
  expect(await page.locator("body img, dialog script").count()).toBe(0);
}

it("shows a run live, through a lost connection, to an approval and its report", async () => {
  const service = await serveIncident({ held: true });
  const line = await startLine(service.url);
  const { page, requests } = await openPage(linkTo(line.url), { expected: [NETWORK], ...TALL });
  await shows(page.locator("main"), "Nothing has been diagnosed yet");
  expect(page.url()).toBe(`${line.url}/#/`);
  await page.getByLabel("Ask what is wrong").fill("Why do orders fail?");
  await page.keyboard.press("Enter");

  await shows(glance(page), /orders\s+First look, so far/);
  await shows(steps(page, "host=ledger"), "Running");
  await shows(steps(page, "grep"), "text=ledger");
  expect(await steps(page, "grep").getAttribute("aria-level")).toBe("2");
  await expectAccessible(page);

  line.cut();
  await shows(page.locator(".offline"), "Connection lost");
  service.release();
  const threadId = page.url().split("/").at(-1);
  await service.waiting(threadId);
  expect(await steps(page, "traces").count()).toBe(0);
  line.mend();

  const request = page.getByRole("region", { name: "Needs your decision" });
  await shows(request, '"container": "orders"');
  await shows(page.locator(".offline"), /^$/);
  await shows(glance(page), "1 approval waiting");
  expect(service.restarted).toEqual([]);
  await button(page, "Approve").dblclick();
  await shows(glance(page), /Says the model[\s\S]*1 quote not found[\s\S]*4 blind spots[\s\S]*None needed/);
  await shows(page.locator(".quote.bad"), INVENTED);
  await shows(page.getByRole("status"), "Findings");
  expect(service.restarted).toEqual(["orders"]);

  await shows(steps(page, "prod-db"), "Refused by rule restart(container=prod-*)");
  await shows(steps(page, "container=orders"), "approved by ada");
  expect(await labelsOf(page)).toEqual([
    ...["Asked by ada", "First look", "read_file", "read_file", "read_file"],
    ...["Model", "probe", "probe", "log_reader", "Model", "grep", "Model"],
    ...["Model", "traces", "traces", "traces", "Breaker open", "Model", "restart"],
    ...["Model", "Paused for approval", "Resumed", "restart", "Model", "Finished"],
  ]);
  await page.getByRole("tree").press("Home");
  const [first, second] = await Promise.all(
    [0, 1].map((n) => steps(page, "probe").nth(n).locator(".bar").boundingBox()),
  );
  expect(second.x).toBeLessThan(first.x + first.width);

  const streams = requests.filter((one) => one.url().endsWith("/events"));
  expect(Number(streams.at(-1).headers()["last-event-id"])).toBeGreaterThan(10);
  expect(requests.map((one) => one.url()).filter((url) => !url.startsWith(`${line.url}/`))).toEqual([]);
  expect(JSON.stringify([requests.map((one) => [one.url(), one.postData()]), service.logs])).not.toContain(TOKENS.ada);
});

it("follows a quote to its line, charts the evidence, and forks, on a phone in the dark", async () => {
  const service = await serveIncident();
  const threadId = await service.diagnosed();
  const { page } = await openPage(linkTo(service.url, threadId), { ...PHONE, colorScheme: "dark" });
  await shows(page.locator("#suspects"), HOSTILE);
  await shows(
    page.locator("#signals"),
    /p99_ms of orders\s+92 ms → 913 ms at[\s\S]*error\s+×167\s+cannot open the ledger/,
  );
  await page.getByRole("img", { name: "Chart of p99_ms of orders" }).locator("canvas").waitFor();
  await expectAccessible(page);

  await expectQuoteToOpen(page);
  await expectAccessible(page);
  await page.getByLabel("Search this output").fill("SLOW QUERY");
  await shows(page.locator("output"), "1 of 19");
  await page.keyboard.press("Shift+Enter");
  await shows(page.locator("output"), "19 of 19");
  await button(page, "What the model saw").click();
  expect(await page.locator(".switch").evaluate((tabs) => tabs.scrollWidth - tabs.clientWidth)).toBe(0);
  await page.getByLabel("Search this output").fill("read_evidence");
  await shows(page.locator("output"), "1 of 1");
  // The first only empties the search field.
  await page.keyboard.press("Escape");
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(await page.evaluate(() => document.activeElement.className)).toBe("quote");

  await page.getByRole("tree").press("End");
  await page.keyboard.press("Enter");
  await page.getByLabel("Message (optional)").fill("And the pool size?");
  await expectAccessible(page);
  await button(page, "Fork here").click();
  await shows(page.getByLabel("Question"), "2. And the pool size?");
  await service.ended(threadId);
  await page.getByLabel("Branch").selectOption("1");
  await shows(page.locator(".notice"), "This branch was left");
  expect((await labelsOf(page)).filter((label) => /^(Asked|Forked)/.test(label))).toEqual(["Asked by ada"]);
  await page.getByRole("link", { name: "Go to the latest" }).click();
  await page.locator(".notice").waitFor({ state: "detached" });
  expect(await labelsOf(page)).toContain("Forked by ada");

  await page.getByRole("tree").press("Home");
  await page.keyboard.press("Enter");
  await button(page, "Fork here").click();
  await shows(steps(page, "Forked"), "not undone: restart");
  await shows(page.locator(".event"), "Write restart(container=orders)");
  expect(service.restarted).toEqual(["orders"]);
});

it("asks for a token once, lets a viewer only read, and lets an approver reject, steer and cancel", async () => {
  const schedules = { nightly: { cron: "0 3 1 1 *", question: "Is all well?" } };
  const service = await serveIncident({ config: { schedules } });
  const threadId = await service.ask("Why do orders fail?");
  await service.waiting(threadId);
  const { page } = await openPage(service.url, { expected: [/status of 401/] });
  const signIn = (token) =>
    page
      .getByLabel("Token")
      .fill(token)
      .then(() => page.keyboard.press("Enter"));
  await signIn("wrong");
  await shows(page.getByRole("alert"), "does not accept this token");
  await expectAccessible(page);
  await signIn(TOKENS.vic);
  await shows(page.locator("#decisions"), "It takes an approver's token");
  await page.reload();
  await shows(page.locator(".threads"), /Why do orders fail\?\s+Needs approval\s+suspect orders\s+from api/);
  await shows(page.locator("main"), /custom:model\s+Healthy[\s\S]*nightly/);
  expect(await page.getByRole("button").allInnerTexts()).toEqual(["Sign out"]);
  await page.getByLabel("Search threads").fill("payments");
  await shows(page.locator("main"), "No thread matches");

  await button(page, "Sign out").click();
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
  await signIn(TOKENS.ada);
  await page.getByLabel("Reason for rejecting").fill("not at peak time");
  await expectAccessible(page);
  await button(page, "Reject").click();
  await service.ended(threadId);
  const { decision, by } = (await service.entries(threadId)).find(({ type }) => type === "approval_decided");
  expect({ decision, by }).toEqual({ decision: { type: "reject", message: "not at peak time" }, by: "ada" });
  expect(service.restarted).toEqual([]);

  const held = await serveIncident({ held: true });
  await page.goto(linkTo(held.url, await held.ask()));
  await shows(page.locator(".notice"), "Still working: probe");
  const setHidden = (value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  };
  const isStream = (request) => request.url().endsWith("/events");
  await Promise.all([page.waitForEvent("requestfailed", isStream), page.evaluate(setHidden, true)]);
  const [stream] = await Promise.all([page.waitForRequest(isStream), page.evaluate(setHidden, false)]);
  expect(Number(stream.headers()["last-event-id"])).toBeGreaterThan(0);

  await page.getByLabel("Tell the run something").fill("Look at the ledger first.");
  await button(page, "Steer").click();
  await shows(page.locator("#run"), /Not read yet\s+From ada.*\s+Look at the ledger first/);
  await button(page, "Cancel run").click();
  await shows(page.getByRole("status"), "Stopped");
  await button(page, "Resume").waitFor();
});

it("exports a thread as one file that shows HTML as text and loads nothing", async () => {
  const service = await serveIncident();
  const threadId = await service.diagnosed();
  const [, , , early] = await service.entries(threadId);
  await service.journal.fork(threadId, { at: early.id });
  const { code, stdout, stderr } = await runCli(["threads", "export", threadId, "--html"], { cwd: service.folder });
  expect(code, stderr).toBe(0);
  const file = join(service.folder, "postmortem.html");
  writeFileSync(file, stdout);

  const { page, requests, errors } = await openPage(pathToFileURL(file).href, { expected: [/Policy|TrustedHTML/] });
  await page.getByLabel("Branch").selectOption("1");
  await shows(page.locator("#suspects"), HOSTILE);
  await shows(page.locator("#signals"), "92 ms → 913 ms");
  await shows(steps(page, "log_reader"), "task=");
  expect(await page.locator("textarea").count()).toBe(0);
  await expectAccessible(page);
  await expectQuoteToOpen(page);
  expect(requests.map((one) => one.url()).filter((url) => !/^(file|blob|data):/.test(url))).toEqual([]);

  expect(errors).toEqual([]);
  const reaches = (url) =>
    fetch(url, { mode: "no-cors" }).then(
      () => true,
      () => false,
    );
  expect(await page.evaluate(reaches, `${service.url}/healthz`)).toBe(false);
  await expect(page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>"))).rejects.toThrow(
    "TrustedHTML",
  );
});

it("keeps only the rows in view of a long run, and reaches the last of a million lines", async () => {
  const calls = Array.from({ length: 150 }, (_, n) => ["ping", { n }]);
  const service = await serve({
    tools: [read("ping", ({ n }) => (n === 149 ? `${"\n".repeat(999_999)}the end` : "pong"))],
    model: modelOf([calls]),
  });
  const threadId = await service.ask();
  await service.ended(threadId, 60_000);
  const { page } = await openPage(linkTo(service.url, threadId));
  await page.getByRole("tree").press("End");
  await steps(page, "n=149").click();
  expect(await steps(page).count()).toBeLessThan(40);

  await page.getByRole("link", { name: "Open the output" }).click();
  await shows(page.locator("output"), "1,000,000 lines");
  await page.getByRole("region", { name: "Output" }).press("End");
  await shows(page.locator('[data-line="1000000"]'), "the end");
  expect(await page.locator(".row").count()).toBeLessThan(60);
});

it("opens the demo's incident with the link that oncall demo --serve prints", async () => {
  const { child, output, ended } = startCli(["demo", "--serve"]);
  await until(() => expect(output.stderr).toContain("Ctrl-C"), 60_000);
  const { page } = await openPage(/http:\S+token=\S+/.exec(output.stderr)[0]);
  await shows(glance(page), /What broke\s+payments/);
  await shows(page.locator("#signals"), "deployed v2.4.1");
  expect(page.url()).not.toContain("token");
  await page.goto("about:blank");
  child.kill("SIGINT");
  expect((await ended).code).toBe(0);
});
