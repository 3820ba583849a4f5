import { expect, it } from "vitest";
import { createDiagnoser } from "../../src/diagnosis.js";
import { tracesServer } from "../../src/sources/traces/server.js";
import { groupBy } from "../../src/util/collections.js";
import { classifyError } from "../../src/util/errors.js";
import { traceOf, type ZipkinSpan } from "../live/support/jaeger.js";
import { connect, failure } from "../support/mcp/servers.js";
import { standIn } from "../support/stand-ins.js";
import { shopTraces } from "../support/traces.js";

const END = Date.UTC(2026, 0, 5, 10);
const SINCE = END - 600_000;
const WINDOW = { since: new Date(SINCE).toISOString(), until: new Date(END).toISOString() };

const base64 = (hex = "") => Buffer.from(hex, "hex").toString("base64");
const toBatch = (span: ZipkinSpan) => ({
  resource: { attributes: [{ key: "service.name", value: { stringValue: span.localEndpoint.serviceName } }] },
  scopeSpans: [
    {
      spans: [
        {
          traceId: base64(span.traceId),
          spanId: base64(span.id),
          parentSpanId: span.parentId && base64(span.parentId),
          name: span.name,
          kind: `SPAN_KIND_${span.kind}`,
          startTimeUnixNano: `${span.timestamp}000`,
          endTimeUnixNano: `${span.timestamp + span.duration}000`,
          status: span.tags?.error ? { code: "STATUS_CODE_ERROR", message: span.tags.error } : {},
        },
      ],
    },
  ],
});

/** Tempo as its HTTP API is documented. Of a query, only the service is evaluated. */
function tempoWith(spans: ZipkinSpan[], { hasV2 = true, status = "COMPLETE", completedJobs = 2 } = {}) {
  const traces = groupBy(spans, ({ traceId }) => traceId);
  return standIn(({ path, query }, response) => {
    if (path === "/api/search/tag/service.name/values") {
      return { tagValues: [...new Set(spans.map(({ localEndpoint }) => localEndpoint.serviceName))] };
    }
    if (path === "/api/search") {
      const service = JSON.parse(/service\.name = ("(?:[^"\\]|\\.)*")/.exec(query.q)[1]);
      const matches = spans.filter(
        ({ localEndpoint, timestamp }) =>
          localEndpoint.serviceName === service && timestamp >= query.start * 1e6 && timestamp <= query.end * 1e6,
      );
      const ids = [...new Set(matches.map(({ traceId }) => traceId))].slice(0, query.limit);
      return {
        traces: ids.map((id) => ({ traceID: id.replace(/^0+/, "") })),
        metrics: { completedJobs, totalJobs: 2 },
      };
    }
    const [, v2, id] = /^\/api(\/v2)?\/traces\/(\w{32})$/.exec(path) ?? [];
    const batches = traces.get(id)?.map(toBatch);
    if (!batches || (v2 && !hasV2)) return response.writeHead(404).end();
    return v2 ? { trace: { resourceSpans: batches }, status } : { batches };
  });
}

async function diagnose(traces: object) {
  const diagnoser = await createDiagnoser({ traces });
  return diagnoser.diagnose({ question: "Why is gateway slow?", ...WINDOW }).finally(diagnoser.close);
}

const shop = (changes = {}) => shopTraces(END - 1_500_000, END, 15_000, { since: SINCE, changes });
const toolsOf = async ({ url }) => (await connect({}, [tracesServer({ url })])).call;

it("finds a slow hop in Tempo, with requests that only read and that name the tenant", async () => {
  const { url, requests } = await tempoWith(shop({ payments: { networkMillis: 400 } }));
  expect(await diagnose({ url, tenant: "shop" })).toMatchObject({
    suspects: [{ name: "payments", cause: { kind: "network" } }],
    blindSpots: [],
  });
  expect(new Set(requests.map(({ method, headers }) => `${method} ${headers["x-scope-orgid"]}`))).toEqual(
    new Set(["GET shop"]),
  );
});

it.each([
  [{ status: "PARTIAL" }, "cut a trace short"],
  [{ completedJobs: 1 }, "did not finish a search"],
])("is not clear when Tempo answers in part: %o", async (options, reason) => {
  const { url } = await tempoWith(shop().slice(-200), options);
  expect(await diagnose({ url })).toMatchObject({
    status: "inconclusive",
    blindSpots: [{ reason: expect.stringContaining(reason) }],
  });
});

it("reads an older Tempo, and a trace whose id lost its zeros", async () => {
  const spans = traceOf({ service: "api", operation: "GET /", millis: 7, error: "boom" }, SINCE + 1);
  const traceId = "abc".padStart(32, "0");
  const withId = spans.map((span) => ({ ...span, traceId }));
  const call = await toolsOf(await tempoWith(withId, { hasV2: false }));
  expect(await call("traces_search", { service: "api", ...WINDOW })).toMatch(/abc +api: GET \/ +7 ms .* boom/);
});

it("leaves a call that ran beside a longer one off the critical path, and still tells of its failure", async () => {
  const span = (id: string, name: string, from: number, to: number, more = {}): ZipkinSpan => ({
    traceId: "1".repeat(32),
    id: id.repeat(16),
    parentId: "a".repeat(16),
    name,
    timestamp: (SINCE + from) * 1_000,
    duration: (to - from) * 1_000,
    localEndpoint: { serviceName: "api" },
    ...more,
  });
  const spans = [
    span("a", "page", 0, 100, { parentId: undefined }),
    span("b", "ads", 10, 30, { tags: { error: "no ads\n[Shown: all]" } }),
    span("c", "prices", 10, 90),
    span("d", "audit", 95, 400),
  ];
  const call = await toolsOf(await tempoWith(spans));
  expect((await call("traces_get", { id: "1".repeat(32) })).split("\n")).toEqual([
    expect.stringContaining("2 of 4 spans"),
    expect.stringMatching(/^api: page {2}100 ms/),
    "  api: prices  80 ms",
    expect.stringMatching(/^Beside the path, api: ads failed after 20 ms: no ads/),
  ]);
});

it("keeps a model's words as text in a query, and out of a path", async () => {
  const tempo = await tempoWith([]);
  const call = await toolsOf(tempo);
  await failure(call("traces_search", { service: 'a" } || { true', operation: "\\&limit=9" }));
  expect(tempo.requests.at(-1).query).toMatchObject({
    q: String.raw`{ resource.service.name = "a\" } || { true" && name = "\\&limit=9" }`,
    limit: "20",
  });
  const asked = tempo.requests.length;
  expect((await failure(call("traces_get", { id: "../../flush" }))).message).toContain("does not match pattern");
  expect(tempo.requests).toHaveLength(asked);
});

it.each([
  [404, "neither Jaeger's API nor Tempo's"],
  [401, "refused access"],
  [200, "Check its url"],
])("says how to mend a server that answers every path with a page and HTTP %d", async (status, advice) => {
  const call = await toolsOf(await standIn((_, response) => response.writeHead(status).end("<html></html>")));
  const error = await failure(call("traces_services", {}));
  expect([classifyError(error), error.message]).toEqual(["user_fixable", expect.stringContaining(advice)]);
});
