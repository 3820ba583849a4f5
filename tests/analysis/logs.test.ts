import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { cluster, log, look, metrics, namesOf, START, table } from "./shop.js";

const from = (second, line) => log((at) => (at >= second && at % 2 === 0 ? line : undefined));
const quotesOf = (finding) => finding.evidence.map((quote) => quote.text).join("\n");

describe("one log", () => {
  it("quotes the one failure among thousands of lines", () => {
    const text = log((at) => (at === 2 ? "ERROR could not connect to the database" : undefined), 3000);
    const [suspect] = look({ "logs/billing.log": text }).suspects;
    expect(suspect).toMatchObject({ name: "billing", evidence: [{ line: 3, source: "logs/billing.log" }] });
  });

  it("quotes each kind of error", () => {
    const errors = ["ERROR template is missing", "ERROR certificate has expired", "ERROR bad rounding in invoice"];
    const [suspect] = look({ "billing.log": log((at) => errors[at % 7]) }).suspects;
    for (const error of errors) expect(quotesOf(suspect)).toContain(error);
  });

  it("does not suspect a start-up that came good", () => {
    const start = [
      "ERROR connection refused, retrying",
      "ERROR connection refused, retrying",
      "INFO connected to the database",
    ];
    const { suspects, ruledOut } = look({ "billing.log": log((at) => start[at]) });
    expect([namesOf(suspects), namesOf(ruledOut)]).toEqual([[], ["billing"]]);
  });

  it("suspects a burst of errors at the top of an excerpt", () => {
    const text = log((at) => (at > 5 && at < 60 ? "ERROR cannot parse the rate table" : undefined));
    expect(namesOf(look({ "billing.log": text }).suspects)).toEqual(["billing"]);
  });

  it("does not take the end of traffic for the end of its errors", () => {
    const busy = log(
      (at) => (at === 0 ? "INFO starting" : at % 10 === 0 ? "ERROR cannot parse the rate table" : undefined),
      100,
    );
    const idle = "\n2026-03-20T09:05:00.000Z INFO idle".repeat(20);
    expect(namesOf(look({ "billing.log": busy + idle }).suspects)).toEqual(["billing"]);
  });

  it("takes a mild word in a line without a level for no error", () => {
    expect(look({ "billing.log": from(100, "theme is empty or invalid") }).suspects).toEqual([]);
  });

  it.each([
    ["container_logs(container=billing, tail=200)", "billing"],
    ["read_file(path=/var/log/haproxy/error.log.1)", "haproxy"],
    ["C:\\logs\\billing-5d8f7c9b64-x2k4q.previous.log", "billing"],
  ])("names the component of %s", (name, expected) => {
    expect(namesOf(look({ [name]: from(100, "ERROR it broke") }).suspects)).toEqual([expected]);
  });
});

