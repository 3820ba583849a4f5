import { groupBy, unique } from "../../util/collections.js";
import { type Anomaly, type Cause, type CauseKind, Weight } from "../anomaly.js";
import { findCause } from "../logs/causes.js";
import type { SystemModel } from "../model.js";
import { refer } from "../readers/kubernetes/cluster.js";
import type { KubeObject, Stated } from "../readers/kubernetes/objects.js";
import { brief, mentionsIn } from "../words.js";
import { asStated } from "./pods/judge.js";
import { findUnboundClaim } from "./pods/placement.js";
import { judgeRefusals } from "./pods/refusals.js";
import { indexSuppliers } from "./pods/suppliers.js";

/** The kinds of object whose trouble another detector judges. */
const JUDGED = /^(?:pod|node|deployment|statefulset|daemonset|job|replicaset|endpoints)$/;
const KINDS: [kinds: RegExp, cause: CauseKind][] = [
  [/certificate|issuer|challenge/, "certificate"],
  [/route|gateway|ingress|^service$/, "routing"],
  [/^persistentvolume/, "volume"],
];
/** An object younger than this is still being set up, unless it has drawn a warning. */
const SET_UP_SECONDS = 120;
/** What a controller adds to the name of an object to name those that it makes for it. */
const MADE_SUFFIX = /-(?:\d+|[a-z\d]{5})$/;

/** Objects of any kind, such as a claim, an autoscaler or a certificate, whose own state says that they do not work. */
export function detectObjects(model: SystemModel): Anomaly[] {
  const { cluster, question } = model;
  const suppliers = indexSuppliers(cluster);
  const eventsOf = groupBy(cluster.events, ({ name }) => name);
  const waiting = cluster.all("pod").filter(({ trouble }) => trouble?.value === "Pending");
  const awaited = new Set(waiting.map((pod) => findUnboundClaim(pod, cluster)));
  const troubleOf = ({ kind, trouble, backends }: KubeObject) => (JUDGED.test(kind) || backends ? undefined : trouble);
  const failing = new Map(cluster.objects.filter(troubleOf).map((object) => [object.name, object]));
  const isAsked = askedIn(question);

  return cluster.objects.flatMap((object): Anomaly | [] => {
    const { kind, trouble, doubt, ageSeconds = Infinity, references = [] } = object;
    const state = trouble ? troubleOf(object) : doubt;
    if (!state || awaited.has(object)) return [];
    const events = (eventsOf.get(object.name) ?? []).filter((event) => !kind || event.kind === kind);
    const warning = events.find((event) => event.warning && (kind !== "pod" || /Kill/.test(event.reason)));
    const note = warning ?? (kind === "persistentvolumeclaim" ? events[0] : undefined);
    const said = [state, ...(note && !state.value.includes(note.message) ? [asStated(note)] : [])];
    const detail = said.map(({ value }) => brief(value)).join(": ");
    // A claim may wait for its first pod on purpose.
    const isIdle =
      kind === "persistentvolumeclaim" &&
      (note ? note.reason === "WaitForFirstConsumer" : cluster.workloads.length > 0);
    const isSure = warning !== undefined || (trouble !== undefined && !isIdle && ageSeconds >= SET_UP_SECONDS);
    const owners = findOwners(object, failing);
    const isOfInterest = owners.length > 0 || isAsked(object, state) || (trouble && cluster.workloads.length === 0);
    return {
      name: owners.at(-1) ?? object.name,
      weight: isSure ? Weight.possible : isOfInterest ? Weight.weak : Weight.noise,
      kind: `${kind || "object"} not ready`,
      why: `The ${kind || "object"} ${object.name} reports: ${detail}.`,
      cause: causeOf(kind, said, detail),
      evidence: said.map(({ quote }) => quote).reverse(),
      // The most deeply owned object ranks first, because it knows best why the work fails.
      size: owners.length,
      blames: [...references, ...suppliers.behind(said.map(({ value }) => value).join(" "))],
      nextStep: kind ? `Read its conditions and events: kubectl describe ${refer(object)}` : undefined,
    };
  });
}

/** The failing objects that `object` was made for, nearest first: a challenge has an order, a request and a certificate. */
function findOwners({ name, owner }: KubeObject, failing: ReadonlyMap<string, KubeObject>): string[] {
  const stems = [name];
  for (const stem of stems) if (MADE_SUFFIX.test(stem) && stems.length < 5) stems.push(stem.replace(MADE_SUFFIX, ""));
  return unique([owner ?? name, ...stems]).filter((stem) => stem !== name && failing.has(stem));
}

/** A state that may be meant makes a suspect only if the question names the object, its kind or that state. */
function askedIn(question: string): (object: KubeObject, state: Stated) => boolean {
  const mentions = mentionsIn(question);
  const stemsOf = (text: string) => text.toLowerCase().match(/\b[a-z]{5}/g) ?? [];
  const stems = new Set(stemsOf(question.replace(/delet|remov/gi, "terminat")));
  return ({ kind, name }, { value }) =>
    (kind !== "pod" && (mentions(name) || mentions(kind))) || stemsOf(value).some((stem) => stems.has(stem));
}

function causeOf(kind: string, said: readonly Stated[], detail: string): Cause | undefined {
  const shown = KINDS.find(([kinds]) => kinds.test(kind))?.[1] ?? judgeRefusals(said)?.kind ?? findCause(detail)?.shows;
  return shown && { kind: shown, detail };
}
