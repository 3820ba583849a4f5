import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { openDocument } from "../../src/analysis/document.js";
import { readSeries } from "../../src/analysis/readers/series.js";
import { cluster, look, metrics, namesOf, START } from "./shop.js";

const chain = {
  "web-p50latency": [2, 990],
  "orders-p50latency": [10, 950],
  "ledger-p50latency": [50, 900],
  "search-p50latency": [5],
};

describe("latency", () => {
  it("puts the deepest slow dependency first, though its callers moved more", () => {
    const { suspects, ruledOut } = look({ ...cluster(), "m.csv": metrics(chain) });
    expect(namesOf(suspects)).toEqual(["ledger"]);
    expect(namesOf(ruledOut)).toEqual(expect.arrayContaining(["web", "orders"]));
  });

  it("takes the smallest of the large delays for the deepest when it does not know who calls whom", () => {
    const columns = { "web-p50latency": [10, 3000], "orders-p50latency": [5, 1000], "gate-p99latency": [90, 3100] };
    expect(namesOf(look({ "m.csv": metrics(columns) }).suspects)).toEqual(["orders"]);
  });

  it("points at the node when unrelated components on it are slow together", () => {
    const { suspects } = look({ ...cluster(), "m.csv": metrics({ ...chain, "search-p50latency": [5, 800] }) });
    expect(namesOf(suspects)).toEqual(["node-b"]);
  });

  it("prefers a slow component that is throttled", () => {
    const { suspects } = look({ "m.csv": metrics({ ...chain, "orders-cpu_throttled": [0.01, 0.9] }) });
    expect(suspects[0]).toMatchObject({ name: "orders", kinds: ["slow", "throttling"] });
  });

  it("ignores what happened after the window", () => {
    expect(look({ "m.csv": metrics(chain) }, { until: START + 90_000 }).suspects).toEqual([]);
  });

  it("names the span that a trace spent its time in", () => {
    const trace = "├─ GET /cart (web) - 4100ms\n  ├─ SELECT (ledger) - 3900ms\n  ├─ find (search) - 90ms";
    const { suspects, ruledOut } = look({ trace });
    expect([namesOf(suspects), namesOf(ruledOut)]).toEqual([["ledger"], ["web"]]);
  });
});

it.each([
  [0.9, ["ledger"]],
  [0.99, []],
])("judges a success rate that falls from 1 to %d", (after, expected) => {
  const rows = Array.from({ length: 40 }, (_, at) => `${START / 1000 + at * 5},${at < 20 ? 1 : after}`);
  expect(namesOf(look({ "m.csv": ["time,ledger-success_rate", ...rows].join("\n") }).suspects)).toEqual(expected);
});

describe("Prometheus and alerts", () => {
  it("finds the target that went down", () => {
    const up = (job, until) => ({
      metric: { __name__: "up", job },
      values: Array.from({ length: 30 }, (_, at) => [START / 1000 + at * 15, at < until ? "1" : "0"]),
    });
    const reply = JSON.stringify({
      status: "success",
      data: { resultType: "matrix", result: [up("web", 99), up("ledger", 20)] },
    });
    expect(namesOf(look({ reply }).suspects)).toEqual(["ledger"]);
  });

  it("takes a firing alert for a symptom, and a resolved one for nothing", () => {
    const alerts = [
      { status: "firing", labels: { alertname: "HighErrorRate", service: "web" } },
      { status: "resolved", labels: { alertname: "HighErrorRate", service: "search" } },
    ];
    const alert = JSON.stringify({ alerts }, null, 2);
    expect(look({ alert }).suspects).toMatchObject([{ name: "web", kinds: ["HighErrorRate"] }]);
    expect(namesOf(look({ alert, ...cluster({ orders: { ready: "0/1" } }) }).suspects)).toEqual(["orders"]);
  });
});

