import { expect, it, onTestFinished } from "vitest";
import { blaming } from "../../diagnosis/support.js";
import { until } from "../../service/support.js";
import { scratchFolder } from "../../support/cli.js";
import { startFeishu } from "../../support/feishu.js";
import { startOpenAiServer } from "../../support/openai-server.js";
import { startSlack } from "../../support/slack.js";
import { startAlertmanager, startPrometheus } from "../support/monitoring.js";
import { startPodman } from "../support/podman.js";
import { answersHttp, freePort, LOOPBACK, waitUntil } from "../support/programs.js";
import { startServe } from "./support.js";

const FATAL = "FATAL cannot allocate memory for the cart cache";
const PATIENCE_MS = 45_000;

async function started(starting, end = "stop") {
  const program = await starting;
  onTestFinished(() => program[end]());
  return program;
}

it("takes a crash from Prometheus to chat, restarts on a click in either chat, and tells of the resolution", async () => {
  const [appPort, prometheusPort, alertmanagerPort] = [await freePort(), await freePort(), await freePort()];
  const podman = await started(startPodman());
  const app = `trap 'echo "$(date -u +%FT%TZ) ${FATAL}"; exit 1' USR1; echo "carts 3" >/tmp/metrics; echo started
    httpd -f -p ${LOOPBACK}:${appPort} -h /tmp & wait`;
  await podman.cli(
    ...["run", "--detach", "--name", "checkout", "--network", "host", "--log-driver", "k8s-file"],
    ...["--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024", "localhost/busybox:test", "/bin/sh", "-c", app],
  );
  const isUp = answersHttp(`http://${LOOPBACK}:${appPort}/metrics`);
  await waitUntil("checkout", isUp);

  const slack = await started(startSlack(), "close");
  const feishu = await started(startFeishu(), "close");
  const model = await startOpenAiServer(({ messages }) =>
    messages.at(-1).role === "tool"
      ? blaming("checkout", FATAL)
      : { calls: [{ name: "container_restart", args: { container: "checkout" } }] },
  );
  const config = {
    prometheus: { url: `http://${LOOPBACK}:${prometheusPort}` },
    containers: { socket: podman.socket },
    webhooks: { alertmanager: { bearerToken: { env: "HOOK" } } },
    service: { recoveryWaitsMs: [] },
    chat: { slack: slack.settings(), feishu: feishu.settings() },
  };
  const service = await startServe(model, config, { ...slack.env, ...feishu.env, HOOK: "from-alertmanager" });
  await waitUntil("both chats to connect", () => slack.connections() + feishu.connections() === 2);

  const folder = scratchFolder();
  const hook = {
    url: `${service.url}/webhooks/alertmanager`,
    http_config: { authorization: { credentials: "from-alertmanager" } },
  };
  await started(
    startAlertmanager(folder, alertmanagerPort, {
      route: {
        receiver: "oncall",
        group_by: ["alertname"],
        group_wait: "0s",
        group_interval: "1s",
        repeat_interval: "1s",
      },
      receivers: [{ name: "oncall", webhook_configs: [hook] }],
    }),
  );
  const rules = [{ alert: "CheckoutDown", expr: 'up{job="checkout"} == 0' }];
  await started(
    startPrometheus(folder, { port: prometheusPort, alertmanagerPort, targets: { checkout: appPort }, rules }),
  );

  for (const [round, chat] of [slack, feishu].entries()) {
    await podman.cli("kill", "--signal", "USR1", "checkout");
    const request = await until(() => {
      expect(chat.messages[round * 3 + 1]?.buttons).toHaveLength(2);
      return structuredClone(chat.messages[round * 3 + 1]);
    }, PATIENCE_MS);
    expect(request.text).toMatch(/container_restart.*checkout/s);
    expect(chat.messages[round * 3].text).toMatch(/First look: CheckoutDown.*1\. checkout/s);
    await waitUntil("a repeat of the alert", async () => /outcome="repeated"/.test(await service.get("/metrics")));
    await expect(isUp()).rejects.toThrow();

    await chat.click(request, "Approve");
    await waitUntil("checkout to be back", isUp);
    for (const { messages } of [slack, feishu]) {
      await until(
        () =>
          expect(messages.slice(round * 3)).toMatchObject([
            { text: expect.stringMatching(/Findings: CheckoutDown.*checkout is at fault.*✓.*cart cache/s) },
            { text: expect.stringContaining("Approved"), buttons: [] },
            { text: expect.stringContaining("Resolved: CheckoutDown"), thread: messages[0].id },
          ]),
        PATIENCE_MS,
      );
    }
  }

  const { threads } = await service.get("/api/threads");
  expect(threads).toMatchObject([{ state: "ended", alert: "resolved", suspect: "checkout" }]);
  const entries = await service.entries(threads[0].id);
  expect(entries.filter(({ type }) => type === "tool_started")).toHaveLength(2);
  expect([model.requests.length, model.refusals]).toEqual([4, []]);
});