describe("services that call each other", () => {
  const noisy = from(0, "ERROR thumbnail could not be drawn");

  it("follows complaints to the one that fails by itself", () => {
    const { suspects, ruledOut } = look({
      "web.log": from(100, "ERROR orders returned 502"),
      "orders.log": from(100, "ERROR call to http://ledger:8080 timed out"),
      "ledger.log": from(190, "ERROR cannot parse the rate table"),
    });
    expect([namesOf(suspects), namesOf(ruledOut).sort()]).toEqual([["ledger"], ["orders", "web"]]);
  });

  it("knows a silent upstream by the port it listened on", () => {
    const { suspects } = look({
      "proxy.log": from(100, 'ERROR connect() failed (111: Connection refused), upstream: "http://127.0.0.1:7311/"'),
      "orders.log": log((at) => (at === 0 ? "INFO listening on port 7311" : undefined), 100),
      "images.log": noisy,
    });
    expect(namesOf(suspects)).toEqual(["orders", "images"]);
  });

  it("blames the store that turns its clients away", () => {
    const refused = from(100, "ERROR FATAL: sorry, too many clients already");
    expect(namesOf(look({ "web.log": refused, "orders.log": refused, "postgres.log": log() }).suspects)).toEqual([
      "postgres",
    ]);
  });

  it("leaves one suspect when two blame each other", () => {
    const files = {
      "web.log": from(100, "ERROR orders returned 500"),
      "orders.log": from(100, "ERROR web returned 500"),
    };
    expect(look(files).suspects).toHaveLength(1);
  });

  it("ranks constant errors below new ones, and sets them aside when they predate the window", () => {
    const files = { "images.log": noisy, "orders.log": from(196, "ERROR cannot parse the rate table") };
    expect(namesOf(look(files).suspects)).toEqual(["orders", "images"]);
    expect(namesOf(look(files, { since: START + 150_000 }).suspects)).toEqual(["orders"]);
  });

  it("leaves out errors outside the window, and lists a deploy within it", () => {
    const lines = { 60: "ERROR it broke", 160: "INFO deployed version 2.4.1" };
    const { suspects, changes } = look({ "orders.log": log((at) => lines[at]) }, { since: START + 100_000 });
    expect(suspects).toEqual([]);
    expect(changes).toMatchObject([{ time: Date.parse("2026-03-20T09:02:40Z"), evidence: [{ line: 161 }] }]);
  });

  it("finds a crashed container and a full disk", () => {
    const ps = table([
      ["IMAGE", "STATUS", "NAMES"],
      ["a", "Exited (137) 1 minute ago", "orders"],
      ["b", "Exited (0) 1 hour ago", "migrate"],
    ]);
    const df =
      "Filesystem Size Used Avail Use% Mounted on\n/dev/loop1 9M 9M 0 100% /snap/x\n/dev/sda1 9G 9G 0 100% /data";
    expect(namesOf(look({ ps, df }).suspects)).toEqual(["orders", "/data"]);
  });
});

describe("errors of workloads that are ready", () => {
  const routine = { ...cluster(), "search.log": from(0, "ERROR no such coupon") };

  it("sets aside plain errors that have always come between successes", () => {
    expect(look(routine)).toMatchObject({ suspects: [], ruledOut: [{ why: expect.stringContaining("all along") }] });
  });

  it.each([
    ["they began later", { "search.log": from(100, "ERROR no such coupon") }],
    ["nothing succeeds", { "search.log": log(() => "ERROR no such coupon") }],
    ["they are exceptions", { "search.log": from(0, "ERROR TypeError: price is undefined") }],
    ["they are a known failure", { "search.log": from(0, "ERROR permission denied") }],
    ["an alert fires", { alert: '{"alerts": [{"labels": {"service": "web"}}]}' }],
  ])("keeps them when %s", (_, change) => {
    expect(namesOf(look({ ...routine, ...change }).suspects)).toEqual(["search"]);
  });

  it("counts a single new failure for want of memory", () => {
    const failing = log((at) => (at === 150 ? "ERROR cannot allocate memory" : undefined));
    expect(namesOf(look({ ...cluster(), "ledger.log": failing }).suspects)).toEqual(["ledger"]);
  });

  it("follows a failed call through a service that logs nothing", () => {
    const files = { "web.log": from(100, "ERROR rpc error: bad sum"), "ledger.log": from(100, "ERROR bad sum") };
    expect(namesOf(look({ ...cluster(), ...files }).suspects)).toEqual(["ledger"]);
  });
});

it("knows who failed by the route that was called", () => {
  const failing = from(100, "ERROR GET /api/billingservice/7 returned 500");
  const files = { "web.log": failing, "old-eu-billing-service.log": log(), "eu-billing-service.log": log() };
  expect(namesOf(look(files).suspects)).toEqual(["eu-billing-service"]);
});

