import { MASK } from "../../../evidence/credentials.js";
import { type KubeObject, parseTimestamp, type Stated } from "./objects.js";
import type { Place } from "./place.js";

/** What a replica set or a controller revision tells of its rollout. */
export interface Revision {
  /** Every value of its pod template, by a path such as `spec.containers[api].image`. */
  fields: Map<string, Stated>;
  /** When more than its status was last written, if the capture has its managed fields. */
  writtenAt?: number | undefined;
  /** It has been rolled out before. */
  isReused: boolean;
}

/** These differ between any two revisions, or are no part of a pod. */
const BOOKKEEPING = /^(?:\$patch|metadata\.labels\.pod-template-hash)$/;

export function readRevision(object: Place): Pick<KubeObject, "revision" | "rollout"> {
  const annotations = object.at("metadata", "annotations");
  const number = object.at("revision").text ?? annotations.at("deployment.kubernetes.io/revision").text;
  const template = (object.at("revision").text ? object.at("data") : object).at("spec", "template");
  const writes = object
    .at("metadata", "managedFields")
    .items.flatMap((write) => (write.at("subresource").text ? [] : (parseTimestamp(write.at("time").text) ?? [])));
  return {
    revision: Number(number) || undefined,
    rollout: {
      fields: new Map(flatten(template, "").filter(([path]) => !BOOKKEEPING.test(path))),
      writtenAt: writes.length > 0 ? Math.max(...writes) : undefined,
      isReused: annotations.at("deployment.kubernetes.io/revision-history").text !== undefined,
    },
  };
}

/** An item of a list goes by its name, so that one added in front does not change all the others. */
function flatten(place: Place, path: string): [string, Stated][] {
  const { text = place.isMasked ? MASK : undefined, items } = place;
  if (text !== undefined) return [[path, { value: text, quote: place.quote }]];
  const [first] = items;
  if (first?.text !== undefined) {
    return [[path, { value: items.map((item) => item.text).join(" "), quote: first.quote }]];
  }
  const ofItems = items.flatMap((item, index) => {
    const name = item.at("mountPath").text ?? item.at("name").text;
    const fields = flatten(item, `${path}[${name ?? index}]`);
    const others = fields.filter(([key]) => key !== `${path}[${name}].name` || item.at("name").text !== name);
    return others.length > 0 ? others : fields;
  });
  const keys = Object.keys(place.entries);
  return [...ofItems, ...keys.flatMap((key) => flatten(place.at(key), path ? `${path}.${key}` : key))];
}
