import { expect, it } from "vitest";
import { compareTraces } from "../../console/evidence/traces.js";
import { START } from "../analysis/shop.js";
import { traceOf } from "../live/support/jaeger.js";
import { shopTraces } from "../support/traces.js";

const ONSET = START + 60_000;
const shop = (changes) => shopTraces(START, START + 120_000, 2_000, { since: ONSET, changes });
const compare = (spans, focus = {}) =>
  compareTraces(
    [{ evidenceId: "e1", name: "t.json", text: typeof spans === "string" ? spans : JSON.stringify(spans) }],
    {
      ...{ chain: ["payments"], quotes: [], onset: ONSET, near: START },
      ...focus,
    },
  );

it("lays the quoted trace beside a typical one from before the onset, and points at the step that grew", () => {
  const spans = shop({ payments: { networkMillis: 400 } });
  const { traceId } = spans.at(-20);
  const { waterfalls, durations, total } = compare(spans, { quotes: [`it is slow (trace ${traceId})`] });
  const [{ trace, normal, rows, telling, isQuoted }] = waterfalls;
  expect({ total, isQuoted, traceId: trace.traceId }).toEqual({ total: 60, isQuoted: true, traceId });
  expect(normal.start).toBeLessThan(ONSET);
  expect(rows.map(({ depth }) => depth)).toEqual([0, 1, 2, 3, 4, 3, 4]);
  expect(rows.filter(({ isSlower }) => isSlower)).toEqual([rows[telling]]);
  expect(rows[telling]).toMatchObject({ service: "checkout", operation: "Charge" });
  expect(Math.abs(durations.shift.at - ONSET)).toBeLessThan(7_000);
});

it("keeps the steps that work no longer takes, and takes neither a failed trace nor another request for normal", () => {
  const work = (service, operation, more) => ({ service, operation, millis: 5, ...more });
  const ping = (at) => traceOf(work("gateway", "POST /orders"), START + at);
  const spans = [
    ...shopTraces(START, START + 20_000, 200, { since: START, changes: { stock: { error: "gone" } } }),
    ...Array.from({ length: 100 }, (_, at) => ping(at)).flat(),
    ...shop({ checkout: { calls: [work("payments", "Charge")] } }),
  ];
  const [{ rows, telling }] = compare(spans, { chain: ["checkout"] }).waterfalls;
  const lacking = rows.filter(({ bar }) => !bar);
  expect(lacking.map(({ service, normal }) => [service, normal.error])).toEqual([
    ["checkout", undefined],
    ["stock", undefined],
  ]);
  expect([telling, rows[telling]]).toEqual([3, lacking[0]]);
});

it("points at the first span to fail, and has no normal trace where all came after the onset", () => {
  const [{ rows, telling, normal }] = compare(shop({ payments: { error: "卡被拒绝" } }), { onset: START }).waterfalls;
  expect(normal).toBeUndefined();
  expect(rows[telling]).toMatchObject({ service: "payments", bar: { error: "卡被拒绝" } });
});

it("draws durations with no times one after another, and copes with a circle and with great depth", () => {
  const tree = "└─ GET / (web) - 90ms\n   ├─ load (db) - 30ms\n   └─ pay (payments) - 50ms";
  expect(compare(tree).waterfalls[0].rows.map(({ bar }) => bar.offset)).toEqual([0, 0, 30]);

  const span = (traceId, id, parentId) => ({ ...shop({})[0], traceId, id, parentId });
  expect(compare([span("a", "1", "2"), span("a", "2", "1")]).waterfalls).toEqual([]);
  const first = span("b", "0", undefined);
  const deep = Array.from({ length: 12_000 }, (_, at) => ({ ...first, id: `${at + 1}`, parentId: `${at}` }));
  expect(compare([first, ...deep]).waterfalls[0]).toMatchObject({ rows: { length: 2_000 }, more: 10_001 });
});
