import "./no-eval.js";
import type { Source } from "../../src/analysis/document.js";
import { chartsOf } from "./chart.js";
import { indexLines, search } from "./lines.js";
import { type Focus, type Stored, sourceOf } from "./stored.js";
import { compareTraces } from "./traces.js";
import { unpack } from "./unpack.js";

const ofStored =
  <Result>(task: (sources: Source[], focus: Focus) => Result) =>
  async (stored: Stored[], focus: Focus) =>
    task(await Promise.all(stored.map(sourceOf)), focus);

const tasks = { chartsOf: ofStored(chartsOf), compareTraces: ofStored(compareTraces), indexLines, search, unpack };

export type Tasks = typeof tasks;

addEventListener("message", ({ data }: MessageEvent<{ name: keyof Tasks; args: unknown[] }>) =>
  // The page hears of a rejection only if it is reported.
  Promise.resolve(Reflect.apply(tasks[data.name], undefined, data.args)).then(
    (result) => postMessage(result),
    (error) => reportError(error),
  ),
);
