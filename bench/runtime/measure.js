// One measurement in a fresh process: node measure.js SUBJECT WORKLOAD_JSON. Prints its figures as JSON.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { startCounting, startWeighing } from "./count.js";
import { SUBJECTS } from "./subjects.js";

const [subject, json] = process.argv.slice(2);
const { steps, calls, runs = 1, repeats = 1, warmUpRuns = 0, modelMs = 0, toolMs = [], ...rest } = JSON.parse(json);

const { fetch } = globalThis;
globalThis.fetch = (target, options) => {
  if (String(target).startsWith(rest.url)) return fetch(target, options);
  console.error(`${subject} wants ${target}, which is not the benchmark's server.`);
  process.exit(1);
};

let callsRun = 0;
const line = "2026-01-01T00:00:00Z INFO request served in 12 ms by worker 3\n";

/** The step stands in the id of the last call, so the model keeps no state and does not search the history. */
async function reply(lastCallId = "call_0") {
  const step = Number(lastCallId.split("_")[1]) + 1;
  if (modelMs > 0) await sleep(modelMs);
  const callAt = (_, index) => ({ id: `call_${step}_${index}`, name: "read", args: { n: step * calls + index } });
  return step > steps ? [] : Array.from({ length: calls }, callAt);
}

async function work({ n }) {
  callsRun += 1;
  if (toolMs.length > 0) await sleep(toolMs[n % toolMs.length]);
  return `${n}\n${line.repeat(17)}`.slice(0, 1024);
}

const run = await SUBJECTS[subject]({ steps, reply, work, ...rest });
for (let done = 0; done < warmUpRuns; done++) await run();

callsRun = 0;
const weighed = rest.isCounted && startWeighing();
const [cpu, startedAt] = [process.cpuUsage(), performance.now()];
for (let done = 0; done < repeats; done++) await Promise.all(Array.from({ length: runs }, run));
const [{ user, system }, endedAt] = [process.cpuUsage(cpu), performance.now()];

assert.equal(callsRun, repeats * runs * steps * calls, `${subject} did not run every call`);
const figures = {
  cpuMsPerStep: (user + system) / 1000 / (repeats * runs * steps),
  wallMs: endedAt - startedAt,
  sinceStartMs: endedAt,
  peakMb: process.resourceUsage().maxRSS / 1024,
};
if (weighed) {
  figures.allocatedKb = weighed() / 1024 / (repeats * runs * steps);
  // In a run of its own, because counting allocates too.
  const counted = startCounting();
  await run();
  for (const [name, count] of Object.entries(counted())) figures[name] = count / steps;
}
console.log(JSON.stringify(figures));
