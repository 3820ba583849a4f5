import { describe, expect, it } from "vitest";

import { isLog } from "../../../src/evidence/logs/is-log.js";
import { LogMiner } from "../../../src/evidence/logs/miner.js";
import { splitLines } from "../../../src/evidence/text.js";

function analyzeLog(text, window?) {
  const miner = new LogMiner(window);
  for (const line of splitLines(text)) miner.add(line);
  return miner.finish();
}

const at = (second) => new Date(Date.UTC(2024, 2, 5, 10, 0, second)).toISOString();
const patternsOf = (lines, window) => analyzeLog(lines.join("\n"), window).patterns;
const word = (n) => [...n.toString(26)].map((digit) => String.fromCharCode(97 + Number.parseInt(digit, 26))).join("");

describe("LogMiner", () => {
  it("groups lines that differ in their values, with times, lines, ranges and counts around a window", () => {
    const lines = ["800µs", "1.5s", "20ms"].map((took, n) => `${at(n * 10)} WARN query id=${n} took ${took}`);
    const window = { since: Date.parse(at(5)), until: Date.parse(at(10)) };
    expect(patternsOf(lines, window)).toMatchObject([
      {
        template: "query id=<*> took <*>",
        severity: "warning",
        count: 3,
        firstTime: Date.parse(at(0)),
        lastTime: Date.parse(at(20)),
        firstLine: 1,
        lastLine: 3,
        sample: { line: 1, text: lines[0] },
        ranges: [{ name: "took", unit: "ms", min: expect.closeTo(0.8), max: 1500, maxLine: 2 }],
        window: { before: 1, inside: 1, after: 1 },
      },
    ]);
  });

  it.each([
    ["2024-03-05 10:00:00,123 ERROR [pool 1 thread 2] com.shop.Cart: cart is gone", "error"],
    ["2024-03-05 10:00:00.123  WARN 7 --- [   main] c.s.Cart    : cart is gone", "warning"],
    ["2024-03-05 10:00:00,123 - INFO  [Peer[id=1]/0:0:2181:Cart@77] - cart is gone", "info"],
    ["2024-03-05 10:00:00,123 - shop.cart - ERROR - cart is gone", "error"],
    ["2024-03-05 10:00:00.123 41 INFO shop.cart.api [req-1 a b - -] cart is gone", "info"],
    ["2024-03-05 10:00:00.123 UTC [41] FATAL:  cart is gone", "fatal"],
    ["2024-03-05 10:00:00, Info       CART   cart is gone", "info"],
    ["24/03/05 10:00:00 INFO CartKeeper: cart is gone", "info"],
    ["240305 100000 41 WARN shop.Cart$Keeper: cart is gone", "warning"],
    ["Mar  5 10:00:00 web cartd[41]: cart is gone", "info"],
    ["Mar  5 10:00:00 web-1 Cart Keeper[41]: cart is gone", "info"],
    ["Mar  5 10:00:00 web-1 launchd[1] (com.shop.cart[41]): cart is gone", "info"],
    ["03-05 10:00:00.123 W/Cart( 1702): cart is gone", "warning"],
    ["Mar  5 10:00:00 web kernel: cart is gone", "info"],
    ["Mar 15 10:00:00 web-1 cartd(pam)[41]: cart is gone", "info"],
    ["- 1709632800 2024.03.05 n1 Mar 5 10:00:00 n1/n1 cartd: cart is gone", "info"],
    ["- 1709632800 2024.03.05 R1-N0 2024-03-05-10.00.00.123456 R1-N0 SYS APP FATAL cart is gone", "fatal"],
    ["77 node-4 shop cart.lost 1709632800 cart is gone", "info"],
    ["[Tue Mar 05 10:00:00 2024] [error] cart is gone", "error"],
    ["[03.05 10:00:00] shop.exe - cart is gone", "info"],
    ["03-05 10:00:00.123  1702  2395 W Cart: cart is gone", "warning"],
    ["20240305-10:00:00:123|Shop_Cart|3000|cart is gone", "info"],
    ["E0305 10:00:00.123456       1 cart.go:41] cart is gone", "error"],
    ["2024/03/05 10:00:00 [crit] 7#7: cart is gone", "fatal"],
    ["[  12.345678] cart is gone", "info"],
    ["ERROR:root:cart is gone", "error"],
    ["\x1b[31mERROR\x1b[0m cart is gone", "error"],
    ["2024-03-05T10:00:00.123456789Z stderr F cart is gone", "info"],
    ['{"log":"cart is gone\\n","stream":"stdout","time":"2024-03-05T10:00:00.1Z"}', "info"],
  ])("finds the message and level of %j", (line, severity) => {
    expect(patternsOf([line])).toMatchObject([{ template: "cart is gone", severity }]);
  });

  it("keeps apart lines that differ only in a level or status written in digits", () => {
    const lines = [
      '{"level":30,"time":1709632800000,"msg":"done"}',
      '{"level":50,"time":1709632801000,"msg":"done"}',
      ...[200, 404, 503].map((status) => `10.0.0.1 - - [05/Mar/2024:10:00:00 +0000] "GET / HTTP/1.1" ${status} 12`),
    ];
    expect(patternsOf(lines).map(({ severity }) => severity)).toEqual(["info", "error", "info", "warning", "error"]);
  });

  it("keeps a time or level that is part of a sentence", () => {
    const [{ sample }] = patternsOf([`${at(0)} INFO reply from db time=35ms level=3 trace_id=ab12`]);
    expect(sample.gist).toBe("reply from db time=35ms level=3");
  });

  it("keeps short messages apart, however many fields they share", () => {
    const lines = Array.from({ length: 9 }, (_, n) =>
      JSON.stringify({ service: "shop", env: "prod", zone: "west", msg: `x${word(n)} y${word(n)}` }),
    );
    expect(patternsOf(lines)).toHaveLength(9);
  });

  it("keeps the name that a row of dots joins to a value", () => {
    const lines = ["parity.....0", "parity.....1", "voltage....0"];
    expect(patternsOf(lines).map(({ template }) => template)).toEqual(["parity <*>", "voltage <*>"]);
  });

  it("takes many different words in one place for a variable, and a few for different messages", () => {
    const users = Array.from({ length: 30 }, (_, n) => `INFO session opened for user u${word(n)} by cron`);
    const states = ["started", "paused", "resumed"].map((state) => `INFO virtual machine was ${state} by cron`);
    expect(patternsOf([...users, ...states]).map(({ count }) => count)).toEqual([30, 1, 1, 1]);
  });

  it.each([
    [
      "Java",
      "java.lang.IllegalStateException: no pool\n\tat a.B.c(B.java:1)\nCaused by: a.LinkException: link down\n\nNo packets.\n\tat a.B.d(B.java:2)\nCaused by: java.net.ConnectException: refused\n\t... 9 more",
      "Caused by: java.net.ConnectException: refused",
    ],
    [
      "Python",
      'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\nKeyError: \'id\'\n\nDuring handling of the above exception, another exception occurred:\n\nTraceback (most recent call last):\n  File "a.py", line 3, in f\n    h()\nshop.Broken: wrapped',
      "KeyError: 'id'",
    ],
    [
      "Node",
      "TypeError: x is not a function\n    at f (/a.js:1:2)\n    at /a.js:3:4",
      "TypeError: x is not a function",
    ],
    ["Go", "goroutine 1 [running]:\nmain.(*Cart).Add(0x0)\n\t/app/cart.go:12 +0x1d", undefined],
  ])("counts a %s stack trace as one event and keeps its root", (_, trace, root) => {
    const event = [`${at(0)} ERROR request failed`, trace];
    const [failure, ...others] = patternsOf([...event, ...event, `${at(1)} INFO next`]);
    expect([failure.count, failure.root?.gist, others.length]).toEqual([2, root, 1]);
  });

  it("follows the stack traces of interleaved containers", () => {
    const lines = [
      "api-1  | ERROR failed",
      "db-1   | ready",
      "api-1  | a.BadException: no",
      "api-1  | \tat a.B.c(B.java:1)",
    ];
    expect(patternsOf(lines)).toMatchObject([{ prefix: "api-1", root: { line: 3 } }, { prefix: "db-1" }]);
  });

  it("gives the same patterns for CRLF and a byte-order mark", () => {
    const lines = [`${at(0)} INFO up`, `${at(1)} ERROR down`];
    expect(analyzeLog(`\ufeff${lines.join("\r\n")}\r\n`)).toEqual(analyzeLog(lines.join("\n")));
  });

  it("accounts for every line and keeps the severe one when no two are alike", () => {
    const lines = Array.from({ length: 20_000 }, (_, n) => `INFO x${word(n)} y${word(n * 7)} z${word(n * 13)}`);
    const flood = lines.map((line, n) => (n > 12_000 && n % 10 === 1 ? "INFO heartbeat" : line));
    const { patterns, ungrouped } = analyzeLog(flood.with(14_500, "ERROR disk gone").join("\n"));
    expect(patterns.find(({ template }) => template === "heartbeat").count).toBeGreaterThan(700);
    expect(patterns.length).toBeLessThanOrEqual(4000);
    expect(patterns.reduce((sum, { count }) => sum + count, ungrouped)).toBe(20_000);
    expect(patterns.find(({ severity }) => severity === "error").firstLine).toBe(14_501);
  });
});

describe("isLog", () => {
  it("tells logs from prose, YAML and tables", () => {
    const logs = [`${at(0)} up\n${at(1)} down`, 'a=1 b="x y" c=2\na=2 b=z c=3', '{"msg":"a"}\n{"msg":"b"}'];
    const others = [
      "# Title\n\nSome words.\nMore words.",
      "kind: Pod\nspec:\n  a: 1",
      "NAME  AGE\nweb   5d",
      "a | b\n--- | ---\nc | d",
      "",
    ];
    expect(logs.map(isLog)).toEqual([true, true, true]);
    expect(others.filter(isLog)).toEqual([]);
  });
});