describe("files as people save them", () => {
  const csv = metrics(chain);
  const respell = (spell) => csv.replace(/^(\d+)-(\d+)-(\d+)T([\d:]+)\.000Z/gm, spell);
  const gist = (text) =>
    look({ ...cluster(), "m.csv": text }).suspects.map(({ name, why, kinds }) => ({ name, why, kinds }));

  it.each([
    ["CRLF and a byte-order mark", `\ufeff${csv.replaceAll("\n", "\r\n")}`],
    ["semicolons and decimal commas", respell("$1-$2-$3 $4").replaceAll(",", ";").replaceAll(".", ",")],
    ["tabs", csv.replaceAll(",", "\t")],
    ["quoted cells", csv.replace(/[^,\n]+/g, '"$&"')],
    ["a title and empty rows", `Latency export,,,,\n\n${csv.replaceAll("\n", "\n,,,,\n")}`],
    ["the newest row first", [csv.split("\n")[0], ...csv.split("\n").slice(1).reverse()].join("\n")],
    ["a row of units", csv.replace("\n", "\nUTC,ms,ms,ms,ms\n")],
    [
      "a column of remarks",
      csv.replaceAll("\n", ",\n").replace(",\n", ",remarks\n").replace(",\n", ",looks odd\n").concat(","),
    ],
    ["spaces between thousands", csv.replace(/,1(\d{3}\.)/g, ",1 $1")],
    ["day-first dates", respell("$3.$2.$1 $4")],
    ["month-first dates", respell("$2/$3/$1 $4")],
    ["epoch seconds", respell((time) => Date.parse(time) / 1000)],
  ])("gives the same findings with %s", (_, text) => {
    expect(gist(csv)).toHaveLength(1);
    expect(gist(text)).toEqual(gist(csv));
  });

  it("takes headings in capitals for the components that it knows", () => {
    const shouted = csv.replace(/.*/, (header) => header.toUpperCase());
    expect(namesOf(gist(shouted))).toEqual(namesOf(gist(csv)));
  });

  it("does not take a header with no rows for a healthy system", () => {
    expect(look({ "m.csv": `${csv.split("\n")[0]}\n` }).unread[0].reason).toContain("no rows");
  });

  it("names an ambiguous date, and the fix", () => {
    const { unread } = look({ "m.csv": respell("03/04/$1 $4") });
    expect(unread).toEqual([{ source: "m.csv", reason: expect.stringMatching(/03\/04\/2026.*YYYY-MM-DD/) }]);
  });

  it("names line endings that it cannot count", () => {
    expect(look({ "m.csv": csv.replaceAll("\n", "\r") }).unread[0].reason).toContain("carriage return");
  });

  it("reports JSON that was cut off, and a capture that failed", () => {
    const { unread, suspects } = look({ a: '{\n "alerts": [{', b: "Error from server (Forbidden): pods is forbidden" });
    expect(unread.map(({ source }) => source)).toEqual(["a", "b"]);
    expect(suspects).toEqual([]);
  });
});

const MINUTE = 60_000;
/** A value a minute, with a little jitter, that goes from one level to another at minute `from` and back at `to`. */
const step = (before, after, from = 40, to = 60) =>
  Array.from({ length: 60 }, (_, at) => (at >= from && at < to ? after : before) * (1 + (at % 3) / 100));
const steady = (level) => step(level, level);
const each = (valueAt) => Array.from({ length: 60 }, (_, at) => valueAt(at));
const ramp = (before, after, from = 0) =>
  each((at) => before + ((after - before) * Math.max(at - from, 0)) / (59 - from));
const sheet = (columns) =>
  [
    ["time", ...Object.keys(columns)],
    ...each((at) => [new Date(START + at * MINUTE).toISOString(), ...Object.values(columns).map((all) => all[at])]),
  ].join("\n");
const matrix = (...series) =>
  JSON.stringify({
    resultType: "matrix",
    result: series.map(([__name__, labels, values]) => ({
      metric: { __name__, ...labels },
      values: values.flatMap((value, at) => (value === undefined ? [] : [[START / 1000 + at * 60, `${value}`]])),
    })),
  });
const graph = (...calls) =>
  matrix(...calls.map(([client, server]) => ["traces_service_graph_request_total", { client, server }, [1]]));
