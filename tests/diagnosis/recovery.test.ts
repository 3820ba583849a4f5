import { describe, expect, it } from "vitest";
import { judgeRecovery } from "../../src/diagnosis/recovery/judge.js";
import { cluster, log, START, table } from "../analysis/shop.js";

const at = (second) => START + second * 1000;
const ERROR = "ERROR cannot price the cart: TypeError: rate is undefined";

/** The diagnosis is at second 300, the fix at 400, and the new look at 600. */
function judge(first, again, more = {}) {
  const lookAt = (files, second) => ({
    sources: Object.entries(files).map(([name, text], index) => ({ evidenceId: `e${index}`, name, text })),
    inquiry: { since: at(100), until: at(second) },
  });
  const question = { suspect: "orders", affected: [], alerts: [], failed: [], ...more };
  return judgeRecovery(lookAt(first, 300), lookAt(again, 600), {
    ...{ fixedAt: at(400), now: at(600), quietMs: 30_000 },
    ...question,
  });
}

/** `say` gives the lines from the fix on. Until then, every other request since second 200 fails. */
const orders = (say = () => undefined, seconds = 600) => ({
  "orders.log": log(
    (second) => (second >= 400 ? say(second) : second >= 200 && second % 2 ? ERROR : undefined),
    seconds,
  ),
});
const BROKEN = orders(undefined, 300);

describe("errors in a log", () => {
  it("are over when the work goes on without them, from the line after the last", () => {
    const { outcome, recoveredAt, summary, evidence } = judge(BROKEN, orders());
    expect([outcome, recoveredAt]).toEqual(["recovered", at(400)]);
    expect(summary).toMatch(/^Recovered at 09:06 UTC: orders has logged 200 lines/);
    expect(evidence).toMatchObject([{ source: "orders.log", line: 600 }]);
  });

  it.each([
    ["as before", (second) => second % 2 && ERROR],
    ["at a tenth of their rate", (second) => second % 20 === 0 && ERROR],
    ["after a pause", (second) => second > 580 && ERROR],
    ["in other words", (second) => second > 405 && "ERROR cannot open the ledger: too many connections"],
  ])("go on %s", (_name, say) => {
    const { outcome, evidence } = judge(
      BROKEN,
      orders((second) => say(second) || undefined),
    );
    expect(outcome).toBe("still_failing");
    expect(evidence[0].text).toContain("ERROR");
    expect(evidence[0].line).toBeGreaterThan(560);
  });

  it.each([
    ["falls silent", orders(undefined, 400), {}],
    ["falls silent soon after the fix", orders(undefined, 430), {}],
    ["holds only health checks", orders(() => "INFO health check passed"), {}],
    ["is empty", { "orders.log": "" }, {}],
    ["is gone", {}, {}],
    ["cannot be read", {}, { failed: [{ source: "orders.log", reason: "It failed: EACCES" }] }],
  ])("are not known to be over when the log %s", (_name, again, more) => {
    expect(judge(BROKEN, again, more).outcome).toBe("cannot_tell");
  });

  it("are not known to be over when a log with no calm past ends in a few last words", () => {
    const dying = (seconds) => ({
      "orders.log": log((second) => (second < 400 ? ERROR : "INFO stopping"), seconds)
        .split("\n")
        .slice(200)
        .join("\n"),
    });
    expect(judge(dying(300), dying(410)).outcome).toBe("cannot_tell");
    expect(judge(dying(300), dying(600)).outcome).toBe("recovered");
  });

  it("are over when they are as rare as before the incident", () => {
    const noisy = (seconds) => ({
      "orders.log": log(
        (second) => (second % 25 === 0 || (second >= 200 && second < 400) ? ERROR : undefined),
        seconds,
      ),
    });
    expect(judge(noisy(300), noisy(600)).outcome).toBe("recovered");
  });

  it("go on while a caller still suffers", () => {
    const web = (seconds) => log((second) => (second >= 200 ? "ERROR orders returned 500" : undefined), seconds);
    const [first, again] = [
      { ...BROKEN, "web.log": web(300) },
      { ...orders(), "web.log": web(600) },
    ];
    expect(judge(first, again, { affected: ["web"] }).summary).toMatch(/^Still failing: web still logs/);
  });

  it("are not over while a source says that the incident's alert fires", () => {
    const alert = (alertname) => ({
      "prometheus_alerts()": JSON.stringify({
        alerts: [{ state: "firing", labels: { alertname, service: "orders" } }],
      }),
    });
    const alerts = [{ name: "OrdersFail", subject: "orders" }];
    expect(judge(BROKEN, { ...orders(), ...alert("OrdersFail") }, { alerts }).outcome).toBe("still_failing");
    expect(judge(BROKEN, { ...orders(), ...alert("BackupLate") }, { alerts }).outcome).toBe("recovered");
  });
});

