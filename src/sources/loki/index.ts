import { z } from "zod";
import { splitLines } from "../../evidence/text.js";
import { backendSchema } from "../shared/backend.js";
import { withBaseline } from "../shared/times.js";
import { type CheckResult, call, defineSource, type Round } from "../source.js";

const ERROR_WORDS = '"(?i)error|fatal|panic|exception|fail|refused|timed out"';
const ERROR_LEVELS = '"(?i)(err|fatal|crit).*"';
/** A line that came by OpenTelemetry has its level beside it. LogQL has no "or" between that and its words. */
const SEARCHES = [
  `|~ ${ERROR_WORDS}`,
  `!~ ${ERROR_WORDS} | detected_level=~${ERROR_LEVELS} or severity_text=~${ERROR_LEVELS}`,
];
/** The labels that name a stream's writer, the most widely set first. */
const STREAM_LABELS = ["service_name", "job", "app", "container", "namespace"];
const SELECTOR_FORM = `must be a stream selector in quotes, such as '{namespace="shop"}'`;

const schema = backendSchema.safeExtend({
  /** The streams that the first look reads. */
  selector: z
    .string(SELECTOR_FORM)
    .trim()
    .max(2_000)
    .regex(/^\{.+\}$/s, SELECTOR_FORM)
    .optional(),
});

export const loki = defineSource({
  schema,
  server: async (config, env) => (await import("./server.js")).lokiServer(config, env),
  liveTools: ["loki_*"],
  lookupTools: ["loki_labels"],

  firstLook({ selector }, incident) {
    const times = withBaseline(incident);
    const listing = call("loki_labels", { ...(selector && { selector }), ...times });
    return { calls: [listing], next: async ({ textOf }) => readStreams(await textOf(listing), selector, times) };
  },

  probes: ({ selector }) => [{ ...call("loki_labels", selector ? { selector } : {}), judge: judgeLabels }],
});

const isEmpty = (labels: string) => labels.startsWith("There are no labels");

function readStreams(labels: string | undefined, configured: string | undefined, times: object): Round {
  if (labels === undefined) return { calls: [] };
  const label = STREAM_LABELS.find((name) => splitLines(labels).includes(name));
  const selector = configured ?? (label && `{${label}=~".+"}`);
  // A search of no logs would find no error, and look healthy.
  const skip = (reason: string) => ({ calls: [], gaps: [{ source: "loki", reason }] });
  if (isEmpty(labels)) return skip("It has no logs of that time. Run oncall doctor.");
  if (!selector) return skip(`No stream has one of the labels ${STREAM_LABELS.join(", ")}. Set loki.selector.`);
  const read = (query: string, until?: object) => call("loki_query", { query, ...times, ...until, limit: 5_000 });
  const all = read(selector);
  return {
    calls: [all],
    // Lines that were not read are a blind spot, but the errors among them can still be found.
    async next({ recordsOf }) {
      const records = await recordsOf(all);
      if (records && !records.problem) return { calls: [] };
      const oldest = records?.logs?.[0]?.time;
      const until = oldest === undefined ? {} : { until: new Date(oldest).toISOString() };
      return { calls: SEARCHES.map((search) => read(`${selector} ${search}`, until)) };
    },
  };
}

function judgeLabels(labels: string): CheckResult {
  if (!isEmpty(labels)) return ["ok", "Loki answers, and has logs of the last hour."];
  const fix = "Check loki.tenant, loki.selector and what sends the logs.";
  return ["warn", `Loki answers, but has no logs of the last hour. ${fix}`];
}
