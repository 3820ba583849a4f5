import { type Cluster, shareNamespace, type Workload } from "./cluster.js";
import type { KubeObject, Stated } from "./objects.js";

/** A host inside the cluster that a workload's environment or config maps name. */
export interface Address {
  caller: Workload;
  variable: Stated & { name: string };
  host: string;
  port?: string;
  service?: KubeObject;
  /** It stands in a config map, of which the workload may use only a part. */
  isShared: boolean;
}

const ADDRESS = /^(?:[a-z][a-z\d+:]*:\/\/(?:[^@/]*@)?)?([a-z][a-z\d-]*)((?:\.[a-z\d-]+)*)(?::(\d{2,5}))?(?:[/?].*)?$/;
export const HOST_VARIABLE = /(?:^|_)(?:HOST|HOSTNAME|ADDR|ADDRESS|URL|URI|ENDPOINT)$/i;

const URL_IN_LINE = /\b[a-z]+:\/\/[^\s"';,]+/;

function variablesOf(caller: Workload, cluster: Cluster): Pick<Address, "variable" | "isShared">[] {
  const { env = [], settings = [] } = caller.template ?? {};
  const shared = cluster
    .all("configmap")
    .filter((map) => settings.includes(`configmap/${map.name}`) && shareNamespace(map, caller))
    .flatMap((map) => map.env ?? [])
    .filter(({ value }) => !value.startsWith("#"))
    .map((line) => ({ ...line, value: URL_IN_LINE.exec(line.value)?.[0] ?? line.value }));
  return [
    ...env.map((variable) => ({ variable, isShared: false })),
    ...shared.map((variable) => ({ variable, isShared: true })),
  ];
}

export function findAddresses(cluster: Cluster): Address[] {
  return cluster.workloads.flatMap((caller) =>
    variablesOf(caller, cluster).flatMap(({ variable, isShared }, _, all): Address | [] => {
      // DB_HOST often has its port in DB_PORT.
      const partner = variable.name.replace(/HOST(?:NAME)?$/, "PORT");
      const beside =
        partner === variable.name
          ? undefined
          : all.find((other) => other.variable.name === partner && /^\d+$/.test(other.variable.value));
      const [, host, domain = "", port = beside?.variable.value] = ADDRESS.exec(variable.value) ?? [];
      if (!host || host === "localhost" || /IMAGE|VERSION/i.test(variable.name)) return [];
      if (!port && !variable.value.includes("://") && !HOST_VARIABLE.test(variable.name)) return [];
      // The capture says nothing about other namespaces, or about hosts outside the cluster.
      const isLocal =
        domain === "" || domain === `.${caller.namespace}` || domain.startsWith(`.${caller.namespace}.svc`);
      if (!isLocal) return [];
      const service = cluster
        .all("service")
        .find((service) => service.name === host && shareNamespace(service, caller));
      return { caller, variable, host, port, service, isShared };
    }),
  );
}
