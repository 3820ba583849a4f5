import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parseCsv } from "../../src/evidence/series/csv.js";
import { log, look, START } from "./shop.js";

const TIMES = Array.from({ length: 30 }, (_, at) => new Date(START + at * 60_000).toISOString());
const duration = (millis) => (millis < 1_000 ? `${millis} ms` : `${millis / 1_000} s`);
/** orders goes from `before` to `after` at 09:20, and search stays. */
const levelOf = (name, at, [before, after] = [120, 2_400]) => (name === "orders" && at >= 20 ? after : before);
const wide = (header, spell = duration, levels?) =>
  [
    header,
    ...TIMES.map((time, at) => [time, ...["search", "orders"].map((name) => spell(levelOf(name, at, levels)))]),
  ].join("\n");
const long = (header, row) =>
  [
    header,
    ...TIMES.flatMap((time, at) => ["search", "orders"].map((name) => row(time, name, duration(levelOf(name, at))))),
  ].join("\n");
const lone = (header) => [header, ...TIMES.map((time, at) => [time, duration(levelOf("orders", at))])].join("\n");

function gist(files, options?) {
  const { suspects, unread } = look(files, options);
  return [...suspects.map(({ why }) => why), ...unread.map(({ reason }) => reason)].join("\n");
}

describe("one slowdown reads the same", () => {
  const across = (name) => [name, ...TIMES.map((_, at) => duration(levelOf(name, at)))];
  it.each([
    ["latency-data-as-joinbyfield-2026-03-20 09_41_07 (1).csv", wide("Time,search,orders")],
    ["export.csv", wide("Time,latency - search,latency - orders")],
    ["export.csv", wide("Time,latency (search),latency (orders)")],
    ["export.csv", wide("Time,search › latency,orders › latency")],
    ["export.csv", wide("Time,latency_search,latency_orders")],
    ["latency.csv", wide('Time,"{app=""search""}","{app=""orders""}"')],
    ["latency.txt", wide("Time,search,orders").replaceAll(",", "|")],
    ["latency.csv", long("Time,Metric,Value", (...cells) => cells)],
    ["latency.csv", long("Time,Endpoint,Value", (...cells) => cells)],
    ["latency.csv", long("Date,Time,Service,Value", (time, ...cells) => [time.split("T"), cells])],
    ["export.csv", long("Series,Time,Value", (time, name, value) => [`${name} latency`, time, value])],
    ["export.csv", long("query,group,time,value", (time, name, value) => ["latency", `app:${name}`, time, value])],
    [
      "export.csv",
      long("time,app,metric,value,unit", (time, name, value) => [time, name, "latency", value.split(" ")]),
    ],
    [
      "export.csv",
      long("time,app,metric,value", (time, name, value) => `${time},${name},cpu,5%\n${time},${name},latency,${value}`),
    ],
    [
      "query.csv",
      long(",table,_start,_time,_value,_field,host", (time, name, value) => [
        "",
        name.length,
        TIMES[0],
        time,
        value,
        "latency",
        name,
      ]),
    ],
    ["latency.csv", [["service", ...TIMES], across("search"), across("orders")].join("\n")],
    ["latency.txt", wide("Time,search,orders\n----+------+------").replaceAll(",", " | ")],
    [
      "latency.csv",
      wide("Name,search,orders").replace(
        /^\d[^,]+/gm,
        (time) => `${new Date(time).toUTCString().replace(",", "")} (Coordinated Universal Time)`,
      ),
    ],
    [
      "history.csv",
      long("# host,item,clock,value", (time, name, value) => [name, "latency", Date.parse(time) / 1_000, value]),
    ],
    ["orders-latency.csv", lone("Time,Value #A")],
    ["orders/latency.csv", lone("time,value")],
  ])("from %s, in layout %#", (name, text) => {
    expect(gist({ [name]: text })).toBe("orders became slow (latency of orders: 120 ms → 2.4 s at 09:20).");
  });

  it("from the replies of CloudWatch", () => {
    const values = TIMES.map((_, at) => levelOf("orders", at) / 1_000);
    const Datapoints = TIMES.map((Timestamp, at) => ({ Timestamp, Average: values[at], Unit: "Seconds" })).reverse();
    expect(gist({ "orders.json": JSON.stringify({ Label: "Duration", Datapoints }) })).toContain(
      "of orders: 120 ms → 2.4 s",
    );
    const MetricDataResults = [{ Label: "orders Duration", Timestamps: TIMES, Values: values }];
    expect(gist({ "m.json": JSON.stringify({ MetricDataResults, NextToken: "2" }) })).toMatch(
      /^orders became slow.*\n.*first page/,
    );
  });
});

