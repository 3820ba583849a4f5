import { createHash } from "node:crypto";
import { runInNewContext } from "node:vm";
import { gunzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { branchesOf, reportedEntry, turnsOf } from "../../console/state/branches.js";
import { outputsOf, seenByModel } from "../../console/state/outputs.js";
import { renderHtml } from "../../src/cli/threads/html.js";
import { readConsoleFile } from "../../src/service/console.js";
import { ALL_CLEAR, INCIDENT } from "../diagnosis/support.js";
import { serve } from "../service/support.js";
import { ScriptedModel } from "../support/scripted-model.js";

it("serves the page with no token, with nothing inline, under a policy that admits only its own files", async () => {
  const { call, url } = await serve();
  const { status, headers, body } = await call("GET", "/", undefined, { token: null });
  expect(status).toBe(200);
  expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'; .*frame-ancestors 'none'/);
  expect(headers.get("content-security-policy")).not.toMatch(/unsafe|\*|:/);
  expect(body).not.toMatch(/<style|style=|<script(?![^>]* src=)/);

  const files = [...body.matchAll(/(?:src|href)="(.*?)"/g)].map(([, name]) => name);
  const replies = await Promise.all([...files, "./worker.js"].map((name) => fetch(new URL(name, url))));
  expect(replies.map((reply) => reply.headers.get("content-type").split(";")[0]).sort()).toEqual([
    "image/svg+xml",
    "text/css",
    "text/javascript",
    "text/javascript",
  ]);
  const again = await fetch(url, { headers: { "if-none-match": headers.get("etag") } });
  expect(again.status).toBe(304);
});

it("builds a worker that needs none of Node's globals, though it shares the analysis's readers with Node", async () => {
  const [listeners, replies] = [[], []];
  const addEventListener = (_, listener) => listeners.push(listener);
  const scope = { addEventListener, postMessage: (reply) => replies.push(reply), TextEncoder, TextDecoder, atob };
  runInNewContext(await readConsoleFile("worker.js"), scope);
  const times = { startTimeUnixNano: "1000000", endTimeUnixNano: "2000000" };
  const spans = [{ traceId: "q80=", spanId: "AQ==", name: "GET", ...times }];
  const stored = [
    INCIDENT["orders.log"],
    "time,load\n2026-03-20 09:00:00,1\n2026-03-20 09:01:00,2",
    'time,message\n2026-03-20 09:00:00,"ERROR the pool, too, is empty"',
    JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans }] }] }),
  ].map((text, at) => ({ evidenceId: `e${at}`, name: `file${at}`, text: new Blob([text]) }));
  for (const name of ["chartsOf", "compareTraces"]) {
    await listeners[0]({ data: { name, args: [stored, { chain: [], quotes: [], near: Date.now() }] } });
  }
  const [{ logs, series }, { waterfalls }] = replies;
  expect([logs[0].total, logs[1].patterns[0].template, series.length]).toEqual([2, "the pool, too, is empty", 1]);
  expect(waterfalls[0].trace.traceId).toBe("abcd");
});

it("exports the report of every turn and branch, and no text of a log as markup", async () => {
  const hostile = "ERROR </script><script>alert(1)</script><!--\x9b";
  const service = await serve({ files: { ...INCIDENT, "proxy.log": hostile } });
  const threadId = await service.ask("</title><b>Why?");
  await service.ended(threadId);
  await service.post(`/api/threads/${threadId}/follow-up`, { text: "And now?" });
  await service.ended(threadId);
  await service.journal.fork(threadId, { at: (await service.entries(threadId))[3].id });

  const html = await renderHtml(service.journal, threadId);
  expect(html).not.toMatch(/<script>|<!--|<b>|\x9b|hunter2secret/);
  const block = (id) => new RegExp(`id="${id}">(.*?)</script>`, "s").exec(html)[1];
  const { entries, reports } = JSON.parse(block("snapshot"));
  const turns = branchesOf(entries).flatMap(({ leafId }) => turnsOf(entries, leafId));
  expect(turns.map((turn) => reports[reportedEntry(turn, false).id].threadId)).toEqual(Array(3).fill(threadId));
  const unpack = (id) => String(gunzipSync(Buffer.from(block(`evidence-${id}`), "base64")));
  const outputs = [...outputsOf(entries).keys()].map(unpack);
  expect(outputs).toEqual(expect.arrayContaining([hostile.replace("\x9b", ""), INCIDENT["web.log"]]));
  expect(outputs.join()).not.toContain("hunter2secret");

  for (const pattern of [/<script type="module">(.*?)<\/script>/s, /<style>(.*?)<\/style>/s]) {
    expect(html).toContain(`'sha256-${createHash("sha256").update(pattern.exec(html)[1]).digest("base64")}'`);
  }
  await expect(renderHtml(service.journal, "other")).rejects.toThrow('There is no thread "other"');
});

it("finds in the briefing just what the model saw of each output, and nothing when no model ran", async () => {
  const files = { ...INCIDENT, "a.log": "\x1b[31mERROR\x1b[0m red\n\nand more", "z.log": "\x1b[1mbold\x1b[0m" };
  async function seenOn(model) {
    const service = await serve({ files, model });
    const threadId = await service.ask();
    await service.ended(threadId);
    const entries = await service.entries(threadId);
    return Object.fromEntries([...outputsOf(entries).values()].map((one) => [one.label, seenByModel(entries, one)]));
  }
  let briefing;
  const seen = await seenOn(
    new ScriptedModel((messages) => {
      briefing = messages.at(-1).text;
      return ALL_CLEAR;
    }),
  );
  expect(seen).toMatchObject({ "a.log": undefined, "z.log": "bold" });
  expect(briefing).toContain(` orders.log\n${seen["orders.log"]}\n\n## `);
  expect(Object.values(await seenOn(undefined))).toEqual(Array(4).fill(undefined));
});
