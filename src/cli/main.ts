#!/usr/bin/env node
import { fileURLToPath } from "node:url";
import { cacheFolder, createLoader } from "./code-cache.js";
import { EXIT } from "./exit-codes.js";

// Each command runs other functions, so each has its own cache.
const loader = createLoader(cacheFolder(process.argv[2] ?? ""));
// scripts/build-command.js bundles program.ts into this file and its neighbours.
const bundle = fileURLToPath(new URL("../command/program.cjs", import.meta.url));
await (loader.load(bundle) as typeof import("./program.js")).run();
// A command that failed has compiled too little of what the next run needs.
if (process.exitCode !== EXIT.failure && process.exitCode !== EXIT.usage) loader.save();