describe("any input", () => {
  const files = {
    ...cluster({ search: { target: "9090/TCP" }, ledger: { ready: "0/1", status: "Error" } }),
    "web.log": from(100, `ERROR ${"padding ".repeat(200)} dial tcp search:8080: connection refused`),
    "m.csv": metrics({ "orders-latency": [5, 500] }),
  };
  const convert = (change) => Object.fromEntries(Object.entries(files).map(([name, text]) => [name, change(text)]));

  it("gives the same assessment with CRLF and a byte-order mark", () => {
    expect(namesOf(look(files).suspects)).toEqual(["ledger", "search"]);
    expect(look(convert((text) => `\ufeff${text.replaceAll("\n", "\r\n")}`))).toEqual(look(files));
  });

  it("gives the same suspects when a log spells its times another way", () => {
    const respelled = files["web.log"].replace(/^2026-03-20T([\d:]+)\.000Z/gm, "Mar 20 $1");
    const gist = (text) =>
      look({ "web.log": text, "search.log": log() }).suspects.map(({ name, kinds }) => ({ name, kinds }));
    expect(gist(respelled)).toEqual(gist(files["web.log"]));
  });

  it("quotes only real lines, however the sources are cut", () => {
    const check = (start, length) => {
      const cut = convert((text) => text.slice(start, start + length));
      const { suspects, ruledOut, changes } = look(cut);
      for (const quote of [...suspects, ...ruledOut, ...changes].flatMap((finding) => finding.evidence)) {
        const line = cut[quote.source].split("\n")[quote.line - 1];
        if (quote.derived) expect(line).toBeDefined();
        else expect(line).toContain(quote.text);
        expect(quote.text === line || (quote.text.length >= 20 && quote.text.length <= 400)).toBe(true);
      }
    };
    fc.assert(fc.property(fc.oneof(fc.constant(0), fc.nat(400)), fc.nat(12_000), check), { seed: 7, numRuns: 60 });
  });
});

const WINDOW = { since: START + 150_000, until: START + 200_000 };
const stamp = (second) => new Date(START + second * 1000).toISOString();
const firstOf = (files, options = WINDOW) => look(files, options).suspects[0];
const commit = (second, subject, path, before, after) =>
  `commit 3f2a1${"0".repeat(35)}\nAuthor: a <a@example.com>\nDate:   Fri Mar 20 ${stamp(second + 3600).slice(11, 19)} 2026 +0100\n\n    ${subject}\n\n` +
  `diff --git a/${path} b/${path}\n--- a/${path}\n+++ b/${path}\n@@ -1 +1 @@\n-${before}\n+${after}\n`;

describe("what is a log", () => {
  it.each([
    ["app.log", "Lorem ipsum dolor sit amet, consectetur adipiscing elit, sed do eiusmod tempor.\n".repeat(5)],
    ["notes.txt", "We saw that the payment failed with an error and nobody could say why it did."],
    [".git/hooks/pre-push.sample", '#!/bin/sh\necho "Error: cannot push" >&2\nexit 1'],
    ["main.py", 'import os\ndef main():\n    raise OSError("connection refused")\n    return 1'],
    ["reply.json", '{"status":"success","data":{"lastError":"failed"}}'],
  ])("does not read %s as one", (name, text) => {
    expect(look({ [name]: text })).toMatchObject({ suspects: [], unread: [{ source: name }] });
  });

  it("understands a quiet log, and finds one exception", () => {
    expect(look({ "a.log": log(), "b.log": "nothing to do\n".repeat(4) })).toMatchObject({ suspects: [], unread: [] });
    const text = `ERROR java.lang.StackOverflowError\n${"\tat shop.Tree.walk(Tree.java:9)\n".repeat(30)}`;
    expect(firstOf({ "tree.log": text }, {})).toMatchObject({ name: "tree", cause: { kind: "code" } });
  });

  const broken = from(100, "ERROR it broke");
  it.each([
    [{ "logs/api/app.log": broken, "logs/api/gunicorn.log": broken, "logs/web.log": log() }, "api"],
    [{ "friday/orders.log": broken, "friday/web.log": log() }, "orders"],
    [{ "api/app.log": '{"level":"error","service.name":"ledger","msg":"it broke"}' }, "ledger"],
    [{ syslog: "Mar 20 09:00:00 box systemd[1]: mailer.service: Failed with result 'exit-code'." }, "mailer"],
  ])("names the entity by record, folder and file: %#", (files, name) => {
    expect(namesOf(look(files).suspects)).toEqual([name]);
  });

  it("quotes a JSON line as its message and error", () => {
    const line = { level: 50, time: START, err: { type: "TypeError", message: "rate is undefined" }, msg: "no price" };
    expect(firstOf({ "fx.log": JSON.stringify(line) }, {}).evidence).toMatchObject([
      { text: "no price: TypeError: rate is undefined", derived: true },
    ]);
  });
});

