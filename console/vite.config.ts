import { readFileSync } from "node:fs";
import { defineConfig } from "vite";

/** In the script itself, so that they go with it into an export. */
const licencesOf = (...packages: string[]) =>
  packages
    .map(
      (name) => `/*! ${name}\n${readFileSync(new URL(`../node_modules/${name}/LICENSE`, import.meta.url), "utf8")}*/`,
    )
    .join("\n")
    .replaceAll("\r", "");

// Fixed names, because the service and the export read these files. Relative addresses, for a proxy that adds a path.
export default defineConfig({
  base: "./",
  logLevel: "warn",
  resolve: { alias: { "csv-parse/sync": "csv-parse/browser/esm/sync" } },
  build: {
    outDir: "../dist/console",
    emptyOutDir: false,
    assetsInlineLimit: 0,
    modulePreload: false,
    rolldownOptions: {
      output: {
        entryFileNames: "console.js",
        assetFileNames: "console[extname]",
        postBanner: licencesOf("preact", "uplot", "eventsource-parser"),
      },
    },
  },
  worker: {
    rolldownOptions: { output: { entryFileNames: "worker.js", postBanner: licencesOf("zod", "yaml", "csv-parse") } },
  },
});
