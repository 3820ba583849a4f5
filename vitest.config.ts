import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // Node runs the fresh build of src/ as it is, which is much quicker than Vite's rewritten modules.
    // A test that mocks a module imports its subject as `.ts`, and so gets the source.
    alias: [{ find: /^(?:\.\.\/)+src\/(.*\.js)$/, replacement: `${resolve("dist")}/$1` }],
    server: { deps: { external: [/\/dist\//] } },
    include: ["tests/**/*.test.ts"],
    exclude: ["tests/live/**"],
    globalSetup: ["tests/support/build.ts", "tests/support/memory-disk.ts"],
    // Loading LangChain anew for each file would take longer than most of them do.
    isolate: false,
    // One more than there are cores, as some worker is usually waiting for a timeout or another process.
    maxWorkers: availableParallelism() + 1,
    // Most code here runs too briefly to repay the optimiser's inlining, and its garbage dies young.
    execArgv: ["--no-turbo-inlining", "--max-semi-space-size=64"],
    // Generous, because many tests start real processes. Speed is measured in bench/.
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
