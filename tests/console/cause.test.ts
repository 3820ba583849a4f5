import { afterEach, expect, it } from "vitest";
import { focusOf, linksOf, recoveryInZone, reportInZone } from "../../console/state/cause.js";
import { drawnOutputs } from "../../console/state/charted.js";
import { momentsOf } from "../../console/state/moments.js";
import { showZone } from "../../console/state/zone.js";

const at = (clock) => Date.parse(`2026-03-20T${clock}Z`);
const quote = (source, text, more = {}) => ({ evidenceId: source, source, line: 3, text, verified: true, ...more });
const output = (label, result = "", name = "read_file") => [label, { id: label, label, result, call: { name } }];
/** As the release stored it: with no cause, chain, changes or onset. */
const released = (suspect) => ({
  summary: "",
  basis: "checks",
  suspects: [{ name: "db", why: "It is full.", evidence: [], ...suspect }],
  ruledOut: [],
  nextSteps: [],
});

afterEach(() => showZone("UTC"));

it("leads each entity of the chain to its own evidence, and to none where the report has none", () => {
  const evidence = [quote("db.log", "made up", { verified: false }), quote("x.log", "api-2 and api (v2) fail")];
  const report = {
    ...released({
      evidence,
      cause: { kind: "read_only", detail: "a replica" },
      chain: ["db", "pool", "api (v2)", "web", "api-"],
    }),
    ruledOut: [{ name: "Pool", why: "It waits.", evidence: [quote("pool.log", "waiting")] }],
  };
  const links = linksOf(report, new Map([output("cobweb.log"), output("logs/web.log")]));
  expect(links.map(({ role, note, place }) => [role, note, place?.evidenceId])).toEqual([
    ["Cause: read only", "a replica", "x.log"],
    ["Passes it on", "It waits.", "pool.log"],
    ["Passes it on", "api-2 and api (v2) fail", "x.log"],
    ["Passes it on", "", "logs/web.log"],
    ["Symptom", "", undefined],
  ]);
});

it("shows a report of the release, and lends its unsupported suspect no evidence", () => {
  const report = released();
  expect(linksOf(report, new Map([output("db.log")]))).toEqual([{ name: "db", role: "Suspect", note: "It is full." }]);
  expect(reportInZone(report, 0)).toMatchObject({ ...report, changes: [], alsoWrong: [] });
  expect([momentsOf(report, [], undefined), focusOf(report, 7)]).toEqual([[], { chain: ["db"], quotes: [], near: 7 }]);
});

it("puts the moments in order, leaves out those with no time, and takes only a recovery for one", () => {
  const report = {
    ...released(),
    onset: "2026-03-20T09:02:00Z",
    changes: [
      { at: "5m", summary: "restarted" },
      { at: "2026-03-20T09:01:00Z", entity: "db", summary: "v2" },
    ],
  };
  const alerts = ["2026-03-20T09:05:00Z", "2026-03-20T09:04:00Z", "0001-01-01T00:00:00Z", undefined].map(
    (startsAt) => ({
      name: "Down",
      startsAt,
    }),
  );
  const path = [
    { type: "run_started", values: { incident: { alerts } } },
    { type: "tool_started", at: at("09:06"), call: { name: "restart", args: { name: "db" } } },
  ];
  const check = { at: at("09:20"), recoveredAt: at("09:07") };
  expect(momentsOf(report, path, { ...check, outcome: "recovered" })).toMatchObject([
    { kind: "change", at: at("09:01"), what: "db: v2" },
    { kind: "onset", at: at("09:02") },
    { kind: "alert", at: at("09:04"), what: "Down" },
    { kind: "write", at: at("09:06"), what: "restart(name=db)" },
    { kind: "recovery", at: at("09:07") },
  ]);
  expect(momentsOf(report, path, { ...check, outcome: "still_failing" })).toHaveLength(4);
});

it("puts the report's own times in the reader's zone, and none that it quotes or that a model left without a zone", () => {
  const summary = 'db logged "late at 09:00:00" since 23:58:12, on port 10:20, as at 2026-03-20 20:00 UTC.';
  const evidence = [quote("a", "full at 09:00:00"), quote("a", "load: 1 → 9 at 09:00:00", { derived: true })];
  const report = { ...released({ evidence }), summary };
  expect(reportInZone(report, at("00:01")).summary).toBe(summary);
  showZone("Asia/Shanghai");
  const shown = reportInZone(report, at("00:01"));
  expect(shown.summary).toBe(
    'db logged "late at 09:00:00" since 07:58:12 UTC+8, on port 10:20, as at 2026-03-21 04:00 UTC+8.',
  );
  expect(shown.suspects[0].evidence.map(({ text }) => text)).toEqual([
    "full at 09:00:00",
    "load: 1 → 9 at 17:00:00 UTC+8",
  ]);
  expect(reportInZone({ ...report, basis: "model" }, at("00:01")).summary).toContain("since 23:58:12, on");

  const cause = { kind: "certificate", detail: "NotAfter: Tue Nov 17 20:12:30 UTC 2026" };
  const logged = { ...released({ cause, why: `db logged "${cause.detail}" once.` }), summary };
  expect(reportInZone(logged, at("00:01")).suspects[0].cause).toEqual(cause);

  const climb = quote("a", "load: 1 → 9 from 09:00:00 to 09:05:00, mapped to 10:20", { derived: true });
  const check = {
    at: at("09:30"),
    summary: "Recovered at 09:20 UTC: db is quiet since 09:19:58: as at 11:00 UTC+2.",
    evidence: [climb],
  };
  expect(recoveryInZone(check)).toMatchObject({
    summary: "Recovered at 17:20 UTC+8: db is quiet since 17:19:58 UTC+8: as at 11:00 UTC+2.",
    evidence: [{ text: "load: 1 → 9 from 17:00:00 UTC+8 to 17:05:00 UTC+8, mapped to 10:20" }],
  });
});

it("charts what the suspect quotes and all metrics, and keeps traces of any format apart", () => {
  const outputs = new Map([
    output("db.log", '{"spanId":"1","msg":"full"}'),
    output("web.log"),
    output("load.csv"),
    output("moved", "", "prometheus_moved"),
    output("otlp", '1: {"resourceSpans":[…'),
    output("jaeger", '{"spanID":"1","operationName":"a"}'),
    output("sample", "", "traces_sample"),
  ]);
  const { charted, traced } = drawnOutputs(
    released({ evidence: [quote("otlp", "slow"), quote("db.log", "full")] }),
    outputs,
  );
  expect(charted.map(({ id }) => id)).toEqual(["db.log", "moved", "load.csv"]);
  expect(traced.map(({ id }) => id)).toEqual(["sample", "jaeger", "otlp"]);
});
