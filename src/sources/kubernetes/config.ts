import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { parse } from "yaml";
import { z } from "zod";
import { UserFixableError } from "../../util/errors.js";

export const MAX_NAMESPACES = 5;
/** How many objects one call may name. */
export const MAX_NAMES = 20;

export const namespaceSchema = z
  .string()
  .regex(/^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/, "must be the name of a namespace: small letters, digits and -");

export const namespacesSchema = z
  .array(namespaceSchema, "must be a list, such as [shop]")
  .min(1)
  .max(MAX_NAMESPACES, `takes at most ${MAX_NAMESPACES} names`);

export const kubernetesSchema = z.strictObject({
  /** Default: `KUBECONFIG`, then ~/.kube/config, then the account of the pod that this runs in. */
  kubeconfig: z.string().min(1).optional(),
  /** Default: the kubeconfig's current one. */
  context: z.string().min(1).optional(),
  /** What the first look reads beside the alerts' namespaces. With neither, it reads the context's. */
  namespaces: namespacesSchema.optional(),
});

export type KubernetesConfig = z.output<typeof kubernetesSchema>;

const OWN_NAMESPACE = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

const Context = z.object({ name: z.string(), context: z.object({ namespace: z.string().nullish() }).nullish() });
const Kubeconfig = z
  .object({ "current-context": z.string().nullish(), contexts: z.array(Context).nullish() })
  .nullable();

/** Where requests go. With no `context`, that is the cluster of the pod that this runs in. */
export interface Target {
  context?: string;
  namespace: string;
}

/** Throws when no cluster is named, because kubectl would then try localhost:8080, or a pod's own cluster. */
export function findTarget(config: KubernetesConfig, env: NodeJS.ProcessEnv): Target {
  const named = config.kubeconfig ? [config.kubeconfig] : (env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  const paths = named.length > 0 ? named : [join(env.HOME || homedir(), ".kube", "config")];
  const files = paths.filter((path) => existsSync(path)).map(readKubeconfig);
  if (files.length === 0) {
    if (named.length === 0 && !config.context && env.KUBERNETES_SERVICE_HOST && existsSync(OWN_NAMESPACE)) {
      return { namespace: readFileSync(OWN_NAMESPACE, "utf8").trim() };
    }
    const fix = "Name one with --kubeconfig, kubernetes.kubeconfig or KUBECONFIG.";
    throw new UserFixableError(`There is no kubeconfig at ${paths.join(" or ")}. ${fix}`);
  }
  // Of several files, the first that sets a value wins.
  const contexts = files.flatMap((file) => file?.contexts ?? []);
  const wanted = config.context ?? files.map((file) => file?.["current-context"]).find(Boolean);
  const found = contexts.find(({ name }) => name === wanted);
  if (found) return { context: found.name, namespace: found.context?.namespace || "default" };
  const names = contexts.map(({ name }) => name).join(", ") || "none";
  throw new UserFixableError(
    `The kubeconfig has no ${wanted ? `context "${wanted}"` : "current context"}. Name one with --context or kubernetes.context. It has: ${names}.`,
  );
}

function readKubeconfig(path: string) {
  try {
    return Kubeconfig.parse(parse(readFileSync(path, "utf8"), { logLevel: "error" }));
  } catch (error) {
    // A parser's own message would quote the file, which holds credentials.
    const why = (error as NodeJS.ErrnoException).syscall ? "it is no readable file" : "it is not a kubeconfig";
    throw new UserFixableError(`Cannot use ${path}: ${why}. Check it with kubectl config view.`);
  }
}

/** The namespace of the context. If the kubeconfig is at fault, each read then says how. */
export function defaultNamespace(config: KubernetesConfig, env: NodeJS.ProcessEnv): string {
  try {
    return findTarget(config, env).namespace;
  } catch {
    return "default";
  }
}