const lastThird = { since: START + 40 * MINUTE, until: START + 60 * MINUTE };
const quotesOf = ({ suspects }) => suspects.flatMap(({ evidence }) => evidence.map(({ text }) => text));
const causesOf = ({ suspects }) => suspects.map(({ name, cause }) => [name, cause.kind]);

describe("the time of a move", () => {
  const p99 = (values) => ({ "m.csv": sheet({ "checkout p99 (ms)": values }) });

  it("is quoted in one derived line, which points at its row", () => {
    expect(look(p99(each((at) => (at < 25 ? 120 : 2400)))).suspects).toMatchObject([
      {
        onset: START + 25 * MINUTE,
        evidence: [{ text: "p99 (ms) of checkout: 120 ms → 2.4 s at 09:25", line: 27, derived: true }],
      },
    ]);
  });

  it("says that it is back only if it is near its old level", () => {
    const easingTo = (level) => quotesOf(look(p99(each((at) => (at < 25 ? 120 : at < 40 ? 2400 : level)))))[0];
    expect(easingTo(125)).toMatch(/, back at 09:40$/);
    expect(easingTo(600)).toMatch(/, about 600 ms from 09:40$/);
  });

  it("has a date when that is not the window's", () => {
    const window = { since: START + 40 * MINUTE, until: START + 24 * 60 * MINUTE };
    expect(quotesOf(look(p99(step(120, 2400)), window))).toEqual([expect.stringContaining("at 2026-03-20 09:40")]);
  });

  it.each([
    ["early", step(120, 2400, 4), 4],
    ["early, with a recovery", step(120, 2400, 4, 45), 4],
    ["in the last three values", step(120, 2400, 57), 57],
  ])("is found when the step comes %s", (_, values, minute) => {
    expect(look(p99(values)).suspects).toMatchObject([{ onset: START + minute * MINUTE }]);
  });

  it("is not that of a recovery, or of a single spike", () => {
    expect(look(p99(step(2400, 120))).suspects).toEqual([]);
    expect(look(p99(step(120, 2400, 30, 31))).suspects).toEqual([]);
  });

  it("lies in the window, though a larger move came before it", () => {
    const earlier = step(120, 9000, 10, 15);
    expect(look(p99(earlier), lastThird).suspects).toEqual([]);
    const both = earlier.map((value, at) => (at < 45 ? value : 900));
    expect(look(p99(both), lastThird).suspects).toMatchObject([{ onset: START + 45 * MINUTE }]);
  });

  it("may lie before the window, if the move lasts into it", () => {
    expect(look(p99(step(120, 2400, 10)), lastThird).suspects).toMatchObject([{ onset: START + 10 * MINUTE }]);
  });
});

