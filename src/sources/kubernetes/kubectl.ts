import { execFile } from "node:child_process";
import { splitLines } from "../../evidence/text.js";
import { groupBy, unique } from "../../util/collections.js";
import { classifyError, errorOfKind, LlmRecoverableError, UserFixableError } from "../../util/errors.js";
import { excerpt } from "../shared/format.js";
import { findTarget, type KubernetesConfig } from "./config.js";

const MAX_REPLY_MIB = 64;
const MAX_ERROR_CHARS = 400;

/** The only commands that are ever run. None of them can write. */
type Verb = "get" | "events" | "logs";

interface Command {
  verb: Verb;
  /** Default: the context's. */
  namespace?: string | undefined;
  /** Each becomes one `--name=value`, so that no value can be taken for a flag. */
  flags: Record<string, string | number | boolean | undefined>;
  operands?: readonly string[];
}

export interface Reply {
  output: string;
  namespace: string;
  /** Why a part of what was asked for is missing, and the fix. */
  problem?: string | undefined;
}

/** Rejects when kubectl fails and has printed nothing. */
export type Kubectl = (command: Command, signal: AbortSignal) => Promise<Reply>;

/** The user's own kubectl knows every kind of credential and proxy that a kubeconfig can name. It is run with no shell. */
export function openKubectl(config: KubernetesConfig, env: NodeJS.ProcessEnv): Kubectl {
  return async ({ verb, flags, operands = [], ...asked }, signal) => {
    const { context, ...target } = findTarget(config, env);
    const namespace = asked.namespace ?? target.namespace;
    const options = Object.entries({ kubeconfig: config.kubeconfig, context, namespace, ...flags }).flatMap(
      ([name, value]) => (value === undefined ? [] : `--${name}=${value}`),
    );
    // With this variable, kubectl would turn to the pod's own cluster if the context's is incomplete.
    const variables = context ? { ...env, KUBERNETES_SERVICE_HOST: undefined } : env;
    const { output, failure } = await run([verb, ...options, "--", ...operands], variables, signal);
    if (failure === undefined) return { output, namespace };
    const error = explainFailure(failure);
    if (output.trim() === "") throw error;
    return { output, namespace, problem: error.message };
  };
}

function run(args: string[], env: NodeJS.ProcessEnv, signal: AbortSignal) {
  return new Promise<{ output: string; failure?: string }>((resolve, reject) => {
    const options = { env, signal, maxBuffer: MAX_REPLY_MIB * 2 ** 20 };
    const child = execFile("kubectl", args, options, (error, output, errors) => {
      if (!error) resolve({ output });
      else if (typeof error.code === "string") reject(explainStart(error.code) ?? error);
      else resolve({ output, failure: errors.trim() || `kubectl ended with ${error.signal ?? error.code}.` });
    });
    // A kubeconfig with no credentials makes kubectl ask for a user name.
    child.stdin?.end();
  });
}

function explainStart(code: string): Error | undefined {
  if (code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") {
    return new LlmRecoverableError(`The reply is over ${MAX_REPLY_MIB} MiB. Ask for less, by name or by selector.`);
  }
  if (code !== "ENOENT") return undefined;
  return new UserFixableError("kubectl is not on the PATH. Install it: https://kubernetes.io/docs/tasks/tools/");
}

const FORBIDDEN = /User "(.*?)" cannot \w+ resource "(.*?)" in API group "(.*?)"(?: in the namespace "(.*?)")?/g;
/** The log lines of kubectl itself, which repeat its error, and its notices. */
const NOISE = /^(?:[EWI]\d{4} |Warning: |No resources found)/;

/** The error for what kubectl printed on failing. For a refusal, it gives the RBAC rules that are missing. */
export function explainFailure(printed: string): Error {
  const refusals = [...printed.matchAll(FORBIDDEN)].map(([, user, resource, group, namespace]) => ({
    user,
    resource,
    group,
    namespace,
  }));
  const [first] = refusals;
  if (first) {
    const rules = [...groupBy(refusals, ({ group }) => group)].map(([group, own]) => {
      const resources = unique(own.map(({ resource }) => resource)).join(", ");
      return `{ apiGroups: ["${group}"], resources: [${resources}], verbs: [get, list] }`;
    });
    const role = first.namespace ? `a Role in the namespace ${first.namespace}` : "a ClusterRole";
    return new UserFixableError(`It is forbidden. Give "${first.user}" ${role} with: ${rules.join(", ")}`);
  }
  const lines = splitLines(printed);
  const said = lines.filter((line) => !NOISE.test(line));
  const text = excerpt(unique(said.length > 0 ? said : lines).join(" "), MAX_ERROR_CHARS);
  if (/must be logged in|getting credentials|provide credentials/.test(text)) {
    return new UserFixableError(`${text} Sign in to the cluster again, and check with kubectl get pods.`);
  }
  if (/was refused|Unable to connect/.test(text)) return errorOfKind("tool_unavailable", text);
  return errorOfKind(/doesn't have a resource type/.test(text) ? "llm_recoverable" : classifyError(text), text);
}
