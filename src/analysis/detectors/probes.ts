import { UNIT_MS } from "../../evidence/clock.js";
import { type Anomaly, type Cause, type CauseKind, Weight } from "../anomaly.js";
import type { SystemModel } from "../model.js";
import type { Probe } from "../readers/probes.js";
import { brief } from "../words.js";

type Verdict = [weight: number, kind: string, advice: string, cause?: CauseKind];

/** The weight of a target that does not answer. It is modest, because the network may be at fault instead. */
const UNREACHABLE = 0.56;

/** Logs that end this long before a check tell of another time than the check does. */
const OLD_LOGS_MS = UNIT_MS.d;

const RENEW = "Renew or replace the certificate of NAME, reload what serves it, and see why its renewal failed.";
const REACH = "Check that NAME runs and listens on ADDRESS, and read the end of its log.";

/** Verdicts by the words of the failure. The first that fits wins. */
const FAILURES: [words: RegExp, ...Verdict][] = [
  [
    /^5\d\d\b|HTTP status 5/,
    Weight.possible,
    "failing requests",
    "Read the errors in the log of NAME, and of what it calls.",
  ],
  [/expired|not valid (?:until|for)|NOT_YET_VALID|ALTNAME/, Weight.certain, "bad certificate", RENEW, "certificate"],
  // This is weak, because only the checking machine may lack the certificate authority.
  [
    /certificate/i,
    Weight.weak,
    "untrusted certificate",
    "Check that NAME sends its whole chain, and that its clients trust it.",
    "certificate",
  ],
  [/^\w+ is 0$/, UNREACHABLE, "cannot connect", "Check that NAME is up, and that its exporter may log in."],
  [/connection refused/, Weight.certain, "cannot connect", REACH],
  [
    /no such host|DNS server/,
    UNREACHABLE,
    "name not resolved",
    "Resolve the name in ADDRESS from where its clients run.",
    "dns",
  ],
  // This is not certain, because a service that waits for another times out too.
  [
    /timed out|deadline exceeded/,
    Weight.possible,
    "timeout",
    "Find out whether NAME can be reached, and what it waits for.",
  ],
  [/HTTP status 4/, Weight.weak, "scrape refused", "Check the path and the credentials with which NAME is scraped."],
  [/^/, UNREACHABLE, "cannot connect", REACH],
];

/** Endpoints and scrape targets that fail, and certificates about to. */
export function detectProbes(model: SystemModel): Anomaly[] {
  const logsEnd = model.logs.reduce((latest, { lastTime = 0 }) => Math.max(latest, lastTime), 0) || Infinity;
  return model.probes.flatMap((probe): Anomaly | [] => {
    const [found, kind, advice, cause] = judge(probe) ?? [];
    if (!found || !kind || !advice) return [];
    const { address, detail, quote, time = 0, name = address } = probe;
    const isStale = model.longDown.includes(address) && (probe.kind === "scrape" || probe.kind === "exporter");
    // Nothing says that an address with no name should answer. A scrape may go to a sidecar or to a target that is gone.
    const weight =
      isStale || !probe.name
        ? Weight.weak
        : probe.kind === "scrape" && found > UNREACHABLE && !cause
          ? UNREACHABLE
          : found;
    const isGone = probe.kind === "scrape" && !isStale && detail.includes("connection refused");
    const gone: Cause = { kind: "crash", detail: `nothing listens at ${address}, so it has likely stopped` };
    return {
      name,
      weight,
      cause: isGone ? gone : cause && { kind: cause, detail: brief(detail) },
      isOutward: isGone,
      kind,
      why: `${describe(probe, name)}${isStale ? ", and has not for 45 minutes or more" : ""}: "${brief(detail)}".`,
      seenAfterLogs: time - logsEnd > OLD_LOGS_MS ? time : undefined,
      evidence: [quote],
      // If both the HTTP check and the certificate check fail, the certificate check says more.
      size: probe.kind === "Certificate" ? 1 : 0,
      blames: [...(kind.includes("certificate") ? [] : model.calleesOf(name)), ...model.nodesOf(name)],
      nextStep: advice.replace("NAME", () => name).replace("ADDRESS", () => address),
    };
  });
}

function describe({ kind, outcome }: Probe, name: string): string {
  if (kind === "scrape") return `Prometheus does not get the metrics of ${name}`;
  if (kind === "exporter") return `The exporter for ${name} does not reach it`;
  return `The ${kind.replace("Cert", "cert")} check of ${name} ${outcome === "failed" ? "fails" : "warns"}`;
}

function judge({ outcome, detail, isExpiring }: Probe): Verdict | undefined {
  if (outcome === "failed") return FAILURES.find(([words]) => words.test(detail))?.slice(1) as Verdict;
  if (isExpiring) return [Weight.weak, "certificate about to expire", RENEW, "certificate"];
  // A demand to log in, or a redirect, shows that it is up.
  const isRefusal = /^4(?!0[13])\d\d\b/.test(detail);
  return isRefusal
    ? [Weight.weak, "request refused", "Check the path of the endpoint NAME, and what routes it."]
    : undefined;
}
