import type { Citation, Document } from "../../analysis/document.js";
import type { SystemModel } from "../../analysis/model.js";
import { shareNamespace } from "../../analysis/readers/kubernetes/cluster.js";
import { firstOfEach, groupBy } from "../../util/collections.js";
import { descriptionsIn, manifestsIn, outputsIn } from "./captured.js";

export interface Resource {
  kind: string;
  namespace?: string | undefined;
  name: string;
  /** What is wrong with it. */
  problem?: string | undefined;
  /** What the readers made of it, which is alike for every form of capture. */
  fields: object;
  manifest?: object | undefined;
  description?: object | undefined;
  quote: Citation | undefined;
}

/** The Kubernetes objects and events, containers, units, disks, probes and databases. */
export function resourcesOf(model: SystemModel, given: readonly Document[]): Resource[] {
  const documents = given.flatMap(outputsIn);
  const { cluster, containers, units, disks, probes, databases } = model;
  const manifests = groupBy(documents.flatMap(manifestsIn), ({ kind, name }) => `${kind}/${name}`);
  const descriptions = groupBy(documents.flatMap(descriptionsIn), ({ kind, name }) => `${kind}/${name}`);
  const objects = cluster.objects.map(({ kind, namespace, name, quote, trouble, ...fields }) => {
    const [manifest, description] = [manifests, descriptions].map(
      (all) => all.get(`${kind}/${name}`)?.findLast((one) => shareNamespace(one, { namespace }))?.whole,
    );
    return { kind, namespace, name, problem: trouble?.value, fields, manifest, description, quote };
  });
  // A listing and a description tell of the same events.
  const events = firstOfEach(cluster.events, ({ kind, name, reason, message }) => [kind, name, reason, message].join());
  return [
    ...objects,
    ...events.map(({ name, namespace, quote, ...fields }) => {
      return { kind: "event", namespace, name, problem: fields.warning ? fields.reason : undefined, fields, quote };
    }),
    ...containers.map(({ name, quote, ...fields }) => ({ kind: "container", name, fields, quote })),
    ...units.map(({ name, quotes, ...fields }) => ({ kind: "unit", name, fields, quote: quotes[0] })),
    ...disks.map(({ name, quote, ...fields }) => ({ kind: "disk", name, fields, quote })),
    ...probes.map(({ name, quote, ...fields }) => ({ kind: "probe", name: name ?? fields.address, fields, quote })),
    ...databases.map(({ name, cite, ...fields }) => ({ kind: "database", name, fields, quote: cite(1) })),
  ];
}

/** A record as JSON, without its places in the evidence. */
export function toJson(record: object): string {
  return JSON.stringify(record, (_key, value) => {
    if (typeof value !== "object" || value === null) return value;
    if ("evidenceId" in value) return undefined;
    return "quote" in value && "value" in value && Object.keys(value).length === 2 ? value.value : value;
  });
}
