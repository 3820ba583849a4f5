import { describe, expect, it } from "vitest";
import { log } from "../analysis/shop.js";
import { calling } from "../support/tools.js";
import { ALL_CLEAR, diagnoserOn, FAILURE, HEALTHY, INCIDENT, withModel } from "./support.js";

async function briefingOn(files, request = {}) {
  const { diagnose, sent } = await withModel([ALL_CLEAR], { files });
  await diagnose(request);
  return sent(0).at(-1);
}

const workload = (name, targetPort) => `apiVersion: apps/v1
kind: Deployment
metadata: { name: ${name} }
spec:
  replicas: 1
  template:
    metadata: { labels: { app: ${name} } }
    spec:
      containers:
        - name: app
          image: shop/${name}:2
          ports: [{ containerPort: 8080 }]
          envFrom: [{ configMapRef: { name: ${name}-settings } }]
          resources: { limits: { cpu: 250m } }
          readinessProbe: { httpGet: { path: /${name}-ready, port: 8080 } }
---
apiVersion: v1
kind: Service
metadata: { name: ${name} }
spec:
  selector: { app: ${name} }
  ports: [{ port: 80, targetPort: ${targetPort} }]
---
apiVersion: v1
kind: ConfigMap
metadata: { name: ${name}-settings }
data: { POOL: "${name}-pool-of-5" }
`;

describe("the briefing", () => {
  it("tells the time and the chain, shows the suspect's log, and gives all that is healthy one line", async () => {
    const quiet = Object.fromEntries(["mail", "search", "stock"].map((name) => [`${name}.log`, log()]));
    const briefing = await briefingOn({ ...INCIDENT, ...quiet });
    expect(briefing).toContain(`It is now ${new Date().getUTCFullYear()}-`);
    expect(briefing).toContain("The newest log line is of");
    expect(briefing).toContain("chain orders → web");
    expect(briefing).toContain("Nothing stands out in: mail, search, stock.");
    expect(briefing.match(/^## .*/gm)).toEqual([
      expect.stringContaining("orders.log"),
      expect.stringContaining("web.log"),
    ]);
    expect(briefing).not.toContain("only a symptom");
  });

  it("has the suspect's own Service, probe, limits, config map and series, and not those of its peers", async () => {
    const rows = Array.from({ length: 30 }, (_, at) => `2025-03-01T09:${10 + at}:00Z,cart,${at < 29 ? 12 : 95}\n`);
    const files = {
      "shop.yaml": `${workload("cart", 9090)}---\n${workload("mail", 8080)}`,
      "metrics.csv": `time,service,cpu_percent\n${rows.join("")}`,
    };
    const briefing = await briefingOn(files);
    for (const text of [
      "80/TCP → 9090",
      "/cart-ready",
      "cpu=250m",
      "cart-pool-of-5",
      "about 12%",
      "but 95% in its last value",
    ])
      expect(briefing).toContain(text);
    expect(briefing).not.toMatch(/mail-ready|mail-pool/);
  });

  it("says so when the checks have only a symptom, and then shows the other logs", async () => {
    const odd = log((at) => (at === 140 ? "INFO the rate table lacks CHF" : undefined));
    const failing = log((at) => (at >= 150 ? "ERROR could not price the basket" : undefined));
    const others = Object.fromEntries(["a", "b", "c"].map((name) => [`${name}.log`, log()]));
    const briefing = await briefingOn({ "web.log": failing, "rates.log": odd, ...others });
    expect(briefing).toContain("The checks have only a symptom");
    expect(briefing).toContain("the rate table lacks CHF");
  });

  it("is shorter for a question that a query answers", async () => {
    const files = Object.fromEntries(
      [..."abcdefghijklmnopqrstuvwxyz"].map((name) => [`${name}.log`, log(undefined, 12)]),
    );
    const lengthFor = async (question) => (await briefingOn(files, { question })).length;
    expect(await lengthFor("How many 5xx per endpoint?")).toBeLessThan(3_750);
    expect(await lengthFor("Which service is the cause?")).toBeGreaterThan(3_750);
  });

  it("shows whole what the checks cannot read", async () => {
    const notes = JSON.stringify(
      { shards: Array.from({ length: 300 }, (_, id) => ({ id, owner: `n${id}` })) },
      null,
      1,
    );
    expect(await briefingOn({ ...HEALTHY, "shards.json": notes })).toContain(notes);
  });
});

it("gives each file the same evidence id in every run, whichever is read first", async () => {
  const files = { "a.log": log(undefined, 20_000), "b.log": INCIDENT["orders.log"], "c.log": log(undefined, 3) };
  const { diagnose } = await diagnoserOn(files);
  const reports = await Promise.all([diagnose(), diagnose(), diagnose()]);
  expect(reports.map(({ suspects }) => suspects[0].evidence[0].evidenceId)).toEqual(["e2", "e2", "e2"]);
});

describe("a search of a JSON log", () => {
  const line = (at) =>
    JSON.stringify({
      time: new Date(Date.UTC(2025, 2, 1, 9, 0, at)).toISOString(),
      level: "error",
      msg: at === 31 ? `charge declined: ${FAILURE}` : "charge declined by the issuer",
      request: `r${at}`,
      agent: "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari/537.36",
    });
  const files = { "pay.log": Array.from({ length: 50 }, (_, at) => line(at)).join("\n") };

  async function resultsOf(...calls) {
    const { diagnose, sent } = await withModel([...calls.map((call) => calling(call)), ALL_CLEAR], { files });
    await diagnose();
    return sent(-1).at(-1);
  }

  it.each([
    ["search_files", { text: "declined" }],
    ["read_evidence", { id: "e1", search: "declined" }],
  ])("counts the lines that are alike in %s, and keeps the odd one", async (name, args) => {
    const result = await resultsOf([name, args]);
    expect(result).toContain("×49");
    expect(result).toContain(FAILURE);
    expect(result.length).toBeLessThan(1_500);
  });

  it("begins with a digest of an output that only the first look has read", async () => {
    expect(await resultsOf(["read_evidence", { id: "e1" }])).toMatch(/^\[Log of 50 lines.*×49/s);
  });

  it("lists each match on request, with one line number", async () => {
    const rows = await resultsOf(["search_files", { text: "declined" }], ["read_evidence", { id: "e2", to: 2 }]);
    expect(rows).toBe(`pay.log:1: ${line(0)}\npay.log:2: ${line(1)}`);
    const all = await resultsOf(["read_evidence", { id: "e1", search: "declined", from: 1 }]);
    expect(all.split("\n")).toHaveLength(50);
  });
});
