import "./no-eval.js";
import { chartOf } from "./chart.js";
import { indexLines, search } from "./lines.js";

const tasks = { chartOf, indexLines, search };

export type Tasks = typeof tasks;

addEventListener("message", ({ data }: MessageEvent<{ name: keyof Tasks; args: unknown[] }>) =>
  postMessage(Reflect.apply(tasks[data.name], undefined, data.args)),
);