it.each([
  [12, "recovered"],
  [900, "still_failing"],
])("follows the durations in a log to %i ms", (millis, outcome) => {
  const took = (second) => (second >= 400 ? millis : second >= 200 ? 900 : 12);
  const slow = (seconds) => ({ "orders.log": log((second) => `INFO served a request in ${took(second)}ms`, seconds) });
  expect(judge(slow(300), slow(600)).outcome).toBe(outcome);
});

describe("a series", () => {
  function sheet(seconds, { errors = 0.001, requests = 50 } = {}) {
    const rows = Array.from({ length: seconds / 10 }, (_, step) => {
      const values = step >= 40 ? [errors, requests] : [step >= 20 ? 0.4 : 0.001, 50];
      return [new Date(at(step * 10)).toISOString(), ...values.map((value) => value * (1 + (step % 3) / 50))].join();
    });
    return { "metrics.csv": ["time,orders_error_rate,orders_requests", ...rows].join("\n") };
  }

  it.each([
    ["is back", sheet(600), "recovered"],
    ["stays up", sheet(600, { errors: 0.3 }), "still_failing"],
    ["is back because no request comes", sheet(600, { errors: 0, requests: 0 }), "not recovered"],
    ["ends", sheet(450), "cannot_tell"],
  ])("%s", (_name, again, expected) => {
    const { outcome, recoveredAt } = judge(sheet(300), again);
    expect(recoveredAt).toBe(expected === "recovered" ? at(400) : undefined);
    if (expected !== "not recovered") expect(outcome).toBe(expected);
  });
});

it.each([
  [20, "recovered"],
  [800, "still_failing"],
])("follows spans to %i ms", (millis, outcome) => {
  const traces = (seconds) => {
    const spans = Array.from({ length: seconds }, (_, second) => ({
      ...{ traceId: second.toString(16).padStart(16, "a"), id: second.toString(16).padStart(16, "b") },
      ...{ name: "GET /cart", kind: "SERVER", localEndpoint: { serviceName: "orders" }, timestamp: at(second) * 1000 },
      duration: ((second >= 400 ? millis : second >= 200 ? 800 : 20) + (second % 5)) * 1000,
    }));
    return { "traces.json": JSON.stringify(spans) };
  };
  expect(judge(traces(300), traces(600)).outcome).toBe(outcome);
});

it.each([
  [true, "recovered"],
  [false, "still_failing"],
])("follows an operation that ends early with no error, until its step is back: %s", (isBack, outcome) => {
  const traces = (seconds) => {
    const spans = Array.from({ length: seconds }, (_, second) => {
      const [traceId, id, child] = ["a", "b", "c"].map((digit) => second.toString(16).padStart(16, digit));
      const common = { traceId, localEndpoint: { serviceName: "orders" }, timestamp: at(second) * 1000 };
      const hasStep = second < 200 || (isBack && second >= 400);
      return [
        { ...common, id, name: "POST /order", kind: "SERVER", duration: 20_000 },
        ...(hasStep ? [{ ...common, id: child, parentId: id, name: "save the order", duration: 5_000 }] : []),
      ];
    });
    return { "traces.json": JSON.stringify(spans.flat()) };
  };
  expect(judge(traces(300), traces(600)).outcome).toBe(outcome);
});

describe("present state", () => {
  const containers = (...rows) => ({ "container_list()": table([["NAMES", "IMAGE", "STATUS"], ...rows]) });
  const CRASHED = containers(["orders", "shop", "Exited (1) 2 minutes ago"]);

  it.each([
    [["orders", "shop", "Up 3 minutes"], "recovered"],
    [["orders", "shop", "Restarting (1) 2 seconds ago"], "still_failing"],
    [["orders", "shop", "Exited (0) 2 minutes ago"], "still_failing"],
    [["orders", "shop", "Up 4 seconds"], "cannot_tell"],
    [["orders-db", "shop", "Up 3 minutes"], "cannot_tell"],
  ])("of %j is %s", (row, outcome) => {
    expect(judge(CRASHED, containers(row)).outcome).toBe(outcome);
  });

  it("of a cluster says nothing in a capture that nobody has renewed", () => {
    const crashing = cluster({ orders: { ready: "0/1", status: "CrashLoopBackOff", restarts: "6 (20s ago)" } });
    expect(judge(crashing, cluster())).toMatchObject({ outcome: "recovered", recoveredAt: at(600) });
    expect(judge(crashing, crashing).summary).toMatch(/^Cannot tell.*has not changed since the diagnosis/);
  });
});
