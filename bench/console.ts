// Opens two threads in Chromium, served and exported: one of over 2,000 entries with an 8 MB log, and an incident of 50,000
// spans and 435 series. Prints the longest task of the page's main thread at each stage, and exits 1 if one takes over 100 ms.
// Usage: npm run build && npm run bench:console
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";
import { z } from "zod";
import { createDiagnoser } from "../src/diagnosis.js";
import { withMeta } from "../src/index.js";
import { openJournal } from "../src/journal.js";
import { shopIncident } from "../tests/live/console/shop.js";
import { traceOf } from "../tests/live/support/jaeger.js";
import { answersHttp, findProgram, freePort, startProgram } from "../tests/live/support/programs.js";
import { shopTraces } from "../tests/support/traces.js";

const CLI = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const TOKEN = "the-token-of-the-benchmark";
const MAX_TASK_MS = 100;
const LOG_LINES = 90_000;
const SPANS = 50_000;
const STEPS = 100;
const CALLS_A_STEP = 8;
const FAILURE = "ERROR ledger write failed: no space left on device";

function logLine(at: number): string {
  const message =
    at > LOG_LINES * 0.8 && at % 50 === 0
      ? FAILURE
      : `INFO [http-${at % 16}] api.Access: GET /orders/${at * 7} 200 took=${at % 900}ms bytes=${at % 9_000}`;
  return `${new Date(1_700_000_000_000 + at * 20).toISOString()} ${message}\n`;
}

class Scripted extends BaseChatModel {
  #step = 0;
  _llmType() {
    return "scripted";
  }
  override bindTools = () => this;

  async _generate() {
    const step = this.#step++;
    const calls = Array.from({ length: CALLS_A_STEP }, (_, n) => ({ name: "probe", id: `c${n}`, args: { step, n } }));
    const answer = { summary: "The disk is full.", suspects: [{ name: "orders", why: "", evidence: [FAILURE] }] };
    const message = new AIMessage(step < STEPS ? { content: "", tool_calls: calls } : JSON.stringify(answer));
    return { generations: [{ message, text: message.text }] };
  }
}

async function recordLongRun(path: string): Promise<string> {
  const text = Array.from({ length: LOG_LINES }, (_, at) => logLine(at)).join("");
  const probe = tool(() => "The host answers in time. ".repeat(40), { name: "probe", schema: z.looseObject({}) });
  const journal = await openJournal(path);
  const diagnoser = await createDiagnoser({
    journal,
    model: new Scripted({}),
    sources: [{ name: "orders.log", text }],
    tools: [withMeta(probe, { readOnly: true })],
    limits: { maxSteps: STEPS + 1, compactAtChars: Infinity },
  });
  const { threadId } = await diagnoser.diagnose();
  console.log(
    `${(await journal.thread(threadId))?.entries} entries, and a log of ${(text.length / 1e6).toFixed(1)} MB`,
  );
  await diagnoser.close();
  await journal.close();
  return threadId;
}

/** The shop's incident, with many small traces and a few of 401 spans. */
async function recordTraces(path: string): Promise<string> {
  const { files, alerts, onset, window } = shopIncident();
  const [start, end] = [Date.parse(window.until) - 3_600_000, Date.parse(window.until)];
  const calls = Array.from({ length: 200 }, () => ({ service: "payments", operation: "Refund", millis: 3 }));
  const batch = { service: "gateway", operation: "POST /refunds", millis: 2, calls };
  const wide = Array.from({ length: 20 }, (_, at) => traceOf(batch, start + at * 180_000)).flat();
  const fault = { since: onset, changes: { payments: { millis: 2_000, error: "too many connections" } } };
  const spans = [...wide, ...shopTraces(start, end, (end - start) / Math.ceil((SPANS - wide.length) / 7), fault)];
  const sources = Object.entries({ ...files, "traces.json": JSON.stringify(spans) }).map(([name, text]) => ({
    name,
    text,
  }));
  const journal = await openJournal(path);
  const diagnoser = await createDiagnoser({ journal, sources });
  const { threadId } = await diagnoser.diagnose({ alerts, ...window });
  console.log(`${spans.length} spans`);
  await diagnoser.close();
  await journal.close();
  return threadId;
}

interface TraceEvent {
  name: string;
  pid: number;
  tid: number;
  /** Microseconds by the clock, and on the processor. */
  dur?: number;
  tdur?: number;
}

