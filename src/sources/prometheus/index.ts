import { parsePrometheus } from "../../evidence/series/prometheus.js";
import { countOf } from "../../evidence/text.js";
import { type CheckResult, call, defineSource, type Probe } from "../source.js";
import { prometheusSchema } from "./config.js";
import { planFirstLook } from "./first-look.js";

export const prometheus = defineSource({
  schema: prometheusSchema,
  server: async (config, env) => (await import("./server.js")).prometheusServer(config, env),
  liveTools: ["prometheus_*", "alertmanager_*"],
  lookupTools: ["prometheus_labels", "prometheus_metrics"],

  firstLook: ({ alertmanager }, incident) => planFirstLook(alertmanager !== undefined, incident),

  probes({ alertmanager }) {
    // A query, because stores such as Mimir have no list of targets.
    const query: Probe = { ...call("prometheus_query", { query: "count(up)" }), judge: judgeTargetCount };
    const silences: Probe = { ...call("alertmanager_silences"), judge: () => ["ok", "Alertmanager answers."] };
    return alertmanager ? [query, silences] : [query];
  },
});

function judgeTargetCount(output: string): CheckResult {
  const targets = parsePrometheus(output)?.series[0]?.points[0]?.value;
  return targets
    ? ["ok", `Prometheus answers, and has data of ${countOf(targets, "target")}.`]
    : ["warn", "Prometheus answers, but has no data of any target. Check its scrape_configs, or the tenant."];
}