describe("comparison with the time before", () => {
  it("sets aside errors at their usual rate, and counts and quotes a surge within the window", () => {
    const failing = (surge) => log((at) => (at % 20 === 0 || at >= surge ? `ERROR lost parcel ${at}` : undefined));
    expect(firstOf({ "post.log": failing(999) })).toBeUndefined();
    expect(firstOf({ "post.log": failing(170) })).toMatchObject({
      why: expect.stringContaining("31 times, more often since 09:02:50"),
      evidence: [{ line: 171 }],
    });
  });

  it("takes the usual rate from a rotated file, and not from a longer log of another kind", () => {
    const lines = log((at) => (at % 4 === 0 ? "ERROR lost parcel" : at % 4 === 1 ? "WARN late" : undefined)).split(
      "\n",
    );
    const old = `${stamp(-9000)} ERROR no such page\n${stamp(190)} INFO still here`;
    const files = { "post/app.log.1": lines.slice(0, 150).join("\n"), "post/app.log": lines.slice(150).join("\n") };
    expect(firstOf({ ...files, "post/error.log": old })).toBeUndefined();
  });

  const jobs = (seconds, ends = seconds) =>
    log(
      (at) => (at % 2 === 0 ? `INFO Auftrag ${at} erhalten` : at < ends ? `INFO Auftrag ${at} fertig` : "INFO Puls"),
      seconds,
    );

  it.each([
    ["hangs in one job", jobs(161)],
    ["takes jobs and ends none", jobs(200, 160)],
  ])("finds a worker that %s", (_, text) => {
    expect(firstOf({ "mailer.log": text, "web.log": log() })).toMatchObject({
      name: "mailer",
      cause: { kind: "stalled" },
    });
  });

  it("finds a silent log, unless another's trouble may keep work from it", () => {
    expect(firstOf({ "mailer.log": jobs(160), "web.log": log() })).toMatchObject({ name: "mailer", kinds: ["silent"] });
    expect(namesOf(look({ "mailer.log": jobs(160), "web.log": from(160, "ERROR it broke") }, WINDOW).suspects)).toEqual(
      ["web"],
    );
    expect(firstOf({ "mailer.log": jobs(195), "web.log": log() })).toBeUndefined();
  });

  it("finds new lines that displace the usual ones, in any language", () => {
    const text = log((at) => (at >= 160 ? "СБОЙ нет связи с базой" : undefined));
    expect(firstOf({ "cart.log": text })).toMatchObject({ name: "cart", kinds: ["new log line"] });
  });

  it.each([WINDOW, {}])("finds durations that grew, in the window %j", (window) => {
    const text = log((at) => `INFO Anfrage ${at} dauerte ${at < 160 ? 20 + (at % 7) : 900}ms`);
    expect(firstOf({ "cart.log": text }, window)).toMatchObject({ name: "cart", onset: START + 160_000 });
  });

  it.each([
    ["10.1.1.1", "mailer-sync/2", "mailer"],
    ["203.0.113.9", "curl/8", "203.0.113.9"],
  ])("names the client whose requests surge: %s %s", (address, agent, name) => {
    const request = (at, ip, by) =>
      `${ip} - - [20/Mar/2026:${stamp(at).slice(11, 19)} +0000] "GET /a HTTP/1.1" 200 2 "-" "${by}"`;
    const lines = Array.from({ length: 200 }, (_, at) => [
      request(at, "10.1.1.1", "browser"),
      ...Array(at < 160 ? 0 : 10).fill(request(at, address, agent)),
    ]);
    const files = {
      "web.log": lines.flat().join("\n"),
      "mailer.log": log(),
      "cart.log": from(165, "ERROR queue is long"),
    };
    expect(firstOf(files)).toMatchObject({ name, cause: { kind: "overload" } });
  });

  it("finds a program that keeps starting", () => {
    const text = log((at) => (at === 0 || (at > 160 && at % 8 === 0) ? "INFO Starting cart" : undefined));
    expect(firstOf({ "cart.log": text })).toMatchObject({ name: "cart", cause: { kind: "crash" } });
  });
});

