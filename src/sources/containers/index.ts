import { stateOf } from "../../analysis/readers/hosts.js";
import { mentionsIn } from "../../analysis/words.js";
import { cellOf, parseTables } from "../../evidence/tables/parse.js";
import { splitLines } from "../../evidence/text.js";
import { withBaseline } from "../shared/times.js";
import { call, defineSource, type Incident, type Round } from "../source.js";
import { containersSchema } from "./config.js";

const MAX_CONTAINERS = 15;
const LIST = call("container_list");

export const containers = defineSource({
  schema: containersSchema,
  server: async (config, env) => (await import("./server.js")).containersServer(config, env),
  liveTools: ["container_*"],

  firstLook: (_, incident) => ({
    calls: [LIST],

    next: async ({ textOf }) => readContainers((await textOf(LIST)) ?? "", incident),
  }),

  probes: () => [{ ...LIST, judge: () => ["ok", "The container engine answers."] }],
});

/** Reads the containers that fail, then those that the incident names, then those just started, then the rest. */
function readContainers(list: string, incident: Incident): Round {
  const labels = incident.alerts.flatMap((alert) => Object.values(alert.labels));
  const isMentioned = mentionsIn([incident.question, ...labels].join(" "));
  const containers = parseTables(splitLines(list))
    .flatMap((table) => table.rows.map((row) => [cellOf(table, row, "NAMES"), cellOf(table, row, "STATUS")] as const))
    .map(([container, status]) => {
      const state = stateOf(status);
      const isFailing = state === "crashing" || state === "not ready";
      const looksWrong = isFailing || state === "just started";
      const reasons = [isFailing, isMentioned(container), looksWrong, status.startsWith("Up")];
      return { container, isFailing, looksWrong, priority: reasons.indexOf(true) };
    })
    .filter(({ container, priority }) => container && priority >= 0)
    .sort((a, b) => a.priority - b.priority);

  const calls = containers.slice(0, MAX_CONTAINERS).flatMap(({ container, isFailing, looksWrong }) => [
    ...(looksWrong ? [call("container_inspect", { container })] : []),
    // A failing container's last lines matter, however old they are.
    call("container_logs", { container, ...(isFailing ? { limit: 500 } : withBaseline(incident)) }),
  ]);
  const reason = `The logs of only ${MAX_CONTAINERS} of ${containers.length} containers were read. Name others in the question.`;
  return { calls, gaps: containers.length > MAX_CONTAINERS ? [{ source: "containers", reason }] : [] };
}
