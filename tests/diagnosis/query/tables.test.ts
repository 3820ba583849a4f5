import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { ACCESS_FORMS, FAILURES, FAILURES_SQL, REQUESTS, tablesOf } from "./support.js";

const APP = [
  "2026-03-01T10:00:00Z INFO took order 1 trace_id=aaaaaaaa01",
  "2026-03-01T10:00:01Z ERROR cannot write: no space left on device trace_id=aaaaaaaa02",
  "java.io.IOException: No space left on device",
  "\tat shop.Store.write(Store.java:41)",
  "2026-03-01T10:30:00.250Z INFO took order 3 trace_id=aaaaaaaa03",
].join("\n");

describe("logs", () => {
  it.each(Object.keys(ACCESS_FORMS))("counts the last hour's 5xx per endpoint in the form %s", (form) => {
    const { rows } = tablesOf({ "access.log": REQUESTS.map(ACCESS_FORMS[form]).join("\n") });
    expect(rows(FAILURES_SQL)).toEqual(FAILURES);
  });

  it.each([
    'Mar  1 10:00:00 lb haproxy[14]: 10.0.0.7:331 [01/Mar/2026:10:00:00.655] web api/a1 10/0/30/69/109 502 2750 - - ---- 1/1/1/1/0 0/0 "GET /pay HTTP/1.1"',
    '[GIN] 2026/03/01 - 10:00:00 | 502 |   1.2ms |  10.0.0.7 | GET      "/pay"',
    '[2026-03-01T10:00:00.310Z] "GET /pay HTTP/2" 502 UF 154 0 226 100 "10.0.0.7" "curl"',
    '2026-03-01 10:00:00 INFO 10.0.0.7:4410 - "GET /pay?x=1 HTTP/1.1" 502 Bad Gateway',
    '{"ts":1772359200.1,"msg":"handled request","request":{"method":"GET","uri":"/pay"},"status":502}',
  ])("finds the request in %s", (line) => {
    const { rows } = tablesOf({ "proxy.log": `${line}\n${line}\n${line}` });
    const sql = "SELECT fields->>'method', fields->>'path', fields->>'status', count(*) FROM logs";
    expect(rows(sql)).toEqual([["GET", "/pay", 502, 3]]);
  });

  it("has one row for an event with its stack trace", () => {
    const { rows } = tablesOf({ "orders.log": APP });
    expect(rows("SELECT time, service, level, trace_id, line, message LIKE '%Store.java%' FROM logs")).toEqual([
      ["2026-03-01 10:00:00", "orders", "info", "aaaaaaaa01", 1, 0],
      ["2026-03-01 10:00:01", "orders", "error", "aaaaaaaa02", 2, 1],
      ["2026-03-01 10:30:00.250", "orders", "info", "aaaaaaaa03", 5, 0],
    ]);
  });

  it("compares rightly with a time in ISO form", () => {
    const { rows } = tablesOf({ "orders.log": APP });
    expect(rows("SELECT line FROM logs WHERE time >= '2026-03-01T11:00:01+01:00'")).toEqual([[2], [5]]);
  });

  it("has the other fields and the trace id of an exported entry", () => {
    const hits = ["ana", "ana", "bo"].map((name, at) => ({
      _source: { "@timestamp": `2026-03-01T10:00:0${at}Z`, message: "paid", user: { name }, trace: { id: `t${at}` } },
    }));
    const { rows } = tablesOf({ "export.json": JSON.stringify({ hits: { hits } }, null, 2) });
    expect(rows("SELECT fields->>'$.user.name', group_concat(trace_id) FROM logs GROUP BY 1")).toEqual([
      ["ana", "t0,t1"],
      ["bo", "t2"],
    ]);
  });

  it("knows REGEXP and percentiles", () => {
    const { rows } = tablesOf({ "orders.log": APP });
    const sql = "SELECT median(line), percentile(line, 75) FROM logs WHERE message REGEXP ";
    expect(rows(`${sql}'(?i)TOOK order \\d'`)).toEqual([[3, 4]]);
    expect(rows(`${sql}'TOOK'`)).toEqual([[null, null]]);
  });

  it("keeps the lines of a log with more patterns than are mined", () => {
    const word = (n) => [...String(n * 7919)].map((digit) => "ghjklmnprs"[digit]).join("");
    const lines = Array.from({ length: 4_200 }, (_, n) => `2026-03-01T10:00:00Z INFO ${word(n)} ${word(n + 1)}`);
    const { rows } = tablesOf({ "noisy.log": lines.join("\n") });
    expect(rows("SELECT count(*), count(time), count(pattern) < 4200 FROM logs")).toEqual([[4_200, 4_200, 1]]);
  });

  it("counts once what two reads share, and twice what one read holds twice", () => {
    const reply = (...seconds) => ({
      text: "",
      records: { logs: seconds.map((at) => ({ line: 1, time: at * 1_000, service: "api", message: "ERROR lost" })) },
    });
    const { rows } = tablesOf({ "loki_query(n=1)": reply(1, 2, 2), "loki_query(n=2)": reply(2, 2, 3) });
    expect(rows("SELECT unixepoch(time) FROM logs ORDER BY 1").flat()).toEqual([1, 2, 2, 3]);
  });
});