describe("a series of any name", () => {
  it.each([
    ["store disk_used_ratio", ramp(0.4, 0.99), "disk", "40% → 99%"],
    ["store Füllstand", ramp(0.4, 0.99), "unknown", "0.4 → 0.99"],
    ["store consumer_lag", ramp(10, 900_000), "unknown", "10 → 900,000"],
    ["store 积压", ramp(10, 900_000, 30), "unknown", "10 → 900,000"],
    ["store 延迟", each((at) => (at < 30 ? 120 : 2400)), "unknown", "120 → 2,400"],
    ["store Bestellungen", each((at) => (at < 30 ? 80 : 0)), "unknown", "80 → 0"],
    ["store disk_free_bytes", ramp(2 ** 33, 2 ** 20), "disk", "8 GiB → 1 MiB"],
    ["store cpu %", each((at) => (at < 30 ? 3 : 88)), "cpu", "3% → 88%"],
  ])("shows the trouble in %s", (column, values, cause, levels) => {
    const found = look({ "m.csv": sheet({ [column]: values, [column.replace("store", "web")]: steady(values[0]) }) });
    expect(causesOf(found)).toEqual([["store", cause]]);
    expect(quotesOf(found)).toEqual([expect.stringContaining(levels)]);
  });

  it.each([
    ["cache latency_ms", step(0.8, 2.7)],
    ["web uptime", ramp(60, 3_600)],
    ["web orders", ramp(0, 5_000)],
    ["web memory_bytes", ramp(1e8, 1.5e8)],
    ["web cpu %", step(10, 35)],
    ["web requests", step(100, 250)],
  ])("shows none in %s", (column, values) => {
    expect(look({ "m.csv": sheet({ [column]: values }) }).suspects).toEqual([]);
  });

  it("is no suspect when all its peers move alike", () => {
    const busy = (after) => ["a", "b", "c", "d", "e"].map((name, at) => [`${name} cpu %`, step(8, at ? after : 75)]);
    expect(look({ "m.csv": sheet(Object.fromEntries(busy(70))) }).suspects).toEqual([]);
    expect(namesOf(look({ "m.csv": sheet(Object.fromEntries(busy(8))) }).suspects)).toEqual(["a"]);
  });

  it("stays clear among two thousand that only jitter", () => {
    const noise = fc.sample(fc.noBias(fc.integer({ min: 1, max: 1e6 })), { seed: 3, numRuns: 2_000 * 60 });
    const names = ["latency_ms", "cpu", "errors", "queue_depth", "requests", "Zähler", "memory", "connections"];
    const columns = Array.from({ length: 2_000 }, (_, index) => [
      `s${index} ${names[index % names.length]}`,
      each((at) => (-10 * Math.log(noise[index * 60 + at] / 1e6)).toFixed(2)),
    ]);
    const files = { "m.csv": sheet(Object.fromEntries(columns)) };
    expect(quotesOf(look(files, lastThird))).toEqual([]);
    expect(quotesOf(look(files))).toEqual([]);
  });

  it("is read in one unit, though its cells have several", () => {
    const cells = each((at) => (at < 30 ? "120 ms" : "2.4 s"));
    const found = look({ "Latency-data.csv": sheet({ checkout: cells, search: each(() => "40 ms") }) });
    expect(quotesOf(found)).toEqual(["Latency of checkout: 120 ms → 2.4 s at 09:30"]);
  });
});

describe("counters and limits", () => {
  const jobs = ["jobs_done_total", { job: "mailer" }, each((at) => 60 * Math.min(at, 44))];
  const waiting = ["redis_list_length", { job: "redis-exporter" }, ramp(0, 900, 44)];

  it("blames the worker whose counter stops while a backlog grows", () => {
    const found = look({ reply: matrix(jobs, waiting) }, lastThird);
    expect(causesOf(found)).toEqual([["mailer", "stalled"]]);
    expect(namesOf(found.ruledOut)).toEqual(["redis"]);
  });

  it("takes a worker with no backlog for idle, when something else is in trouble", () => {
    const disk = "Filesystem Size Used Avail Use% Mounted on\n/dev/sdb 9G 9G 0 100% /data";
    expect(namesOf(look({ reply: matrix(jobs), disk }, lastThird).suspects)).toEqual(["/data"]);
    expect(namesOf(look({ reply: matrix(jobs) }, lastThird).suspects)).toEqual(["mailer"]);
  });

  it("takes no pause of a rare job, and no restart of a counter, for a stop", () => {
    const rare = ["backups_total", { job: "cron" }, each((at) => Math.floor(at / 8))];
    const restarted = ["jobs_done_total", { job: "mailer" }, each((at) => 60 * (at % 45))];
    expect(look({ reply: matrix(rare, restarted) }, lastThird).suspects).toEqual([]);
  });

  it("finds evictions that start", () => {
    const evicted = ["redis_evicted_keys_total", { job: "redis_exporter" }, ramp(0, 5_000, 45)];
    expect(causesOf(look({ reply: matrix(evicted) }, lastThird))).toEqual([["redis", "memory"]]);
  });

  it("finds failures whose series begins with the first of them", () => {
    const served = (code, valueAt) => ["http_requests_total", { job: "api", code }, each(valueAt)];
    const reply = matrix(
      served("200", (at) => 600 * at),
      served("503", (at) => (at < 45 ? undefined : 120 * (at - 44))),
    );
    expect(quotesOf(look({ reply }, lastThird))).toEqual(["http_requests_total{code=503} of api: 0/s → 2/s at 09:45"]);
  });

  it("takes a limit from the series beside it", () => {
    const heap = (limit) =>
      matrix(
        ["jvm_memory_used_bytes", { job: "stock" }, ramp(6e8, 9.8e8, 30)],
        ["jvm_memory_max_bytes", { job: "stock" }, each(() => limit)],
      );
    expect(causesOf(look({ reply: heap(1e9) }))).toEqual([["stock", "memory"]]);
    expect(look({ reply: heap(4e9) }).suspects).toEqual([]);
  });

  it("gets a latency from a histogram's sum and count, and asks for more than its buckets", () => {
    const sum = ["rpc_duration_seconds_sum", { job: "api" }, each((at) => at + 19 * Math.max(at - 44, 0))];
    const count = ["rpc_duration_seconds_count", { job: "api" }, each((at) => 10 * at)];
    expect(quotesOf(look({ reply: matrix(sum, count) }))).toEqual([expect.stringContaining("100 ms → 2 s at 09:45")]);
    const buckets = matrix(["rpc_duration_seconds_bucket", { job: "api", le: "1" }, count[2]]);
    expect(look({ buckets }).unread[0].reason).toContain("histogram_quantile");
  });

  it("takes a version that flips for a change, and two that run side by side for none", () => {
    const build = (job, version, isUp) => [
      "app_build_info",
      { job, version },
      each((at) => (isUp(at) ? 1 : undefined)),
    ];
    const reply = matrix(
      build("api", "1.40.0", (at) => at < 42),
      build("api", "1.41.0", (at) => at >= 42),
      build("web", "7", () => true),
      build("web", "8", () => true),
    );
    expect(readSeries(openDocument({ evidenceId: "e", name: "reply", text: reply }), {}).changes).toMatchObject([
      { entity: "api", summary: "version 1.40.0 → 1.41.0", time: START + 42 * MINUTE },
    ]);
  });
});

