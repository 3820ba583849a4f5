import type { Records } from "../../analysis/records.js";
import { splitLines } from "../../evidence/text.js";
import { withBaseline } from "../shared/times.js";
import { type CheckResult, call, defineSource } from "../source.js";
import { schema } from "./config.js";

export const elasticsearch = defineSource({
  schema,
  server: async (config, env) => (await import("./server.js")).elasticsearchServer(config, env),
  liveTools: ["elasticsearch_*"],
  lookupTools: ["elasticsearch_fields"],

  firstLook: (_, incident) => ({ calls: [call("elasticsearch_sample", withBaseline(incident))] }),

  probes: () => [{ ...call("elasticsearch_fields"), judge: judgeFields }],
});

function judgeFields(output: string, { problem }: Records): CheckResult {
  const [heading = ""] = splitLines(output);
  return problem ? ["warn", `${heading} ${problem}`] : ["ok", heading];
}