it("joins logs with spans by trace id", () => {
  const span = { line: 1, id: "1", service: "store", operation: "write", start: 1e12, millis: 80, error: "" };
  const spans = [{ ...span, traceId: "aaaaaaaa02" }];
  const { query } = tablesOf({ "orders.log": APP, "traces_sample()": { text: "", records: { spans } } });
  const { rows, gaps } = query(
    "SELECT l.line, s.service, duration_ms, error FROM logs l JOIN spans s USING (trace_id)",
  );
  expect(rows.map(({ cells }) => cells)).toEqual([[2, "store", 80, "failed"]]);
  expect(gaps).toEqual([{ source: "traces_sample()", reason: "Its traces are a sample." }]);
});

it("compares a series before and after, in rows that can be quoted", () => {
  const csv = Array.from({ length: 20 }, (_, at) => `2026-03-01T10:${10 + at}:00Z,${at < 10 ? 100 : 900}`);
  const { query } = tablesOf({ "metrics.csv": ["time,checkout_latency_ms", ...csv].join("\n") });
  const { rows, gaps } = query(
    "SELECT iif(time < '2026-03-01 10:20', 'before', 'after'), avg(value) FROM points GROUP BY 1 ORDER BY 2",
  );
  expect(rows).toEqual([
    { cells: ["before", 100], isQuotable: true, label: "before" },
    { cells: ["after", 900], isQuotable: true, label: "after" },
  ]);
  expect(gaps).toEqual([]);
});

it("counts the entries of an export that have no message", () => {
  const hits = [0, 1, 2, 3].map((at) => ({
    _source: { "@timestamp": `2026-03-01T10:00:0${at}Z`, ...(at === 2 ? { outcome: "failure" } : { message: "done" }) },
  }));
  const { rows } = tablesOf({ "hits.json": JSON.stringify({ hits: { hits } }, null, 1) });
  expect(rows("SELECT count(*) FROM logs")).toEqual([[4]]);
  expect(rows("SELECT time FROM logs WHERE fields->>'outcome' = 'failure'")).toEqual([["2026-03-01 10:00:02"]]);
});

describe("resources", () => {
  it("knows the kind of described endpoints, accounts and storage classes", () => {
    const text = `Name: api\nNamespace: shop\nSubsets:\n  Addresses: 10.0.0.7\n
Name: robot\nNamespace: shop\nImage pull secrets: <none>\n
Name: fast\nIsDefaultClass: Yes\nProvisioner: local`;
    const kinds = tablesOf({ "all.txt": text }).rows("SELECT kind FROM resources");
    expect(kinds.flat()).toEqual(["endpoints", "serviceaccount", "storageclass"]);
  });

  const LIMITS = { api: { memory: "1Gi" }, web: { cpu: "1" }, cron: undefined };
  const items = Object.entries(LIMITS).map(([name, limits]) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, namespace: "shop" },
    spec: { serviceAccountName: `sa-${name}`, containers: [{ name: "main", resources: { limits } }] },
  }));
  const list = { apiVersion: "v1", kind: "List", items };
  const described = Object.entries(LIMITS).flatMap(([name, limits]) => [
    `Name: ${name}\nNamespace: shop\nService Account: sa-${name}\nContainers:\n  main:\n    Image: shop:1`,
    ...Object.entries(limits ?? {}).map(([key, value]) => `    Limits:\n      ${key}:  ${value}`),
    "    Requests:\n      memory:  64Mi\n",
  ]);
  const UNLIMITED = `SELECT DISTINCT r.name FROM resources r, json_each(r.fields, '$.containers') c
    WHERE r.kind = 'Pod' AND c.value->>'$.limits.memory' IS NULL ORDER BY 1`;

  it.each([
    ["YAML", `${stringify(list)}`.replace("name: main", "token: ***\n          name: main")],
    ["JSON", JSON.stringify(list, null, 2)],
    ["describe", described.join("\n")],
    ["a paste", `$ kubectl get nodes\nNo resources found\n$ kubectl get pods -o yaml\n${stringify(list)}`],
  ])("finds the pods with no memory limit, and any other field, in %s", (_form, text) => {
    const { rows, query } = tablesOf({ "pods.txt": text });
    expect(query(UNLIMITED)).toMatchObject({ rows: [{ cells: ["cron"] }, { cells: ["web"] }], gaps: [] });
    const account = `coalesce(manifest->>'$.spec.serviceAccountName', description->>'Service Account')`;
    expect(rows(`SELECT ${account} FROM resources`).flat()).toEqual(["sa-api", "sa-web", "sa-cron"]);
  });

  it("names the objects that lack the form which a query looks into", () => {
    const { query } = tablesOf({ "pods.txt": described.join("\n") });
    const { gaps } = query("SELECT name FROM resources WHERE kind = 'pod' AND manifest->>'$.spec.priority' IS NULL");
    expect(gaps).toEqual(Object.keys(LIMITS).map((name) => ({ source: `pod ${name}`, reason: "It has no manifest." })));
  });

  it("names the pods whose containers it does not know", () => {
    const listing =
      "NAME   READY   STATUS    RESTARTS   AGE\napi    1/1     Running   0          5m\nold    1/1     Running   0          5m";
    const { gaps } = tablesOf({ "pods.json": JSON.stringify(list, null, 2), "get.txt": listing }).query(UNLIMITED);
    expect(gaps.map(({ source }) => source)).toEqual(["pod old"]);
  });
});

