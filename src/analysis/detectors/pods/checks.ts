import type { Workload } from "../../readers/kubernetes/cluster.js";
import type { HealthCheck, KubeEvent, KubeObject, PodContainer } from "../../readers/kubernetes/objects.js";
import { brief } from "../../words.js";
import type { Verdict } from "./verdict.js";

const OTHER_PROTOCOL =
  /malformed HTTP|HTTP response to HTTPS|first record does not look like|does not implement the grpc health|server preface|unknown service/i;
/** A liveness probe that allows this little time to start is too hasty for most programs. */
const HASTY_SECONDS = 15;

/** What is wrong with the probe of this type, given that it fails. */
export function judgeCheck(
  type: string,
  failure: KubeEvent | undefined,
  pod: KubeObject,
  { template }: Workload,
): Verdict | undefined {
  // A service mesh rewrites the probes of a pod, so the template shows better what was meant.
  const containers = template?.containers ?? pod.containers ?? [];
  const said = failure?.message.replace(/^\w+ probe \w+:? */, "") ?? "";
  const candidates = containers.flatMap((container) =>
    container.checks.filter((check) => check.type === type).map((check) => ({ container, check })),
  );
  const { container, check } = candidates.find(({ check }) => said.includes(`:${check.port}`)) ?? candidates[0] ?? {};
  const fault = findFault(said, check, container, containers);
  if (!fault && !failure) return undefined;
  const outward = `${type === "Readiness" || !check ? "fails" : `stops it after ${patienceOf(check)}s without an answer`}${said && `: ${brief(said)}`}`;
  return {
    kind: "probe",
    detail: `its ${type.toLowerCase()} probe ${fault ?? outward}`,
    evidence: [failure?.quote ?? [], check?.quote ?? []].flat(),
    isOutward: !fault,
  };
}

const patienceOf = ({ delay, period, failures }: HealthCheck) => delay + period * (failures - 1);

function findFault(
  said: string,
  check: HealthCheck | undefined,
  container: PodContainer | undefined,
  all: PodContainer[],
): string | undefined {
  const status = /statuscode: (\d+)/.exec(said)?.[1];
  if (status?.startsWith("4") && status !== "429")
    return `asks for ${check?.path || "a path"}, which answers ${status}`;
  if (/executable file not found|no such file or directory|: not found/.test(said))
    return `runs a command that fails: ${brief(said)}`;
  const speaks = `speaks ${check?.protocol ?? "a protocol"} to port ${check?.port ?? /:(\d+)/.exec(said)?.[1] ?? "of its container"}`;
  if (OTHER_PROTOCOL.test(said)) return `${speaks}, which does not understand it`;
  if (!check?.port || !container) return undefined;

  const open = all.flatMap(({ ports }) => ports);
  const siblings = container.checks.filter((other) => other !== check);
  // Descriptions leave out the names of ports, and a port for health checks alone is often not declared.
  const canTell = /^\d/.test(check.port) ? container.ports.length > 0 : open.some(({ name }) => name);
  const isDeclared = open.some(({ port, name }) => check.port === port || check.port === name);
  // A mesh answers 500 for a port that is closed. A liveness probe would have restarted the container for one.
  const isWatched =
    check.type === "Readiness" && siblings.some(({ type, port }) => type === "Liveness" && port === check.port);
  const hasAnswered = isWatched || (status !== undefined && status !== "500");
  if (canTell && !isDeclared && !hasAnswered)
    return `asks port ${check.port}, but the container declares ${container.ports.map(({ port }) => port).join(" and ")}`;
  if (/strconv\.Atoi|port .* not found/.test(said)) return `asks the port ${check.port}, which no container names`;
  const rival = siblings.find(
    ({ port, protocol }) =>
      port === check.port && protocol !== check.protocol && ![protocol, check.protocol].includes("tcp"),
  );
  if (rival && !status) return `${speaks}, where its ${rival.type.toLowerCase()} probe speaks ${rival.protocol}`;
  const isGuarded = check.type === "Readiness" || siblings.some(({ type }) => type === "Startup");
  if (isGuarded || status || patienceOf(check) > HASTY_SECONDS) return undefined;
  return `allows only ${patienceOf(check)}s to start (delay=${check.delay}s period=${check.period}s failureThreshold=${check.failures})`;
}
