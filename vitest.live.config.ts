import { defineConfig } from "vitest/config";

// Tests against real programs. scripts/install-live-tools.sh installs them; a missing one fails its tests.
export default defineConfig({
  test: {
    include: ["tests/live/**/*.test.ts"],
    globalSetup: "tests/support/build.ts",
    // Each file starts servers of its own.
    fileParallelism: false,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
