import { AsyncLocalStorage, createHook } from "node:async_hooks";
import { GCProfiler, getHeapStatistics } from "node:v8";

/** Starts to count what the process makes. The function that it returns gives the totals. */
export function startCounting() {
  const counts = { promises: 0, timers: 0, contextRuns: 0, signals: 0 };
  createHook({
    init(_id, type) {
      if (type === "PROMISE") counts.promises += 1;
      if (type === "Timeout") counts.timers += 1;
    },
  }).enable();

  const { run } = AsyncLocalStorage.prototype;
  AsyncLocalStorage.prototype.run = function (...args) {
    counts.contextRuns += 1;
    return run.apply(this, args);
  };
  globalThis.AbortController = class extends AbortController {
    constructor() {
      super();
      counts.signals += 1;
    }
  };
  return () => counts;
}

/** Starts to add up what is allocated on the heap. The function that it returns gives the bytes. */
export function startWeighing() {
  const profiler = new GCProfiler();
  profiler.start();
  const before = getHeapStatistics().used_heap_size;
  const freedBy = ({ beforeGC, afterGC }) => beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize;
  return () =>
    profiler.stop().statistics.reduce((sum, gc) => sum + freedBy(gc), getHeapStatistics().used_heap_size - before);
}
