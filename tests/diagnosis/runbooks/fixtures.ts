import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { loadRunbooks } from "../../../src/diagnosis/runbooks/load.js";

export function folderWith(files) {
  const root = mkdtempSync(join(tmpdir(), "runbooks-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

export async function load(files) {
  const runbooks = await loadRunbooks([folderWith(files)]);
  return { ...runbooks, own: runbooks.all.filter(({ shipped }) => !shipped) };
}

export const alertWith = (name, labels = {}, annotations = {}) => ({ name, status: "firing", labels, annotations });
