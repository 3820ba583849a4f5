import { z } from "zod";
import { findSubject } from "../../analysis/readers/alerts.js";
import { mentionsIn } from "../../analysis/words.js";
import { sliceWhole } from "../../evidence/text.js";
import { groupBy, reach, unique } from "../../util/collections.js";
import { parseJson } from "../../util/json.js";
import { Labels, MAX_QUERY_CHARS } from "../shared/metrics.js";
import { withBaseline } from "../shared/times.js";
import { call, type Incident, type Results, type Round, type ToolCall } from "../source.js";
import { MAX_ABOUT_CHARS } from "./config.js";

const BASELINE_MINUTES = 60;
const LIVENESS = '{__name__=~"(pg_|mysql_|redis_|mongodb_|nginx_)?up|probe_success"}';
/** The history of each target that is down at the end, which shows when it went down. */
const OUTAGES = `${LIVENESS} and on (job, instance) (${LIVENESS} @ end() == 0)`;
const FULLEST_DISKS =
  "topk(5, ceil(100 - 100 * node_filesystem_avail_bytes / (node_filesystem_size_bytes > 0)) unless node_filesystem_readonly == 1)";
const MAX_RULES = 3;
/** Loki's ruler links its alerts as Prometheus does, but to LogQL, in which a pipe or a filter follows the selector. */
const LOGQL = /\}\s*(?:\||!=\s*["`]|!~)/;

const Listed = z.object({ alerts: z.array(z.object({ state: z.string(), labels: Labels })) });

export function planFirstLook(hasAlertmanager: boolean, incident: Incident): Round {
  // Only Alertmanager knows which alerts are silenced, so Prometheus is asked only in its place.
  const alerts = call(hasAlertmanager ? "alertmanager_alerts" : "prometheus_alerts");
  const history = withBaseline(incident, BASELINE_MINUTES);
  const hasAlerts = incident.alerts.length > 0;

  async function afterAlerts(listing: ToolCall, { textOf }: Results): Promise<Round> {
    const text = await textOf(listing);
    if (text === undefined && listing.name === "alertmanager_alerts") {
      const instead = call("prometheus_alerts");
      return { calls: [instead], next: (results) => afterAlerts(instead, results) };
    }
    const listed = hasAlerts ? [] : (Listed.safeParse(parseJson(text ?? "")).data?.alerts ?? []);
    const firing = listed.filter(({ state }) => state === "firing" || state === "active");
    return { calls: ruleCalls(firing, history) };
  }

  return {
    calls: [
      alerts,
      call("prometheus_targets"),
      call("prometheus_query", { query: OUTAGES, ...history }),
      call("prometheus_query", { query: FULLEST_DISKS }),
      call("prometheus_moved", { ...(incident.window && withBaseline(incident, 0)), about: describeScope(incident) }),
      ...ruleCalls(incident.alerts, history),
    ],
    next: (results) => afterAlerts(alerts, results),
  };
}

/** One call for each rule, with the labels that its alerts share. */
function ruleCalls(alerts: Incident["alerts"], times: object): ToolCall[] {
  // An alert with the severity "none", such as Watchdog, always fires.
  const telling = alerts.filter(({ labels, expression = "" }) => labels.severity !== "none" && !LOGQL.test(expression));
  const rules = [...groupBy(telling, ({ labels }) => labels.alertname)].flatMap(([alert, [first, ...others]]) => {
    if (!alert || !first) return [];
    const { labels: own, expression = "" } = first;
    const isShared = ([key, value]: string[]) => others.every(({ labels }) => labels[key ?? ""] === value);
    const { alertname, ...labels } = Object.fromEntries(Object.entries(own).filter(isShared));
    const isUsable = expression !== "" && expression.length <= MAX_QUERY_CHARS;
    return call("prometheus_rule", { alert, labels, ...(isUsable && { expression }), ...times });
  });
  return rules.slice(0, MAX_RULES);
}

/** What the alerts are about, then the neighbours that the config gives those and the question's services, then the question. */
function describeScope({ question, alerts, services = {} }: Incident): string {
  const subjects = alerts.flatMap(({ labels }) => [findSubject(labels) ?? [], labels.namespace ?? []].flat());
  const spellingsOf = (name: string) => [name, ...(services[name]?.aliases ?? [])];
  const calleesOf = (name: string) => services[name]?.calls ?? [];
  const isMentioned = mentionsIn([...subjects, question].join(" "));
  const named = Object.keys(services).filter((name) => spellingsOf(name).some(isMentioned));
  const callers = Object.keys(services).filter((name) => calleesOf(name).some((callee) => named.includes(callee)));
  const neighbours = [...reach(named, calleesOf), ...callers].flatMap(spellingsOf);
  return sliceWhole([...unique([...subjects, ...neighbours]), question].join(" "), 0, MAX_ABOUT_CHARS);
}
