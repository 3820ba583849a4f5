import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { renderTerminal } from "../src/cli/diagnose/terminal.js";
import { createDiagnoser } from "../src/diagnosis/diagnoser.js";

const read = (path: string) => readFileSync(path, "utf8");

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));

const MANUAL = filesIn("docs").filter((path) => path.endsWith(".md"));

const proseOf = (page: string) => read(page).replace(/^ *```[\s\S]*?^ *```/gm, "");

/** As GitHub makes them of the headings. */
const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading = ""]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );

/** Its links into the repository, each as a path from the root. */
const linksOf = (page: string) =>
  [...proseOf(page).matchAll(/\]\((?!\w+:)([^)#]*)(#[^)]*)?\)/g)].map(
    ([, path, anchor = ""]) => (path ? join(dirname(page), path) : page) + anchor,
  );

function isBroken(link: string): boolean {
  const [path = "", anchor] = link.split("#");
  return !existsSync(path) || (anchor !== undefined && !anchorsOf(path).includes(anchor));
}

function expectNoneBroken(files: string[], linksIn: (file: string) => string[]): void {
  const links = files.flatMap((file) => linksIn(file).map((link) => ({ file, link })));
  expect(links).not.toEqual([]);
  expect(links.filter(({ link }) => isBroken(link))).toEqual([]);
}

it("links only to files and headings that exist", () => {
  expectNoneBroken(["README.md", "CONTRIBUTING.md", ...MANUAL], linksOf);
});

it("names only pages and headings that exist in code, config and examples", () => {
  const files = ["src", "console", "config", "examples", "bench", "scripts"].flatMap(filesIn);
  expectNoneBroken(files, (file) => read(file).match(/\bdocs\/[\w/-]+\.md(#[\w-]+)?/g) ?? []);
});

it("lists every page in the index", () => {
  const index = join("docs", "README.md");
  const listed = [index, ...linksOf(index)];
  expect(MANUAL.filter((page) => !listed.includes(page))).toEqual([]);
});

it("shows in the command's guide the report that its sample logs give", async () => {
  const diagnoser = await createDiagnoser({ sources: ["examples/logs"] });
  const report = await diagnoser.diagnose({ question: "Why does checkout fail?" }).finally(diagnoser.close);
  expect(read("docs/guides/command.md")).toContain(`\`\`\`text\n${renderTerminal(report)}\`\`\``);
});
