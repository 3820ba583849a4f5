// Writes a CommonJS copy of the library beside what tsc has built: NAME.cjs and NAME.d.cts for each NAME.js that it loads.
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { build } from "rolldown";

/** These have no CommonJS build, and Jest cannot require an ES module, so converted copies go into dist/vendor. */
const VENDORED = ["@exodus/bytes", "p-limit", "unbash", "yocto-queue"];

const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
const entries = Object.values(exports).flatMap((entry) => entry.import ?? []);

await build({
  input: entries.map((entry) => entry.default),
  platform: "node",
  external: (id) => !id.startsWith(".") && !isAbsolute(id) && !VENDORED.some((name) => `${id}/`.startsWith(`${name}/`)),
  output: {
    dir: "dist",
    format: "cjs",
    strict: true,
    // Each file keeps its place, so that paths from `import.meta.url` still hold.
    preserveModules: true,
    preserveModulesRoot: "dist",
    // npm would leave a folder named node_modules out of the package.
    entryFileNames: ({ name }) => `${name.replace(/.*node_modules\//, "vendor/")}.cjs`,
    // `import()` would load a second, ES copy of @langchain/core, whose classes are not the program's.
    dynamicImportInCjs: false,
  },
});

for (const name of VENDORED) {
  const folder = join("dist/vendor", name);
  mkdirSync(folder, { recursive: true });
  const license = readdirSync(join("node_modules", name)).find((file) => /^licen[sc]e/i.test(file));
  copyFileSync(join("node_modules", name, license), join(folder, "LICENSE"));
}

const declarations = new Set(entries.map((entry) => join(entry.types)));
for (const file of declarations) {
  const text = readFileSync(file, "utf8").replace(/(from |import\(?\s*)"(\.[^"]*)\.js"/g, (_, keyword, path) => {
    declarations.add(join(dirname(file), `${path}.d.ts`));
    return `${keyword}"${path}.cjs"`;
  });
  writeFileSync(file.replace(/\.d\.ts$/, ".d.cts"), text);
}
