import { groupBy } from "../../util/collections.js";
import type { Output } from "../source.js";
import type { Kubectl } from "./kubectl.js";
import { formatManifests, type Manifest, manifestsIn } from "./objects.js";

const MAX_WORKLOADS = 30;

const numberOf = ({ revision, metadata }: Manifest) =>
  Number(revision ?? metadata.annotations?.["deployment.kubernetes.io/revision"] ?? 0);

/** A rollout writes to both revisions, while scaling writes only to the one in use. A rollback creates neither. */
function rolledOutAt(pair: readonly Manifest[]): number {
  const times = pair.map(({ metadata: { managedFields = [], creationTimestamp } }) => {
    const writes = managedFields.flatMap(({ time, subresource }) => (subresource ? [] : time));
    return Math.max(...[creationTimestamp, ...writes].map((time) => Date.parse(time ?? "") || 0));
  });
  return pair[0]?.kind === "ReplicaSet" ? Math.min(...times) : Math.max(...times);
}

/** The last two revisions of each workload, the latest rollouts first. */
export async function readRevisions(
  kubectl: Kubectl,
  { namespace, workload }: { namespace?: string | undefined; workload?: string | undefined },
  signal: AbortSignal,
): Promise<Output> {
  const flags = { output: "json", "show-managed-fields": true };
  const operands = ["replicasets.apps,controllerrevisions.apps"];
  const reply = await kubectl({ verb: "get", namespace, flags, operands }, signal);
  const ownerOf = ({ metadata }: Manifest) => metadata.ownerReferences?.[0];
  const owned = manifestsIn(reply).filter((one) => ownerOf(one) && (!workload || ownerOf(one)?.name === workload));
  const pairs = [...groupBy(owned, (one) => `${ownerOf(one)?.kind}/${ownerOf(one)?.name}`).values()]
    .map((revisions) => revisions.sort((a, b) => numberOf(b) - numberOf(a)).slice(0, 2))
    .sort((a, b) => rolledOutAt(b) - rolledOutAt(a));
  const cut = `Only the latest ${MAX_WORKLOADS} of ${pairs.length} workloads' rollouts were read. Ask for others by name.`;
  const problem = reply.problem ?? (pairs.length > MAX_WORKLOADS ? cut : undefined);
  return formatManifests(pairs.slice(0, MAX_WORKLOADS).flat(), { ...reply, problem });
}
