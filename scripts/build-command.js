// Bundles the command with its packages into dist/command, because finding and linking 1,500 modules takes longer than a
// small diagnosis does. The files are CommonJS, which src/cli/code-cache.ts can load with their compiled code.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { build } from "rolldown";

const FOLDER = "dist/command";
const { peerDependenciesMeta: optionalPeers } = JSON.parse(readFileSync("package.json", "utf8"));

/** These are loaded from where they are installed. */
const EXTERNAL = [
  ...Object.keys(optionalPeers),
  // They load files from beside their own: a native library, a worker.
  ...["libsql", "pino", "tinypool"],
  // A small diagnosis needs none of them, and they face the network, so a user must be able to update them.
  ...["@hono/node-server", "@opentelemetry/api", "hono", "prom-client", "undici"],
];

/** A module finds workers and shipped files from its own place in dist/, so it keeps that as its URL. */
const keepModuleUrls = {
  name: "keep-module-urls",
  transform: {
    filter: { code: "import.meta.url", id: /\.ts$/ },
    handler(code, id) {
      const place = join("..", relative("src", id)).replaceAll("\\", "/").replace(/ts$/, "js");
      return code.replaceAll("import.meta.url", `new URL(${JSON.stringify(place)}, import.meta.url).href`);
    },
  },
};

const { output } = await build({
  input: "src/cli/program.ts",
  platform: "node",
  external: new RegExp(`^(${EXTERNAL.join("|")})(/|$)`),
  plugins: [keepModuleUrls],
  output: {
    dir: FOLDER,
    cleanDir: true,
    format: "cjs",
    strict: true,
    entryFileNames: "[name].cjs",
    chunkFileNames: "[name].cjs",
    dynamicImportInCjs: false,
    externalLiveBindings: false,
    // Errors and LangChain's messages go by the names of their classes.
    keepNames: true,
    // V8 reads a file faster when each character is one byte.
    charset: "ascii",
    comments: false,
  },
});

const modules = output.flatMap(({ moduleIds = [] }) => moduleIds);
const packages = new Set(modules.flatMap((id) => /.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/.exec(id) ?? []));
const notices = [...packages].map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const files = readdirSync(folder).filter((file) => /^(licen[sc]e|notice)/i.test(file));
  return [`${name} ${version} (${license})`, ...files.map((file) => readFileSync(join(folder, file), "utf8"))].join(
    "\n\n",
  );
});
writeFileSync(join(FOLDER, "LICENSES.txt"), notices.sort().join(`\n\n${"-".repeat(80)}\n\n`));
