import type { Cluster } from "../../readers/kubernetes/cluster.js";
import type { KubeObject } from "../../readers/kubernetes/objects.js";
import { brief } from "../../words.js";
import type { Verdict } from "./verdict.js";

/** The usual ways to wait for a host of the same namespace. */
const WAITS_FOR = /\b(?:nslookup|nc(?: -\w+(?: \d+)?)*|getent hosts|pg_isready -h) ([a-z][a-z\d-]*)(?:[\s;]|\.\$|$)/;

/** Why a pod does not get past its init containers, when none of them has failed. */
export function judgeInit({ trouble, containers = [] }: KubeObject, cluster: Cluster): Verdict | undefined {
  const init = containers.findLast(({ isInit, running }) => isInit && running);
  if (!init && !/^Init:\d/.test(trouble?.value ?? "")) return undefined;
  const subject = `its init container${init ? ` ${init.name}` : ""}`;
  const evidence = init?.running ? [init.running] : [];
  const host = WAITS_FOR.exec(init?.command ?? "")?.[1];
  const services = cluster.all("service");
  if (host && services.length > 0 && !services.some(({ name }) => name === host))
    return {
      kind: "missing_object",
      detail: `${subject} waits for the Service ${host}, which does not exist`,
      evidence,
    };
  const runs = init?.command ? `, and runs ${brief(init.command)}` : "";
  return { kind: "stalled", detail: `${subject} has not finished${runs}`, evidence, isOutward: true };
}
