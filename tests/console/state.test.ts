import fc from "fast-check";
import { expect, it } from "vitest";
import { spellExactly } from "../../console/state/format.js";
import { actionsOf, glanceAt } from "../../console/state/glance.js";
import { hashOf, routeOf, splitToken } from "../../console/state/route.js";
import { CHANGES_UNSEEN } from "../../src/diagnosis/report/report.js";

const quote = (verified) => ({ source: "a.log", verified });
const REPORT = {
  status: "clear",
  summary: "",
  basis: "model",
  suspects: [],
  ruledOut: [],
  blindSpots: [],
  actions: [],
};

function glance(changes, { waiting = [], running = undefined } = {}) {
  const report = { ...REPORT, ...changes };
  return glanceAt(report, actionsOf(report, running), waiting).map(({ answer, tone }) => `${tone}: ${answer}`);
}

it("never lets a blind run look healthy", () => {
  expect(glance({ status: "inconclusive" })).toEqual([
    "bad: Unknown",
    "plain: No quotes",
    "warn: Everything",
    "plain: None needed",
  ]);
});

it("claims no lack of blind spots below a summary that could see no changes", () => {
  expect(glance({})[2]).toBe("plain: No blind spots");
  expect(glance({ summary: `api fails. ${CHANGES_UNSEEN}` })[2]).toBe("plain: Changes");
});

it("names the sources that were not seen, or else why the run or its model stopped", () => {
  const detailOf = (...blindSpots) => glanceAt({ ...REPORT, blindSpots }, [], [])[2].detail;
  const unread = { source: "a.log", reason: "It is empty." };
  expect(detailOf(unread, unread)).toBe("a.log");
  expect(detailOf(unread, { source: "model", reason: "401 Incorrect API key" })).toBe("Model: 401 Incorrect API key");
});

it("puts an unverified quote, or a suspect with none that is verified, at the top", () => {
  const support = (own, ofRuledOut = []) =>
    glance({ suspects: [{ name: "db", evidence: own }], ruledOut: [{ evidence: ofRuledOut }] })[1];
  expect(support([quote(true), quote(true)])).toBe("plain: 2 verified quotes");
  expect(support([quote(true)], [quote(false)])).toBe("bad: 1 quote not found");
  expect([support([]), support([quote(false)])]).toEqual(["bad: Unsupported", "bad: Unsupported"]);
});

it("asks for a decision on approvals and unknown outcomes, but not on a write that is under way", () => {
  const actions = [{ tool: "restart", status: "unknown" }];
  expect(glance({ actions }, { waiting: ["scale"] })[3]).toBe("warn: 1 approval waiting");
  expect(glance({ actions })[3]).toBe("bad: 1 outcome to check");
  expect(glance({ actions }, { running: "restart" })[3]).toBe("plain: None needed");
});

it("spells out in arguments what a screen would hide, as JSON that means the same", () => {
  const args = { container: "api\u202e-prod\u200b\u00a0\u3164", command: "ls\nrm -rf 库" };
  const spelt = spellExactly(args);
  expect(spelt).toContain(String.raw`"api\u202e-prod\u200b\u00a0\u3164"`);
  expect(spelt).toContain(String.raw`"ls\nrm -rf 库"`);
  expect(JSON.parse(spelt)).toEqual(args);
});

it("reads back any route that it wrote, and finds no token in it", () => {
  const text = fc.oneof(fc.string({ unit: "grapheme", minLength: 1 }), fc.constant("a?token=b&token=c#/%"));
  const count = fc.option(fc.integer({ min: 1 }), { nil: undefined });
  const view = fc.constantFrom(undefined, "seen", "chart");
  const place = fc.record({ evidenceId: text, source: text, line: count, view });
  const dialog = fc.oneof(fc.record({ place }), fc.record({ step: text }), fc.constantFrom({}, { postmortem: true }));
  const property = fc.property(fc.record({ threadId: text, branch: count, turn: count }), dialog, (page, open) => {
    const route = { ...page, ...open };
    expect(routeOf(hashOf(route))).toEqual(route);
    expect(splitToken(hashOf(route)).token).toBeUndefined();
  });
  fc.assert(property, { seed: 8 });
  expect(routeOf("#/threads/100%?branch=x")).toEqual({ threadId: "100%" });
});

it.each([
  ["#token=a+b/c=", "#/"],
  ["#/?token=a%2Bb%2Fc%3D", "#/"],
  ["#/threads/t1?token=a+b/c=&branch=2", "#/threads/t1?branch=2"],
])("takes the token out of %s", (given, hash) => {
  expect(splitToken(given)).toEqual({ token: "a+b/c=", hash });
});
