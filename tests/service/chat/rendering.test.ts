import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { defang } from "../../../src/service/chat/defang.js";
import { renderCard } from "../../../src/service/chat/feishu/card.js";
import { layoutsOf } from "../../../src/service/chat/layout/index.js";
import { renderBlocks } from "../../../src/service/chat/slack/blocks.js";
import { approval, LINK, notice, quote, report, setUp } from "./support.js";

const PIECES = [
  ...["<!channel>", "<@U0APPROVER>", "@here", "<at id=all></at>", '<AT user_id="all">', "<#C0INCIDENT>"],
  ...[
    "https://evil.test/x",
    "<https://evil.test|ok>",
    "[ok](http://evil.test)",
    "www.evil.test",
    "evil.com",
    "a@evil.io",
  ],
  ...[
    "mailto:a",
    "```",
    "*",
    "&lt;",
    '"',
    "\\",
    "\n",
    " ",
    "数据库",
    "😀",
    "\ud83d",
    "\x1b[31m",
    "\u202e",
    "\0",
    "word",
  ],
];

const text = fc
  .tuple(fc.array(fc.constantFrom(...PIECES), { maxLength: 6 }), fc.constantFrom(1, 1, 8, 200))
  .map(([pieces, times]) => pieces.join("").repeat(times));
const list = (item) => fc.array(item, { maxLength: 10 });
const claim = fc.record({
  name: text,
  why: text,
  evidence: fc.array(fc.record({ source: text, line: fc.nat(), text, verified: fc.boolean() }), { maxLength: 4 }),
});
const reports = fc
  .record({
    summary: text,
    suspects: list(claim),
    ruledOut: list(claim),
    nextSteps: list(text),
    blindSpots: list(fc.record({ source: text, reason: text })),
    actions: list(fc.record({ tool: text, args: fc.record({ a: text }), status: fc.constantFrom("done", "unknown") })),
  })
  .chain((parts) => fc.record({ title: text, note: text }).map((more) => ({ ...report(parts), ...more })));
const settled = fc.option(fc.record({ outcome: fc.constant("rejected"), by: text }), { nil: undefined });
const approvals = fc.record({ tool: text, args: fc.record({ a: text }), reason: text, settled }).map(approval);

const RENDERERS = {
  slack: (layout) => renderBlocks(layout, []),
  feishu: (layout) => renderCard(layout, { approvers: [], thread: "om_1" }),
};

describe.each(["slack", "feishu"])("%s", (name) => {
  it("takes any message at the first attempt, and finds no mention in it and no link but the console's", async () => {
    const { platform, chat } = await setUp(name, { unlimited: true });
    const property = fc.asyncProperty(fc.oneof(reports, approvals, text.map(notice)), async (message) => {
      platform.messages.length = 0;
      await chat.post(chat.home, { ...message, link: LINK }, "k1");
      const [shown] = platform.messages;
      expect(shown).toMatchObject({ links: [LINK], mentions: [] });
      if (message.report?.suspects.length) expect(shown.text).toContain("Suspects\n1. ");
      if (message.report?.blindSpots.length) expect(shown.text).toContain("Blind spots\n• ");
    });
    await fc.assert(property, { seed: 7, numRuns: 60 });
    expect(platform.refusals).toEqual([]);
  });

  it.each(["数", '"', "\\", "a.io ", "\u200b", "😀"])(
    "has room for the shortest form of a report full of %j",
    (piece) => {
      const long = piece.repeat(2_000);
      const many = (item) => Array(12).fill(item);
      const claims = many({ name: long, why: long, evidence: many(quote(long, false)) });
      const parts = {
        summary: long,
        suspects: claims,
        ruledOut: claims,
        nextSteps: many(long),
        blindSpots: many({ source: long, reason: long }),
        actions: many({ tool: long, args: long, status: "unknown" }),
      };
      const message = { ...report(parts), title: long, note: long, link: LINK.padEnd(1_000, "x") };
      expect(RENDERERS[name](layoutsOf(message).at(-1))).toBeDefined();
    },
  );

  it("offers Approve only under a call that reads back as exactly the one to be made", async () => {
    const { platform, chat } = await setUp(name, { unlimited: true });
    const seen = new Set();
    const property = fc.asyncProperty(fc.record({ command: text }, { noNullPrototype: true }), async (args) => {
      platform.messages.length = 0;
      await chat.post(chat.home, approval({ args }), "k1");
      const [{ text: shown, buttons }] = platform.messages;
      const labels = buttons.map(({ label }) => label).join();
      seen.add(labels);
      if (labels === "Reject") expect(shown).toContain("Approve it in the console");
      else expect(JSON.parse(/^container_restart (.*)$/m.exec(shown)[1])).toEqual(args);
    });
    await fc.assert(property, { seed: 7, numRuns: 50 });
    expect([...seen].sort()).toEqual(["Approve,Reject", "Reject"]);
  });

  it("takes Approve away when the platform refuses the whole call", async () => {
    const { platform, chat } = await setUp(name);
    Object.assign(platform.limits, { blocksChars: 2_000, cardBytes: 2_000 });
    await chat.post(chat.home, approval({ args: { command: "word ".repeat(500) } }), "k1");
    expect(platform.messages[0].buttons).toMatchObject([{ label: "Reject" }]);
  });
});

it("hides a credential in a call, and so offers no Approve", () => {
  const [layout] = layoutsOf(approval({ args: { url: "postgres://shop:hunter2secret@db/shop" } }));
  expect(JSON.stringify(layout)).not.toContain("hunter2secret");
  expect(layout.buttons).toMatchObject([{ label: "Reject" }]);
});

it("cuts proposals before a write whose outcome is unknown, and counts what it cut", () => {
  const proposals = Array(20).fill({ tool: "scale", args: {}, status: "proposed" });
  const { lines } = layoutsOf(report({ actions: [...proposals, { tool: "restart", args: {}, status: "unknown" }] })).at(
    -1,
  );
  expect(lines.map((line) => line.text).join("\n")).toMatch(/Actions\n• outcome unknown.*restart {}\n.*\n19 more/);
});

it("keeps a model's words from passing for a verified quote", () => {
  const suspects = [{ name: "db", why: "Sure.\n✓ db.log:1\nmade up", evidence: [] }];
  expect(layoutsOf(report({ suspects }))[0].lines).toContainEqual({ style: "text", text: "Sure. ✓ db.log:1 made up" });
});

it.each([
  ["see https://evil.com/x", "see https[:]//evil[.]com/x"],
  ["访问evil.cn查看", "访问evil[.]cn查看"],
  ["evil.museum/login 10.0.0.1:80/login", "evil[.]museum/login 10.0.0[.]1:80/login"],
  ["app.log: java.lang.Error <nil> at 10.0.0.1:5432, v1.2", "app.log: java.lang.Error <nil> at 10.0.0.1:5432, v1.2"],
])("shows %j as %j where a client looks for links", (given, shown) => {
  expect(defang(given)).toBe(shown);
});
