#!/usr/bin/env node
import { fileURLToPath } from "node:url";
import { cacheFolder, createLoader } from "./code-cache.js";

const EXIT_FAILURE = 1;
const EXIT_USAGE = 2;

// Each command runs other functions, so each has its own cache.
const loader = createLoader(cacheFolder(process.argv[2] ?? ""));
// scripts/build-command.js bundles program.ts into this file and its neighbours.
const bundle = fileURLToPath(new URL("../command/program.cjs", import.meta.url));
await (loader.load(bundle) as typeof import("./program.js")).run();
// A command that failed has compiled too little of what the next run needs.
if (process.exitCode !== EXIT_FAILURE && process.exitCode !== EXIT_USAGE) loader.save();
