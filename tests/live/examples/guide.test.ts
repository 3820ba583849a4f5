import { symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { scratchFolder } from "../../support/cli.js";
import { blocksOf } from "../../support/docs.js";

const GUIDE = "guides/library.md";
const ENTRIES = { "oncall-harness": "src/index.ts", "oncall-harness/journal": "src/journal.ts" };

it("prints what the library's guide shows, for each of its programs", async () => {
  // The programs run in this process and on the source, because a process for each would take seconds.
  const onSource = (code) => code.replace(/"(oncall-harness[^"]*)"/g, (_, name) => `"${resolve(ENTRIES[name])}"`);
  const database = JSON.stringify(join(scratchFolder(), "agent.db"));
  const files = blocksOf(GUIDE, "js").map((code) => [
    /^\/\/ (\S+)/.exec(code)[1],
    onSource(code).replace('"agent.db"', database),
  ]);
  const folder = scratchFolder(Object.fromEntries(files));
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));

  const shown = blocksOf(GUIDE, "console").join("");
  let printed = "";
  const log = vi.spyOn(console, "log").mockImplementation((line) => {
    printed += `${line}\n`;
  });
  onTestFinished(() => log.mockRestore());
  for (const { 0: command, 1: file, index } of shown.matchAll(/^\$ node (\S+)\n/gm)) {
    printed += command;
    await import(`${join(folder, file)}?run=${index}`);
  }
  expect(shown).toContain("$ node");
  expect(printed).toBe(shown);
});
