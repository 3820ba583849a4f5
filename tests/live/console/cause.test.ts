import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";
import { expect, it, onTestFinished } from "vitest";
import { createDiagnoser } from "../../../src/diagnosis.js";
import { newFolder, serve, TOKENS } from "../../service/support.js";
import { runCli } from "../../support/cli.js";
import { modelOf } from "../../support/scripted-model.js";
import { shopTraces } from "../../support/traces.js";
import { startJaeger } from "../support/jaeger.js";
import { expectAccessible, openPage, PHONE, shows } from "./browser.js";
import { HOSTILE, linkTo } from "./incident.js";
import { LONG_NAME, REFUSED, SECRET, shopIncident } from "./shop.js";

const MINUTE = 60_000;
const SHOP = shopIncident(Date.UTC(2026, 2, 20, 10));
const DARK_PHONE = { ...PHONE, colorScheme: "dark" };

/** A service, and a thread in its journal that was diagnosed with these options. */
async function diagnosed(options, request) {
  const service = await serve();
  const diagnoser = await createDiagnoser({ journal: service.journal, ...options });
  const { threadId } = await diagnoser.diagnose(request).finally(diagnoser.close);
  return { ...service, threadId, link: linkTo(service.url, threadId) };
}

function folderOf(files) {
  const folder = join(newFolder(), "evidence");
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

const diagnosedShop = () => diagnosed({ sources: [folderOf(SHOP.files)] }, { alerts: SHOP.alerts, ...SHOP.window });

/** The minutes that the axis covers, by its own words. */
async function minutesOf(page) {
  const [from, to] = (await page.locator(".range").innerText()).match(/\d\d:\d\d:\d\d/g);
  return (Date.parse(`2026-03-20T${to}Z`) - Date.parse(`2026-03-20T${from}Z`)) / MINUTE;
}
const covers = (page, minutes) => expect.poll(() => minutesOf(page), { timeout: 20_000 }).toBeCloseTo(minutes, 0);

async function expectShop(page) {
  await shows(page.locator(".chain"), /Cause: connections\s+payments[\s\S]*checkout[\s\S]*Symptom\s+gateway/);
  await shows(page.locator(".diff .added"), "poolSize: 5");
  await shows(page.locator(".series"), /latency_p99_seconds of payments\s+8[\d.]+ ms → 2[\d.]* s at 09:48/);
  await page.locator(".series canvas").first().waitFor();
  await shows(page.locator(".span-head"), /This trace: 2[\d.]* s[\s\S]*Normal, before the onset: [\d.]+ ms/);
  await shows(page.locator(".span-facts"), /payments Charge[\s\S]*Failed: too many connections/);
}

it("shows the cause with its evidence, on one axis that zooms, in the reader's zone if they like", async () => {
  const { link, journal, threadId, get } = await diagnosedShop();
  const recovered = {
    at: SHOP.onset + 11 * MINUTE,
    outcome: "recovered",
    trigger: "asked",
    summary: "Over.",
    evidence: [],
  };
  await journal.recordRecovery(threadId, recovered);
  const { page } = await openPage(link, { timezoneId: "Asia/Shanghai", viewport: { width: 1440, height: 1400 } });
  await expectShop(page);
  const { report } = await get(`/api/threads/${threadId}`);
  expect(await page.locator(".summary").first().innerText()).toBe(report.summary.split("\n")[0]);
  await shows(page.locator("#cause"), "High confidence");
  await shows(
    page.locator(".event"),
    /Change[\s\S]*09:46:20[\s\S]*Onset[\s\S]*09:48:00[\s\S]*Alert OrdersFail\s+09:51:00\s+Recovery/,
  );
  await expectAccessible(page);

  await page.locator(".chain").getByRole("link", { name: "Passes it on" }).click();
  await shows(page.locator(".row.quoted"), "payments returned 500");
  await page.getByRole("button", { name: "Over time" }).click();
  await shows(page.locator("dialog .patterns"), /error\s+×\d+\s+payments returned/);
  await expectAccessible(page);
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });

  await covers(page, 31.1);
  const pictures = () =>
    page.locator(".series canvas, .counts").evaluateAll((all) => all.map((one) => one.toDataURL?.() ?? one.innerHTML));
  const opened = await pictures();
  const { x, y, width } = await page.locator(".series .lane-track").first().boundingBox();
  await page.mouse.move(x + width / 2, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.75, y + 20);
  await page.mouse.up();
  await covers(page, 31.1 / 4);
  await expect.poll(async () => (await pictures()).filter((one, at) => one === opened[at])).toEqual([]);
  await page.keyboard.press("-");
  await covers(page, 31.1 / 2);
  await page.getByRole("button", { name: "All the time" }).click();
  await covers(page, 62.4);
  await page.getByRole("button", { name: "Reset" }).click();
  await covers(page, 31.1);

  await page.getByText(/Choose series \(\d of 43\d shown\)/).click();
  await page.getByLabel("Search the series").fill("shard-431 CPU");
  await page.getByRole("checkbox", { name: "cpu_percent of shard-431" }).check();
  await page.getByLabel("Search the series").fill("结算");
  await page.getByRole("checkbox", { name: "memory_bytes" }).check();
  await page.locator(".series", { hasText: LONG_NAME }).locator(".lane-track").hover();
  await shows(page.locator(".reading"), /2\d(\.\d)?%\n1\.\d+ GiB$/);

  await page.getByRole("button", { name: "See a trace beside a normal one" }).click();
  expect(await page.evaluate(() => document.activeElement.id)).toBe("traces");
  await page.getByRole("listbox", { name: "Spans" }).press("Home");
  await shows(page.locator(".span-facts"), /^gateway POST \/orders/);

  await page.getByRole("button", { name: "Times are in UTC" }).click();
  await page.reload();
  await shows(page.locator(".range"), /^2026-03-20 17:2\d:\d\d to 18:00:\d\d UTC\+8$/);
  await shows(page.locator("#cause"), /since 17:48:00 UTC\+8[\s\S]*Began 2026-03-20 17:48:00 UTC\+8/);
  await shows(page.locator(".span-head"), /17:\d\d:\d\d UTC\+8/);
  expect((await page.locator("#cause, #signals, #traces").allInnerTexts()).join()).not.toMatch(/\b09:\d\d/);
});

