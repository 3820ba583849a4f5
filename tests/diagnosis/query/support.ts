import initSqlJs from "sql.js";
import { onTestFinished } from "vitest";
import { EvidenceDatabase } from "../../../src/diagnosis/query/database.js";

const sqlite = await initSqlJs({ useOldExtensionFunctions: false });

/** The tables of these sources, in this thread. Each is a file's text, or the fields of a source. */
export function tablesOf(files) {
  const sources = Object.entries(files).map(([name, given], at) => ({
    evidenceId: `e${at + 1}`,
    name,
    isFile: !name.includes("("),
    ...(typeof given === "string" ? { text: given } : given),
  }));
  const database = new EvidenceDatabase(sqlite, { sources, services: {}, reference: Date.UTC(2026, 2, 1, 12) });
  onTestFinished(() => database.close());
  function query(sql) {
    database.prepare(sql);
    return database.query(sql);
  }
  return { query, rows: (sql) => query(sql).rows.map(({ cells }) => cells) };
}

/** One request each 4 s for two hours, from 10:00 on. */
export const REQUESTS = Array.from({ length: 1_800 }, (_, at) => ({
  time: new Date(Date.UTC(2026, 2, 1, 10) + at * 4_000),
  path: ["/api/cart", `/api/orders/${at}`, "/health"][at % 3],
  status: at % 7 === 0 && at % 3 < 2 ? 500 + (at % 2) * 3 : at % 11 === 0 ? 404 : 200,
}));

export const ACCESS_FORMS = {
  combined: ({ time, path, status }) =>
    `10.0.0.7 - - [01/Mar/2026:${time.toISOString().slice(11, 19)} +0000] "GET ${path}?n=500 HTTP/1.1" ${status} 512 "-" "curl/8.5"`,
  json: ({ time, path, status }) =>
    JSON.stringify({
      time,
      level: "info",
      msg: "done",
      req: { method: "GET", url: path },
      res: { statusCode: status },
    }),
  "nginx's JSON": ({ time, path, status }) =>
    JSON.stringify({ time, request: `GET ${path} HTTP/1.1`, status: String(status), bytes: "503" }),
  logfmt: ({ time, path, status }) =>
    `ts=${time.toISOString()} level=info msg="request done" method=GET path=${path} status=${status} took=503`,
};

export const FAILURES_SQL = `SELECT fields->>'endpoint' AS endpoint, count(*) AS n FROM logs
  WHERE fields->>'status' >= 500 AND time > (SELECT datetime(max(time), '-1 hour') FROM logs) GROUP BY 1 ORDER BY 1`;

const failed = REQUESTS.slice(900).filter(({ status }) => status >= 500);
export const FAILURES = [
  ["/api/cart", failed.filter(({ path }) => path === "/api/cart").length],
  ["/api/orders/:id", failed.filter(({ path }) => path.startsWith("/api/orders")).length],
];