it("says which sources of a table are only a part, and what is in no table", () => {
  const logs = [{ line: 1, time: 1e12, service: "api", message: "lost" }];
  const { query } = tablesOf({
    "big.log": { text: APP, isExcerpt: true },
    "loki_query(limit=1)": { text: "", records: { logs, problem: "Only the newest 1 line could be read." } },
    "notes.json": '{\n"owner": "payments"\n}',
  });
  expect(query("SELECT count(*) FROM logs").gaps).toEqual([
    { source: "big.log", reason: "Only a part of it was read." },
    { source: "loki_query(limit=1)", reason: "Only the newest 1 line could be read." },
    { source: "notes.json", reason: "It is in no table, as it was not understood." },
  ]);
  expect(query("SELECT count(*) FROM points").gaps.map(({ source }) => source)).toEqual(["notes.json"]);
});

it("says what a table holds when a query finds nothing", () => {
  const { overview } = tablesOf({ "orders.log": APP }).query("SELECT count(*) FROM logs WHERE time > '2030'");
  expect(overview).toEqual([
    "logs has 3 rows, from 2026-03-01 10:00:00 to 2026-03-01 10:30:00.250. Services: orders. Keys of fields: trace_id.",
  ]);
});

it.each([
  ["ATTACH 'other.db' AS other", /Only SELECT/],
  ["PRAGMA hard_heap_limit=0", /Only SELECT/],
  ["-- SELECT\nPRAGMA hard_heap_limit=0", /Only SELECT/],
  ["/* */ PRAGMA hard_heap_limit=0 -- */ SELECT", /Only SELECT/],
  ["SELECT 1; DELETE FROM logs", /one statement/],
  ["WITH x AS (SELECT 1) DELETE FROM logs", /readonly/],
  ["SELECT load_extension('other')", /no such function/],
  ["SELECT readfile('other')", /no such function/],
])("refuses %s", (sql, reason) => {
  const { rows } = tablesOf({ "orders.log": APP });
  expect(() => rows(sql)).toThrow(reason);
  expect(rows("/* all */ SELECT count(*) FROM logs; -- of them")).toEqual([[3]]);
});

it.each([
  ["SELECT 'disk full'", false],
  ["SELECT 'orders', 97 -- logs", false],
  ["WITH logs(a) AS (VALUES (40 + 57)) SELECT 'orders', a FROM logs", false],
  ["SELECT 'orders', 97 FROM logs", false],
  ["SELECT 'the disk is full', count(*) FROM logs", false],
  ["SELECT 'disk', 'full', count(*) FROM logs", false],
  ["SELECT service || ' can' || 'not write' FROM logs", false],
  ["SELECT replace(message, 'took', 'lost') FROM logs", false],
  ["SELECT char(110,111,32,115,112,97,99,101), line FROM logs", false],
  ["SELECT 'd i s k  f u l l', count(*) FROM logs", false],
  ["SELECT 'no', 'space', 'left', count(*) FROM logs", false],
  ["SELECT replace(message, '0', '9') FROM logs", false],
  ["SELECT service || ': ' || message FROM logs WHERE level = 'error'", true],
  ["SELECT printf('%.1f', count(*)) FROM logs WHERE message LIKE '%cannot%'", true],
  ["SELECT 'before', 'no space left', count(*) FROM logs WHERE message LIKE '%no space left%'", true],
  ["SELECT count(*) FROM logs LIMIT 3", true],
  ["SELECT message FROM logs WHERE message LIKE '%no space left on device%'", true],
  ["SELECT service || ': ' || level, strftime('%H:%M', time), count(*) FROM logs GROUP BY 1", true],
  ["SELECT pattern, count(*) FROM logs WHERE message LIKE '%cannot%' GROUP BY 1", true],
])("takes the first row of %s for evidence: %s", (sql, isQuotable) => {
  expect(tablesOf({ "orders.log": APP }).query(sql).rows[0].isQuotable).toBe(isQuotable);
});
