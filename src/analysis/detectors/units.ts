import { type Anomaly, Weight } from "../anomaly.js";
import { findCause } from "../logs/causes.js";
import type { SystemModel } from "../model.js";
import { brief } from "../words.js";
import { type Verdict, withCause } from "./pods/verdict.js";

/** Services that make a machine a node. When one stops, the machine is the suspect. */
const NODE_SERVICE =
  /^(?:kube|containerd|docker|cri-?o|etcd|k3s|rke2|flannel|calico|cilium|systemd-(?:networkd|resolved))/;

/** System services that failed, keep restarting, or should run and do not. */
export function detectUnits({ units }: SystemModel): Anomaly[] {
  return units.flatMap(({ name, host, state, isWanted, since, wasOomKilled, reason, quotes }) => {
    const isDown = /^failed|auto-restart/.test(state) || (/^(?:inactive|deactivating)/.test(state) && isWanted);
    if (!isDown) return [];
    const isNodeService = NODE_SERVICE.test(name);
    const where = host ? ` on ${host}` : "";
    const said = reason ? `: ${brief(reason)}` : "";
    const shown = isNodeService ? "node" : findCause(reason ?? "")?.shows;
    const verdict: Verdict = wasOomKilled
      ? { kind: "memory", detail: `${name} was killed for want of memory`, evidence: [] }
      : {
          kind: shown ?? "crash",
          detail: `${name} is ${state}${said}`,
          evidence: [],
          isOutward: !shown,
        };
    const anomaly = {
      onset: since,
      name: (isNodeService && host) || name,
      weight: isNodeService ? Weight.platform : Weight.certain,
      kind: `${name} not running`,
      why: `The ${name} service${where} is ${state}${said}.`,
      evidence: quotes,
      // This anomaly names the cause, so it is ranked above what the cluster reports of the same node.
      size: 1,
      nextStep: `Read why it stopped${where}, then start it again: journalctl -u ${name} -n 100`,
    };
    return withCause(anomaly, verdict);
  });
}
