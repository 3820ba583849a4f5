import type { CauseKind } from "../../anomaly.js";
import type { Stated } from "../../readers/kubernetes/objects.js";
import { brief } from "../../words.js";
import type { Verdict } from "./verdict.js";

/** What Kubernetes says when it cannot create or start a pod. A detail may use the groups of its pattern. The first that fits wins. */
const REFUSALS: [words: RegExp, kind: CauseKind, detail?: string][] = [
  [/(?:exceeded|failed) quota: .*/, "quota"],
  [/(?:maximum|minimum) \S+ usage per .*|\S+ max limit to request ratio.*/, "quota", "a LimitRange refuses it: $&"],
  [/serviceaccount "([^"]+)" not found/, "missing_object", "the service account $1 does not exist"],
  [/couldn't find key (\S+) in (\w+) (\S+)/, "missing_object", "the $2 $3 has no key $1"],
  [/references non-existent (\w+) key: (\S+)/, "missing_object", "a volume names the $1 key $2, which does not exist"],
  [/\b(secret|configmap|RuntimeClass)s? "([^"]+)" not found/i, "missing_object", "the $1 $2 does not exist"],
  [/persistentvolumeclaim "([^"]+)" not found/, "missing_object", "the claim $1 does not exist"],
  [/no PriorityClass with name (\S+)/, "missing_object", "the PriorityClass $1 does not exist"],
  [/violates PodSecurity.*|unable to validate against any .*|container has runAsNonRoot[^(]*/, "permission"],
  [/(?:admission|failed calling) webhook .*|ValidatingAdmissionPolicy .*/, "config"],
  [/OOM-killed|memory limit too low/, "memory", "its memory limit is too low for the container to start"],
  [/low on resource: memory.*/, "memory", "it was evicted from a node that was $&"],
  [/low on resource: .*|ephemeral local storage usage exceeds.*|Usage of EmptyDir volume.*/, "disk"],
  [/no space left on device/, "disk", "its node has $&"],
  [
    /pull image "([^"]+)".*(?:no such host|server misbehaving|lookup \S+ on)/,
    "image",
    "the registry of the image $1 does not resolve",
  ],
  [/pull image "([^"]+)".*(?:toomanyrequests|429 Too Many)/, "image", "the registry limits pulls of the image $1"],
  [
    /pull image "([^"]+)".*(?:x509|HTTP response to HTTPS)/,
    "image",
    "the registry of the image $1 has no trusted certificate",
  ],
  [
    /pull image "([^"]+)".*no match(?:ing manifest| for platform)/,
    "image",
    "the image $1 is not built for the node's platform",
  ],
  [
    /pull image "([^"]+)".*(?:nauthorized|denied|Forbidden|authoriz|basic auth)/,
    "image",
    "the registry denies the image $1: its pull secret is missing or wrong, or the repository does not exist",
  ],
  [/pull image "([^"]+)".*(?:not found|manifest unknown)/, "image", "the image $1 does not exist"],
  [
    /pull image "([^"]+)".*(?:timeout|refused|unreachable|deadline)/,
    "image",
    "the registry of the image $1 cannot be reached",
  ],
  [
    /image "([^"]+)" is not present with pull policy of Never/,
    "image",
    "the image $1 is not on the node, and imagePullPolicy is Never",
  ],
  [/Failed to (?:pull image|apply default image tag|inspect image).*/, "image"],
  [/exec format error/, "image", "its image is built for another processor"],
  [/exec: \\?"([^"\\]+)\\?": .*permission denied/, "permission", "its command $1 may not be executed"],
  [/exec: \\?"([^"\\]+)\\?": /, "config", "its command $1 is not in the image"],
  [
    /(?:Multi-Attach error|MountVolume\.|AttachVolume\.|Unable to (?:attach or )?mount|error mounting|failed to (?:prepare|create) subPath).*/,
    "volume",
  ],
  [/PostStartHook failed|lifecycle hook .* failed.*/, "config", "its postStart hook fails"],
  [/(?:failed to set ?up network|network is not ready|cni plugin not init).*/, "network"],
  [/(?:Failed to create pod sandbox|container runtime is down|Node is not ready).*/, "node"],
  [/is (?:invalid|forbidden): .*/, "config", "its pod $&"],
];

/** A message names its cause well within this, and some patterns are slow on long text. */
const MAX_MESSAGE_CHARS = 4_096;

/** The most telling of some messages about one pod. */
export function judgeRefusals(messages: readonly Stated[]): Verdict | undefined {
  for (const [words, kind, detail = "$&"] of REFUSALS) {
    for (const { value, quote } of messages) {
      const found = words.exec(value.slice(0, MAX_MESSAGE_CHARS))?.[0];
      if (found) return { kind, detail: brief(found.replace(words, detail)), evidence: [quote] };
    }
  }
  return undefined;
}