it("exports all that as one file with no credential, which a phone zooms by touch and shows whole, offline", async () => {
  const { threadId, folder, close } = await diagnosedShop();
  await close();
  const { stdout: html, stderr } = await runCli(["threads", "export", threadId, "--html"], { cwd: folder });
  const blocks = [...html.matchAll(/gzip" id="[^"]+">([^<]*)</g)].map(([, data]) =>
    gunzipSync(Buffer.from(data, "base64")),
  );
  const all = [html, ...blocks].join("\n");
  expect(all, stderr).toContain("postgres://app:***@ledger");
  expect([SECRET, ...Object.values(TOKENS)].filter((secret) => all.includes(secret))).toEqual([]);
  writeFileSync(join(folder, "thread.html"), html);

  const { page, requests } = await openPage(pathToFileURL(join(folder, "thread.html")).href, {
    ...DARK_PHONE,
    offline: true,
  });
  await expectShop(page);
  await page.getByText("Choose series").click();
  await page.getByLabel("Search the series").fill("结算");
  await page.getByRole("checkbox", { name: "memory_bytes" }).check();
  await expectAccessible(page);
  const isCut = (one) => one.scrollWidth > one.clientWidth + 1 || one.scrollHeight > one.clientHeight + 1;
  const texts = await page.locator(".glance span, .pattern code, .series .lane-label, .event button, .entity").all();
  expect(texts.length).toBeGreaterThan(20);
  for (const text of texts) expect(await text.evaluate(isCut), await text.innerText()).toBe(false);

  const track = page.locator(".series .lane-track").first();
  await track.evaluate((element) => element.scrollIntoView({ block: "center" }));
  const { x, y, width } = await track.boundingBox();
  const session = await page.context().newCDPSession(page);
  const touch = (type, ...shares) =>
    session.send("Input.dispatchTouchEvent", {
      type,
      touchPoints: shares.map((share, id) => ({ id, x: x + width * share, y: y + 30 })),
    });
  await touch("touchStart", 0.4, 0.6);
  await touch("touchMove", 0.25, 0.75);
  await touch("touchMove", 0.1, 0.9);
  await touch("touchEnd");
  await covers(page, 31.1 / 4);
  expect(requests.map((one) => one.url()).filter((url) => !/^(file|blob|data):/.test(url))).toEqual([]);
});

it("draws the traces of a real Jaeger from their records, served and exported", async () => {
  const jaeger = await startJaeger();
  onTestFinished(() => jaeger.stop());
  const [end, since] = [Date.now(), Date.now() - 10 * MINUTE];
  await jaeger.post(
    shopTraces(end - 25 * MINUTE, end, 4_000, { since, changes: { payments: { networkMillis: 400 } } }),
  );
  const request = { question: "Why are orders slow?", since: new Date(since).toISOString() };
  const { link, threadId, folder } = await diagnosed({ traces: { url: jaeger.url } }, request);
  const { stdout } = await runCli(["threads", "export", threadId, "--html"], { cwd: folder });
  writeFileSync(join(folder, "thread.html"), stdout);
  for (const url of [link, pathToFileURL(join(folder, "thread.html")).href]) {
    const { page } = await openPage(url);
    await shows(
      page.locator(".span-facts"),
      /^checkout Charge[\s\S]*of which 400 ms in no other span. Normal: .* of which 1 ms/i,
    );
    await shows(page.locator(".series"), /median time of Charge in checkout\s+[\d.]+ ms → 4\d\d ms/i);
  }
});

it("charts a log of 13 MB, and says what it leaves to be asked for", async () => {
  const padding = ` trace=${"x".repeat(900)}`;
  const lines = (say) =>
    Array.from(
      { length: 14_000 },
      (_, at) => `${new Date(SHOP.onset + at * 100).toISOString()} ${at > 12_000 ? say : "INFO ok"}${padding}`,
    ).join("\n");
  const sources = [
    { name: "payments.log", text: lines(REFUSED) },
    { name: "checkout.log", text: lines("ERROR payments returned 500") },
  ];
  const { page } = await openPage((await diagnosed({ sources }, {})).link);
  await shows(
    page.locator("#signals"),
    /payments.log[\s\S]*pool exhausted[\s\S]*Too large to load unasked: checkout.log/,
  );
  await page.getByRole("button", { name: /^Load 12.\d MiB/ }).click();
  await shows(page.locator(".patterns"), "payments returned");
});

it("shows an answer as text, and the reports that the first release stored", async () => {
  const text = `Two services fail.\n\n| 服务 | Errors |\n|---|---|\n| ${LONG_NAME} | ${HOSTILE} |\n\n- payments\n- checkout`;
  const model = modelOf([JSON.stringify({ summary: "Two do.", answer: { text, evidence: [REFUSED] }, suspects: [] })]);
  const sources = [{ name: "payments.log", text: SHOP.files["payments.log"] }];
  const { page } = await openPage(
    (await diagnosed({ sources, model }, { question: "Which services fail?" })).link,
    DARK_PHONE,
  );
  await shows(page.locator("#cause td"), HOSTILE);
  await shows(page.locator("#cause .quote"), REFUSED);
  expect(await page.locator(".chain, body img").count()).toBe(0);
  await expectAccessible(page);

  const folder = newFolder();
  copyFileSync(new URL("../../journal/fixtures/format-1.sqlite.db", import.meta.url), join(folder, "oncall.db"));
  const released = await serve({ folder });
  const { id, suspect } = (await released.get("/api/threads")).threads.find(
    (one) => one.suspect && one.state === "ended",
  );
  await page.goto(linkTo(released.url, id));
  await shows(page.locator(".chain"), suspect);
  await expectAccessible(page);
});
