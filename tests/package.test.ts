import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { PRESETS } from "../src/models/presets.js";
import { scratchFolder } from "./support/cli.js";

const read = (path) => readFileSync(path, "utf8");
const manifest = JSON.parse(read("package.json"));

/** What npm packs of the docs. It is asked in a copy with no scripts, because packing the project would build it. */
function packedDocs() {
  const folder = scratchFolder();
  cpSync("docs", join(folder, "docs"), { recursive: true });
  writeFileSync(join(folder, "package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  const listing = execFileSync("npm", ["pack", "--dry-run", "--json", "--offline"], { cwd: folder, encoding: "utf8" });
  return JSON.parse(listing)[0].files.map(({ path }) => path);
}

it("packs every page of the docs that the source or the config names, and names it by its installed path", () => {
  const pointers = ["src", "config"]
    .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .flatMap(({ parentPath, name }) => read(join(parentPath, name)).match(/[\w/-]*\bdocs\/[\w/-]+\.md/g) ?? []);
  const installed = packedDocs().map((path) => `node_modules/${manifest.name}/${path}`);
  expect(pointers).not.toEqual([]);
  for (const pointer of pointers) expect(installed).toContain(pointer);
});

it("lets all that is packed into the image's build", () => {
  const admitted = read(".dockerignore").split("\n");
  for (const path of manifest.files.filter((path) => path !== "dist")) expect(admitted).toContain(`!${path}`);
});

it("passes the key of each hosted provider on in the compose example", () => {
  const { environment } = parse(read("examples/compose/compose.yaml")).services.oncall;
  for (const [name, { keyVariable, local }] of PRESETS) {
    if (!local) expect(environment).toHaveProperty(keyVariable ?? `${name.toUpperCase()}_API_KEY`);
  }
});
