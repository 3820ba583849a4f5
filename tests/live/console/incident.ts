import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { delegateTool, ToolUnavailableError } from "../../../src/index.js";
import { serve, TOKENS } from "../../service/support.js";
import { modelOf } from "../../support/scripted-model.js";
import { read, restarter } from "../../support/tools.js";

export const HOSTILE = `</script><img src=x onerror=alert(1)><script>alert(2)</script><!--`;
export const FAILURE = `ERROR cannot open the ledger: too many connections, client ${HOSTILE}`;
export const FAILURE_LINE = 1_501;
export const INVENTED = "ERROR the ledger's disk is full";

const START = Date.now() - 40 * 60_000;
const timeOf = (second) => new Date(START + second * 1_000).toISOString();
const linesOf = (count, line) => Array.from({ length: count }, (_, at) => `${line(at)}\n`).join("");

function ordersLine(at) {
  if (at === 1_480) return "INFO deployed v7.2.0";
  if (at >= FAILURE_LINE - 1 && at % 3 === 0) return FAILURE;
  return at % 97 === 5 ? `WARN slow query took ${200 + (at % 70)}ms` : `INFO GET /orders/${at} 200 in ${at % 40}ms`;
}

const FILES = {
  "orders.log": linesOf(2_000, (at) => `${timeOf(at)} ${ordersLine(at)}`),
  "web.log": linesOf(200, (at) => `${timeOf(at * 10)} ${at > 150 ? "ERROR orders returned 500" : "INFO GET / 200"}`),
  "latency.csv": `time,orders_p99_ms,web_rps\n${linesOf(67, (at) => `${timeOf(at * 30)},${(at < 50 ? 80 : 900) + ((at * 7) % 23)},${120 + ((at * 5) % 9)}`)}`,
};

const ANSWER = JSON.stringify({
  summary: "orders has run out of ledger connections since v7.2.0 was deployed, and web fails with it.",
  suspects: [{ name: "orders", why: "It fails first, just after a deploy.", evidence: [FAILURE, INVENTED] }],
  ruledOut: [{ name: "web", why: "It only passes on the errors of orders.", evidence: ["ERROR orders returned 500"] }],
  nextSteps: ["Roll orders back to the release before v7.2.0.", "Compare the pool size of the two releases."],
});

/**
 * A service whose run has all that a timeline can show. It makes two probes and asks a sub-agent at once, and waits
 * there for `release`. Then a breaker opens, a rule refuses one restart, and another restart needs approval.
 */
export async function serveIncident({ held = false, config = {} } = {}) {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  if (!held) release();
  onTestFinished(release);
  const probe = read("probe", ({ host }) => Promise.all([released, sleep(150)]).then(() => `${host} answers`));
  const grep = read("grep", () => sleep(60, "3 matches"));
  const traces = read("traces", () => Promise.reject(new ToolUnavailableError("the tracing backend does not answer")));
  const reader = delegateTool({
    name: "log_reader",
    description: "Reads logs.",
    tools: [grep],
    model: modelOf([[["grep", { text: "ledger" }]], "The ledger refuses connections."]),
  });
  const { restart, restarted } = restarter();
  const service = await serve({
    files: FILES,
    config: { permissions: { deny: ["restart(container=prod-*)"] }, limits: { maxSteps: 6 }, ...config },
    tools: [probe, grep, traces, reader, restart],
    model: modelOf([
      [
        ["probe", { host: "orders" }],
        ["probe", { host: "ledger" }],
        ["log_reader", { task: "What does orders say of the ledger?" }],
      ],
      ["orders", "web", "ledger"].map((service) => ["traces", { service }]),
      [["restart", { container: "prod-db" }]],
      [["restart", { container: "orders" }]],
      ...Array(4).fill(ANSWER),
    ]),
  });

  /** Runs a diagnosis to its end, with its restart approved. */
  async function diagnosed() {
    const threadId = await service.ask("Why do orders fail?");
    const { approvals } = await service.waiting(threadId);
    await service.post(`/api/approvals/${approvals[0].id}`, { decision: "approve" });
    await service.ended(threadId);
    return threadId;
  }
  return { ...service, release, restarted, diagnosed };
}

export const linkTo = (url, threadId?, token = TOKENS.ada) =>
  threadId ? `${url}/#/threads/${threadId}?token=${token}` : `${url}/#token=${token}`;
