import { z } from "zod";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { defineServer, readTool } from "../../tools/mcp/server.js";
import { sinceInput } from "../shared/times.js";
import { type KubernetesConfig, MAX_NAMES, namespaceSchema } from "./config.js";
import { readEvents } from "./events.js";
import { KINDS } from "./kinds.js";
import { openKubectl } from "./kubectl.js";
import { readLogs } from "./logs.js";
import { listObjects, showObjects } from "./objects.js";
import { readRevisions } from "./revisions.js";

const name = z
  .string()
  .max(253)
  .regex(/^\w[\w.:@-]*$/, "must be a name alone, with no kind before it");
const namespace = namespaceSchema.optional().describe("Default: that of the kubeconfig's context.");

/** Reads a cluster through kubectl. */
export function kubernetesServer(config: KubernetesConfig, env = process.env): BuiltInServer {
  const kubectl = openKubectl(config, env);

  return defineServer("kubernetes", {
    kubernetes_get: readTool({
      description:
        "Lists Kubernetes objects of any kind, or shows them as YAML. A Secret shows only the names of its keys.",
      input: {
        namespace,
        kind: z
          .string()
          .max(500)
          .regex(/^[a-zA-Z][\w.,-]*$/, "must be a kind, or several with commas between them")
          .optional()
          .describe(
            "As kubectl get takes it: pods,services or certificates.cert-manager.io. Default: the common kinds.",
          ),
        names: z.array(name).max(MAX_NAMES).optional(),
        selector: z.string().max(1_000).optional().describe("By labels, such as app=api."),
        format: z.enum(["table", "yaml"]).default("table"),
      },
      run: ({ format, kind = Object.keys(KINDS).join().toLowerCase(), ...query }, { signal }) =>
        (format === "yaml" ? showObjects : listObjects)(kubectl, { ...query, kind }, signal),
    }),

    kubernetes_events: readTool({
      description:
        "Lists a namespace's events, oldest first. They are kept for about an hour. Those of nodes are in default.",
      input: { namespace, name: name.optional().describe("Only of objects whose name starts with this.") },
      run: (query, { signal }) => readEvents(kubectl, query, signal),
    }),

    kubernetes_logs: readTool({
      description: "Reads the newest log lines of a pod's containers.",
      input: {
        namespace,
        pod: name,
        container: name.optional().describe("Default: all."),
        previous: z.boolean().default(false).describe("Of the run before the last restart, which shows why it ended."),
        since: sinceInput,
        limit: z.int().min(1).max(20_000).default(2_000),
      },
      run: (query, { signal }) => readLogs(kubectl, query, signal),
    }),

    kubernetes_revisions: readTool({
      description:
        "Shows the last two revisions of each Deployment, StatefulSet and DaemonSet, the latest rollout first.",
      input: { namespace, workload: name.optional() },
      run: (query, { signal }) => readRevisions(kubectl, query, signal),
    }),
  });
}
