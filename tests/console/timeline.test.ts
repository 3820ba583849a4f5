import { expect, it } from "vitest";
import { budgetsOf, spanOf, wordRow, workUnderWay } from "../../console/state/rows.js";
import { flatten, timelineOf } from "../../console/state/timeline.js";
import { asked, call, ended, journalOf, REPLY, REQUEST, result, running, spend } from "./entries.js";

/** A line a row: its depth, label, status and bar. */
function draw(entries, isLive = true) {
  return flatten(timelineOf(entries).rows, () => true).map((row) => {
    const { label, status } = wordRow(row, isLive);
    const span = spanOf(row);
    return ["  ".repeat(row.depth) + label, status && `(${status})`, span && `${span.from}-${span.to ?? ""}`]
      .filter(Boolean)
      .join(" ");
  });
}

const [logs, metrics, restart] = [call("logs"), call("metrics"), call("restart")];
const requested = { type: "approval_requested", approval: { id: "a1", call: restart, reason: "It writes." } };

it("shows which calls overlapped, and which still runs", () => {
  const entries = journalOf(
    [1_000, asked()],
    [1_000, REQUEST],
    [1_100, spend(50, { durationMs: 100 })],
    [1_100, REPLY],
    [1_100, running(logs)],
    [1_110, running(metrics)],
    [1_150, result(metrics, { durationMs: 40 })],
  );
  expect(draw(entries)).toEqual(["Asked", "Model 0-100", "logs (Running) 100-", "metrics 110-150"]);
  expect(workUnderWay(timelineOf(entries).rows)).toBe("logs");
});

it("shows a sub-agent's request for approval under its call, which waits with it", () => {
  const fixer = call("fixer");
  const approval = { ...requested.approval, call: { ...restart, id: `run.1/fixer/${restart.id}` }, via: fixer.id };
  const entries = journalOf(
    [0, asked()],
    [10, REPLY],
    [10, { type: "tool_started", call: fixer }],
    [20, { ...requested, approval }],
    [20, { type: "interrupted", task: "tools", interrupts: [], answers: [], restarts: fixer.id }],
    [20, ended("awaiting_approval")],
    [900, { type: "run_resumed" }],
    [900, { type: "approval_decided", approvalId: "a1", decision: { type: "approve" }, by: "ada" }],
    [900, { type: "tool_started", call: fixer }],
    [900, { type: "tool_started", call: restart, by: "fixer" }],
    [930, result(restart, { write: true, by: "fixer" })],
    [940, result(fixer, { write: true })],
  );
  const calls = (shown) => draw(shown).flatMap((line) => /^ *(fixer|restart)( \(.*\))?/.exec(line)?.[0] ?? []);
  expect(calls(entries.slice(0, 6))).toEqual(["fixer (Waits for approval)", "  restart (Waits for approval)"]);
  expect(calls(entries)).toEqual([
    expect.not.stringContaining("Waits"),
    expect.stringMatching(/^ {2}restart.*approved by ada/i),
  ]);
});

it("leaves the wait for an approval out of the clock, and names who decided", () => {
  const entries = journalOf(
    [0, asked()],
    [10, REPLY],
    [10, requested],
    [10, ended("awaiting_approval")],
    [600_000, { type: "run_resumed" }],
    [600_000, { type: "approval_decided", approvalId: "a1", decision: { type: "approve" }, by: "ada" }],
    [600_000, { type: "tool_started", call: restart }],
    [600_030, result(restart, { write: true, durationMs: 600_020 })],
  );
  expect(draw(entries.slice(0, 4))).toContain("restart (Waits for approval)");
  expect(draw(entries)).toEqual([
    "Asked",
    "Model",
    "Paused for approval",
    "Resumed",
    "restart (approved by ada) 10-40",
  ]);
});

