import "./no-eval.js";
import { chartOf } from "./chart.js";
import { indexLines, search } from "./lines.js";
import { unpack } from "./unpack.js";

const tasks = { chartOf, indexLines, search, unpack };

export type Tasks = typeof tasks;

addEventListener("message", ({ data }: MessageEvent<{ name: keyof Tasks; args: unknown[] }>) =>
  // The page hears of a rejection only if it is reported.
  Promise.resolve(Reflect.apply(tasks[data.name], undefined, data.args)).then(
    (result) => postMessage(result),
    (error) => reportError(error),
  ),
);
