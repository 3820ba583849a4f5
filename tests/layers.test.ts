import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, normalize } from "node:path/posix";
import { expect, it } from "vitest";

/** Each may import only those before it. */
const LAYERS = [
  "util",
  "journal",
  "evidence",
  "analysis",
  "tools",
  "governance",
  "models",
  "runtime",
  "sources",
  "settings",
  "diagnosis",
  "service",
  "cli",
];
const ENTRY_POINTS = ["index.ts", "mcp.ts", "journal.ts", "diagnosis.ts"];

const files = readdirSync("src", { recursive: true })
  .map((file) => file.replaceAll("\\", "/"))
  .filter((file) => file.endsWith(".ts"));

function importsOf(file, pattern) {
  const specifiers = [...readFileSync(join("src", file), "utf8").matchAll(pattern)].map((match) => match[1]);
  return specifiers.map((name) =>
    name.startsWith(".") ? normalize(join(dirname(file), name)).replace(/\.js$/, ".ts") : name,
  );
}

const ANY_IMPORT = /(?:from |import\(|^import )"([^"]+)"/gm;
const LOADED_AT_ONCE = /^(?:import|export) (?!type )(?:[^";]*? from )?"([^"]+)";/gm;

it("lets a folder import only the folders below it", () => {
  const layerOf = (file) => LAYERS.indexOf(file.split("/")[0]);
  const inner = files.filter((file) => !ENTRY_POINTS.includes(file));
  expect(inner.filter((file) => layerOf(file) < 0)).toEqual([]);
  const upward = inner.flatMap((file) =>
    importsOf(file, ANY_IMPORT)
      .filter((target) => ENTRY_POINTS.includes(target) || (files.includes(target) && layerOf(target) > layerOf(file)))
      .map((target) => `${file} imports ${target}`),
  );
  expect(upward).toEqual([]);
});

it("loads no SQL, MCP, HTTP or provider code with the root import", () => {
  const loaded = new Set(["index.ts"]);
  for (const file of loaded)
    if (files.includes(file)) for (const target of importsOf(file, LOADED_AT_ONCE)) loaded.add(target);
  const packages = [...loaded].filter((name) => !files.includes(name) && !name.startsWith("node:"));
  const names = new Set(packages.map((name) => name.match(/^(@[^/]+\/)?[^/]+/)[0]));
  expect([...names].sort()).toEqual(["@cfworker/json-schema", "@langchain/core", "p-limit", "unbash", "zod"]);
});

it("has no circle of imports at run time", () => {
  const cleared = new Set();
  function circleFrom(file, path) {
    if (path.includes(file)) return [...path.slice(path.indexOf(file)), file].join(" > ");
    if (cleared.has(file) || !files.includes(file)) return undefined;
    for (const target of importsOf(file, LOADED_AT_ONCE)) {
      const circle = circleFrom(target, [...path, file]);
      if (circle) return circle;
    }
    cleared.add(file);
  }
  expect([...new Set(files.flatMap((file) => circleFrom(file, []) ?? []))]).toEqual([]);
});

it("keeps a dozen files at most at the top of the runtime, and the rest in its six folders", () => {
  const names = readdirSync("src/runtime");
  expect(names.filter((name) => name.endsWith(".ts")).length).toBeLessThanOrEqual(12);
  expect(names.filter((name) => !name.endsWith(".ts"))).toEqual([
    "calls",
    "context",
    "langchain",
    "model",
    "subagents",
    "telemetry",
  ]);
});

it("lets the runtime's core reach langchain/ only through its Host, which createAgent puts in", () => {
  const isDropIn = (file) => file.startsWith("runtime/langchain/");
  const core = files.filter((file) => file.startsWith("runtime/") && !isDropIn(file));
  expect(core.filter((file) => importsOf(file, ANY_IMPORT).some(isDropIn))).toEqual(["runtime/create-agent.ts"]);
});

it("names LangGraph's private keys in one file", () => {
  const naming = files.filter((file) =>
    /__pregel|\blg_|langgraph_|is_bubble_up/.test(readFileSync(join("src", file), "utf8")),
  );
  expect(naming).toEqual(["runtime/langchain/langgraph.ts"]);
});
