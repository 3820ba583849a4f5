import { groupBy } from "../../util/collections.js";
import { type CheckResult, call, defineSource, type ToolCall } from "../source.js";
import { defaultNamespace, kubernetesSchema, MAX_NAMES } from "./config.js";
import { type ClusterReads, type Listed, planFirstLook } from "./plan.js";

/** A kind with more objects than this is not read whole. */
const MAX_WHOLE = 100;

// Each call starts kubectl, and perhaps a program that signs in, so a call asks for many kinds.
const reads: ClusterReads = {
  nodes: call("kubernetes_get", { kind: "nodes" }),
  listings: (namespace) => [call("kubernetes_get", { namespace })],
  history: (namespace) => [call("kubernetes_events", { namespace }), call("kubernetes_revisions", { namespace })],
  manifests: askForManifests,
  logs: (query) => call("kubernetes_logs", { ...query, ...(!query.since && { limit: 500 }) }),
};

export const kubernetes = defineSource({
  schema: kubernetesSchema,
  server: async (config, env) => (await import("./server.js")).kubernetesServer(config, env),
  liveTools: ["kubernetes_*"],
  resolvePaths: (config, absolute) => ({
    ...config,
    ...(config.kubeconfig && { kubeconfig: absolute(config.kubeconfig) }),
  }),
  firstLook: (config, incident) =>
    planFirstLook(reads, { ...config, fallback: defaultNamespace(config, process.env) }, incident),

  probes: (config) =>
    (config.namespaces ?? [defaultNamespace(config, process.env)]).flatMap((namespace) =>
      reads
        .listings(namespace)
        .map((listing) => ({ ...listing, judge: (output, { problem }) => judgeListing(output, problem, namespace) })),
    ),
});

function askForManifests(namespace: string | undefined, listed: readonly Listed[]) {
  const get = (args: object): ToolCall =>
    call("kubernetes_get", { ...(namespace && { namespace }), ...args, format: "yaml" });
  const kinds = [...groupBy(listed, ({ kind }) => kind)].filter(([kind]) => kind !== "endpoints");
  const whole = kinds.flatMap(([kind, rows]) => (kind !== "pod" && rows.length <= MAX_WHOLE ? kind : []));
  const byName = kinds.flatMap(([kind, rows]) => {
    const names = rows.flatMap(({ name, matters }) => (matters ? name : [])).slice(0, MAX_NAMES);
    return whole.includes(kind) || names.length === 0 ? [] : get({ kind, names });
  });
  return {
    calls: [...(whole.length > 0 ? [get({ kind: whole.join() })] : []), ...byName],
    isWhole: kinds.every(([, rows]) => rows.length <= MAX_WHOLE),
  };
}

function judgeListing(output: string, problem: string | undefined, namespace: string): CheckResult {
  if (problem)
    return ["warn", `The cluster answers, but a part of the namespace ${namespace} cannot be read. ${problem}`];
  if (/ pod\//.test(output)) return ["ok", `The cluster answers, and the namespace ${namespace} can be read.`];
  return ["warn", `The cluster answers, but the namespace ${namespace} has no pods. Set kubernetes.namespaces.`];
}