describe("along the call graph", () => {
  const calls = graph(["storefront-web", "pay"], ["pay", "bank"], ["storefront-web", "mail"], ["cron", "report"]);
  const of = (metric, levels) =>
    matrix(...Object.entries(levels).map(([service, values]) => [metric, { service }, values]));

  it("follows a mild delay from the entity that the question names in short", () => {
    const delays = of("latency_seconds", {
      "storefront-web": step(0.1, 0.15),
      pay: step(0.2, 0.4),
      bank: step(0.1, 0.3),
      mail: step(0.5, 3, 30),
      report: step(1, 2),
    });
    const [first] = look({ calls, delays }, { ...lastThird, question: "Why is the storefront slow?" }).suspects;
    expect(first).toMatchObject({ name: "bank", chain: ["bank", "pay", "storefront-web"] });
  });

  it("stops at the entity whose callee gained too little to account for it", () => {
    const delays = of("latency_seconds", {
      "storefront-web": step(0.1, 0.3),
      pay: step(0.2, 0.5),
      bank: step(0.05, 0.07),
    });
    const { suspects } = look({ calls, delays }, { ...lastThird, question: "storefront-web is slow" });
    expect(namesOf(suspects)).toEqual(["pay"]);
  });

  it("follows a few failures only when the question is about failures", () => {
    const falls = (to) => each((at) => (at < 45 ? 100 : to));
    const rates = of("availability_percent", { "storefront-web": falls(99), pay: falls(98), bank: falls(100) });
    const ask = (question) => namesOf(look({ calls, rates }, { ...lastThird, question }).suspects);
    expect([ask("storefront-web fails requests"), ask("Is anything wrong?")]).toEqual([["pay"], []]);
  });

  it("puts a delay down to the network only if the CPU is known to be as it was", () => {
    const causeWith = (more) => look({ ...cluster(), "m.csv": metrics({ ...chain, ...more }) }).suspects[0].cause.kind;
    const causes = [{}, { "ledger-cpu": [0.05] }, { "ledger-cpu": [0.05, 0.5] }].map(causeWith);
    expect(causes).toEqual(["unknown", "network", "cpu"]);
  });
});
