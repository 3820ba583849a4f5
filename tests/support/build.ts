import { spawn } from "node:child_process";
import { once } from "node:events";

const STEPS = [
  ["node_modules/typescript/bin/tsc", "-p", "tsconfig.build.json", "--noCheck", "--declaration", "false"],
  ["scripts/build-command.js"],
  ["node_modules/vite/bin/vite.js", "build", "console"],
];

/** The command's tests run dist/, so it must match the source. Types are `npm run types`' job. */
export default async function build() {
  const env = { ...process.env, NODE_ENV: "production" };
  const exits = await Promise.all(
    STEPS.map((args) => once(spawn(process.execPath, args, { stdio: "inherit", env }), "exit")),
  );
  const failed = STEPS.find((_, index) => exits[index][0] !== 0);
  if (failed) throw new Error(`The build failed in: node ${failed.join(" ")}`);
}
