import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newFolder, serve } from "../../service/support.js";
import { HOSTILE } from "./incident.js";

export const RUNBOOK = "https://wiki.example/runbooks/inventory";
const CHINESE = `ERROR 无法打开账本：连接数过多，${"请检查连接池的配置并稍后重试，".repeat(12)}终点`;

/** A service with no model, on logs in which inventory has failed for two minutes, and web with it. */
export async function serveShop() {
  const [folder, now] = [newFolder(), Date.now()];
  mkdirSync(join(folder, "logs"));
  function write(name, failure, endedAgo) {
    const line = (age) => (age <= 120 && age > endedAgo ? failure : "INFO served a request");
    const lines = Array.from({ length: 900 }, (_, at) => 300 - at).map(
      (age) => `${new Date(now - age * 1_000).toISOString()} ${line(age)}`,
    );
    writeFileSync(join(folder, "logs", `${name}.log`), lines.join("\n"));
  }
  function failUntil(endedAgo) {
    write("inventory", `${CHINESE} too many connections`, endedAgo);
    write("web", "ERROR inventory returned 500", endedAgo);
  }
  failUntil(-Infinity);
  const service = await serve({ folder, config: { sources: ["logs"], service: { recoveryWaitsMs: [20, 20] } } });

  /** A group by `alertname` alone. `instances` gives each one's status. */
  async function alert(alertname, subject, instances, startedAgo = 60) {
    const alerts = Object.entries(instances).map(([instance, status]) => ({
      status,
      labels: { alertname, service: subject, instance, team: "库存与履约平台", owner: HOSTILE },
      annotations: { summary: `${instance} answers with errors.`, runbook_url: RUNBOOK },
      startsAt: new Date(now - startedAgo * 1_000).toISOString(),
    }));
    const body = { version: "4", groupKey: alertname, groupLabels: { alertname }, alerts };
    const { threadId } = (await service.post("/webhooks/alertmanager", body)).body;
    await service.ended(threadId);
    return threadId;
  }
  return { ...service, alert, mend: () => failUntil(40), breakAgain: () => failUntil(-Infinity) };
}