describe("causes", () => {
  it.each([
    ["ERROR QueuePool limit of size 5 overflow 10 reached, connection timed out", "", "api", "connections"],
    [
      "ERROR 429 Client Error: Too Many Requests for url: https://pay.example.com/v1",
      "",
      "pay.example.com",
      "rate_limited",
    ],
    [
      "ERROR HTTPSConnectionPool(host='pay.example.com', port=443): certificate has expired",
      "",
      "pay.example.com",
      "certificate",
    ],
    ['ERROR could not translate host name "db.example.com" to address', "", "api", "dns"],
    ["ERROR connect ECONNREFUSED 10.0.0.9:7000", "", "api", "unknown"],
    ["ERROR write failed: No space left on device", "", "api", "disk"],
    [
      'ERROR OperationalError: FATAL: password authentication failed for user "a"',
      'FATAL:  password authentication failed for user "a"',
      "api",
      "credentials",
    ],
    [
      "ERROR canceling statement due to statement timeout",
      "LOG:  process 7 still waiting for RowExclusiveLock on relation 9",
      "postgres",
      "lock",
    ],
    ["INFO served request 1 in 900ms", "LOG:  duration: 880.1 ms  statement: SELECT 1", "postgres", "slow_query"],
  ])("labels %s", (client, server, name, kind) => {
    const files = { "api.log": from(160, client), "postgres.log": server ? from(160, server) : log() };
    expect(firstOf(files)).toMatchObject({ name, cause: { kind } });
  });

  it("quotes the holder of a lock", () => {
    const lines = {
      155: "[41] LOG:  statement: LOCK TABLE orders",
      160: "[7] LOG:  process 7 still waiting for AccessShareLock on relation 9",
      161: "[7] DETAIL:  Process holding the lock: 41. Wait queue: 7.",
    };
    expect(quotesOf(firstOf({ "postgres.log": log((at) => lines[at]) }))).toMatch(
      /holding the lock: 41.*\n.*LOCK TABLE/,
    );
  });
});

