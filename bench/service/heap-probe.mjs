// Loaded into the service by the benchmarks. It answers any message with the heap in use after a full collection.
process.on("message", async () => {
  // Finalizers run between collections, and free more.
  for (let round = 0; round < 3; round++) await globalThis.gc({ type: "major", execution: "async" });
  process.send(process.memoryUsage());
});
process.channel?.unref();