it("takes a time with no telling name for a delay, and a name among names for an entity", () => {
  expect(gist({ "Panel Title.csv": wide("Time,search,orders") })).toMatch(/^orders became slow/);
  expect(gist({ "latency.csv": wide("Time,search,queue-worker", String) })).toMatch(/^queue-worker became slow/);
});

it.each(["", "Why do orders fail?"])("explains a failure rate by the callee that logs errors, asked %j", (question) => {
  const failing = (error) =>
    TIMES.map((time, at) => `${time} ${at < 20 ? "INFO served a request" : `ERROR ${error}`}`).join("\n");
  const files = {
    "error ratio.csv": wide("Time,search,orders", String, [0.002, 0.4]),
    "orders.log": failing("stock returned 500"),
    "stock.log": failing("reservation was not stored"),
  };
  const { suspects } = look(files, { question, services: { orders: { calls: ["stock"] } } });
  expect(suspects.map(({ chain }) => chain)).toEqual([["stock", "orders"]]);
});

it("tells series apart by a status that is a number", () => {
  const rows = TIMES.flatMap((time, at) => [`${time},200,90`, `${time},503,${at < 20 ? 1 : 60}`]);
  expect(gist({ "orders-requests.csv": ["time,status,value", ...rows].join("\n") })).toMatch(
    /^orders fails more requests/,
  );
});

it.each([
  ["error", [0.002, 0.4], "fails more requests"],
  ["success", [1, 0.6], "fails more requests"],
  ["disk used", [0.4, 0.98], "is running out of disk"],
  ["cpu throttled", [0.02, 0.6], "is held back by its CPU limit"],
])("judges a ratio of %s as it does a percentage", (metric, levels, words) => {
  const [ratio, percent] = [String, (share) => `${share * 100}%`].map((spell) =>
    gist({ [`${metric} ratio.csv`]: wide("Time,search,orders", spell, levels) }),
  );
  expect([ratio, percent]).toEqual([percent, expect.stringContaining(`orders ${words}`)]);
});

it.each([
  [["800 μs", "950ms", "1,5 sec", "2 mins", "1m30.5s", "3m"], [0.8, 950, 1_500, 120_000, 90_500, 180_000], "ms"],
  [["0 B", "2 kB", "1.5 MiB", "1Gi"], [0, 2_000, 1.5 * 2 ** 20, 2 ** 30], "B"],
  [["800", "1.5 K", "2 Mil", "250m"], [800, 1_500, 2e6, 0.25], undefined],
  [["2 req/s", "1.5K req/s", "No data"], [2, 1_500], undefined],
  [["420", "12,400"], [420, 12_400], undefined],
  [["420", "12.400"], [420, 12_400], undefined],
  [["1,234", "0,5", "1.200,5"], [1.234, 0.5, 1_200.5], undefined],
])("reads the cells %j", (cells, values, unit) => {
  const { series, problem } = parseCsv(["time;a", ...cells.map((cell, at) => `${TIMES[at]};${cell}`)].join("\n"));
  expect([[...series[0].samples.values], series[0].unit, problem]).toEqual([values, unit, undefined]);
});

describe("is a blind spot", () => {
  const calm = (later) => wide("Time,search,orders", (value) => value, ["120 ms", later]);
  it.each([
    [calm("timeout"), {}, '"timeout" at line 22 is no number'],
    [calm("40%"), {}, "orders has values in ms and in %"],
    [calm("120 ms"), { since: START + 3_600_000 }, "no value in the window"],
    [wide("", String).trim(), {}, "figures that the checks cannot place"],
    [wide("", String).trim().replaceAll(",", " "), {}, "figures that the checks cannot place"],
  ])("what cannot be read in full: %#", (text, window, reason) => {
    expect(gist({ "latency.csv": text }, window)).toContain(reason);
  });

  it("no log, though its lines end in numbers", () => {
    expect(gist({ "web.log": log((at) => `INFO served, ${at}`) })).toBe("");
    expect(
      parseCsv(["time,event,bytes", ...TIMES.map((time, at) => `${time},user ${at} left,${at}`)].join("\n")),
    ).toBeUndefined();
  });
});

it("throws on no table of any cells", () => {
  const cell = fc.constantFrom(
    ...TIMES.slice(0, 3),
    "",
    "1",
    "2 s",
    "3%",
    "1,5",
    '"',
    "time",
    "unit",
    "a b",
    "a:b",
    "09:00",
    "__proto__",
  );
  const table = fc.array(fc.array(cell, { minLength: 3, maxLength: 4 }), { maxLength: 8 });
  const isRead = fc.property(table, (rows) => {
    expect(look({ "m.csv": ["time,a,value", `${TIMES[0]},x,1`, ...rows].join("\n") }).suspects).toBeInstanceOf(Array);
  });
  fc.assert(isRead, { seed: 1, numRuns: 150 });
});
