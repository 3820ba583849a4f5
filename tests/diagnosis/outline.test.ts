import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { renderTerminal } from "../../src/cli/diagnose/terminal.js";
import { renderMarkdown } from "../../src/diagnosis/report/markdown.js";
import { outlineOf, renderSections } from "../../src/diagnosis/report/outline.js";
import { layoutsOf } from "../../src/service/chat/layout/index.js";

const quote = { evidenceId: "e1", source: "ledgerlog", line: 7, text: "pool exhausted", verified: true };
const report = {
  status: "findings",
  basis: "model",
  summary: "Orders fail",
  answer: { text: "Twelve orders failed", evidence: [] },
  suspects: [
    {
      name: "ledger",
      why: "has no connections left",
      evidence: [quote],
      cause: { kind: "connections", detail: "all 20 are held" },
      chain: ["ledger", "gateway"],
      confidence: "high",
    },
  ],
  changes: [{ at: "8m before the capture", entity: "ledger", summary: "the pool was halved", evidence: [] }],
  alsoWrong: [{ name: "mailer", why: "has a full disk", evidence: [] }],
  ruledOut: [{ name: "gateway", why: "only passes errors on", evidence: [] }],
  nextSteps: ["Raise the pool size"],
  actions: [{ tool: "restart", args: {}, status: "proposed" }],
  blindSpots: [{ source: "metrics", reason: "timed out" }],
  usage: { totalTokens: 0 },
};

it.each([
  ["the terminal", renderTerminal],
  ["Markdown", renderMarkdown],
  ["chat", (report) => JSON.stringify(layoutsOf({ type: "report", title: "Why?", report })[0].lines)],
])("shows the whole outline in %s", (_name, render) => {
  const { lead, sections } = outlineOf(report);
  const claims = ["suspects", "changes", "alsoWrong", "ruledOut"].flatMap((name) => sections[name].items);
  const texts = [
    ...lead,
    report.answer.text,
    ...Object.values(sections).map(({ title }) => title),
    ...claims.flatMap(({ name, details, quotes }) => [name, ...details, ...quotes.map(({ text }) => text)]),
  ];
  expect(texts.filter((text) => !render(report).includes(text))).toEqual([]);
});

it("renders sections in the renderer's order, and leaves out the empty ones", () => {
  const title = (section) => section.title;
  const views = { blindSpots: title, actions: title, suspects: title, nextSteps: title, ruledOut: title };
  const { sections } = outlineOf({ ...report, actions: [], ruledOut: [] });
  expect(Object.values(renderSections(sections, views))).toEqual(["Blind spots", "Suspects", "Next steps"]);
});

it("builds a console that imports none of Node's modules", () => {
  expect(readFileSync("dist/console/console.js", "utf8")).not.toMatch(/["'`]node:\w|browser.external/);
});
