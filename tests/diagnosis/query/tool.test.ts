import { tool } from "@langchain/core/tools";
import { expect, it } from "vitest";
import { z } from "zod";
import { runQuery } from "../../../src/diagnosis/query/pool.js";
import { serve } from "../../service/support.js";
import { modelOf } from "../../support/scripted-model.js";
import { ALL_CLEAR, blaming, HEALTHY, INCIDENT, withModel } from "../support.js";
import { ACCESS_FORMS, FAILURES, FAILURES_SQL, REQUESTS } from "./support.js";

const asking = (...queries) => ({ calls: queries.map((sql) => ({ name: "query_evidence", args: { sql } })) });
const ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n)";

it("answers a count with one query, whose rows can be quoted", async () => {
  const rows = FAILURES.map((row) => row.join(" | "));
  const files = { "access.log": REQUESTS.map(ACCESS_FORMS.combined).join("\n") };
  const { diagnose, sent } = await withModel([asking(FAILURES_SQL), blaming("access", ...rows)], { files });
  const report = await diagnose({ question: "How many 5xx per endpoint in the last hour?" });
  expect(sent(1).at(-1)).toBe(["endpoint | n", ...rows, "[2 rows.]"].join("\n"));
  expect(report.suspects[0].evidence).toMatchObject([
    {
      text: rows[0],
      line: 2,
      verified: true,
      derived: true,
      source: expect.stringMatching(/^query_evidence\(sql=SEL/),
    },
    { text: rows[1], line: 3, verified: true },
  ]);
});

it("takes neither an echo nor a heading for evidence, and reads no result back", async () => {
  const claim = "2026-03-01T10:00:00Z ERROR the disk of web is full";
  const count = "SELECT count(*) FROM logs";
  const { diagnose, sent } = await withModel(
    [
      asking(count, `SELECT '${claim}' FROM logs`, `SELECT count(*) AS "${claim}" FROM logs`, count),
      blaming("web", claim),
    ],
    { files: HEALTHY },
  );
  const report = await diagnose();
  const [before, echo, , after] = sent(1).slice(-4);
  expect(echo).toMatch(/own words is no evidence/);
  expect(after).toBe(before);
  expect(report.suspects).toMatchObject([{ name: "web", evidence: [{ verified: false }] }]);
});

it("sees only masked evidence, and says how many rows it left out", async () => {
  const queries = asking("SELECT count(*) FROM logs WHERE message LIKE '%hunter2%'", "SELECT message FROM logs");
  const { diagnose, sent } = await withModel([queries, ALL_CLEAR]);
  await diagnose();
  const [secrets, all] = sent(1).slice(-2);
  expect(secrets).toMatch(/^count\(\*\)\n0\n/);
  expect(all).toMatch(/\[The first \d+ of [\d,]+ rows\./);
  expect(all.length).toBeLessThanOrEqual(8_000);
});

it("costs bad SQL and a memory bomb only their call, and makes no blind spot of them", async () => {
  const bomb = "SELECT length(randomblob(900000000))";
  const { diagnose, sent } = await withModel([asking("SELECT nope FROM logs", bomb, "SELECT 1 + 1"), ALL_CLEAR], {
    files: HEALTHY,
  });
  const report = await diagnose();
  expect(sent(1).slice(-3)).toEqual([
    expect.stringContaining("no such column: nope"),
    expect.stringContaining("ran out of memory"),
    expect.stringContaining("\n2\n"),
  ]);
  expect(report.status).toBe("clear");
});

it("stops endless SQL at its deadline, and answers the next query", async () => {
  const material = async () => ({ sources: [], services: {}, reference: 0 });
  const ask = (sql, timeoutMs) => runQuery({ sql, key: "none", material, timeoutMs, signal: undefined });
  await expect(ask(`${ENDLESS} SELECT max(x) FROM n`, 100)).rejects.toThrow("stopped after 0.1 s");
  expect((await ask("SELECT 7", 30_000)).rows[0].cells).toEqual([7]);
});

it("works in the service, also from a script and in a follow-up", async () => {
  const sql = "SELECT count(*) AS n FROM logs WHERE service = 'orders' AND level = 'error'";
  const code = `return tools.query_evidence({ sql: "${sql}" })`;
  const model = modelOf([[["query_evidence", { sql }]], ALL_CLEAR, [["run_script", { code }]], ALL_CLEAR]);
  const { ask, post, ended, entries, get } = await serve({ model });
  const id = await ask();
  await ended(id, 60_000);
  await post(`/api/threads/${id}/follow-up`, { text: "And now?" });
  await ended(id, 60_000);
  const results = (await entries(id)).filter(({ type, by }) => type === "tool_result" && !by);
  const texts = await Promise.all(results.map(({ evidence }) => get(`/api/threads/${id}/evidence/${evidence.id}`)));
  const count = INCIDENT["orders.log"].match(/ERROR/g).length;
  expect(texts).toEqual([`n\n${count}\n[1 row.]`, `[{"n":${count}}]`]);
});

it("leaves its name to a program's own tool", async () => {
  const own = tool(() => "the program's own", { name: "query_evidence", schema: z.object({ sql: z.string() }) });
  const { diagnose, sent, server } = await withModel([asking("SELECT 1"), ALL_CLEAR], {
    tools: [own],
    permissions: { mode: "normal" },
  });
  await diagnose();
  expect(sent(1).at(-1)).toBe("the program's own");
  expect(server.requests[0].tools.filter((one) => one.function.name === "query_evidence")).toHaveLength(1);
});
