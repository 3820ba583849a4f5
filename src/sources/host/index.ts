import type { Records } from "../../analysis/records.js";
import { redact } from "../../evidence/redact.js";
import { splitLines } from "../../evidence/text.js";
import { type CheckResult, call, defineSource, type ToolCall } from "../source.js";
import { type Endpoint, endpointsOf } from "./addresses.js";
import { hostSchema } from "./config.js";

export const host = defineSource({
  schema: hostSchema,
  server: async (config) => (await import("./server.js")).hostServer(config),
  liveTools: ["host_*", "http_check", "tcp_check", "dns_check", "certificate_check"],

  firstLook: ({ endpoints }) => ({
    calls: [call("host_disks"), call("host_load"), ...endpointsOf(endpoints).flatMap(callsFor)],
  }),

  probes: ({ endpoints }) => [
    { ...call("host_disks"), judge: () => ["ok", "This machine's load and disks can be read."] },
    ...endpointsOf(endpoints)
      .flatMap(callsFor)
      .map((check) => ({ ...check, judge: judgeEndpoint })),
  ],
});

/** The calls that show whether an endpoint works. */
function callsFor({ scheme, host, port, url }: Endpoint): ToolCall[] {
  if (scheme === "tcp") return [call("tcp_check", { host, port })];
  const http = scheme === "tls" ? [] : [call("http_check", { url })];
  return scheme === "http" ? http : [...http, call("certificate_check", { host, port })];
}

/** The endpoint may be what is broken, so a failure is no fault of the setup. */
function judgeEndpoint(output: string, { probes }: Records): CheckResult {
  const line = redact(splitLines(output)[0] ?? "");
  return probes?.[0]?.outcome === "passed"
    ? ["ok", `${line}.`]
    : ["warn", `${line}. If it is healthy, mend its address in host.endpoints.`];
}
