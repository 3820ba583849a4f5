import fc from "fast-check";
import { afterEach, expect, it } from "vitest";
import { chartsOf } from "../../console/evidence/chart.js";
import { sourceOf } from "../../console/evidence/stored.js";
import { countsIn, panned, rangesOf, spellRange, ticksOf, within, zoomed } from "../../console/state/axis.js";
import { spellValue } from "../../console/state/format.js";
import { showZone } from "../../console/state/zone.js";
import { log, START } from "../analysis/shop.js";

const MINUTE = 60_000;
const chart = (text, focus = {}, more = {}) =>
  chartsOf([{ evidenceId: "e1", name: "shop.log", text, ...more }], { chain: [], quotes: [], near: START, ...focus });
const rows = (cells, count = 20) =>
  Array.from({ length: count }, (_, at) => [new Date(START + at * MINUTE).toISOString(), ...cells(at)]);

afterEach(() => showZone("UTC"));

it("gives each pattern of a log its times, and puts the trouble that began with the incident first", () => {
  const users = ["ann", "bob", "cy", "dee", "eve", "fay", "gus", "hal"];
  const refused = (at) => `WARN login of ${users[at % 8]} was refused by the directory`;
  const text = log((at) => (at >= 150 ? refused(at) : at % 2 ? "FATAL telemetry: out of memory" : undefined));
  const { span, logs } = chart(text, { onset: START + 150_000 });
  expect(span).toEqual({ from: START, to: START + 199_000 });
  const [first] = logs[0].patterns;
  expect(first).toMatchObject({ severity: "warning", count: 50, firstLine: 151 });
  expect(countsIn(first.times, { from: START, to: START + 200_000 }, 4)).toEqual([0, 0, 0, 50]);
});

it("charts a tool's records and not its words, and a file in its own zone and without the server's remarks", async () => {
  const stored = (text, records) =>
    sourceOf({ evidenceId: "e1", name: "a", text: new Blob([text]), records: new Blob([JSON.stringify(records)]) });
  const logs = [7, 9].map((line) => ({ line, time: START + line, service: "api", message: "ERROR the pool is empty" }));
  const { text, ...ofTool } = await stored("Two lines were found.", { logs });
  expect(chart(text, {}, ofTool).logs[0].patterns).toMatchObject([{ count: 2, firstLine: 7 }]);

  const files = [{ name: "a", timeZone: "Asia/Shanghai", remarks: 1 }];
  const ofFile = await stored("2026-03-20 17:00:00 ERROR 连接池已满\n[The file goes on.]", { files });
  expect(chart(ofFile.text, {}, ofFile)).toMatchObject({ span: { from: START }, logs: [{ total: 1 }] });
});

it("puts the series that moved first with its moment, keeps a lone spike, and breaks the line at a gap", () => {
  const series = (job, valueAt) => ({
    metric: { job, __name__: "load" },
    values: Array.from({ length: 9_000 }, (_, at) => [at, String(valueAt(at))]),
  });
  const result = [
    series("spiky", (at) => (at === 1_234 ? 99 : at > 2_000 && at < 2_100 ? Number.NaN : 1)),
    series("moved", (at) => (at < 8_000 ? 2 : 20)),
  ];
  const window = { from: 7_500_000, to: 8_499_000 };
  const [moved, spiky] = chart(JSON.stringify({ data: { resultType: "matrix", result } }), { window }).series;
  expect(moved).toMatchObject({ name: "load of moved", shift: { at: 8_000_000, before: 2, after: 20 } });
  expect(moved.times.filter((time) => time >= window.from && time <= window.to)).toHaveLength(1_000);
  expect(spiky.shift).toBeUndefined();
  expect([...spiky.values]).toEqual(expect.arrayContaining([99, Number.NaN]));
  expect(spiky.values.length).toBeLessThan(4_000);
});

