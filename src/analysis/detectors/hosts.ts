import { countOf } from "../../evidence/text.js";
import { type Anomaly, Weight } from "../anomaly.js";
import type { Citation } from "../document.js";
import type { SystemModel } from "../model.js";
import { type Container, type Disk, type Load, stateOf } from "../readers/hosts.js";
import { STARTING } from "../readers/logs.js";
import { type Verdict, withCause } from "./pods/verdict.js";

const FULL_PERCENT = 95;
const LOAD_PER_CORE = 2;
const MANY_RESTARTS = 3;

const WEIGHTS = { "stopped long ago": Weight.noise, crashing: Weight.certain, "not ready": 0.76, restarting: 0.72 };

/** Containers that crash or fail their health check, disks that are full, and machines under strain. */
export function detectHosts(model: SystemModel): Anomaly[] {
  return [
    ...model.containers.flatMap((container) => checkContainer(container, model)),
    ...model.disks.filter((disk) => disk.usedPercent >= FULL_PERCENT).map(describeDisk),
    ...model.loads.flatMap((load) => checkLoad(load, model)),
  ];
}

function checkContainer({ name, status, quote }: Container, model: SystemModel): Anomaly[] {
  const history = model.histories.find((one) => one.name === name);
  const state = stateOf(status);
  const isLooping = (history?.restarts ?? 0) >= MANY_RESTARTS;
  const kind = state === "just started" ? isLooping && "restarting" : state;
  if (!kind) return [];
  const restarts = history?.restarts ? `, after ${countOf(history.restarts, "restart")}` : "";
  const killed = history?.wasOomKilled ? " It was killed for lack of memory." : "";
  const code = /^\w+ \((\d+)\)/.exec(status)?.[1];
  const verdict: Verdict = history?.wasOomKilled
    ? { kind: "memory", detail: "the container was killed for want of memory", evidence: [] }
    : {
        kind: "crash",
        detail: `the container exits${code ? ` with code ${code}` : ""}`,
        evidence: [],
        isOutward: true,
      };
  const anomaly = {
    name,
    weight: WEIGHTS[kind],
    kind,
    why: `Container ${name} is in state "${status}"${restarts}.${killed}`,
    evidence: [quote, ...(history?.quotes ?? []), ...(kind === "not ready" ? [] : lastWordsOf(name, model))],
    blames: model.blamedBy(name),
    nextStep: `Read its last lines: docker logs --tail 100 ${name}`,
  };
  return withCause(anomaly, kind === "crashing" || kind === "restarting" ? verdict : undefined);
}

/** The container's last log line, apart from those of a restart. Any line counts, as a crash need not be worded as an error. */
function lastWordsOf(name: string, { logs }: SystemModel): Citation[] {
  const log = logs.find(({ component }) => component === name);
  const said = log?.patterns.filter(({ sample }) => !STARTING.test(sample.gist) && !sample.text.startsWith("[Shown:"));
  const line = said?.reduce((last, { lastLine }) => Math.max(last, lastLine), 0);
  return log && line ? [log.document.cite(line)] : [];
}

const describeDisk = ({ name, mount, usedPercent, isOfInodes, quote }: Disk): Anomaly => ({
  name,
  weight: usedPercent >= 99 ? 0.8 : Weight.weak,
  cause: { kind: "disk", detail: `${mount} has used ${usedPercent}% of its ${isOfInodes ? "inodes" : "space"}` },
  kind: "disk full",
  why: `The file system at ${name} ${isOfInodes ? `has used ${usedPercent}% of its inodes` : `is ${usedPercent}% full`}.`,
  evidence: [quote],
  size: usedPercent,
  nextStep: `Find what fills it: du ${isOfInodes ? "--inodes -x" : "-xh"} --max-depth=2 ${mount}`,
});

function checkLoad({ host: name, perCore, memory }: Load, model: SystemModel): Anomaly[] {
  // A busy machine is no fault while nothing waits too long.
  const hurts =
    model.complaints.some(({ isLive, cause }) => isLive && cause?.kind === "timeout") ||
    model.probes.some(({ outcome, detail }) => outcome === "failed" && /timed out|deadline exceeded/.test(detail));
  const anomalies: (Anomaly | false | undefined)[] = [
    memory &&
      memory.value >= FULL_PERCENT && {
        name,
        weight: memory.value >= 98 ? Weight.likely : Weight.weak,
        cause: { kind: "memory", detail: `${memory.value}% of its memory is in use` },
        kind: "memory",
        why: `${name} has ${memory.value}% of its memory in use.`,
        evidence: [memory.quote],
        nextStep: `Find what uses the memory of ${name}: ps aux --sort=-rss | head`,
      },
    perCore &&
      perCore.value >= LOAD_PER_CORE && {
        name,
        weight: hurts ? Weight.weak : Weight.noise,
        cause: { kind: "cpu", detail: `its load is ${perCore.value.toFixed(1)} for each core` },
        kind: "load",
        why: `${name} has a load of ${perCore.value.toFixed(1)} for each core${hurts ? "" : ", but nothing times out"}.`,
        evidence: [perCore.quote],
        nextStep: `Find what keeps ${name} busy: ps aux --sort=-pcpu | head`,
      },
  ];
  return anomalies.filter((anomaly) => !!anomaly);
}