describe("changes", () => {
  it.each([
    ["INFO", 1],
    ["ERROR", 0],
    ["FATAL", 0],
  ])("takes a line at %s on applying a migration for %i changes", (level, count) => {
    const files = { "tax.log": log((at) => (at === 159 ? `${level} applying migration 0042_add_rates` : undefined)) };
    expect(look(files, WINDOW).changes).toHaveLength(count);
  });

  it("ties a commit to the entity that reloaded after it, and names the setting", () => {
    const files = {
      "git.txt": commit(158, "Try it", "flags.json", '{"fast_tax":false,"a":1}', '{"fast_tax": true, "a": 1}'),
      "tax.log": log((at) => (at === 159 ? "INFO flags reloaded" : undefined)),
    };
    expect(look(files, WINDOW).changes).toMatchObject([
      { entity: "tax", time: START + 158_000, summary: 'commit 3f2a100 turned on fast_tax ("Try it")' },
    ]);
    const services = { web: { paths: ["flags.*"] } };
    expect(
      look(files, { ...WINDOW, services })
        .changes.map(({ entity }) => entity)
        .sort(),
    ).toEqual(["tax", "web"]);
    expect(look(files, { since: START + 7_200_000 }).changes).toEqual([]);
  });

  it.each([
    ["tax/flags.json", '"fast": false', '"fast": true', 158, "config"],
    ["tax/rates.py", "return cached(rate)", "return fetch(rate)", 158, "code"],
    ["tax/flags.json", '"fast": false', '"fast": true', -900, "unknown"],
  ])("puts a delay down to a commit to %s, if it follows at once (%#)", (path, before, after, second, kind) => {
    const files = {
      "git.txt": commit(second, "Try it", path, before, after),
      "tax.log": log((at) => (at >= 160 ? `INFO served request ${at} in 900ms` : undefined)),
    };
    expect(firstOf(files)).toMatchObject({ name: "tax", cause: { kind } });
  });

  it("tells a migration by its statement", () => {
    const files = { "git.txt": commit(158, "Tidy", "db/002.sql", "", "DROP INDEX visits_customer;") };
    expect(look(files, WINDOW).changes[0].summary).toContain("added the statement DROP INDEX visits_customer");
  });

  it("dates a new version by its first start, and takes no start-up for a change", () => {
    const starts = { 0: "1.4.0", 50: "1.4.0", 155: "1.5.0", 180: "1.5.0" };
    const text = log((at) => starts[at] && `INFO Starting tax version ${starts[at]}`);
    expect(look({ "tax.log": text }, WINDOW).changes).toMatchObject([
      { time: START + 155_000, summary: "version 1.5.0 replaced 1.4.0" },
    ]);
  });

  it.each([
    ["read_timeout 30s;", "read_timeout 20ms;", "proxy"],
    ["gzip off;", "gzip on;", "orders"],
  ])("blames a proxy's timeouts on its own change only if that fits: %s", (before, after, name) => {
    const files = {
      "git.txt": commit(158, "Tune", "proxy.conf", before, after),
      "proxy.log": from(160, 'ERROR upstream timed out, upstream: "http://orders:8080/"'),
      "orders.log": log(),
    };
    expect(firstOf(files).name).toBe(name);
  });
});

it("does not count the errors before a rise as coming after it", () => {
  const files = { "web.log": log((at) => (at === 20 || at >= 150 ? "ERROR could not price the basket" : undefined)) };
  expect(look(files).suspects[0].why).toContain("51 times, more often since 09:02:30");
});

it("takes an exception beside a refused connection for its wrapper, and not for a fault of the code", () => {
  const lines = ["ERROR BeanCreationException: could not create the pool", "ERROR Connection refused"];
  const { suspects } = look({ "web.log": log((at) => (at >= 150 ? lines[Number(at % 5 === 0)] : undefined)) });
  expect(suspects[0]).toMatchObject({ name: "web", cause: { kind: "unknown" } });
});

describe("trouble that ends and comes back", () => {
  const commit = (second, subject) =>
    `commit ${String(second).padStart(4, "a").repeat(10)}\nAuthor: Test <test@example.com>\nDate:   ${new Date(START + second * 1_000).toISOString()}\n\n    ${subject}\n`;
  const failing = (at) => ((at >= 100 && at < 160) || at >= 500 ? "ERROR could not price the basket" : undefined);
  const after = (...commits) => look({ "web.log": log(failing, 560), "git.txt": commits.join("\n") });
  const [broke, fixed] = [commit(95, "web: drop CHF"), commit(158, "web: restore CHF")];

  it("is put down to the change before its return", () => {
    const { headline, suspects } = after(commit(495, "web: drop USD"), fixed, broke);
    expect(headline).toMatch(/began again at 09:08:20, 5 seconds after this change: .*drop USD/);
    expect(suspects[0].onset).toBe(START + 500_000);
  });

  it("is never put down to the change that ended it", () => {
    expect(after(fixed, broke).headline).toContain("drop CHF");
  });
});