it("puts a quoted series first, then the suspect's if it moved, and leaves none out", () => {
  const cells = (at) => [1, at < 12 ? 1 : 3, at < 12 ? 1 : 50, 4];
  const text = ["time,cart_mem,cart_cpu,web_errors,web_cpu", ...rows(cells)].join("\n");
  const { series } = chart(text, { chain: ["Cart"], quotes: ["cpu of web: 3 → 4 at 09:12"] });
  expect(series[0].said).toBe("3 → 4 at 09:12");
  const names = series.map(({ name }) => name);
  expect(names).toEqual(["cpu of web", "cpu of cart", "errors of web", "mem of cart"]);
});

it("charts a CSV the same when a spreadsheet has saved it, and says why it draws nothing of other texts", () => {
  const clean = ["time,load", ...rows((at) => [at < 12 ? 1.5 : 9.5])].join("\n");
  const saved = `\ufeffLoad\r\n\r\n${clean.replaceAll(",", ";").replaceAll(".5", ",5").replaceAll("\n", "\r\n")}\r\n`;
  expect(chart(clean).series[0].shift.at).toBe(START + 12 * MINUTE);
  expect(chart(saved)).toEqual(chart(clean));
  expect(chart("The service was restarted.").problems).toEqual([expect.stringContaining("not a log")]);
  expect(chart("time,load\n01/02/2025 09:00,1\n01/02/2025 09:01,2").problems[0]).toContain("day or the month first");
});

it("spells values in their units, and no billion as B", () => {
  const cells = (at) => [1.21e9, 0.25, 0.07, 600 * at, -1.21e9];
  const text = ["time,heap_bytes,latency_seconds,error_ratio,requests_total,balance", ...rows(cells)].join("\n");
  const spelt = chart(text).series.map((one) => spellValue(one.values[0], one));
  expect(spelt).toEqual(["1.13 GiB", "250 ms", "7%", "10/s", "-1.21G"]);
});

it("opens on the window and the moments near it, and on the onset where there is no window", () => {
  const minutes = (from, to) => ({ from: from * MINUTE, to: to * MINUTE });
  const home = (given) => {
    const { from, to } = rangesOf({ data: minutes(0, 600), moments: [], near: 0, ...given }).home;
    return [from, to].map((at) => Math.floor(at / MINUTE + 0.5));
  };
  const window = minutes(500, 520);
  expect(home({ window })).toEqual([500, 520]);
  expect(home({ window, moments: [10 * MINUTE, 524 * MINUTE] })).toEqual([500, 524]);
  expect(home({ window, onset: 502 * MINUTE, moments: [502 * MINUTE] })).toEqual([491, 521]);
  expect(home({ window, data: minutes(515, 517) })).toEqual([515, 517]);
  expect(home({ window, data: minutes(0, 10) })).toEqual([0, 10]);
  expect(home({ onset: 595 * MINUTE, moments: [595 * MINUTE] })).toEqual([580, 600]);
  expect(home({ data: undefined, moments: [MINUTE] })).toEqual([0, 2]);
});

it("stays within the data and keeps its ticks in view, however it is zoomed and panned", () => {
  const whole = { from: START, to: START + 400 * 86_400_000 };
  const move = fc.tuple(fc.constantFrom(0.001, 0.5, 3), fc.integer({ min: -3, max: 3 }));
  const property = fc.property(fc.array(move), (moves) => {
    const view = moves.reduce((range, [factor, share]) => within(whole, panned(zoomed(range, factor), share)), whole);
    expect(view.from >= whole.from && view.to <= whole.to + 1 && view.to - view.from > 9).toBe(true);
    const ticks = ticksOf(view, 8);
    expect(ticks.length > 0 && ticks.length <= 9).toBe(true);
    expect(ticks.filter(({ at }) => at < view.from || at > view.to)).toEqual([]);
  });
  fc.assert(property, { seed: 20, numRuns: 100 });
});

it("puts ticks at round times of the shown zone, with the date at midnight", () => {
  showZone("Asia/Kathmandu");
  const range = { from: Date.parse("2026-03-20T17:00Z"), to: Date.parse("2026-03-20T20:00Z") };
  expect(ticksOf(range, 3).map(({ label }) => label)).toEqual(["23:00", "03-21", "01:00"]);
  expect(spellRange(range)).toBe("2026-03-20 22:45:00 to 2026-03-21 01:45:00 UTC+5:45");
});