it("nests a sub-agent's steps under its call, at any depth", () => {
  const entries = journalOf(
    [0, asked()],
    [0, running(call("outer"))],
    [5, spend(10, { by: "outer", durationMs: 5 })],
    [5, running(call("inner", "outer"), { by: "outer" })],
    [6, running(logs, { by: "inner" })],
    [9, result(logs, { by: "inner" })],
  );
  expect(draw(entries).slice(1)).toEqual(["outer (Running) 0-", "  Model 0-5", "  inner (Running) 5-", "    logs 6-9"]);
});

it("does not guess which of two sub-agents of one name took a step, nor mix up their calls of one id", () => {
  const [ofWeb, ofDb] = [call("logs", "0", { of: "web" }), call("logs", "0", { of: "db" })];
  const entries = journalOf(
    [0, asked()],
    [0, running(call("reader", "1"))],
    [0, running(call("reader", "2"))],
    [1, running(ofWeb, { by: "reader" })],
    [2, running(ofDb, { by: "reader" })],
    [3, result(ofDb, { by: "reader" })],
  );
  expect(draw(entries).slice(3)).toEqual(["Steps of reader 1-", "  logs (Running) 1-", "  logs 2-3"]);
});

it("names the rule of a refusal, and opens a breaker on counted failures in a row only", () => {
  const failed = (errorKind) => [0, result(logs, { outcome: "failed", errorKind })];
  const entries = journalOf(
    [0, asked("Why?", { breakerThreshold: 2 })],
    [0, result(restart, { outcome: "denied", rule: "restart(prod-*)" })],
    ...[failed("transient"), [0, result(logs)], failed("transient"), failed("llm_recoverable"), failed("transient")],
    failed("transient"),
  );
  const rows = draw(entries);
  expect(rows[1]).toBe("restart (Refused by rule restart(prod-*))");
  expect([rows.indexOf("Breaker open"), rows.lastIndexOf("Breaker open")]).toEqual([7, 7]);
  expect(timelineOf(entries).run.openBreakers).toEqual(["logs"]);
});

it("shows nothing as running once its process is gone, and a started write as unknown", () => {
  const crashed = [
    [0, asked()],
    [1, running(logs)],
    [2, { type: "tool_started", call: restart }],
  ];
  expect(draw(journalOf(...crashed), false).slice(1)).toEqual(["logs (Cut off) 1-", "restart (Outcome unknown) 2-"]);
  expect(draw(journalOf(...crashed, [9_000, { type: "run_resumed" }])).slice(1)).toEqual([
    "logs (Cut off) 1-2",
    "restart (Outcome unknown) 2-2",
    "Resumed",
  ]);
});

it("withdraws a request at a fork, and warns of the writes that stay done", () => {
  const fork = { type: "forked", writes: [{ call: restart, outcome: "done" }], lastEvidence: 0 };
  const entries = journalOf([0, asked()], [0, requested], [0, fork]);
  expect(draw(entries)).toEqual(["Asked", "restart (Not run)", "Forked"]);
  expect(wordRow(timelineOf(entries).rows[2], false)).toMatchObject({
    tone: "warn",
    detail: expect.stringContaining("not undone: restart"),
  });
});

it("tells of compactions, and fills the budget of the last run only", () => {
  const { rows, run } = timelineOf(
    journalOf(
      [0, asked()],
      [0, spend(900)],
      [0, asked("And now?", { maxSteps: 4, maxTokens: 1_000 })],
      [0, spend(250, { by: "reader" })],
      [0, REPLY],
      [0, { type: "compacted", summarized: ["a", "b"], shrunk: { c: 100 } }],
    ),
  );
  expect(wordRow(rows.at(-1), true).detail).toBe("2 messages summarized, 1 result shortened.");
  expect(budgetsOf(run, 1_500)).toEqual([
    { name: "Steps", text: "1 of 4", share: 0.25 },
    { name: "Tokens", text: "250 of 1K", share: 0.25 },
    { name: "Time", text: "1.5 s", share: undefined },
  ]);
});
