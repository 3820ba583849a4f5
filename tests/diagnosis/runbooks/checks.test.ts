import fc from "fast-check";
import { expect, it } from "vitest";
import { z } from "zod";
import { checksFor, narrowTools } from "../../../src/diagnosis/runbooks/checks.js";
import { local, remote } from "../../governance/rules/fixtures.js";
import { alertWith, load } from "./fixtures.js";

const tools = [
  local("probe", { text: z.string(), query: z.string() }),
  local("run", { line: z.string() }, { shell: "line" }),
  remote("eu", "pods", {}),
  remote("us", "pods", {}),
  remote("us", "nodes", {}),
];
const loadArgs = async (args) =>
  (await load({ "a.md": `---\nchecks:\n  - tool: probe\n    args:\n      ${args}\n---\nText.` })).own[0];

it.each([
  ['text: "{{ labels.pod }}"', { text: 'a"b' }],
  ['text: ["{{$labels.pod}}", { name: "{{ .Labels.pod }}" }, 5]', { text: ['a"b', { name: 'a"b' }, 5] }],
  ['query: rate(up{a="}", pod="{{ labels.pod }}"}[5m])', { query: 'rate(up{a="}", pod="a\\"b"}[5m])' }],
  [`query: '{app="web"} |= "{{ labels.pod }}"'`, { query: '{app="web"} |= "a\\"b"' }],
])("fills %s", async (yaml, args) => {
  expect(checksFor(await loadArgs(yaml), alertWith("A", { pod: 'a"b' }), tools)).toEqual({
    calls: [{ tool: "probe", args }],
    skipped: [],
  });
});

it.each([
  ['text: "pod {{ labels.pod }}"', "must be the whole value"],
  ['text: "{{ pod }}"', "labels.NAME"],
  ["text: {{ labels.pod }}", "in quotes"],
  ['command: "{{ labels.pod }}"', "shell command"],
  ['command: [sh, -c, "{{ labels.pod }}"]', "shell command"],
  ["query: up{pod={{ labels.pod }}}", "whole double-quoted string"],
  ['query: up{pod="{{ labels.pod }}-0"}', "whole double-quoted string"],
  ['query: up{pod=~"{{ labels.pod }}"}', "whole double-quoted string"],
  [`query: up{a='pod="{{ labels.pod }}"'}`, "whole double-quoted string"],
  ['query: select * from pods where name="{{ labels.pod }}"', "whole double-quoted string"],
])("refuses %s at load", async (yaml, fix) => {
  const { message } = await loadArgs(yaml).catch((error) => error);
  expect(message).toContain("a.md: checks[0].args.");
  expect(message).toContain(fix);
});

it("keeps any label inside its string literal", () => {
  const runbook = { checks: [{ tool: "probe", args: { query: 'up{pod="{{ labels.pod }}"}' } }] };
  const unit = fc.constantFrom('"', "\\", "}", "\n", "$&", "`", "a", "界", "{{ labels.pod }}");
  const property = fc.property(fc.string({ unit, minLength: 1 }), (pod) => {
    const { query } = checksFor(runbook, alertWith("A", { pod }), tools).calls[0].args;
    expect(JSON.parse(/^up\{pod=("(?:[^"\\\n]|\\.)*")\}$/.exec(query)[1])).toBe(pod);
  });
  fc.assert(property, { seed: 6 });
});

it("skips the checks that cannot be made, each with its reason", () => {
  const checks = [
    { tool: "probe", args: { text: "{{ labels.constructor }}" } },
    { tool: "run", args: { line: "{{ labels.pod }}" } },
    { tool: "pods", args: {} },
    { tool: "absent", args: {} },
    { tool: "nodes", args: {} },
  ];
  const { calls, skipped } = checksFor({ checks }, alertWith("A", { pod: "web" }), tools);
  expect(calls).toEqual([{ tool: "us__nodes", args: {} }]);
  expect(skipped.map(({ reason }) => reason)).toEqual([
    "It needs an alert with the label constructor.",
    "A label cannot go into the shell command line.",
    "pods could be eu__pods or us__pods. Write the full name.",
    "This run has no tool absent.",
  ]);
});

it.each([
  [undefined, ["probe", "run", "eu__pods", "us__pods", "us__nodes"]],
  [[], []],
  [
    ["us__*", "probe", "absent"],
    ["probe", "us__pods", "us__nodes"],
  ],
  [["pods"], ["eu__pods", "us__pods"]],
])("narrows the tools by %j", (names, kept) => {
  expect(narrowTools({ tools: names }, tools).map(({ name }) => name)).toEqual(kept);
});
