import { findSubject } from "../../analysis/readers/alerts.js";
import { mentionsIn } from "../../analysis/words.js";
import { splitLines } from "../../evidence/text.js";
import { backendSchema } from "../shared/backend.js";
import { withBaseline } from "../shared/times.js";
import { type CheckResult, call, defineSource, type Incident, type Results, type Round } from "../source.js";

export const traces = defineSource({
  schema: backendSchema,
  server: async (config, env) => (await import("./server.js")).tracesServer(config, env),
  liveTools: ["traces_*"],
  lookupTools: ["traces_services"],

  firstLook(_, incident) {
    const [times, onset] = [withBaseline(incident), onsetOf(incident)];
    const listing = call("traces_services", times);
    async function next({ textOf }: Results): Promise<Round> {
      const listed = await textOf(listing);
      if (listed === undefined) return { calls: [] };
      const services = splitLines(listed).slice(1).filter(isNamedIn(incident));
      const args = { ...times, ...(onset && { onset: new Date(onset).toISOString() }) };
      return { calls: [call("traces_sample", { ...args, ...(services.length > 0 && { services }) })] };
    }
    return { calls: [listing], next };
  },

  probes: () => [{ ...call("traces_services"), judge: judgeServices }],
});

/** Tells whether the question or an alert names a service, also by another name that the config gives it. */
function isNamedIn({ question, alerts, services = {} }: Incident): (name: string) => boolean {
  const subjects = alerts.flatMap(({ labels }) => [findSubject(labels), labels.service, labels.container]);
  const isMentioned = mentionsIn([question, ...subjects].join(" "));
  const names = Object.entries(services).map(([name, { aliases = [] }]) => [name, ...aliases]);
  const meant = new Set(names.filter((all) => all.some(isMentioned)).flat());
  return (name) => isMentioned(name) || meant.has(name);
}

/** When the first alert in the window began to fire, or else the start of the window. */
function onsetOf({ alerts, window }: Incident): number | undefined {
  if (!window) return undefined;
  const starts = alerts.map(({ startsAt = "" }) => Date.parse(startsAt));
  return starts.filter((time) => time >= window.since && time < window.until).sort((a, b) => a - b)[0] ?? window.since;
}

function judgeServices(output: string): CheckResult {
  const [heading = "", ...services] = splitLines(output);
  return services.length > 0 ? ["ok", heading] : ["warn", `${heading} Check traces.tenant and what sends the traces.`];
}
