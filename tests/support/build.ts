import { execFileSync } from "node:child_process";

/** The command's tests run dist/, so it must match the source. Types are `npm run types`' job. */
export default function build() {
  const flags = ["-p", "tsconfig.build.json", "--noCheck", "--declaration", "false"];
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", ...flags], { stdio: "inherit" });
  execFileSync(process.execPath, ["scripts/build-command.js"], { stdio: "inherit" });
  const env = { ...process.env, NODE_ENV: "production" };
  execFileSync(process.execPath, ["node_modules/vite/bin/vite.js", "build", "console"], { stdio: "inherit", env });
}
