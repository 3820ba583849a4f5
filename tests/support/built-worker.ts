import { startWorker as start } from "../../src/util/worker";

export { ranOutOfMemory } from "../../src/util/worker";

/** Stands in for util/worker.js, and starts workers from dist/. Compiling their source would take seconds each time. */
export const startWorker = (name: string, beside: string, heapMb: number) =>
  start(name, beside.replace(/^(.*)\/src\/(.*)\.ts$/, "$1/dist/$2.js"), heapMb);
