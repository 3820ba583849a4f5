import { z } from "zod";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { defineServer, readTool } from "../../tools/mcp/server.js";
import { type BackendConfig, openBackend } from "../shared/backend.js";
import {
  fitRange,
  formatMetrics,
  formatNames,
  labelsInput,
  MetricReply,
  NamesReply,
  queryInput,
} from "../shared/metrics.js";
import { describeWindow, parseWindow, windowInput } from "../shared/times.js";
import { readLines } from "./lines.js";
import { toSpan } from "./pages.js";

/** A metric query starts with a function or a number. */
const LOG_QUERY = /^(?:[\s(]|#[^\n]*\n)*\{/;
/** Without it, Loki mixes a line's structured metadata into the labels of its stream. */
const CATEGORIZE = { "X-Loki-Response-Encoding-Flags": "categorize-labels" };

/** Reads log lines, metrics over them, and labels from Loki. */
export function lokiServer(config: BackendConfig, env = process.env): BuiltInServer {
  const loki = openBackend("Loki", { ...config, headers: { ...CATEGORIZE, ...config.headers } }, env);

  return defineServer("loki", {
    loki_query: readTool({
      description: 'Runs LogQL, such as {app="api"} |= "error". Gives log lines in time order, or a metric over time.',
      input: {
        query: queryInput,
        ...windowInput,
        limit: z.int().min(1).max(20_000).default(2_000),
        keep: z.enum(["newest", "oldest"]).default("newest").describe("Which lines, when there are more than limit."),
      },
      async run({ query, limit, keep, ...times }, context) {
        const window = parseWindow(times);
        if (LOG_QUERY.test(query)) return readLines(loki, { query, limit, keep, ...toSpan(window, times) }, context);
        const { range } = fitRange(window);
        const reply = await loki.get("loki/api/v1/query_range", { query, ...range }, MetricReply, context.signal);
        return formatMetrics(reply, { query, when: describeWindow(window), step: range.step });
      },
    }),

    loki_labels: readTool({
      description: "Lists the label names of log streams, or the values of `label`.",
      input: labelsInput,
      async run({ label, selector, ...times }, { signal }) {
        const window = parseWindow(times);
        const path = label ? `loki/api/v1/label/${label}/values` : "loki/api/v1/labels";
        const reply = await loki.get(path, { query: selector, ...toSpan(window, times) }, NamesReply, signal);
        return formatNames(reply, window, label);
      },
    }),
  });
}
