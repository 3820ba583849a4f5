import { z } from "zod";
import { formatTime } from "../../evidence/clock.js";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { defineServer, readTool } from "../../tools/mcp/server.js";
import { type Backend, openBackend } from "../shared/backend.js";
import {
  fitRange,
  formatMetrics,
  formatNames,
  Labels,
  labelsInput,
  MAX_SERIES,
  MetricReply,
  NamesReply,
  queryInput,
} from "../shared/metrics.js";
import { describeWindow, parseWindow, sinceInput, timeInput } from "../shared/times.js";
import { listAlerts, listRoutedAlerts, listSilences } from "./alerts.js";
import { MAX_ABOUT_CHARS, type prometheusSchema } from "./config.js";
import { findMetrics } from "./discovery.js";
import { findMoved } from "./moved/index.js";
import { readRule } from "./rule.js";
import { listTargets } from "./targets.js";

/** Mimir and Cortex read the first, and Thanos the second. */
const TENANT_HEADERS = ["X-Scope-OrgID", "THANOS-TENANT"];

const search = z.string().max(200).optional();

/** Reads metrics, targets and alerts from Prometheus, and alerts and silences from Alertmanager. */
export function prometheusServer(config: z.output<typeof prometheusSchema>, env = process.env): BuiltInServer {
  const prometheus = openBackend("Prometheus", config, env, { tenantHeaders: TENANT_HEADERS });
  // Prometheus gives up just before we do, which tells a heavy query from a server that hangs.
  const bounds = { timeout: (prometheus.timeoutMs * 0.9) / 1000, limit: MAX_SERIES + 1 };

  return defineServer("prometheus", {
    prometheus_query: readTool({
      description: "Runs PromQL. With `since` it gives values over time, and without it the latest.",
      input: {
        query: queryInput,
        since: sinceInput,
        until: timeInput.describe("Default: now."),
        step: timeInput.describe("Such as 30s. Leave out for one that fits."),
      },
      async run({ query, since, until, step }, { signal }) {
        const window = parseWindow({ since, until });
        if (!since && !step) {
          const instant = { query, time: until && window.end / 1000, ...bounds };
          const reply = await prometheus.get("api/v1/query", instant, MetricReply, signal);
          return formatMetrics(reply, { query, when: `at ${formatTime(window.end)}` });
        }
        const { range, warnings } = fitRange(window, step);
        const reply = await prometheus.get("api/v1/query_range", { query, ...range, ...bounds }, MetricReply, signal);
        return formatMetrics(reply, { query, when: describeWindow(window), step: range.step, warnings });
      },
    }),

    prometheus_moved: readTool({
      description:
        "Finds the series that left their usual level, among all metrics of some services and their neighbours.",
      input: {
        since: timeInput.describe("When it began, as 15m or an ISO time. Default: some time in the last hour."),
        until: timeInput.describe("Default: now."),
        about: z.string().max(MAX_ABOUT_CHARS).default("").describe("Services, jobs or namespaces to look at first."),
      },
      run({ about, ...times }, { signal }) {
        const { start, end } = parseWindow(times);
        return findMoved(prometheus, { about, since: times.since ? start : undefined, until: end }, signal);
      },
    }),

    prometheus_rule: readTool({
      description: "Gives what an alert's rule measured over time, without its threshold.",
      input: {
        alert: z.string().min(1).max(1_000).describe("Its name."),
        labels: Labels.default({}).describe("Of the alert, to pick its series."),
        expression: queryInput.optional().describe("Default: that of the rule in Prometheus."),
        since: labelsInput.since,
        until: timeInput,
      },
      run: ({ since, until, ...asked }, { signal }) =>
        readRule(prometheus, asked, parseWindow({ since, until }), signal),
    }),

    prometheus_metrics: readTool({
      description: "Finds metric names, with their type and meaning.",
      input: { search: search.describe("Words that the name must hold."), selector: labelsInput.selector },
      run: (args, { signal }) => findMetrics(prometheus, args, signal),
    }),

    prometheus_labels: readTool({
      description: "Lists label names, or the values of `label`. `selector` may be a metric's name.",
      input: labelsInput,
      async run({ label, selector, ...times }, { signal }) {
        const window = parseWindow(times);
        const parameters = { "match[]": selector, start: window.start / 1000, end: window.end / 1000 };
        const path = label ? `api/v1/label/${label}/values` : "api/v1/labels";
        return formatNames(await prometheus.get(path, parameters, NamesReply, signal), window, label);
      },
    }),

    prometheus_targets: readTool({
      description: "Lists scrape targets, those that are down first, with the reason.",
      input: { search: search.describe("Text in a label's value, such as a job.") },
      run: ({ search }, { signal }) => listTargets(prometheus, search, signal),
    }),

    prometheus_alerts: readTool({
      description: "Lists the alerts that are firing or pending in Prometheus.",
      input: {},
      run: (_, { signal }) => listAlerts(prometheus, signal),
    }),

    ...(config.alertmanager && alertmanagerTools(openBackend("Alertmanager", config.alertmanager, env))),
  });
}

const alertmanagerTools = (alertmanager: Backend) => ({
  alertmanager_alerts: readTool({
    description: "Lists the alerts in Alertmanager, silenced and inhibited ones too.",
    input: { filter: z.string().max(1_000).optional().describe('One matcher, such as service="api".') },
    run: ({ filter }, { signal }) => listRoutedAlerts(alertmanager, filter, signal),
  }),

  alertmanager_silences: readTool({
    description: "Lists the silences that hold now, will hold, or ended in the last day.",
    input: {},
    run: (_, { signal }) => listSilences(alertmanager, signal),
  }),
});
