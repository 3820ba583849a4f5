import { resolve } from "node:path";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    alias: [{ find: /^.*\/util\/worker\.js$/, replacement: resolve("tests/support/built-worker.ts") }],
    include: ["tests/**/*.test.ts"],
    exclude: ["tests/live/**"],
    globalSetup: "tests/support/build.ts",
    // Loading LangChain anew for each file would take longer than most of them do.
    isolate: false,
    maxWorkers: "100%",
    // Generous, because many tests start real processes. Speed is measured in bench/.
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
