import { symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { listEntities } from "../../src/cli/inspect/entities.js";
import { createDiagnoser } from "../../src/diagnosis.js";
import { loadSettings } from "../../src/settings/load.js";
import { log, START } from "../analysis/shop.js";
import { scratchFolder } from "../support/cli.js";
import { read } from "../support/tools.js";
import { diagnoserOn, FAILURE, HEALTHY, INCIDENT, withModel } from "./support.js";

const reportOn = async (files, request = {}, options = {}) => (await diagnoserOn(files, options)).diagnose(request);
const failing = (message) => log((at) => (at >= 150 ? message : undefined));
const alert = (more = {}) => ({ name: "OrdersFail", status: "firing", labels: {}, annotations: {}, ...more });

describe("clear", () => {
  const window = { since: new Date(START), until: new Date(START + 200_000) };
  const shifted = (hours) => log().replaceAll("T09:", `T${String(9 + hours).padStart(2, "0")}:`);

  it.each([
    ["clear", "a log that is empty", { "idle.log": "" }, window],
    ["clear", "a log that was quiet in the window", { "idle.log": shifted(-2) }, window],
    ["inconclusive", "a log that begins after the window", { "rotated.log": shifted(2) }, window],
    ["inconclusive", "JSON of an unknown kind", { "dump.json": '{\n "a": 1\n}' }, window],
    [
      "inconclusive",
      "a table of an unknown kind",
      { "units.txt": "UNIT  LOAD    ACTIVE\napi   loaded  failed\n" },
      window,
    ],
    ["inconclusive", "an alert that nothing explains", {}, { alerts: [alert()] }],
    ["clear", "an alert that has resolved", {}, { alerts: [alert({ status: "resolved" })] }],
  ])("is %s beside %s", async (status, _, files, request) => {
    expect((await reportOn({ ...HEALTHY, ...files }, request)).status).toBe(status);
  });

  it.each(["$", "ops@box:~$", "[root@box ~]#", "PS C:\\Users\\ops>"])(
    "is not said of a failing pod in a paste under %s",
    async (prompt) => {
      const paste = `${prompt} kubectl get pods
NAME       READY   STATUS             RESTARTS   AGE
payments   0/1     CrashLoopBackOff   28         2h
${prompt} kubectl get svc
NAME   TYPE        CLUSTER-IP   EXTERNAL-IP   PORT(S)   AGE
web    ClusterIP   10.96.3.4    <none>        80/TCP    30d
${prompt}
`;
      expect((await reportOn({ "paste.txt": paste })).suspects).toMatchObject([{ name: "payments" }]);
    },
  );

  it("is not said of a folder in which a file was skipped", async () => {
    const folder = scratchFolder(HEALTHY);
    symlinkSync(join(scratchFolder(INCIDENT), "orders.log"), join(folder, "orders.log"));
    const report = await reportOn({}, {}, { sources: [folder] });
    expect(report).toMatchObject({ status: "inconclusive", summary: expect.stringContaining("no all-clear") });
  });

  it("is never said when one source is of no known kind", async () => {
    const prose = fc.array(fc.lorem({ maxCount: 12, mode: "sentences" }), { minLength: 1, maxLength: 8 });
    const json = fc.dictionary(fc.lorem({ maxCount: 1 }), fc.array(fc.nat()), { minKeys: 1 });
    const unknown = fc.oneof(
      prose.map((lines) => lines.join("\n")),
      fc.tuple(json, fc.constantFrom(0, 2)).map(([value, indent]) => JSON.stringify(value, null, indent)),
      fc.base64String({ minLength: 40, maxLength: 400 }),
      prose.map((lines) => `<html><body>${lines.map((line) => `<p>${line}</p>`).join("\n")}</body></html>`),
    );
    const names = fc.constantFrom("notes.txt", "app.log", "out");
    const isNeverClear = fc.asyncProperty(unknown, names, async (text, name) => {
      expect((await reportOn({ ...HEALTHY, [name]: text })).status).not.toBe("clear");
    });
    await fc.assert(isNeverClear, { seed: 14, numRuns: 30 });
  });
});

it("opens with what is wrong, the change before it and whom it hurts", async () => {
  const orders = log((at) => (at === 148 ? "INFO deployed v2.4.1" : at >= 150 ? FAILURE : undefined));
  const report = await reportOn({ ...INCIDENT, "orders.log": orders });
  expect(report.summary.split("\n")[0]).toMatch(
    /^orders .*too many connections.* 2 seconds after .*v2\.4\.1; web suffers from it\.$/,
  );
  expect(report).toMatchObject({
    onset: "2026-03-20T09:02:30.000Z",
    suspects: [{ cause: { kind: "connections" }, chain: ["orders", "web"], confidence: "high" }],
    changes: [{ at: "2026-03-20T09:02:28.000Z", entity: "orders", evidence: [{ line: 149, verified: true }] }],
  });
  expect(report.nextSteps[0]).toMatch(/roll it back.*v2\.4\.1/);
});

it("does not say that nothing changed when no source could show a change", async () => {
  expect((await reportOn(INCIDENT)).summary).toContain("Changes could not be seen");
});

describe("services in the config", () => {
  const files = {
    "gunicorn.log": failing("ERROR connect ECONNREFUSED pay.example.com:443"),
    "web.log": failing("ERROR api returned 500"),
    "mailer.log": failing("ERROR No space left on device"),
  };
  const services = {
    web: { calls: ["api"] },
    api: { aliases: ["gunicorn"], calls: ["paygate"] },
    paygate: { address: "pay.example.com:443", external: true },
    mailer: { calls: ["smtp"] },
  };

  it("name the entities, and set a fault apart that has no path to the symptom", async () => {
    const report = await reportOn(files, { question: "Why does web fail?" }, { services });
    expect(report.suspects).toMatchObject([{ name: "paygate", chain: ["paygate", "api", "web"] }]);
    expect(report.alsoWrong).toMatchObject([{ name: "mailer", cause: { kind: "disk" } }]);
    expect(report.nextSteps.join()).toContain("status page");
  });

  it("are shown by doctor with the names that it took for the same", async () => {
    const config = JSON.stringify({ sources: "logs", services });
    const cwd = scratchFolder({ "oncall.yaml": config, "logs/gunicorn.log": log() });
    expect(await listEntities(loadSettings({ cwd, env: {} }))).toEqual([
      ["ok", expect.stringContaining("api (also gunicorn)")],
    ]);
  });

  it("may not give one name to two services", async () => {
    const twice = { api: { aliases: ["Web"] }, web: {} };
    await expect(createDiagnoser({ services: twice })).rejects.toThrow('services.api: "Web" names web already');
  });
});

it("shows a team's runbook with no model: what its checks gave, and its steps", async () => {
  const runbook = `---\nname: OrdersFail\nchecks:\n  - { tool: pool_size }\n---\n1. Page the ledger team,\n   day or night.\n\n\`\`\`\n2. no step\n\`\`\`\n2. Raise the pool.\n`;
  const options = {
    runbooks: [scratchFolder({ "orders.md": runbook })],
    tools: [read("pool_size", () => "20 of 20 in use")],
  };
  const report = await reportOn(INCIDENT, { alerts: [alert()] }, options);
  expect(report.summary).toContain("Runbook OrdersFail: pool_size() gave 20 of 20 in use");
  expect(report.nextSteps.slice(-2)).toEqual(["Page the ledger team, day or night.", "Raise the pool."]);
});

it("takes a model's cause and confidence, but no kind of cause that it made up", async () => {
  const claim = (name, kind) => ({
    name,
    why: "x",
    cause: { kind, detail: "the ledger is locked" },
    confidence: "high",
    evidence: [FAILURE],
  });
  const { diagnose } = await withModel([
    JSON.stringify({ summary: "So.", suspects: [claim("orders", "lock"), claim("web", "gremlins")] }),
  ]);
  expect((await diagnose()).suspects.map(({ cause, confidence }) => [cause?.kind, confidence])).toEqual([
    ["lock", "high"],
    [undefined, "high"],
  ]);
});
