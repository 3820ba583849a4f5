import { execFile } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { startOpenAiServer } from "../../support/openai-server.js";
import { deadServer } from "../../support/stand-ins.js";

const { peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const INSTALL_MS = 900_000;
/** The oldest that package.json allows. */
const OLDEST = ["langchain", "@langchain/core", "@langchain/langgraph"].map(
  (name) => `${name}@${peerDependencies[name].slice(1)}`,
);

const scratch = mkdtempSync(join(tmpdir(), "oncall-package-"));
let tarball: string;

const run = (cwd: string, program: string, args: string[], env = {}) =>
  promisify(execFile)(program, args, { cwd, env: { ...process.env, ...env } }).catch((error) => {
    throw new Error(error.message + error.stdout);
  });

/** A CommonJS project, after one `npm install` for each list. */
async function project(installs: string[][], flags: string[] = []) {
  const folder = mkdtempSync(join(scratch, "project-"));
  writeFileSync(join(folder, "package.json"), '{ "private": true }');
  for (const packages of installs)
    await run(folder, "npm", ["install", "--no-audit", "--no-fund", "--prefer-offline", ...flags, ...packages]);
  return folder;
}

beforeAll(async () => {
  const { stdout } = await run(".", "npm", ["pack", "--silent", "--pack-destination", scratch]);
  tarball = join(scratch, stdout.trim().split("\n").at(-1));
}, INSTALL_MS);
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

it.each([
  ["before deepagents", () => [[tarball], ["deepagents"]]],
  ["after deepagents", () => [["deepagents"], [tarball]]],
  ["after langchain 1.5", () => [["--save-exact", "langchain@1.5.19"], [tarball]]],
  ["before langchain 1.5", () => [[tarball], ["langchain@1.5.19"]]],
])("resolves %s, with one @langchain/core", { timeout: INSTALL_MS }, async (_, installs) => {
  const folder = await project(installs(), ["--package-lock-only"]);
  const { packages } = JSON.parse(readFileSync(join(folder, "package-lock.json"), "utf8"));
  expect(Object.keys(packages).filter((path) => path.endsWith("@langchain/core"))).toHaveLength(1);
});

describe("a CommonJS project on the oldest LangChain", () => {
  let folder: string;
  beforeAll(async () => {
    const tools = ["jest@30", "typescript@5", "@types/node@20"];
    folder = await project([["--save-exact", ...OLDEST, ...tools], [tarball]]);
  }, INSTALL_MS);

  it("passes its tests under Jest, with no config", async () => {
    const server = await startOpenAiServer([{ calls: [{ name: "restart", args: { service: "prod-db" } }] }, "No."]);
    copyFileSync(new URL("agent.spec.cjs", import.meta.url), join(folder, "agent.test.js"));
    const env = { DEEPSEEK_BASE_URL: server.url, DEEPSEEK_API_KEY: "none" };
    const { stdout } = await run(folder, "node_modules/.bin/jest", ["--json", "--testTimeout=60000"], env);
    expect(JSON.parse(stdout)).toMatchObject({ numPassedTests: 5, numTotalTests: 5 });
  });

  it.each([
    ["commonjs", "node10"],
    ["node16", "node16"],
  ])("compiles and runs with module %s and moduleResolution %s", async (module, resolution) => {
    const own = join(folder, resolution);
    mkdirSync(own);
    // CommonJS has no await at the top level.
    const source = readFileSync("tests/install/consumer.ts", "utf8").replace(
      /^const mcp .*/ms,
      "(async () => {\n$&})();",
    );
    writeFileSync(join(own, "consumer.ts"), source);
    const flags = [
      "--strict",
      "--esModuleInterop",
      "--skipLibCheck",
      "--target",
      "es2022",
      "--module",
      module,
      "--moduleResolution",
      resolution,
    ];
    await run(own, "../node_modules/.bin/tsc", ["consumer.ts", ...flags]);
    expect(readFileSync(join(own, "consumer.js"), "utf8")).toContain('require("oncall-harness")');
    await run(own, process.execPath, ["--no-experimental-require-module", "consumer.js"]);
  });

  it("can import each entry point too, which fails for a name that an old package lacks", async () => {
    const entries = ["", "/mcp", "/journal", "/diagnosis"].map((path) => `import "oncall-harness${path}";`);
    const named = 'import "./node_modules/oncall-harness/dist/models/create.js"; console.log("loaded");';
    const { stdout } = await run(folder, process.execPath, ["--input-type=module", "-e", entries.join("") + named]);
    expect(stdout).toBe("loaded\n");
  });

  it("is told to install an optional package that a model needs", async () => {
    const program = `require("oncall-harness").createAgent({ model: "anthropic:m" }).invoke({ messages: "hi" })`;
    const env = { ANTHROPIC_API_KEY: "none", ANTHROPIC_BASE_URL: (await deadServer()).url };
    await expect(run(folder, process.execPath, ["-e", program], env)).rejects.toThrow(
      "npm install @langchain/anthropic",
    );
  });

  it("is warned when it both requires and imports the package", async () => {
    const { stderr } = await run(folder, process.execPath, [
      "-e",
      'require("oncall-harness"); import("oncall-harness")',
    ]);
    expect(stderr).toContain("oncall-harness is loaded twice");
  });
});