async function longestTask(browser: Browser, page: Page, stage: () => Promise<unknown>) {
  await browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline", "blink.user_timing"] });
  await stage();
  // The browser has pages of its own, which are traced too.
  await page.evaluate(() => void performance.mark("ours"));
  const { traceEvents } = JSON.parse(String(await browser.stopTracing())) as { traceEvents: TraceEvent[] };
  const threadOf = ({ pid, tid }: TraceEvent) => `${pid}/${tid}`;
  const main = new Set(traceEvents.filter(({ name }) => name === "ours").map(threadOf));
  const tasks = traceEvents.filter((event) => event.name === "RunTask" && main.has(threadOf(event)));
  if (tasks.length === 0) throw new Error("The trace holds no task of the page.");
  const longest = (key: "dur" | "tdur") =>
    Math.round(tasks.reduce((most, task) => Math.max(most, task[key] ?? 0), 0) / 1e3);
  return { "clock, ms": longest("dur"), "processor, ms": longest("tdur") };
}

/** From top to bottom in 120 frames. */
const scrollThrough = (list: Locator) =>
  list.evaluate(async (element) => {
    for (let frame = 0; frame <= 120; frame++) {
      element.scrollTop = (element.scrollHeight * frame) / 120;
      await new Promise(requestAnimationFrame);
    }
  });

/** By CSS, because to find an element by its role the driver would run long tasks of its own in the page. */
const stagesOfLongRun = (page: Page, url: string) => ({
  "open the thread": () => page.goto(url).then(() => page.locator(".counts").first().waitFor()),
  "scroll the timeline": () => scrollThrough(page.locator("[role=tree]")),
  "open the log at a quote": () => page.click("a.quote").then(() => page.locator(".quoted").first().waitFor()),
  "scroll the log": () => scrollThrough(page.locator(".text > [role=region]")),
  "search the log": () =>
    page.fill("dialog [type=search]", "orders").then(() => page.locator("mark.current").first().waitFor()),
});

const stagesOfTraces = (page: Page, url: string) => ({
  "open the incident": async () => {
    await page.goto(url);
    for (const part of [".series canvas", ".counts", ".span-facts"]) await page.locator(part).first().waitFor();
  },
  "zoom and pan": async () => {
    for (const key of ["+", "+", "ArrowRight", "-", "0"]) await page.press(".chart", key);
  },
  "pick a series": async () => {
    await page.click(".picker > summary");
    await page.fill(".picker [type=search]", "shard-431");
    await page.click(".picker [type=checkbox]");
    await page.locator('[aria-label*="shard-431"] canvas').waitFor();
  },
  "scroll a long trace": async () => {
    const value = await page.locator("#traces option", { hasText: "/refunds" }).getAttribute("value");
    await page.selectOption("#traces select", value);
    await scrollThrough(page.locator(".waterfall > [role=listbox]"));
  },
});

const folder = mkdtempSync(join(tmpdir(), "oncall-bench-"));
process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
const options = { cwd: folder, env: { ONCALL_HOME: folder, ONCALL_TOKEN: TOKEN } };
const threads = [
  { threadId: await recordLongRun(join(folder, "oncall.db")), stagesOf: stagesOfLongRun },
  { threadId: await recordTraces(join(folder, "oncall.db")), stagesOf: stagesOfTraces },
];

function exported(threadId: string): string {
  const file = join(folder, `${threadId}.html`);
  const args = [CLI, "threads", "export", threadId, "--html"];
  writeFileSync(file, execFileSync(process.execPath, args, { ...options, maxBuffer: Infinity }));
  return pathToFileURL(file).href;
}

const port = await freePort();
const origin = `http://127.0.0.1:${port}`;
const ready = answersHttp(`${origin}/healthz`);
const service = await startProgram(process.execPath, [CLI, "serve", "--port", `${port}`], { ...options, ready });
const browser = await chromium.launch({ executablePath: findProgram("chromium"), args: ["--disable-gpu"] });
try {
  const results: Record<string, Awaited<ReturnType<typeof longestTask>>> = {};
  const pages = threads.flatMap(({ threadId, stagesOf }) => [
    { kind: "served", url: `${origin}/#/threads/${threadId}?token=${TOKEN}`, stagesOf },
    { kind: "exported", url: exported(threadId), stagesOf },
  ]);
  for (const { kind, url, stagesOf } of pages) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
    page.setDefaultTimeout(120_000);
    for (const [name, stage] of Object.entries(stagesOf(page, url))) {
      results[`${kind}: ${name}`] = await longestTask(browser, page, stage);
    }
    await page.close();
  }
  console.table(results);
  if (Object.values(results).some((result) => result["clock, ms"] > MAX_TASK_MS)) process.exitCode = 1;
} finally {
  await browser.close();
  await service.stop();
}
