import fc from "fast-check";
import { expect, it } from "vitest";
import { spellServices, splitLabels } from "../../console/state/alerts.js";
import { readMarkdown } from "../../console/state/markdown.js";
import { outputsOf, seenByModel } from "../../console/state/outputs.js";
import { isStalled } from "../../console/state/threads.js";
import { code, text } from "../../src/diagnosis/report/markdown.js";
import { asked, call, ended, journalOf, result, spend } from "./entries.js";

it("shows the labels that alerts share once, and names their services", () => {
  const alert = (labels) => ({ name: "Down", labels: { alertname: "Down", env: "prod", ...labels } });
  const alerts = [alert({ service: "inventory" }), alert({ app: "库存" })];
  const { shared, ownOf } = splitLabels(alerts);
  expect([shared, ...alerts.map(ownOf)]).toEqual([[["env", "prod"]], [["service", "inventory"]], [["app", "库存"]]]);
  expect(splitLabels(alerts.slice(1)).shared).toEqual([]);
  expect([spellServices(alerts), spellServices([alert({})])]).toEqual(["inventory, 库存", undefined]);
});

it("reads any words back from the service's Markdown, and finds no markup in them", () => {
  const word = fc.string({ unit: fc.constantFrom(..."a1库#>-*_`\\[]()<.@|"), minLength: 1, maxLength: 6 });
  const words = fc.array(word, { minLength: 1, maxLength: 4 }).map((some) => some.join(" "));
  const join = (pieces) => pieces.map((piece) => piece.text).join("");
  const property = fc.property(words, words, (said, quoted) => {
    const [paragraph, list] = readMarkdown(`${text(said)}\n\n- **Fix:** ${text(said)}: ${code(quoted)}\n`);
    expect([paragraph.type, join(paragraph.pieces)]).toEqual(["paragraph", said]);
    const [{ pieces }] = list.items;
    expect(join(pieces)).toBe(`Fix: ${said}: ${quoted}`);
    expect(join(pieces.filter(({ style }) => style === "strong"))).toBe("Fix:");
    expect(pieces.at(-1)).toEqual({ style: "code", text: quoted });
  });
  fc.assert(property, { seed: 8, numRuns: 300 });
  const types = readMarkdown("## A\n\n### B\n\n> gap\n- one\n  - two").map(({ type }) => type);
  expect(types).toEqual(["title", "heading", "quote", "list"]);
});

it("says that a model saw an output only if its own model answered afterwards", () => {
  const read = (id, by) => [
    0,
    result(call("logs"), { by, evidence: { id }, messages: [{ tool_call_id: "logs", text: id }] }),
  ];
  const briefed = { type: "update", values: { firstLook: { shown: { e1: 6 }, digests: { e1: "digest" } } } };
  const entries = journalOf(
    ...[[0, asked()], read("e1", "first_look"), [0, briefed], [0, spend(1)]],
    ...[read("e2", "run_script"), read("e3", "reader"), [0, spend(1, { by: "reader" })], read("e4"), [0, spend(1)]],
  );
  const seenIn = (path) => [...outputsOf(path).values()].map((output) => seenByModel(path, output));
  expect(seenIn(entries)).toEqual(["digest", undefined, "e3", "e4"]);
  expect(seenIn(entries.slice(0, -1)).at(-1)).toBeUndefined();
  expect(seenIn(entries.slice(0, 3))).toEqual([undefined]);
});

it.each([
  ["a fork within a run", [asked(), { type: "forked" }], {}, true],
  ["a run that was stopped", [asked(), ended("aborted")], {}, true],
  ["a fork behind an answer", [asked(), ended(), { type: "forked" }], {}, false],
  ["a question that was cancelled before it began", [{ type: "note" }], {}, false],
  ["a thread that another took over", [asked(), ended("aborted")], { continuedIn: "t2" }, false],
])("knows whether there is something to resume after %s", (_, path, labels, canResume) => {
  expect(isStalled({ state: "ready", queued: 0, labels }, path)).toBe(canResume);
});
